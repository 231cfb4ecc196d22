"""Noise levels that climb the likelihood of what a Kalman filter has just seen.

Every noise variance is a sum of shares, one for each level. The disturbance smoother (Durbin and
Koopman) carries r and N backwards; for a noise that enters along g with a share q, the data show
q (gᵀr)² where the model expects q gᵀNg. Half their difference is the exact derivative of the
log-likelihood by that level's logarithm, so their ratio says how to scale the level.

Each kind of step takes r and N from after it to before it, and returns them with gᵀr and gᵀNg for
each of its noises. Its `shares` are (levels, noises).
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats, Integers

LOWEST, HIGHEST = 0.02, 50.0  # times the nominal standard deviation
FIRST_WINDOW, LONGEST_WINDOW = 4, 40  # measurements; few at first, to settle quickly
WINDOW_GROWTH = 1.1
MEMORY = 0.96  # the share of the evidence that outlasts a window
TREND_MEMORY = 0.8
QUIET = 0.02  # degrees of freedom, below which a trend means nothing
GIVEN_EVIDENCE = 30.0  # degrees of freedom
INERTIA = 3.0  # degrees of freedom that vouch for the level as it is
LARGEST_STEP = 4.0
MOST_STEPS = 400  # kept while no measurement comes

Smoothed = tuple[Floats, Floats, Floats, Floats]


class Transition(NamedTuple):
    """x' = F x + L w. F is diagonal below its leading rows, and L the identity below its."""

    leading: Floats
    kept: Floats
    """The diagonal, with zeros for the leading rows."""
    axes: Floats
    """The leading square of L."""
    shares: Floats

    def backwards(self, r: Floats, n: Floats) -> Smoothed:
        leading, kept, axes, _ = self
        count = len(axes)
        error, variance = r.copy(), n.diagonal().copy()
        error[:count] = r[:count].dot(axes)
        variance[:count] = (n[:count, :count].dot(axes) * axes).sum(axis=0)
        n = n * kept + n[:, :count].dot(leading)
        n = n * kept[:, None] + leading.T.dot(n[:count])
        return r * kept + r[:count].dot(leading), n, error, variance


class Growth(NamedTuple):
    """New states J x + w are appended."""

    jacobian: Floats
    shares: Floats

    def backwards(self, r: Floats, n: Floats) -> Smoothed:
        size = self.jacobian.shape[1]
        error, variance = r[size:], n.diagonal()[size:]
        n = n[:, :size] + n[:, size:].dot(self.jacobian)
        n = n[:size] + self.jacobian.T.dot(n[size:])
        return r[:size] + error.dot(self.jacobian), n, error, variance


class Selection(NamedTuple):
    """Only the `kept` ones of `size` states remain."""

    kept: Integers
    size: int
    shares: Floats = np.zeros((0, 0))

    def backwards(self, r: Floats, n: Floats) -> Smoothed:
        whole_r, whole_n = np.zeros(self.size), np.zeros((self.size, self.size))
        whole_r[self.kept], whole_n[self.kept[:, None], self.kept] = r, n
        return whole_r, whole_n, r[:0], r[:0]


class Update(NamedTuple):
    """A measurement, whose noises are those of its values."""

    innovation: Floats
    information: Floats
    gain: Floats
    jacobian: Floats
    shares: Floats

    def backwards(self, r: Floats, n: Floats) -> Smoothed:
        innovation, information, gain, h, _ = self
        n_gain = n.dot(gain)
        error = information.dot(innovation) - r.dot(gain)
        covariance = information + gain.T.dot(n_gain)
        half = (h.T.dot(covariance) / 2 - n_gain).dot(h)
        return r + error.dot(h), n + half + half.T, error, covariance.diagonal()


Step = Transition | Growth | Selection | Update


def weigh_levels(steps: Sequence[Step], levels: int) -> tuple[Floats, Floats]:
    """Return for each level the noise that the steps show and the noise that the model expects.

    Both are in degrees of freedom. The last step is an update.
    """
    assert isinstance(steps[-1], Update)
    shown, expected, size = np.zeros(levels), np.zeros(levels), len(steps[-1].gain)
    r, n = np.zeros(size), np.zeros((size, size))
    for step in reversed(steps):
        r, n, error, variance = step.backwards(r, n)
        if count := len(step.shares):
            shown[:count] += step.shares.dot(error * error)
            expected[:count] += step.shares.dot(variance)
    return shown, expected.clip(0)


class NoiseLevels(NamedTuple):
    """Named blocks of factors on nominal variances. Immutable, so a rewind takes learning back."""

    spans: Mapping[Hashable, slice] = {}
    factors: Floats = np.zeros(0)
    evidence: Floats = np.zeros(0)
    """The recent degrees of freedom behind each factor."""
    trend: Floats = np.zeros((2, 0))
    """Fading sums of the noise shown less that expected: with its sign, and without."""
    steps: tuple[Step, ...] = ()
    updates: int = 0
    window: float = FIRST_WINDOW

    def of(self, name: Hashable) -> Floats:
        return self.factors[self.spans[name]]

    def extended(self, name: Hashable, levels: Sequence[float | None]) -> NoiseLevels:
        """Add a block of levels: factors on a standard deviation, or None where none is known."""
        size = len(self.factors)
        return self._replace(
            spans={**self.spans, name: slice(size, size + len(levels))},
            factors=np.append(self.factors, [(level or 1.0) ** 2 for level in levels]),
            evidence=np.append(self.evidence, [GIVEN_EVIDENCE * bool(level) for level in levels]),
            trend=np.pad(self.trend, ((0, 0), (0, len(levels)))),
            window=FIRST_WINDOW,
        )

    def with_factors(self, name: Hashable, factors: Floats) -> NoiseLevels:
        changed = self.factors.copy()
        changed[self.spans[name]] = factors.clip(LOWEST**2, HIGHEST**2)
        return self._replace(factors=changed).restarted()

    def restarted(self) -> NoiseLevels:
        """Forget the steps of the window so far, which no longer lead to the present."""
        return self._replace(steps=(), updates=0)

    def after(self, step: Step) -> NoiseLevels:
        """Note one step of the filter, and adapt once there is a window of measurements."""
        spans, factors, evidence, trend, steps, updates, window = self
        steps, updates = (*steps[-MOST_STEPS:], step), updates + isinstance(step, Update)
        if updates < window or not isinstance(step, Update):
            return NoiseLevels(spans, factors, evidence, trend, steps, updates, window)
        shown, expected = weigh_levels(steps, len(factors))
        # While the windows keep pointing one way, older evidence is let go, and the steps grow.
        miss = shown - expected
        trend = TREND_MEMORY * trend + (miss, np.abs(miss))
        held = MEMORY * (1 - (trend[0] / (trend[1] + QUIET)) ** 2) * evidence
        vouching = held + QUIET + np.minimum(expected, INERTIA)
        change = ((vouching + shown) / (vouching + expected)).clip(1 / LARGEST_STEP, LARGEST_STEP)
        factors = (factors * change).clip(LOWEST**2, HIGHEST**2)
        window = min(window * WINDOW_GROWTH, LONGEST_WINDOW)
        return NoiseLevels(spans, factors, held + expected, trend, (), 0, window)
