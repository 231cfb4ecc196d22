"""The unscented transform, as the regression of a model over sigma points."""

import math
from functools import cache

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtrs  # numpy's wrappers cost more than the algebra.

from ekf_localizer.arrays import Floats
from ekf_localizer.filtering.kalman import Gaussian
from ekf_localizer.filtering.nonlinear import LinearFit, Model

GAUSSIAN_KURTOSIS = 3


def unscented_fit(belief: Gaussian, model: Model) -> LinearFit:
    """Fit a line through the model's values at 2n + 1 sigma points."""
    root, is_singular = dpotrf(belief.covariance)
    if is_singular:
        raise np.linalg.LinAlgError("The covariance is not positive definite")
    points, to_mean, to_slope, to_errors = _unit_regression(len(root))
    outputs = model.function((points.dot(root) + belief.mean).T).T
    # Averaging turns from the centre point keeps 179° and −179° from meeting at 0°.
    deviations = model.subtract(outputs, outputs[0])
    slope, errors = dtrtrs(root, to_slope.dot(deviations))[0], to_errors.dot(deviations)
    return LinearFit(outputs[0] + to_mean.dot(deviations), slope.T, errors.T.dot(errors))


@cache
def _unit_regression(size: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Return a unit Gaussian's sigma points, and what takes values there to their line and errors.

    These are Julier's, with κ = max(3 − n, 0): the Gaussian's fourth moment where that takes no
    negative weight, so that a covariance always stays positive.
    """
    spread = max(size, GAUSSIAN_KURTOSIS)
    points = math.sqrt(spread) * np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])
    weights = np.array([1 - size / spread] + [0.5 / spread] * (2 * size))
    to_slope = points.T * weights
    to_errors = np.eye(len(points)) - weights - points @ to_slope
    return points, weights, to_slope, np.sqrt(weights)[:, None] * to_errors
