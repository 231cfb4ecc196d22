"""A small sample of a run's scans, and the stretches of wall that they keep passing through.

Compiled.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from math import tau

import numpy as np
from numpy.typing import NDArray

from ekf_localizer.arrays import Complexes, Integers, Values, as_pairs
from ekf_localizer.landmarks.map import Wall
from ekf_localizer.landmarks.polylines import Stretches
from ekf_localizer.localization.results import ScanResult
from ekf_localizer.readings import Scan

TAU = tau  # as a C double

FIRST_PERIOD = 0.25  # s between two that are kept, until there are too many
MOST_SWEEPS = 1000  # of each lidar
LOOSEST = 0.1  # m of standard deviation; a vaguer pose says nothing about the map

STRETCH = 0.2  # m
SPECK = 0.5  # m of outline; beams may well pass a leg that is still there
REACH = 10.0  # m; farther off, a slight error in the heading takes a beam past a corner
SLACK = 0.15  # m from a wall, within which a beam has ended on it
GRAZING = 0.3  # the sine of the angle under which a wall may return nothing
LEAST_PASSES = 5  # scans
PASSES_PER_HIT = 4


NOT_SEEN, HIT, PASSED, VOID, HIDDEN = range(5)
"""What one scan shows of a stretch. `VOID` is that the beam which was aimed at it met nothing."""


class Sweep:
    def __init__(self, scan: Scan, result: ScanResult, velocity: Values) -> None:
        """`velocity` is ahead, left and round. The pose is that of the middle of the sweep."""
        self.scan, self.velocity = scan, velocity
        self.base, self.mount = result.base, result.observations.mount


class SweepSample:
    def __init__(self) -> None:
        self._kept: defaultdict[str, list[Sweep]] = defaultdict(list)
        self._period = FIRST_PERIOD

    def add(self, result: ScanResult, velocity: Values) -> None:
        outlines, kept = result.raw.outlines, self._kept[result.raw.sensor]
        if kept and abs(result.raw.stamp - kept[len(kept) - 1].scan.stamp) < self._period:
            return
        if not outlines or result.covariance[:2, :2].trace() > LOOSEST**2:
            return
        kept.append(Sweep(outlines.scan, result, velocity))
        if len(kept) > MOST_SWEEPS:
            self._period *= 2
            for each in self._kept.values():
                del each[1::2]

    @property
    def sweeps(self) -> "list[Sweep]":
        return [sweep for kept in self._kept.values() for sweep in kept]


def stale_walls(mapped: "Sequence[Wall]", sweeps: "Sequence[Sweep]") -> "list[Wall]":
    """Return each stretch that no longer fits as a wall of two points."""
    walls = [wall for wall in mapped if wall.length >= SPECK]
    if not (walls and sweeps):
        return []
    middles, steps, one_sided = Stretches.of(walls, STRETCH)
    eastwards = middles.real.argsort()
    eastings = middles.real[eastwards]
    counts = np.zeros((HIDDEN + 1, len(middles)), np.int64)
    for sweep in sweeps:
        first, beyond = eastings.searchsorted([sweep.base.x - REACH, sweep.base.x + REACH])
        near = eastwards[first:beyond]
        verdicts = _Rays(sweep).judge(middles[near], steps[near], one_sided[near].view(np.uint8))
        # With more passes than hits, the pose is what does not fit.
        if np.count_nonzero(verdicts == HIT) > np.count_nonzero(verdicts == PASSED):
            counts[verdicts, near] += 1
    _, hits, passes, voids, hidden = counts
    passes += voids * (voids > hidden)  # A beam may also have been lost on something in front.
    is_stale = (passes >= LEAST_PASSES) & (passes > PASSES_PER_HIT * hits)
    ends = middles[is_stale, None] + steps[is_stale, None] * (-0.5, 0.5)
    return [Wall(as_pairs(pair)) for pair in ends]


class _Rays:
    """The beams of one sweep in the map. Points are x + iy."""

    def __init__(self, sweep: Sweep) -> None:
        scan, base, mount, (ahead, left, turn) = sweep.scan, sweep.base, sweep.mount, sweep.velocity
        beams = np.arange(len(scan.ranges))
        times = scan.time_increment * (beams - (len(beams) - 1) / 2.0)
        headings = np.exp(1j * (base.yaw + turn * times))
        offsets = complex(mount.x, mount.y) + complex(ahead, left) * times
        origins = complex(base.x, base.y) + headings * offsets
        directions = headings * np.exp(1j * (mount.yaw + scan.bearings(beams)))
        met = np.isfinite(scan.ranges)
        self._origins, self._directions, self._ranges = origins, directions, scan.ranges
        self._ends = np.sort(origins[met] + scan.ranges[met] * directions[met])  # By x.
        self._base = complex(base.x, base.y)
        self._farthest = min(scan.range_max, REACH)
        self._increment = scan.angle_increment + turn * scan.time_increment
        self._west = 0

    def judge(self, middles: Complexes, steps: Complexes, one_sided: NDArray[np.uint8]) -> Integers:
        """Return the verdict on each stretch. They must come from west to east."""
        verdicts = np.full(middles.shape[0], NOT_SEEN, np.int64)
        each = verdicts
        for at in range(middles.shape[0]):
            if _is_within(middles[at] - self._base, REACH):
                is_hit = self._has_end_near(middles[at])
                each[at] = HIT if is_hit else self._aim(middles[at], steps[at], one_sided[at] > 0)
        return verdicts

    def _has_end_near(self, middle: complex) -> bool:
        count = self._ends.shape[0]
        while self._west < count and self._ends[self._west].real < middle.real - SLACK:
            self._west += 1
        for end in range(self._west, count):
            if self._ends[end].real > middle.real + SLACK:
                break
            if _is_within(self._ends[end] - middle, SLACK):
                return True
        return False

    def _aim(self, middle: complex, step: complex, one_sided: bool) -> int:
        """Return the verdict of the beam that points most nearly at a stretch."""
        beam = self._beam_towards(middle)
        # In the stretch's own frame, it lies along x and its left is y.
        into_stretch = step.conjugate() / math.sqrt(step.real * step.real + step.imag * step.imag)
        start = (self._origins[beam] - middle) * into_stretch
        heading = self._directions[beam] * into_stretch
        squareness = -heading.imag if start.imag > 0 else heading.imag
        if squareness <= GRAZING or (one_sided and start.imag <= 0):
            return NOT_SEEN
        distance = math.fabs(start.imag) / squareness
        if math.fabs(start.real + distance * heading.real) >= STRETCH / 2:
            return NOT_SEEN
        reached = self._ranges[beam]
        if math.isinf(reached) and reached > 0:
            return VOID if (self._farthest - distance) * squareness > SLACK else HIDDEN
        depth = (reached - distance) * squareness
        return PASSED if depth > SLACK else HIT if depth >= -SLACK else HIDDEN

    def _beam_towards(self, point: complex) -> int:
        last, spacing = self._ranges.shape[0] - 1, math.fabs(self._increment)
        aim = (point - self._origins[(last + 1) // 2]) * self._directions[0].conjugate()
        angle = math.atan2(aim.imag if self._increment > 0 else -aim.imag, aim.real)
        angle += TAU * (angle < 0)
        if angle < last * spacing:
            return int(angle / spacing + 0.5)
        return last if angle - last * spacing < TAU - angle else 0


def _is_within(offset: complex, radius: float) -> bool:
    return offset.real * offset.real + offset.imag * offset.imag < radius * radius
