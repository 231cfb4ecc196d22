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
_BLOCKED = np.full(MARGIN, 1e-3)  # What lies outside the view counts as hidden.
_DARK = np.zeros(MARGIN)


class Runs(NamedTuple):
    """Stretches of neighbouring beams, each from `first` to `last` inclusive."""

    first: Integers
    last: Integers

    @classmethod
    def between(cls, breaks: Booleans) -> Runs:
        """Return the runs from each break to the next; `breaks[i]` parts beams i and i + 1."""
        ends = breaks.nonzero()[0]
        return cls(ends[:-1] + 1, ends[1:])

    @property
    def counts(self) -> Integers:
        return self.last - self.first + 1

    def select(self, chosen: Booleans | Integers) -> Runs:
        return Runs(self.first[chosen], self.last[chosen])


class Beams:
    """The ranges and intensities of a scan, between two margins.

    A full circle is cut open where it sees farthest rather than at the driver's seam.
    """

    def __init__(self, scan: Scan) -> None:
        self.scan = scan
        self.spacing = abs(scan.angle_increment)
        per_turn = round(math.tau / self.spacing)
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
        ranges = self.ranges
        missing = ranges == NO_RETURN
        lone = (missing[1:-1] > (missing[:-2] | missing[2:])).nonzero()[0]
        if not len(lone):
            return
        before = lone[np.abs(ranges[lone] - ranges[lone + 2]) < jump]
        for values in (ranges, self.intensities):
            if values is not None:
                values[before + 1] = (values[before] + values[before + 2]) / 2

    def jumps(self, jump: float) -> Booleans:
        """Return the breaks, for `Runs.between`, where the range changes by more than `jump`."""
        breaks: Booleans = np.abs(self.ranges[1:] - self.ranges[:-1]) > jump
        breaks[MARGIN - 1] = breaks[-MARGIN] = True
        return breaks

    def locate(self, runs: Runs) -> tuple[Floats, Floats, Booleans]:
        """Return each run's middle bearing, its sweep fraction, and whether the seam may cut it.

        The edges of a run across the seam are seen a sweep apart, so its middle holds at mid-sweep.
        """
        scan, shift = self.scan, self._cut - MARGIN
        first, last = (runs.first + shift) % self._count, (runs.last + shift) % self._count
        middle = (first + last) / 2
        bearings = scan.angle_min + scan.angle_increment * middle + math.pi * (last < first)
        if self._is_circle and scan.time_increment:
            cut = (last + 1) % self._count <= first
            cut |= first == 0
        else:
            cut = np.zeros(len(first), np.bool_)
        return wrap(bearings), middle / (len(scan.ranges) - 1), cut
