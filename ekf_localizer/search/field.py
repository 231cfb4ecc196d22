"""How near each place is to a wall, at several scales, and the rough poses that this suggests."""

from __future__ import annotations

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.geometry import Pose
from ekf_localizer.measurements.walls import PIECE, Walls
from ekf_localizer.search.pyramid import BranchAndBound

FINEST = 0.1  # m
MOST_CELLS = 16_000_000  # A larger site gets coarser ones.
BLUR = 1.3  # cells
LEVELS = 5
NEARBY_LEVEL = 2
SHORTEST_ARM = 3.0  # m
APART = 0.5, 0.2  # m and rad between two poses that are not one
RIVAL_SHARE = 0.85  # of the best score
FLOORS = (0.72, 0.55, 0.4)
"""Most is ruled out soonest under a high floor, so lower ones are tried only if need be."""
LEAST_DROP = 0.12  # to the last floor; a try at one that is nearer would cost more than it saves
MOST_POSES = 32
LOOKUPS_AT_ONCE, LOOKUPS_PER_MICROSECOND = 500_000, 250


class RoughPoses(NamedTuple):
    poses: list[Pose]
    """The best first."""
    is_complete: bool
    """False if there were too many to keep."""


class Field:
    def __init__(self, walls: Walls) -> None:
        from scipy import ndimage  # It is slow to load, and a map of posts has no field.

        x, y, east, north, lengths = walls.table[:, :5].T
        along = np.linspace(0, 1, round(2 * PIECE / FINEST) + 1)[:, None] * lengths
        points = np.array([x + along * east, y + along * north]).reshape(2, -1)
        self._size = max(FINEST, math.sqrt(np.prod(np.ptp(points, axis=1) + 1) / MOST_CELLS))
        margin = 2 * 2**LEVELS  # The coarsest nodes reach this far beyond the walls.
        self._origin = points.min(axis=1) - margin * self._size
        cells = ((points.T - self._origin) / self._size).astype(np.int64)
        self._shape = cells.max(axis=0) + 1 - margin
        field = np.zeros(self._shape[::-1] + 2 * margin, np.uint8)
        for dy, dx in sorted(np.ndindex(9, 9), key=lambda step: -math.dist(step, (4, 4))):
            nearness = math.exp(-((math.dist((dy, dx), (4, 4)) / BLUR) ** 2) / 2)
            field[cells[:, 1] + dy - 4, cells[:, 0] + dx - 4] = round(255 * nearness)
        fields = [field]
        for _ in range(1, LEVELS):
            fields.append(ndimage.maximum_filter(field, 5 if len(fields) > 1 else 3))
            field = np.pad(field, [(0, side % 2) for side in field.shape])
            field = np.maximum(field[::2], field[1::2])
            field = np.maximum(field[:, ::2], field[:, 1::2])
        starts = np.cumsum([0, *(each.size for each in fields)])
        self._cells = np.concatenate([each.ravel() for each in fields])
        self._layout = np.array(
            [(at, *each.shape[::-1]) for at, each in zip(starts, fields, strict=False)]
        )

    def anywhere(self, points: Floats, least: float = 0.0) -> Generator[int, None, RoughPoses]:
        """Search the whole map for the frame of some points, yielding each step's microseconds.

        A pose's score is the points' mean nearness, and those under the `least` are left out.
        """
        search, turn = self._search(points)
        width, least = 2**LEVELS, max(least, FLOORS[-1])
        xs, ys = (np.arange(2 * width - width / 2, side + 3 * width, width) for side in self._shape)
        roots = _grid(xs, ys, np.arange(0, math.tau, width * turn))
        for floor in [*(each for each in FLOORS if each > least + LEAST_DROP), least]:
            best = float(np.asarray(search.poses)[:, 3].max())
            search.floor, done = max(floor, RIVAL_SHARE * best), 0
            while done < len(roots):
                done = search.descend(roots, LEVELS, done, LOOKUPS_AT_ONCE)
                yield LOOKUPS_AT_ONCE // LOOKUPS_PER_MICROSECOND
            if RIVAL_SHARE * np.asarray(search.poses)[:, 3].max() >= floor:
                break
        return self._found(search)

    def nearby(self, points: Floats, pose: Pose, shift: float, swing: float) -> RoughPoses:
        """Search within a `shift` and a `swing` of a pose, all at once."""
        search, turn = self._search(points)
        width, (x, y) = 2**NEARBY_LEVEL, (np.subtract(pose[:2], self._origin) / self._size).tolist()
        shifts, swings = (
            step * np.arange(-math.ceil(reach / step - 0.5), reach / step + 0.5)
            for reach, step in ((shift / self._size, width), (swing, width * turn))
        )
        search.floor = FLOORS[-1]
        search.descend(_grid(x + shifts, y + shifts, pose.yaw + swings), NEARBY_LEVEL, 0, 2**62)
        return self._found(search)

    def _search(self, points: Floats) -> tuple[BranchAndBound, float]:
        """Take the points in a scattered order, in which a wrong pose shows soonest."""
        ranges = np.sort(np.hypot(*points.T))
        turn = self._size / max(ranges.item(4 * len(ranges) // 5), SHORTEST_ARM)
        scattered = points[(np.arange(len(points)) * 0.618 % 1).argsort()] / self._size
        apart = APART[0] / self._size, APART[1]
        arguments = self._cells, self._layout, scattered, turn, apart, RIVAL_SHARE, MOST_POSES
        return BranchAndBound(*arguments), turn

    def _found(self, search: BranchAndBound) -> RoughPoses:
        rows = np.asarray(search.poses)
        rows = rows[(-rows[:, 3]).argsort(kind="stable")]
        rows = rows[rows[:, 3] > RIVAL_SHARE * rows[0, 3]]
        rows[:, :2] = self._origin + self._size * rows[:, :2]
        return RoughPoses([Pose(*row) for row in rows[:, :3].tolist()], len(rows) < MOST_POSES)


def _grid(xs: Floats, ys: Floats, yaws: Floats) -> Floats:
    return np.stack(np.meshgrid(xs, ys, yaws, indexing="ij"), axis=-1).reshape(-1, 3)
