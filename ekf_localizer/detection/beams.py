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
_BLOCKED = np.full(MARGIN, 1e-4)  # What lies outside the view counts as hidden.
_DARK = np.full(MARGIN, -np.inf)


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
        self._count = min(len(scan.ranges), per_turn)  # Any more repeat a direction.
        self._is_circle = self._count >= per_turn - 1
        ranges = np.minimum(scan.ranges[: self._count], NO_RETURN)
        self._cut = int(np.minimum(ranges[:-1], ranges[1:]).argmax()) + 1 if self._is_circle else 0
        self.ranges = self._lay_out(ranges, _BLOCKED)
        self.intensities = (
            None if scan.intensities is None else self._lay_out(scan.intensities, _DARK)
        )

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
        bearings = scan.angle_increment * (middles + shifts) + scan.angle_min
        bearings[last < first] += math.pi
        return wrap(bearings), middles / (len(scan.ranges) - 1)

    def torn(self, runs: Runs) -> list[int]:
        """Return which runs touch the seam of a sweep that takes time, and so may be torn apart."""
        if not (self._is_circle and self.scan.time_increment):
            return []
        first_beam = MARGIN + self._count - self._cut
        start = int(runs.last.searchsorted(first_beam - 1))
        return list(range(start, int(runs.first.searchsorted(first_beam, "right"))))
