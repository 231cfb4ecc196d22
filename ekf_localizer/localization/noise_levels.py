"""Noise levels that climb the likelihood of what the filter has just seen."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.filtering.variance_components import Measurement, Transition, weigh_levels

LOWEST, HIGHEST = 0.02, 50.0  # times the nominal standard deviation
FIRST_WINDOW, LONGEST_WINDOW = 10, 100  # steps; short at first, to settle quickly
WINDOW_GROWTH = 1.1
MEMORY = 0.96  # the share of the evidence that outlasts a window
TREND_MEMORY = 0.8
QUIET = 0.02  # degrees of freedom, below which a trend means nothing
GIVEN_EVIDENCE = 30.0  # degrees of freedom
INERTIA = 3.0  # degrees of freedom that vouch for the level as it is
LARGEST_STEP = 4.0


class NoiseLevels(NamedTuple):
    """Factors on nominal variances. Immutable, so that a rewind takes back what was learnt."""

    factors: Floats = np.zeros(0)
    evidence: Floats = np.zeros(0)
    """The recent degrees of freedom behind each factor."""
    trend: Floats = np.zeros((2, 0))
    """Fading sums of the noise shown less that expected: with its sign, and without."""
    steps: tuple[Transition | Measurement, ...] = ()
    window: float = FIRST_WINDOW

    def extended(self, levels: Sequence[float | None]) -> NoiseLevels:
        """Add levels: factors on a standard deviation, or None where nothing is known."""
        factors = np.append(self.factors, [(level or 1.0) ** 2 for level in levels])
        evidence = np.append(self.evidence, [GIVEN_EVIDENCE * bool(level) for level in levels])
        trend = np.pad(self.trend, ((0, 0), (0, len(levels))))
        return NoiseLevels(factors, evidence, trend, self.steps, FIRST_WINDOW)

    def after(self, step: Transition | Measurement) -> NoiseLevels:
        """Note one step of the filter, and adapt once there is a window of them."""
        steps = (*self.steps, step)
        if len(steps) < self.window or (
            isinstance(step, Transition) and len(steps) < 2 * self.window
        ):
            return NoiseLevels(self.factors, self.evidence, self.trend, steps, self.window)
        shown, expected = weigh_levels(steps, len(self.factors))
        # While the windows keep pointing one way, older evidence is let go, and the steps grow.
        miss = shown - expected
        trend = TREND_MEMORY * self.trend + (miss, np.abs(miss))
        held = MEMORY * (1 - (trend[0] / (trend[1] + QUIET)) ** 2) * self.evidence
        vouching = held + QUIET + np.minimum(expected, INERTIA)
        change = (vouching + shown) / (vouching + expected)
        factors = self.factors * change.clip(1 / LARGEST_STEP, LARGEST_STEP)
        window = min(self.window * WINDOW_GROWTH, LONGEST_WINDOW)
        return NoiseLevels(factors.clip(LOWEST**2, HIGHEST**2), held + expected, trend, (), window)
