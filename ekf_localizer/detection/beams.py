"""Cuts a scan into the runs of beams that may be landmarks. Compiled."""

import math

import numpy as np

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.geometry import wrap
from ekf_localizer.readings import Scan

inf, pi = math.inf, math.pi  # as C doubles

NO_RETURN = 1e6  # m; stands for an infinite range, so that differences stay finite
BLOCKED = 1e-4  # m; the range of a beam that is stopped at once, or lies outside the view
MARGIN = 4  # beams added at each end, so that every run has neighbours to look at
HIDDEN, DARK = np.full(MARGIN, BLOCKED), np.full(MARGIN, -inf)
SPARSE = 1.15  # bins for each beam, above which the empty ones are more than dropouts
WIDEST_BEAM = 12  # bins
LEAST_RETURNS = 10

WIDEST_FLICKER = 0.1  # m; bright beams on one surface with less dark between them are one patch
MOST_FLICKERING_BEAMS = 3
EDGE_DOUBT = 1.0  # beams that an edge may lie from where it seems to, by spacing and beam width
BLOOM = 0.01  # rad by which each edge of a reflector may seem to spread
DULL_RIM = 1.15  # The rim of a cylinder turns away from the beam, and may give no return.


class Curve:
    """A level at each range, as `np.interp` has it, but quick for one range after a similar one."""

    def __init__(self, knots: Floats, levels: Floats) -> None:
        self._knots, self._levels, self._knot = knots, levels, 0
        self.lowest = levels.min()

    def at(self, distance: float) -> float:
        distance = max(distance, self._knots[0])
        while distance < self._knots[self._knot]:
            self._knot -= 1
        while self._knot + 1 < self._knots.shape[0]:
            near, far = self._knots[self._knot], self._knots[self._knot + 1]
            if distance < far:
                rise = self._levels[self._knot + 1] - self._levels[self._knot]
                return float(rise / (far - near) * (distance - near) + self._levels[self._knot])
            self._knot += 1
        return float(self._levels[self._knot])


class Candidate:
    """A run of beams, from `first` to `last` inclusive, that may be a landmark."""

    first: int
    last: int
    count: int
    distance: float  # the mean range of its end beams
    reflective: bool
    attached: bool  # to a larger surface, as tape is
    slope: float  # how much the range changes from beam to beam along that surface
    torn: bool  # perhaps, as it touches the seam of a full circle
    least: float  # radius, or half width, that its beams allow
    greatest: float


