"""The runs of beams that may be landmarks, judged by their brightness and their neighbours."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.detection.beams import BLOCKED, MARGIN, NO_RETURN, Beams, Runs

_OUTWARDS = np.array([0, 1, 2, MARGIN])[:, None, None] * np.array([[-1], [1]])
"""From a run's two end beams to themselves and to the beams one, two and four beyond."""

EDGE_DOUBT = 1.0
"""In beams: how far each edge may lie from where it seems to, by spacing and by beam width."""
BLOOM = 0.01
"""Radians by which each edge of a reflector may seem to spread."""
DULL_RIM = 1.15
"""The rim of a cylinder turns away from the beam, and may give no return."""


class Tolerances(NamedTuple):
    """Metres."""

    jump: float
    """Neighbouring beams that differ by more have met different things."""
    line: float
    """A beam nearer than this to the line of its neighbours has met the same wall."""


class Candidates(NamedTuple):
    runs: Runs
    distances: Floats
    """The mean range of each one's end beams."""
    reflective: Booleans
    attached: Booleans
    """Whether it is part of a larger surface, as tape is."""
    slopes: Floats
    """How much the range changes from beam to beam along that surface."""

    def select(self, chosen: Integers) -> Candidates:
        runs, distances, reflective, attached, slopes = self
        return Candidates(
            runs.select(chosen),
            distances[chosen],
            reflective[chosen],
            attached[chosen],
            slopes[chosen],
        )


def find_candidates(
    beams: Beams, runs: Runs, bright: Booleans, tolerances: Tolerances
) -> Candidates:
    """Return the runs in full view that are reflective or stand free of what is behind them."""
    around = np.array(runs[:2]) + _OUTWARDS
    neighbours = beams.ranges[around]
    end, step = neighbours[0], neighbours[1] - neighbours[0]
    # Along a straight wall the inverse range is all but linear in the angle. The beam next to the
    # run is left out of that line, since it may be a mixed pixel.
    off_line = np.abs((2.0 / neighbours[2] - 1.0 / neighbours[3]) * end - 1.0) * end
    sizes = np.abs(step)
    continues = (off_line < tolerances.line) | (sizes <= tolerances.jump)
    # A nearer neighbour may hide a part, unless it is the wall that the tape is on.
    hides = (step < -tolerances.jump) > (continues > bright[around[1]])
    reflective, attached = bright[runs.first], continues[0] | continues[1]
    distances = (end[0] + end[1]) * 0.5
    # At the edge of the lidar's reach, a scrap of wall looks as if it stood free.
    in_reach = distances < min(beams.scan.range_max - tolerances.jump, NO_RETURN)
    in_reach &= distances > BLOCKED
    chosen = in_reach > (hides[0] | hides[1] | (attached > reflective))
    sizes *= continues
    slopes = np.maximum(sizes[0], sizes[1])
    return Candidates(runs, distances, reflective, attached, slopes).select(chosen.nonzero()[0])


def size_limits(candidates: Candidates, spacing: float, torn: list[int]) -> Floats:
    """Return the (2, n) least and greatest radius, or half width, that each one's beams allow."""
    runs, distances, reflective, attached, _ = candidates
    least = np.sin(least_half_angles(runs.counts, spacing, reflective))
    half_angles = (runs.counts + 2 * EDGE_DOUBT) * (DULL_RIM * spacing / 2)
    greatest = np.tan(np.minimum(half_angles, math.pi / 2))
    limits: Floats = np.array([least, greatest]) * distances
    limits[1, attached] = np.inf
    for index in torn:  # It may show twice its width, or any part of it.
        limits[:, index] *= (0.5, np.inf)
    return limits


def least_half_angles(counts: Integers, spacing: float, reflective: Booleans | bool) -> Floats:
    """Return half the angle that a thing must fill, at least, to catch so many beams."""
    half_angles: Floats = (counts - 2 * EDGE_DOUBT) * (spacing / 2) - BLOOM * reflective
    return np.maximum(half_angles, 0.0)
