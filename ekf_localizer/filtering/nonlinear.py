"""Carrying a Gaussian through a nonlinear model, by way of a line that is fitted to the model.

The extended filter's line is the tangent at the mean, and the unscented filter's is the regression
through its sigma points. The Kalman equations are then the same for both.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.filtering import kalman
from ekf_localizer.filtering.kalman import Correction, Gaussian
from ekf_localizer.filtering.sigma_points import SigmaPoints
from ekf_localizer.geometry import wrap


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
    residual = measured - value
    for index in model.angles:
        residual[index] = wrap(residual[index])
    return kalman.update(prior, residual, slope, noise + scatter)


def unscented_fit(belief: Gaussian, model: Model) -> LinearFit:
    """Fit a line through the model's values at 2n + 1 sigma points."""
    sigma = SigmaPoints(*belief)
    return LinearFit(*sigma.regress(model.function(sigma.points), model.angles))