class Beams:
    """The ranges and intensities of a scan of two or more beams, between two margins.

    A full circle is cut open where it sees farthest rather than at the driver's seam, so that each
    thing is one unbroken run. Neighbours that differ by more than `jump` have met different things,
    and a beam within `line` of the line of its neighbours has met the same wall.
    """

    def __init__(self, scan: Scan, jump: float, line: float) -> None:
        self.scan, self._jump, self._line = scan, jump, line
        self._start, self._increment = scan.angle_min, scan.angle_increment
        self.spacing, self._last_bin = abs(self._increment), len(scan.ranges) - 1
        per_turn = max(round(2 * pi / self.spacing), 2)
        ranges = np.asarray(scan.ranges[:per_turn], np.float64)  # More repeat a direction.
        intensities = np.zeros(len(ranges)) if scan.intensities is None else scan.intensities
        is_circle, gap = len(ranges) >= per_turn - 1, _usual_gap(ranges)
        self._is_sparse = gap >= SPARSE
        if self._is_sparse:
            self._bins = bins = _bins_of_beams(ranges, gap)
            self.spacing *= (len(ranges) - 1.0) / (len(bins) - 1)
            filled = bins.round().astype(np.int64)
            ranges, intensities = ranges[filled], intensities[filled]
        cut = _farthest_pair(ranges) if is_circle else 0
        count = len(ranges)
        self._count, self._cut = count, cut
        self.ranges = np.concatenate((HIDDEN, ranges[cut:], ranges[:cut], HIDDEN))
        self.intensities = np.concatenate((DARK, intensities[cut:count], intensities[:cut], DARK))
        self._bright = np.zeros(count + 2 * MARGIN, np.uint8)
        self._mend_ranges()

    def on_surfaces(self, least_width: float) -> Integers:
        """Return the beams, end ones aside, of the segments wider than `least_width`."""
        result = np.zeros(self.ranges.shape[0], np.uint8)
        inner, first = result, MARGIN
        while first < MARGIN + self._count:
            last, distance = self._run_end(first, 1), self.ranges[first]
            if (last - first) * self.spacing * distance > least_width and distance < NO_RETURN:
                inner[first + 1 : last] = True
            first = last + 1
        return result.view(np.bool_).nonzero()[0]

    def find_reflectors(self, threshold: Curve, radius: float) -> None:
        """Mark the beams whose intensity exceeds `threshold`, in one patch for each reflector.

        A segment no thicker than `radius` is one reflector, even if only a part of it is bright.
        """
        beam = MARGIN
        while beam < MARGIN + self._count:
            if self._outshines(beam, threshold):
                first, last = self._run_end(beam, -1), self._run_end(beam, 1)
                self._light_patches(beam, last, threshold)
                is_thin = self._half_angle(last - first + 1, True) * self.ranges[first] < radius
                if is_thin and not (self._on_wall(first, -1) or self._on_wall(last, 1)):
                    self._bright[first : last + 1] = True
                beam = last
            beam += 1

    def candidates(self) -> list[Candidate]:
        """Return the runs in full view that are reflective or stand free of what is behind them."""
        # At the edge of the lidar's reach, a scrap of wall looks as if it stood free.
        reach = min(self.scan.range_max - self._jump, NO_RETURN)
        found, first = [], MARGIN
        while first < MARGIN + self._count:
            last = self._run_end(first, 1)
            if (
                BLOCKED < (self.ranges[first] + self.ranges[last]) / 2 < reach
                and not (self._is_hidden(first, -1) or self._is_hidden(last, 1))
                and (self._bright[first] or not self._is_attached(first, last))
            ):
                found.append(self._describe(first, last))
            first = last + 1
        return found

    def locate(self, first: int, last: int, shift: float) -> tuple[float, float]:
        """Return the bearing and the sweep fraction of the point `shift` beams past a run's middle.

        The ends of a run across the seam are seen a sweep apart, so its middle holds at mid-sweep.
        """
        offset = self._cut - MARGIN
        first, last = (first + offset) % self._count, (last + offset) % self._count
        middle = (first + last) / 2.0
        if self._is_sparse:
            middle = self._bins[(first + last) // 2] + self._bins[(first + last + 1) // 2]
            middle = (middle + self._bins[first] + self._bins[last]) / 4
        turn = shift * (self.spacing if self._increment > 0 else -self.spacing)
        bearing = self._start + self._increment * middle + turn + (pi if last < first else 0.0)
        return bearing if abs(bearing) < pi else wrap(bearing), middle / self._last_bin

    def _describe(self, first: int, last: int) -> Candidate:
        seen = Candidate()
        seen.first, seen.last, seen.count = first, last, last - first + 1
        seen.distance = (self.ranges[first] + self.ranges[last]) / 2
        seen.reflective, seen.attached = self._bright[first], self._is_attached(first, last)
        seen.slope = max(self._slope(first, -1), self._slope(last, 1))
        # A torn one may show twice its width, or any part of it.
        seen.torn = self._cut > 0 and first <= MARGIN + self._count - self._cut <= last + 1
        seen.least = seen.distance * math.sin(self._half_angle(seen.count, seen.reflective))
        seen.least *= 0.5 if seen.torn else 1.0
        widest = min((seen.count + 2 * EDGE_DOUBT) * DULL_RIM * self.spacing, pi)
        seen.greatest = inf if seen.attached or seen.torn else seen.distance * math.tan(widest / 2)
        return seen

    def _half_angle(self, count: int, reflective: bool) -> float:
        """Return half the angle that a thing must fill, at least, to catch so many beams."""
        return max((count - 2 * EDGE_DOUBT) * self.spacing / 2 - BLOOM * reflective, 0.0)

    def _is_attached(self, first: int, last: int) -> bool:
        return self._goes_on(first, -1) or self._goes_on(last, 1)

    def _goes_on(self, end: int, outwards: int) -> bool:
        """Tell whether a run's surface continues. The next beam may be a mixed pixel."""
        return abs(self._step(end, outwards)) <= self._jump or self._is_in_line(end, 2 * outwards)

    def _slope(self, end: int, outwards: int) -> float:
        return abs(self._step(end, outwards)) if self._goes_on(end, outwards) else 0.0

    def _step(self, beam: int, outwards: int) -> float:
        return float(self.ranges[beam + outwards] - self.ranges[beam])

    def _is_hidden(self, end: int, outwards: int) -> bool:
        """A nearer neighbour may hide a part, unless it is the wall that the tape is on."""
        is_nearer = self._step(end, outwards) < -self._jump
        return is_nearer and (self._bright[end + outwards] or not self._goes_on(end, outwards))

    def _on_wall(self, end: int, outwards: int) -> bool:
        return not self._bright[end] and self._is_in_line(end, outwards)

    def _is_in_line(self, end: int, stride: int) -> bool:
        """Along a straight wall, the inverse range is all but linear in the angle."""
        inverse = 2 / self.ranges[end + stride] - 1 / self.ranges[end + 2 * stride]
        return bool(abs(inverse * self.ranges[end] - 1) * self.ranges[end] < self._line)

    def _outshines(self, beam: int, threshold: Curve) -> bool:
        intensity: float = self.intensities[beam]
        return intensity > threshold.lowest and intensity > threshold.at(self.ranges[beam])

    def _light_patches(self, lit: int, last: int, threshold: Curve) -> None:
        """A reflector may dazzle the receiver, which then reports some of its beams as dull."""
        for beam in range(lit, last + 1):
            if self._outshines(beam, threshold):
                width = (beam - lit) * self.spacing * self.ranges[lit]
                flickers = beam - lit - 1 <= MOST_FLICKERING_BEAMS and width < WIDEST_FLICKER
                self._bright[lit if flickers else beam : beam + 1], lit = True, beam

    def _run_end(self, beam: int, outwards: int) -> int:
        """Return the last beam, that way, before the range jumps or the brightness changes."""
        limit = MARGIN if outwards < 0 else MARGIN + self._count - 1
        while (
            beam != limit
            and abs(self._step(beam, outwards)) <= self._jump
            and self._bright[beam + outwards] == self._bright[beam]
        ):
            beam += outwards
        return beam

    def _mend_ranges(self) -> None:
        """Make them finite, and fill in a lone missing beam between two that met the same thing."""
        for beam in range(MARGIN, MARGIN + self._count):
            if self.ranges[beam] < NO_RETURN:
                self.ranges[beam] = max(self.ranges[beam], BLOCKED)
                continue
            self.ranges[beam] = NO_RETURN
            left, right = self.ranges[beam - 1], _finite(self.ranges[beam + 1])
            if max(left, right) < NO_RETURN and abs(left - right) < self._jump:
                self.ranges[beam] = (left + right) / 2
                self.intensities[beam] = min(self.intensities[beam - 1], self.intensities[beam + 1])


def _finite(distance: float) -> float:
    return max(distance, BLOCKED) if distance < NO_RETURN else NO_RETURN  # NaN counts as far.


def _farthest_pair(ranges: Floats) -> int:
    """Return the second of the two neighbouring beams that both reach farthest."""
    best, farthest = 1, BLOCKED
    for beam in range(1, ranges.shape[0]):
        if not (ranges[beam] <= farthest or ranges[beam - 1] <= farthest):
            best, farthest = beam, min(_finite(ranges[beam - 1]), _finite(ranges[beam]))
            if farthest == NO_RETURN:
                break
    return best


def _usual_gap(ranges: Floats) -> float:
    """Return the mean bins from one return to the next, of gaps up to one over their median."""
    tally = [0] * 13  # by gap, up to `WIDEST_BEAM`; a C array needs a literal size
    previous, total = -WIDEST_BEAM - 1, 0
    for beam in range(ranges.shape[0]):
        if abs(ranges[beam]) < inf:
            if beam - previous <= WIDEST_BEAM:
                tally[beam - previous] += 1
                total += 1
            previous = beam
    count, bins = 0, 0.0
    for gap in range(1, WIDEST_BEAM + 1):
        if count - tally[gap - 1] > total // 2:
            break
        count, bins = count + tally[gap], bins + gap * tally[gap]
    return bins / count if total >= LEAST_RETURNS else 1.0


def _bins_of_beams(ranges: Floats, usual_gap: float) -> Floats:
    """Return the bin of each real beam, in a scan that was cut finer than its lidar sees."""
    is_filled = np.isfinite(ranges)
    is_filled[0] = is_filled[len(ranges) - 1] = True
    filled = is_filled.nonzero()[0]
    gaps = np.diff(filled)
    beams = np.where(gaps <= np.ceil(usual_gap), 1, (gaps / usual_gap).round()).cumsum()
    return np.asarray(np.interp(np.arange(beams.max() + 1), np.append(0, beams), filled))
