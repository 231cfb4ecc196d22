"""Where the centre of a cylinder or strip lies, given the beams that hit it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.detection.beams import Beams, Runs

_TRIALS = np.linspace(-math.sqrt(2), math.sqrt(2), 5)[:, None]
"""Evenly spread sideways shifts of the centre, with unit variance."""
LEAST_PLAY = 0.35
"""In beams: real beams have width, so edges are never placed better than this."""
MIXED_PIXEL_SIGMAS = 3.0
AIM_DOUBT = 0.09
"""In beams: the error that no fit removes, as beams do not point quite where they claim to."""


class Centres(NamedTuple):
    ranges: Floats
    shifts: Floats
    """In beams, from the middle of the run towards its end."""
    variances: Floats
    """(2, n) of the ranges and the shifts."""
    depths: Floats
    """How far each centre lies behind the mean range of its beams."""
    misfits: Floats
    """The sum of squared residuals from the circle, in units of the noise."""


def edge_doubt(counts: Integers, widths: Floats) -> Floats:
    """Return the standard deviation, in beams, of a centre about the middle of its run.

    A thing `widths` beams wide can slide by 1 - |width - count| and still catch the same beams.
    """
    play = np.abs(1.0 - np.abs(widths - counts))
    return np.minimum(np.maximum(play, LEAST_PLAY), 1.0) * math.sqrt(1 / 12)


def fit_centres(beams: Beams, runs: Runs, radii: Floats, doubts: Floats, noise: Floats) -> Centres:
    """Fit a circle of known radius to each run, or with radius 0 take its middle.

    A run's ends fix its centre only to within `doubts` sideways. Each of a few trial shifts gives
    a range in closed form, and they are averaged by likelihood. That is the posterior mean, which
    exists for a single beam too, where a least-squares fit has no answer.
    """
    counts = runs.counts
    starts = counts.cumsum() - counts
    indices = (runs.first - starts).repeat(counts)
    indices += np.arange(len(indices))
    ranges = beams.ranges[indices]

    # A beam that straddles the edge reports a range between the pole and what is behind it.
    deepest = np.minimum.reduceat(ranges, starts) + radii + MIXED_PIXEL_SIGMAS * noise
    deepest[radii == 0.0] = np.inf
    used = (ranges <= deepest.repeat(counts)).astype(np.float64)
    totals = np.add.reduceat(used, starts)

    shifts = _TRIALS * doubts
    angles = (indices - ((runs.first + runs.last) * 0.5 + shifts).repeat(counts, 1)) * beams.spacing
    centres = _centre_ranges(ranges, angles, radii.repeat(counts)) * used
    sums = np.add.reduceat(centres, starts, 1)
    trial_ranges, noise_variances = sums / totals, noise * noise
    misfits = (
        np.add.reduceat(centres * centres, starts, 1) - sums * trial_ranges
    ) / noise_variances

    best = np.minimum.reduce(misfits)
    means, variances = _moments(np.array([trial_ranges, shifts]), np.exp((best - misfits) * 0.5))
    variances[0] += noise_variances / totals
    variances[1] += AIM_DOUBT**2
    depths = means[0] - np.add.reduceat(ranges * used, starts) / totals
    return Centres(means[0], means[1], variances, depths, best)


def _centre_ranges(ranges: Floats, angles: Floats, radii: Floats) -> Floats:
    """Return the centre's range as each beam has it, `angles` from the centre's direction."""
    across = ranges * np.sin(angles)
    behind = np.sqrt(np.maximum(radii * radii - across * across, 0.0))
    centres: Floats = ranges * np.cos(angles) + behind
    return centres


def _moments(values: Floats, odds: Floats) -> tuple[Floats, Floats]:
    """Return the means and variances of (2, trials, n) values, weighted by (trials, n) odds."""
    weighted = values * (odds / np.add.reduce(odds))
    means = np.add.reduce(weighted, 1)
    return means, np.add.reduce(weighted * values, 1) - means * means
