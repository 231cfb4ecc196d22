"""Where the centre of a cylinder or strip lies, given the beams that hit it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.detection.beams import Beams, Runs

_TRIALS = np.linspace(-1, 1, 7)[:, None]
_TRIALS /= _TRIALS.std()
"""Evenly spread sideways shifts of the centre, with unit variance."""
MIXED_PIXEL_SIGMAS = 3.0
RIM_DOUBT = 0.15
"""In beam spacings: the extra range error of an end beam, which grazes the rim."""
SURELY_KEPT = 0.25
"""The share of the sideways variance that no fit removes, as real poles are not perfect."""


class Centres(NamedTuple):
    ranges: Floats
    shifts: Floats
    """Metres from the middle of the run, towards its last beam."""
    range_variances: Floats
    shift_variances: Floats
    depths: Floats
    """How far behind its beams' mean range each centre lies."""
    misfits: Floats
    """The sum of squared residuals from the circle, in units of their variance."""


def fit_centres(
    beams: Beams, runs: Runs, radii: Floats, shift_stds: Floats, noise: Floats
) -> Centres:
    """Fit a circle of known radius to each run, or with radius 0 take its middle.

    A run's ends fix its centre only to within `shift_stds` sideways. Each of a few trial shifts
    gives a range in closed form, and they are averaged by likelihood. That is the posterior mean,
    which holds for a single beam too, where a least-squares fit has no answer.
    """
    counts = runs.counts
    stops = counts.cumsum()
    starts = stops - counts
    owners = np.arange(len(counts)).repeat(counts)
    places = np.arange(len(owners)) - starts[owners]
    ranges = beams.ranges[runs.first[owners] + places]
    angles = (places - ((counts - 1) / 2)[owners]) * beams.spacing
    along, across = ranges * np.cos(angles), ranges * np.sin(angles)

    nearest = np.minimum.reduceat(ranges, starts)
    variances = (noise * noise)[owners]
    rim = np.minimum(RIM_DOUBT * beams.spacing * nearest, radii / 2) ** 2
    variances[starts] += rim
    variances[stops - 1] = variances[starts]
    # A beam that straddles the edge reports a range between the pole and what is behind it.
    deepest = np.where(radii > 0, nearest + radii + MIXED_PIXEL_SIGMAS * noise, np.inf)
    weights = (ranges <= deepest[owners]) / variances
    totals = np.add.reduceat(weights, starts)

    shifts = _TRIALS * shift_stds
    offsets = across - shifts.take(owners, 1)
    behind = np.sqrt(np.maximum((radii * radii)[owners] - offsets * offsets, 0.0))
    centres = along + behind
    trial_ranges = np.add.reduceat(centres * weights, starts, 1) / totals
    residuals = centres - trial_ranges.take(owners, 1)
    misfits = np.add.reduceat(residuals * residuals * weights, starts, 1)

    best = misfits.min(0)
    odds = np.exp((best - misfits) / 2)
    trials = np.array([trial_ranges, shifts])
    odds /= odds.sum(0)
    means = (trials * odds).sum(1)
    range_spread, shift_spread = ((trials - means[:, None]) ** 2 * odds).sum(1)
    shift_variances = SURELY_KEPT * shift_stds * shift_stds + (1 - SURELY_KEPT) * shift_spread
    depths = means[0] - np.add.reduceat(along * weights, starts) / totals
    return Centres(means[0], means[1], range_spread + 1 / totals, shift_variances, depths, best)
