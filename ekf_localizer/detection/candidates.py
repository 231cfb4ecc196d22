"""The runs of beams that may be landmarks, judged by their brightness and their neighbours."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Booleans, Floats
from ekf_localizer.detection.beams import MARGIN, NO_RETURN, Beams, Runs

_OUTWARDS = np.array([0, 1, 2, MARGIN])[:, None, None] * np.array([[-1], [1]])
"""From a run's two end beams to themselves and to the beams one, two and four beyond."""
LINE_TOLERANCE = 0.8
"""In jumps: how far from the line of its neighbours a beam of the same wall may lie."""

BEAM_WIDTH = 0.5
"""In beam spacings: how far each edge of an object may seem to lie from where it is."""
BLOOM = 0.01
"""Radians by which each edge of a reflector may seem to spread."""
DULL_RIM = 1.15
"""The rim of a cylinder turns away from the beam, and may give no return."""


class Candidates(NamedTuple):
    runs: Runs
    distances: Floats
    """The range of each one's end beams."""
    reflective: Booleans
    attached: Booleans
    """Whether it is part of a larger surface, as tape is."""
    tilts: Floats
    """The tangent of the angle at which the beams meet that surface."""

    def select(self, chosen: Booleans) -> Candidates:
        return Candidates(self.runs.select(chosen), *(column[chosen] for column in self[1:]))  # type: ignore[arg-type]


def spread_brightness(beams: Beams, segments: Runs, bright: Booleans, width: float) -> None:
    """Make each segment up to `width` wide all bright if any of it is: it is one reflector."""
    counts = segments.counts
    is_narrow = (counts - 1) * beams.ranges[segments.first] < width / beams.spacing
    is_reflector = is_narrow & np.logical_or.reduceat(bright[:-MARGIN], segments.first)
    bright[MARGIN:-MARGIN] |= is_reflector.repeat(counts)


def find_candidates(
    beams: Beams, runs: Runs, bright: Booleans, jump: float, plain_from: float
) -> Candidates:
    """Return the reflectors in full view, and what stands free beyond the range `plain_from`."""
    around = np.array(runs) + _OUTWARDS
    end, beside, second, fourth = beams.ranges[around]
    reflective = bright[runs.first]
    distances = (end[0] + end[1]) / 2
    # Along a straight wall the inverse range is all but linear in the angle.
    off_line = np.abs((2 / second - 1 / fourth) * end - 1) * end
    step = beside - end
    continues = (off_line < LINE_TOLERANCE * jump) | (np.abs(step) <= jump)
    # A nearer neighbour may hide a part, unless it is the wall that the tape is on.
    hides = (step < -jump) & (~continues | bright[around[1]])
    attached = continues[0] | continues[1]
    stands_free = ~attached & (distances > plain_from)
    chosen = ~(hides[0] | hides[1]) & (reflective | stands_free)
    # At the edge of the lidar's reach, a scrap of wall looks as if it stood free.
    chosen &= distances < min(beams.scan.range_max - jump, NO_RETURN)
    slopes = np.abs(step) * continues / (end * beams.spacing)
    tilts = (slopes[0] + slopes[1]) / (1 + (continues[0] & continues[1]))
    return Candidates(runs, distances, reflective, attached, tilts).select(chosen)


def size_limits(candidates: Candidates, spacing: float, cut: Booleans) -> tuple[Floats, Floats]:
    """Return the least and greatest radius, or half width, that each one's beams allow.

    One that is `cut` by the seam of a moving sweep may show twice its width, or any part of it.
    """
    runs, distances, reflective, attached, _ = candidates
    half_angle = runs.counts * (spacing / 2)
    doubt = (0.5 + BEAM_WIDTH) * spacing
    least = np.maximum(half_angle / (1 + cut) - doubt - BLOOM * reflective, 0.0)
    greatest = (half_angle + doubt) * DULL_RIM * distances
    greatest[attached | cut] = np.inf
    return np.sin(np.minimum(least, 1.0)) * distances, greatest
