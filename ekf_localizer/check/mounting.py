"""Whether a sensor sees the world move as its mount and the odometry say that it should.

Two views a short way apart are laid on one another by the odometry, once for the mount that TF
gives and once for each common mistake. No map is needed: walls serve as well as landmarks.
"""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from ekf_localizer.arrays import Floats
from ekf_localizer.geometry import Pose

LEAST_STEP, LEAST_TURN = 0.4, 0.25  # m, rad between two views
LONGEST_INTERVAL = 4.0  # s; odometry drifts too far in more
MOST_PAIRS, FEWEST_PAIRS = 150, 8
MOST_POINTS = 200  # of a view that are looked for in the one before
SAME_POINT, SAME_POINT_PER_METRE = 0.08, 0.015  # m
CLEARLY_BETTER = 0.15  # more of the points must coincide than with the mount as given
LEAST_AT_REST = 0.4  # of the points stay in place, also in a crowd


class Seating(NamedTuple):
    """How the sensor really sits, against what TF says."""

    yaw: float
    mirrored: bool


AS_GIVEN = Seating(0.0, False)
SEATINGS = [Seating(turns * math.pi / 2, flip) for flip in (False, True) for turns in (0, 2, 1, -1)]


class _View(NamedTuple):
    stamp: float
    base: Pose
    points: Floats


class MountTrial:
    def __init__(self) -> None:
        self._last: _View | None = None
        self._moving: list[list[float]] = []
        """For each pair of views, the share of their points that coincide in each of `SEATINGS`."""
        self._standing: list[float] = []

    def wants(self, stamp: float, base: Pose) -> bool:
        """Whether a view from here would add anything. `base` is by odometry alone."""
        if self._last is None:
            return True
        is_due = stamp - self._last.stamp > LONGEST_INTERVAL or _has_moved(self._last.base, base)
        return is_due and len(self._moving) < MOST_PAIRS

    def add(self, stamp: float, base: Pose, mount: Pose, points: Floats) -> None:
        last, self._last = self._last, _View(stamp, base, points)
        if not (last and len(points) and len(last.points)):
            return
        sample = points[:: len(points) // MOST_POINTS + 1]
        overlap = partial(
            _overlap, cKDTree(last.points), sample, base.relative_to(last.base), mount
        )
        if not _has_moved(last.base, base):
            self._standing.append(overlap(AS_GIVEN))
        elif stamp - last.stamp <= LONGEST_INTERVAL:
            self._moving.append([overlap(seating) for seating in SEATINGS])

    @property
    def seating(self) -> Seating | None:
        """How the sensor seems to sit; None if the vehicle has moved too little to tell."""
        if len(self._moving) < FEWEST_PAIRS:
            return None
        overlaps = np.mean(self._moving, axis=0)
        is_clear = overlaps.max() > overlaps[SEATINGS.index(AS_GIVEN)] + CLEARLY_BETTER
        return SEATINGS[int(overlaps.argmax())] if is_clear else AS_GIVEN

    @property
    def moves_unreported(self) -> bool:
        """Whether the view keeps changing, though the odometry hardly ever moves."""
        is_standing = len(self._standing) > len(self._moving)
        return is_standing and float(np.median(self._standing)) < LEAST_AT_REST


def _has_moved(start: Pose, end: Pose) -> bool:
    ahead, left, turn = end.relative_to(start)
    return math.hypot(ahead, left) > LEAST_STEP or abs(turn) > LEAST_TURN


def _overlap(earlier: cKDTree, points: Floats, step: Pose, mount: Pose, seating: Seating) -> float:
    mount = mount._replace(yaw=mount.yaw + seating.yaw)
    x, y, yaw = step.compose(mount).relative_to(mount)
    motion = Pose(x, -y, -yaw) if seating.mirrored else Pose(x, y, yaw)
    distances, _ = earlier.query(motion.transform(points))
    return float(np.mean(distances < SAME_POINT + SAME_POINT_PER_METRE * np.hypot(*points.T)))
