"""A scan laid out so that each object is one unbroken run of beams."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.geometry import wrap
from ekf_localizer.readings import Scan

NO_RETURN = 1e6
"""Stands for an infinite range, so that differences stay finite."""
MARGIN = 4
"""Beams added at each end, so that every run has neighbours to look at."""
BLOCKED = 1e-4
"""The range of a beam that is stopped at once."""
_BLOCKED = np.full(MARGIN, BLOCKED)  # What lies outside the view counts as hidden.
_DARK = np.full(MARGIN, -np.inf)
SPARSE = 1.15
"""Bins for each beam, above which the empty ones are more than dropouts."""
WIDEST_BEAM = 12  # bins
LEAST_RETURNS = 10


class Runs(NamedTuple):
    """Stretches of neighbouring beams, each from `first` to `last` inclusive."""

    first: Integers
    last: Integers
    counts: Integers

    @classmethod
    def between(cls, breaks: Booleans) -> Runs:
        """Return the runs from each break to the next; `breaks[i]` parts beams i and i + 1."""
        ends = breaks.nonzero()[0]
        before, last = ends[:-1], ends[1:]
        return cls(before + 1, last, last - before)

    def select(self, chosen: Integers) -> Runs:
        return Runs(self.first[chosen], self.last[chosen], self.counts[chosen])


class Beams:
    """The ranges and intensities of a scan of two or more beams, between two margins.

    A full circle is cut open where it sees farthest rather than at the driver's seam.
    """

    def __init__(self, scan: Scan) -> None:
        self.scan = scan
        self.spacing = abs(scan.angle_increment)
        per_turn = max(round(math.tau / self.spacing), 2)
        ranges, intensities = scan.ranges[:per_turn], scan.intensities  # More repeat a direction.
        self._is_circle = len(ranges) >= per_turn - 1
        self._bins = _bins_of_beams(ranges)
        """Where in the scan each beam lies, if not all of its bins have one."""
        if self._bins is not None:
            self.spacing *= (len(ranges) - 1) / (len(self._bins) - 1)
            filled = self._bins.round().astype(np.int64)
            ranges, intensities = (
                ranges[filled],
                None if intensities is None else intensities[filled],
            )
        self._count = len(ranges)
        ranges = np.fmin(np.maximum(ranges, BLOCKED), NO_RETURN)  # fmin takes NaN for far.
        self._cut = int(np.minimum(ranges[:-1], ranges[1:]).argmax()) + 1 if self._is_circle else 0
        self.ranges = self._lay_out(ranges, _BLOCKED)
        self.intensities = None if intensities is None else self._lay_out(intensities, _DARK)

    def _lay_out(self, values: Floats, margin: Floats) -> Floats:
        cut = self._cut
        return np.concatenate((margin, values[cut : self._count], values[:cut], margin))

    def fill_dropouts(self, jump: float) -> None:
        """Fill in each lone missing beam whose neighbours lie within `jump` of each other."""
        ranges, intensities = self.ranges, self.intensities
        missing = ranges == NO_RETURN
        for before in (missing[1:-1] > (missing[:-2] | missing[2:])).nonzero()[0].tolist():
            left, right = ranges.item(before), ranges.item(before + 2)
            if abs(left - right) < jump:
                ranges[before + 1] = (left + right) / 2
                if intensities is not None:
                    intensities[before + 1] = min(intensities[before], intensities[before + 2])

    def jumps(self, jump: float) -> Booleans:
        """Return the breaks, for `Runs.between`, where the range changes by more than `jump`."""
        breaks: Booleans = np.abs(self.ranges[1:] - self.ranges[:-1]) > jump
        breaks[MARGIN - 1] = breaks[-MARGIN] = True
        return breaks

    def locate(self, runs: Runs, shifts: Floats) -> tuple[Floats, Floats]:
        """Return the bearing and the sweep fraction of points `shifts` beams past runs' middles.

        The ends of a run across the seam are seen a sweep apart, so its middle holds at mid-sweep.
        """
        scan, offset = self.scan, self._cut - MARGIN
        first, last = (runs.first + offset) % self._count, (runs.last + offset) % self._count
        middles = (first + last) * 0.5
        if self._bins is not None:
            ends = self._bins[first] + self._bins[last]
            middles = (ends + 2 * np.interp(middles, np.arange(self._count), self._bins)) / 4
        turns = math.copysign(self.spacing, scan.angle_increment) * shifts
        bearings = scan.angle_increment * middles + turns + scan.angle_min
        bearings[last < first] += math.pi
        return wrap(bearings), middles / (len(scan.ranges) - 1)

    def torn(self, runs: Runs) -> list[int]:
        """Return which runs touch the seam of a full circle, and so may be torn apart."""
        if not self._is_circle:
            return []
        first_beam = MARGIN + self._count - self._cut
        start = int(runs.last.searchsorted(first_beam - 1))
        return list(range(start, int(runs.first.searchsorted(first_beam, "right"))))


def _bins_of_beams(ranges: Floats) -> Floats | None:
    """Return the bin of each real beam, in a scan that was cut finer than its lidar sees."""
    (filled,) = np.isfinite(ranges).nonzero()
    gaps = filled[1:] - filled[:-1]
    gaps_on_surfaces = np.sort(gaps[gaps <= WIDEST_BEAM])
    if len(gaps_on_surfaces) < LEAST_RETURNS:
        return None
    widest = gaps_on_surfaces.item(len(gaps_on_surfaces) // 2) + 1
    usual = float(gaps_on_surfaces[gaps_on_surfaces <= widest].mean())
    if usual < SPARSE:
        return None
    filled = np.unique([0, *filled, len(ranges) - 1])
    gaps = np.diff(filled)
    beams = np.where(gaps <= math.ceil(usual), 1, (gaps / usual).round()).cumsum()
    bins: Floats = np.interp(np.arange(beams[-1] + 1), np.append(0, beams), filled)
    return bins
