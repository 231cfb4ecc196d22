"""A small sample of a run's scans, and the stretches of wall that they keep passing through."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from ekf_localizer.arrays import Booleans, Complexes, Floats
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import Wall
from ekf_localizer.landmarks.polylines import Stretches
from ekf_localizer.localization.results import ScanResult
from ekf_localizer.readings import Scan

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


class Sweep(NamedTuple):
    scan: Scan
    base: Pose
    """In the map, in the middle of the sweep."""
    mount: Pose
    velocity: tuple[float, float, float]
    """Ahead, left and round."""

    def rays(self) -> tuple[Complexes, Complexes]:
        """Return where in the map each beam began, as x + iy, and its direction."""
        scan, (ahead, left, turn) = self.scan, self.velocity
        beams = np.arange(len(scan.ranges))
        times = scan.time_increment * (beams - beams.mean())
        headings = np.exp(1j * (self.base.yaw + turn * times))
        offsets = complex(self.mount.x, self.mount.y) + complex(ahead, left) * times
        bearings = self.mount.yaw + scan.angle_min + scan.angle_increment * beams
        origins = complex(self.base.x, self.base.y) + headings * offsets
        return origins, headings * np.exp(1j * bearings)


class SweepSample:
    def __init__(self) -> None:
        self._kept: defaultdict[str, list[Sweep]] = defaultdict(list)
        self._period = FIRST_PERIOD

    def add(self, result: ScanResult, velocity: tuple[float, float, float]) -> None:
        outlines, kept = result.raw.outlines, self._kept[result.raw.sensor]
        if kept and abs(result.raw.stamp - kept[-1].scan.stamp) < self._period:
            return
        if not outlines or result.covariance[:2, :2].trace() > LOOSEST**2:
            return
        kept.append(Sweep(outlines.scan, result.base, result.observations.mount, velocity))
        if len(kept) > MOST_SWEEPS:
            self._period *= 2
            for each in self._kept.values():
                del each[1::2]

    @property
    def sweeps(self) -> list[Sweep]:
        return [sweep for kept in self._kept.values() for sweep in kept]


class _Verdicts(NamedTuple):
    """What one scan shows of each stretch."""

    hit: Booleans
    passed: Booleans
    void: Booleans
    """The beam that was aimed at it met nothing."""
    hidden: Booleans


def stale_walls(mapped: Sequence[Wall], sweeps: Sequence[Sweep]) -> list[Wall]:
    """Return each stretch that no longer fits as a wall of two points."""
    walls = [wall for wall in mapped if wall.length >= SPECK]
    if not (walls and sweeps):
        return []
    stretches = Stretches.of(walls, STRETCH)
    tree = cKDTree(_rows(stretches.middles))
    counts = np.zeros((len(_Verdicts._fields), tree.n), np.int64)
    for sweep in sweeps:
        near = np.array(tree.query_ball_point(sweep.base[:2], REACH), np.int64)
        verdicts = _judge(sweep, Stretches._make(column[near] for column in stretches))
        if verdicts.hit.sum() > verdicts.passed.sum():  # Otherwise the pose is what does not fit.
            counts[:, near] += verdicts
    hits, passes, voids, hidden = counts
    passes += voids * (voids > hidden)  # A beam may also have been lost on something in front.
    is_stale = (passes >= LEAST_PASSES) & (passes > PASSES_PER_HIT * hits)
    ends = stretches.middles[is_stale, None] + stretches.steps[is_stale, None] * (-0.5, 0.5)
    return [Wall(_rows(pair)) for pair in ends]


def _judge(sweep: Sweep, stretches: Stretches) -> _Verdicts:
    middles, steps, one_sided = stretches
    (origins, directions), scan = sweep.rays(), sweep.scan
    has_return = np.isfinite(scan.ranges)
    ranges = np.where(np.isposinf(scan.ranges), min(scan.range_max, REACH), scan.ranges)
    ends = origins[has_return] + ranges[has_return] * directions[has_return]
    is_hit = cKDTree(_rows(ends)).query(_rows(middles))[0] < SLACK

    viewer = origins[len(origins) // 2]
    aims = np.exp(1j * np.angle(middles - viewer))
    beams = cKDTree(_rows(directions)).query(_rows(aims))[1]
    # In each stretch's own frame, it lies along x and its left is y.
    into_stretch = np.abs(steps) / steps
    start, heading = (origins[beams] - middles) * into_stretch, directions[beams] * into_stretch
    squareness = -np.sign(start.imag) * heading.imag
    is_facing = (squareness > GRAZING) & (~one_sided | (start.imag > 0))
    distances = np.abs(start.imag) / squareness.clip(GRAZING)
    is_aimed = is_facing & (np.abs(start.real + distances * heading.real) < STRETCH / 2)
    depths = (ranges[beams] - distances) * squareness.clip(GRAZING)
    is_hit |= is_aimed & has_return[beams] & (np.abs(depths) <= SLACK)
    is_missed = is_aimed & ~is_hit
    is_open, returned = is_missed & (depths > SLACK), has_return[beams]
    return _Verdicts(is_hit, is_open & returned, is_open & ~returned, is_missed & ~is_open)


def _rows(points: Complexes) -> Floats:
    return np.column_stack([points.real, points.imag])
