"""The unscented transform, as the regression of a model over sigma points."""

import math

import numpy as np

from ekf_localizer.filtering.kalman import Gaussian
from ekf_localizer.filtering.nonlinear import LinearFit, Model

GAUSSIAN_KURTOSIS = 3


def unscented_fit(belief: Gaussian, model: Model) -> LinearFit:
    """Fit a line through the model's values at 2n + 1 sigma points.

    These are Julier's, with κ = max(3 − n, 0): the Gaussian's fourth moment where that takes no
    negative weight, so that a covariance always stays positive.
    """
    size = len(belief.mean)
    spread = max(size, GAUSSIAN_KURTOSIS)
    steps = math.sqrt(spread) * np.linalg.cholesky(belief.covariance).T
    offsets = np.vstack([np.zeros(size), steps, -steps])
    weights = np.array([1 - size / spread] + [0.5 / spread] * (2 * size))

    outputs = np.array([model.function(point) for point in belief.mean + offsets])
    # Averaging turns from the centre point keeps 179° and −179° from meeting at 0°.
    deviations = model.subtract(outputs, outputs[0])
    shift = weights @ deviations
    rises = (deviations[1 : size + 1] - deviations[size + 1 :]) / 2
    slope = np.asarray(np.linalg.solve(steps, rises).T, np.float64)
    errors = deviations - shift - offsets @ slope.T
    return LinearFit(outputs[0] + shift, slope, errors.T * weights @ errors)
