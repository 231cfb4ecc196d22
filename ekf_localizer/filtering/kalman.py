"""The Kalman equations, for a model that is linear or has been linearized."""

from __future__ import annotations

from typing import NamedTuple

from ekf_localizer.arrays import Floats
from ekf_localizer.filtering.innovation import Innovation


class Prior(NamedTuple):
    """What is assumed of a value before any data."""

    mean: float
    std: float
    drift: float = 0.0
    """The standard deviation of its random walk over an hour."""


FIXED = Prior(0.0, 1e-5)


class Gaussian(NamedTuple):
    mean: Floats
    covariance: Floats


class Correction(NamedTuple):
    posterior: Gaussian
    nis: float
    """The normalized innovation squared; its mean is the measurement's size."""


def propagate(covariance: Floats, jacobian: Floats, noise: Floats) -> Floats:
    """Return J P Jᵀ + noise: the covariance after a motion, or that of an innovation."""
    carried: Floats = jacobian.dot(covariance).dot(jacobian.T)
    return carried + noise


def update(prior: Gaussian, residual: Floats, jacobian: Floats, noise: Floats) -> Correction:
    """Correct `prior` with one measurement. The caller wraps any angle in the new mean."""
    mean, covariance = prior.mean.copy(), prior.covariance.copy()
    innovation = Innovation(covariance, residual, jacobian.copy(), noise)
    innovation.correct(mean, covariance)
    return Correction(Gaussian(mean, covariance), innovation.nis())
