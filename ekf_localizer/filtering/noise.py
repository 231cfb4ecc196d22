"""Noise levels that climb the likelihood of what a Kalman filter has just seen.

Every noise variance is a sum of shares, one for each level. The `shares` of a step are (levels,
noises). What a window of steps shows of a level, over what it should show, says how to scale it.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats

LOWEST, HIGHEST = 0.02, 50.0  # times the nominal standard deviation
FIRST_WINDOW, LONGEST_WINDOW = 4, 40  # measurements; few at first, to settle quickly
WINDOW_GROWTH = 1.1
MEMORY = 0.96  # the share of the evidence that outlasts a window
TREND_MEMORY = 0.8
QUIET = 0.02  # degrees of freedom, below which a trend means nothing
GIVEN_EVIDENCE = 30.0  # degrees of freedom
INERTIA = 3.0  # degrees of freedom that vouch for the level as it is
LARGEST_STEP = 4.0


class NoiseLevels(NamedTuple):
    """Named blocks of factors on nominal variances. Immutable, so a rewind takes learning back."""

    spans: Mapping[Hashable, slice] = {}
    factors: Floats = np.zeros(0)
    evidence: Floats = np.zeros(0)
    """The recent degrees of freedom behind each factor."""
    trend: Floats = np.zeros((2, 0))
    """Fading sums of the noise shown less that expected: with its sign, and without."""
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
        return self._replace(factors=changed)

    def adapted(self, shown: Floats, expected: Floats) -> NoiseLevels:
        """Return the levels after a `window` of measurements, which `weigh_levels` has summed."""
        spans, factors, evidence, trend, window = self
        # While the windows keep pointing one way, older evidence is let go, and the steps grow.
        miss = shown - expected
        trend = TREND_MEMORY * trend + (miss, np.abs(miss))
        held = MEMORY * (1 - (trend[0] / (trend[1] + QUIET)) ** 2) * evidence
        vouching = held + QUIET + np.minimum(expected, INERTIA)
        change = ((vouching + shown) / (vouching + expected)).clip(1 / LARGEST_STEP, LARGEST_STEP)
        factors = (factors * change).clip(LOWEST**2, HIGHEST**2)
        window = min(window * WINDOW_GROWTH, LONGEST_WINDOW)
        return NoiseLevels(spans, factors, held + expected, trend, window)
