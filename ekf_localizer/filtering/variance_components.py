"""How well each noise level of a Kalman filter fits the data, from one backward pass.

Every noise variance is a sum of shares, one for each level. The disturbance smoother (Durbin and
Koopman) carries r and N backwards; for a noise that enters along g with a share q, the data show
q (gᵀr)² where the model expects q gᵀNg. Half their difference is the exact derivative of the
log-likelihood by that level's logarithm, so their ratio says how to scale the level.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.filtering.kalman import Correction


class Transition(NamedTuple):
    """A step x' = F x + L w, where the parts of w are independent. The state may grow."""

    jacobian: Floats
    noise_jacobian: Floats
    shares: Floats
    """(levels, len(w)): what each level adds to the variance of each part of w."""


class Measurement(NamedTuple):
    correction: Correction
    shares: Floats
    """(levels, len(z)): what each level adds to the variance of each measured value."""
    first_level: int = 0
    """The level that the first row of `shares` belongs to."""


def weigh_levels(steps: Sequence[Transition | Measurement], levels: int) -> tuple[Floats, Floats]:
    """Return for each level the noise that the steps show and the noise that the model expects.

    Both are in degrees of freedom, so the second also says how much the steps can tell.
    """
    shown, expected = np.zeros(levels), np.zeros(levels)
    last = steps[-1]
    size = len(last.jacobian if isinstance(last, Transition) else last.correction.gain)
    r, n = np.zeros(size), np.zeros((size, size))
    for step in reversed(steps):
        if isinstance(step, Transition):
            (f, directions, shares), first = step, 0
            error = r.dot(directions)
            variance = (n.dot(directions) * directions).sum(axis=0)
            r, n = r.dot(f), f.T.dot(n).dot(f)
        else:
            (_, innovation, information, gain, h), shares, first = step
            n_gain = n.dot(gain)
            error = information.dot(innovation) - r.dot(gain)
            covariance = information + gain.T.dot(n_gain)
            variance = covariance.diagonal()
            cross = n_gain.dot(h)
            r, n = r + error.dot(h), n + h.T.dot(covariance).dot(h) - cross - cross.T
        shown[first : first + len(shares)] += shares.dot(error * error)
        expected[first : first + len(shares)] += shares.dot(variance)
    return shown, expected
