"""The Kalman equations: linear, extended and iterated."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats

Linearization = Callable[[Floats], tuple[Floats, Floats]]
"""From a state to the residual z - h(x), with its angles wrapped, and the Jacobian of h."""


class Gaussian(NamedTuple):
    mean: Floats
    covariance: Floats


class Correction(NamedTuple):
    """An update's result, with the terms that tell how well the model fits."""

    posterior: Gaussian
    innovation: Floats
    information: Floats
    """S⁻¹, the inverse of the innovation's covariance."""
    gain: Floats
    jacobian: Floats

    @property
    def nis(self) -> float:
        """The normalized innovation squared; its mean is the measurement's size."""
        return float(self.innovation @ self.information @ self.innovation)


def propagate(covariance: Floats, jacobian: Floats, noise: Floats) -> Floats:
    """Return J P Jᵀ + noise: the covariance after a motion, or that of an innovation."""
    return jacobian.dot(covariance).dot(jacobian.T) + noise


def update(
    prior: Gaussian, linearize: Linearization, noise: Floats, iterations: int = 1
) -> Correction:
    """Correct `prior` with one measurement whose covariance is `noise`.

    One iteration is the extended filter, and exact for a linear model. More are Gauss-Newton
    steps, each linearized at the last result. The caller wraps any angle in the new mean.
    """
    mean = prior.mean
    for _ in range(iterations):
        residual, jacobian = linearize(mean)
        innovation = residual + jacobian.dot(mean - prior.mean)
        information = np.linalg.inv(propagate(prior.covariance, jacobian, noise))
        gain = prior.covariance.dot(jacobian.T).dot(information)
        mean = prior.mean + gain.dot(innovation)
    # Joseph's form stays positive definite under rounding.
    kept = np.eye(len(mean)) - gain.dot(jacobian)
    covariance = propagate(prior.covariance, kept, gain.dot(noise).dot(gain.T))
    posterior = Gaussian(mean, (covariance + covariance.T) / 2)
    return Correction(posterior, innovation, information, gain, jacobian)
