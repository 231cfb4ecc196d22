"""The Kalman equations: linear, extended and iterated."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from numpy.linalg import LinAlgError
from scipy.linalg.lapack import dgesv  # numpy's wrapper costs more than so small an inverse.

from ekf_localizer.arrays import Floats, identity

Linearization = Callable[[Floats], tuple[Floats, Floats]]
"""From a state to the residual z - h(x), with its angles wrapped, and the Jacobian of h."""


class Gaussian(NamedTuple):
    mean: Floats
    covariance: Floats


class Innovation(NamedTuple):
    """How a measurement differs from what the prior expects."""

    values: Floats
    information: Floats
    """S⁻¹, the inverse of their covariance."""
    gain: Floats
    jacobian: Floats
    cross: Floats
    """P Hᵀ."""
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
        return float(self.information.dot(self.innovation).dot(self.innovation))


def inverse(matrix: Floats) -> Floats:
    _, _, inverted, is_singular = dgesv(matrix, identity(len(matrix)))
    if is_singular:
        raise LinAlgError("The matrix is singular")
    result: Floats = inverted
    return result


def evidence_of_widening(
    information: Floats, pull: Floats, variances: Floats
) -> tuple[float, Floats, Floats]:
    """Return the log-odds that some errors have these variances rather than none.

    `information` and `pull` are the normal equations of their estimate. Also return their mean and
    covariance if so.
    """
    unit = identity(len(pull))
    factors, _, covariance, _ = dgesv(information + unit / variances, unit)
    mean, ratios = covariance.dot(pull), factors.diagonal() * variances
    return (mean.dot(pull) - math.log(abs(math.prod(ratios.tolist())))) / 2, mean, covariance


def propagate(covariance: Floats, jacobian: Floats, noise: Floats) -> Floats:
    """Return J P Jᵀ + noise: the covariance after a motion, or that of an innovation."""
    carried: Floats = jacobian.dot(covariance).dot(jacobian.T)
    return carried + noise


def update(
    prior: Gaussian, linearize: Linearization, noise: Floats, iterations: int = 1
) -> Correction:
    """Correct `prior` with one measurement whose covariance is `noise`.

    One iteration is the extended filter, and exact for a linear model. More are Gauss-Newton
    steps, each linearized at the last result. The caller wraps any angle in the new mean.
    """
    return correct(prior, innovate(prior, linearize, noise, iterations))


def innovate(
    prior: Gaussian, linearize: Linearization, noise: Floats, iterations: int
) -> Innovation:
    """Return the first half of `update`, for callers that judge a measurement first."""
    values, jacobian = linearize(prior.mean)
    for remaining in reversed(range(iterations)):
        cross = prior.covariance.dot(jacobian.T)
        covariance = jacobian.dot(cross) + noise
        information = inverse(covariance)
        gain = cross.dot(information)
        if remaining:
            step = gain.dot(values)
            residual, jacobian = linearize(prior.mean + step)
            values = residual + jacobian.dot(step)
    return Innovation(values, information, gain, jacobian, cross, covariance)


def correct(prior: Gaussian, innovation: Innovation) -> Correction:
    """Return the second half of `update`.

    This is Joseph's form multiplied out, P − K H P − P Hᵀ Kᵀ + K S Kᵀ, which forgives rounding in
    the gain and costs only the square of the state's size.
    """
    values, information, gain, jacobian, cross, covariance = innovation
    half = (gain.dot(covariance) / 2 - cross).dot(gain.T) + prior.covariance / 2
    posterior = Gaussian(prior.mean + gain.dot(values), half + half.T)
    return Correction(posterior, values, information, gain, jacobian)
