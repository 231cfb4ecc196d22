"""Cuts the bright patches out of a scan's segments, one patch for each reflector."""

from __future__ import annotations

import numpy as np

from ekf_localizer.arrays import Booleans
from ekf_localizer.detection.beams import MARGIN, Beams, Runs
from ekf_localizer.detection.candidates import least_half_angles

WIDEST_FLICKER = 0.1
"""Metres. Bright beams on one surface with less dark than this between them are one patch."""
MOST_FLICKERING_BEAMS = 3
OUTWARDS = np.array([[-1], [1]])


def split_by_brightness(
    beams: Beams, breaks: Booleans, bright: Booleans, radius: float, line_tolerance: float
) -> Runs:
    """Return runs that are all bright or all dull, and mend `bright` to match.

    A segment no thicker than `radius` is one reflector, even if only a part of it is bright.
    """
    segments = Runs.between(breaks)
    if not np.count_nonzero((bright[1:] != bright[:-1]) > breaks):
        return segments
    _bridge_flicker(beams, breaks, bright)
    if radius:
        half_angles = least_half_angles(segments.counts, beams.spacing, reflective=True)
        is_thin = half_angles * beams.ranges[segments.first] < radius
        is_reflector = is_thin & np.logical_or.reduceat(bright[:-MARGIN], segments.first)
        is_reflector &= ~_ends_on_wall(beams, segments, bright, line_tolerance)
        bright[MARGIN:-MARGIN] |= is_reflector.repeat(segments.counts)
    return Runs.between(breaks | (bright[1:] != bright[:-1]))


def _ends_on_wall(beams: Beams, segments: Runs, bright: Booleans, tolerance: float) -> Booleans:
    """Tell which segments end in a dull beam that lies in line with the two beyond it."""
    ends = np.array(segments[:2])
    end, beyond, farther = (beams.ranges[ends + (steps * OUTWARDS)] for steps in range(3))
    in_line = np.abs((2.0 / beyond - 1.0 / farther) * end - 1.0) * end < tolerance
    on_wall: Booleans = (in_line > bright[ends]).any(axis=0)
    return on_wall


def _bridge_flicker(beams: Beams, breaks: Booleans, bright: Booleans) -> None:
    """A reflector may dazzle the receiver, which then reports some of its beams as dull."""
    lit = bright.nonzero()[0]
    dull_counts = lit[1:] - lit[:-1] - 1
    for index in ((dull_counts > 0) & (dull_counts <= MOST_FLICKERING_BEAMS)).nonzero()[0].tolist():
        before, after = lit[index : index + 2].tolist()
        width = (after - before) * beams.spacing * beams.ranges[before]
        if width < WIDEST_FLICKER and not breaks[before:after].any():
            bright[before:after] = True
