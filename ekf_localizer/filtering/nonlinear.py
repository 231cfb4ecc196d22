"""Carrying a Gaussian through a nonlinear model, by way of a line that is fitted to the model.

The extended filter's line is the tangent at the mean, and the unscented filter's is the regression
through its sigma points. The Kalman equations are then the same for both.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtrs  # numpy's wrappers cost more than the algebra.

from ekf_localizer.arrays import Floats
from ekf_localizer.filtering import kalman
from ekf_localizer.filtering.kalman import Correction, Gaussian
from ekf_localizer.geometry import wrap

GAUSSIAN_KURTOSIS = 3


class Model(NamedTuple):
    """A function of one state, or of many as columns. The Jacobian is of one."""

    function: Callable[[Floats], Floats]
    jacobian: Callable[[Floats], Floats]
    angles: tuple[int, ...] = ()
    """Which of its outputs wrap around."""

    @classmethod
    def linear(cls, matrix: Floats) -> Model:
        return cls(matrix.dot, lambda _: matrix)

    def after(self, inner: Model) -> Model:
        """Return this model applied to the output of `inner`."""
        return Model(
            lambda state: self.function(inner.function(state)),
            lambda state: self.jacobian(inner.function(state)).dot(inner.jacobian(state)),
            self.angles,
        )

    def subtract(self, outputs: Floats, reference: Floats) -> Floats:
        """Return the difference, with each angle taken the short way round."""
        difference = outputs - reference
        for index in self.angles:
            difference[..., index] = wrap(difference[..., index])
        return difference


class LinearFit(NamedTuple):
    """f(x) ≈ value + slope (x − mean) + e, where e has the covariance `scatter`."""

    value: Floats
    slope: Floats
    scatter: Floats


Fit = Callable[[Gaussian, Model], LinearFit]


def tangent_fit(belief: Gaussian, model: Model) -> LinearFit:
    """Linearize at the mean, as the extended filter does."""
    value = model.function(belief.mean)
    return LinearFit(value, model.jacobian(belief.mean), np.zeros((len(value), len(value))))


def transform(belief: Gaussian, model: Model, fit: Fit, noise: Floats | float = 0.0) -> Gaussian:
    """Return the Gaussian of the model's output plus `noise`. With a motion, that is prediction."""
    value, slope, scatter = fit(belief, model)
    return Gaussian(value, kalman.propagate(belief.covariance, slope, scatter + noise))


def correct(prior: Gaussian, model: Model, fit: Fit, measured: Floats, noise: Floats) -> Correction:
    """Correct `prior` with a measurement of the model's output, whose covariance is `noise`."""
    value, slope, scatter = fit(prior, model)
    residual = model.subtract(measured, value)
    return kalman.update(prior, residual, slope, noise + scatter)


def unscented_fit(belief: Gaussian, model: Model) -> LinearFit:
    """Fit a line through the model's values at 2n + 1 sigma points."""
    root, is_singular = dpotrf(belief.covariance)
    if is_singular:
        raise np.linalg.LinAlgError("The covariance is not positive definite")
    size = len(root)
    points, regression = _unit_regression(size)
    outputs = model.function(root.T.dot(points) + belief.mean[:, None]).T
    # Averaging turns from the centre point keeps 179° and −179° from meeting at 0°.
    centre = outputs[0]
    fitted = regression.dot(model.subtract(outputs, centre))
    slope, errors = dtrtrs(root, fitted[:size])[0], fitted[size + 1 :]
    return LinearFit(centre + fitted[size], slope.T, errors.T.dot(errors))


@cache
def _unit_regression(size: int) -> tuple[Floats, Floats]:
    """Return a unit Gaussian's sigma points, and the map from values there to slope, mean, errors.

    These are Julier's, with κ = max(3 − n, 0): the Gaussian's fourth moment where that takes no
    negative weight, so that a covariance always stays positive.
    """
    spread = max(size, GAUSSIAN_KURTOSIS)
    points = math.sqrt(spread) * np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])
    weights = np.array([1 - size / spread] + [0.5 / spread] * (2 * size))
    to_slope = points.T * weights
    to_errors = np.eye(len(points)) - weights - points @ to_slope
    return points.T.copy(), np.vstack([to_slope, weights, np.sqrt(weights)[:, None] * to_errors])
