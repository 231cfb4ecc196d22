"""The stretches of a map's walls that beams keep passing through, and seldom end on."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from ekf_localizer.arrays import Booleans, Complexes, Floats
from ekf_localizer.landmarks.map import Wall
from ekf_localizer.landmarks.stretches import Stretches
from ekf_localizer.replay.run import Run
from ekf_localizer.replay.sweeps import Sweep

STRETCH = 0.2  # m
SPECK = 0.5  # m of outline; beams may well pass a leg that is still there
REACH = 10.0  # m; farther off, a slight error in the heading takes a beam past a corner
SLACK = 0.15  # m from a wall, within which a beam has ended on it
GRAZING = 0.3  # the sine of the angle under which a wall may return nothing
LEAST_PASSES = 5  # scans
PASSES_PER_HIT = 4


class _Verdicts(NamedTuple):
    """What one scan shows of each stretch."""

    hit: Booleans
    passed: Booleans
    void: Booleans
    """The beam that was aimed at it met nothing."""
    hidden: Booleans


def stale_walls(run: Run) -> list[Wall]:
    """Return each stretch that no longer fits as a wall of two points."""
    walls = [wall for wall in run.landmark_map.walls if wall.length >= SPECK]
    if not (walls and run.sweeps):
        return []
    stretches = Stretches.of(walls, STRETCH)
    tree = cKDTree(_rows(stretches.middles))
    counts = np.zeros((len(_Verdicts._fields), tree.n), np.int64)
    for sweep in run.sweeps:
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
