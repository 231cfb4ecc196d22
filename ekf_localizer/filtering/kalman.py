"""The Kalman equations, for a model that is linear or has been linearized."""

from __future__ import annotations

from typing import NamedTuple

from ekf_localizer.arrays import Floats
from ekf_localizer.filtering.algebra import add_both_ways, inverse, product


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


class Innovation(NamedTuple):
    """How a measurement differs from what the prior expects."""

    values: Floats
    """z − h(x), with its angles wrapped."""
    information: Floats
    """S⁻¹, the inverse of their covariance."""
    jacobian: Floats
    cross: Floats
    """H P."""
    covariance: Floats

    def with_noise(self, more: Floats) -> Innovation:
        covariance = self.covariance + more
        return Innovation(self.values, inverse(covariance), self.jacobian, self.cross, covariance)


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
        return float(self.information.dot(self.innovation).dot(self.innovation))


def propagate(covariance: Floats, jacobian: Floats, noise: Floats) -> Floats:
    """Return J P Jᵀ + noise: the covariance after a motion, or that of an innovation."""
    carried: Floats = jacobian.dot(covariance).dot(jacobian.T)
    return carried + noise


def update(prior: Gaussian, residual: Floats, jacobian: Floats, noise: Floats) -> Correction:
    """Correct `prior` with one measurement. The caller wraps any angle in the new mean."""
    return correct(prior, innovate(prior.covariance, residual, jacobian, noise))


def innovate(covariance: Floats, residual: Floats, jacobian: Floats, noise: Floats) -> Innovation:
    """Return the first half of `update`, for callers that judge a measurement first."""
    cross = product(jacobian, covariance)
    spread = cross.dot(jacobian.T) + noise
    return Innovation(residual, inverse(spread), jacobian, cross, spread)


def correct(prior: Gaussian, innovation: Innovation) -> Correction:
    """Return the second half of `update`.

    This is Joseph's form multiplied out, P − K H P − P Hᵀ Kᵀ + K S Kᵀ, which forgives rounding in
    the gain and costs only the square of the state's size.
    """
    values, information, jacobian, cross, covariance = innovation
    gain = cross.T.dot(information)
    half = gain.dot((covariance / 2).dot(gain.T) - cross)
    posterior = Gaussian(prior.mean + gain.dot(values), add_both_ways(half, prior.covariance))
    return Correction(posterior, values, information, gain, jacobian)
