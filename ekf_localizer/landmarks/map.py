"""The landmarks and walls of a site, as records and as arrays with a spatial index."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from ekf_localizer.arrays import Floats, Integers, as_complex, as_pairs

NEIGHBOURS = 6
CELL = 0.5  # m; points within one such square have the same neighbours
MOST_CELLS = 10_000


class Landmark(NamedTuple):
    """A cylinder (`radius`), a flat strip (`width`, `facing`) or a thing of unknown size."""

    id: int
    x: float
    y: float
    radius: float | None = None
    width: float | None = None
    facing: float | None = None
    reflective: bool | None = None
    std: float | None = None
    name: str = ""


class Wall(NamedTuple):
    """A polyline. One that is `one_sided` is seen only from the left, walking along its points."""

    points: Floats  # (n, 2), with n of 2 or more
    std: float | None = None
    one_sided: bool = False

    @property
    def length(self) -> float:
        return float(np.hypot(*np.diff(self.points, axis=0).T).sum())


class LandmarkMap:
    """Code refers to a landmark by its index here; only users see its id.

    The arrays hold NaN where the map does not say. The length counts only landmarks, so a map of
    walls alone has none.
    """

    def __init__(
        self, landmarks: Iterable[Landmark], frame_id: str = "map", walls: Iterable[Wall] = ()
    ) -> None:
        self.landmarks = tuple(landmarks)
        self.walls = tuple(walls)
        self.frame_id = frame_id
        table = np.array([landmark[1:8] for landmark in self.landmarks], float).reshape(-1, 7)
        self.positions = table[:, :2].copy()
        self.radii, self.widths, self.facings, self.reflective, self.stds = table[:, 2:].T.copy()
        self.variances = np.nan_to_num(self.stds) ** 2
        self.half_sizes = np.fmax(self.radii, self.widths / 2)
        self.depths = np.where(np.isnan(self.widths), self.radii, 0.0)  # from surface to centre
        columns = self.radii, self.facings, self.half_sizes, self.depths, self.variances
        self.table = np.column_stack([self.positions, *columns])
        """The same in one array, for compiled code."""
        self.ids: Integers = np.array([landmark.id for landmark in self.landmarks], np.int64)
        self.index_of_id = {landmark.id: index for index, landmark in enumerate(self.landmarks)}
        self.tree = cKDTree(self.positions)
        self._neighbours: dict[complex, bytes] = {}

    def __len__(self) -> int:
        return len(self.landmarks)

    def __bool__(self) -> bool:
        return bool(self.landmarks or self.walls)

    @cached_property
    def extent(self) -> Floats:
        """The lowest and the highest corner, as rows, of the box round all that is mapped."""
        points = np.concatenate([self.positions, *(wall.points for wall in self.walls)])
        return np.array([points.min(axis=0), points.max(axis=0)]) if self else np.zeros((2, 2))

    def near(self, x: float, y: float, distance: float) -> Integers:
        """Return the indices, ascending, of the landmarks within `distance` of a point."""
        return np.array(self.tree.query_ball_point((x, y), distance, return_sorted=True), np.int64)

    def neighbours(self, points: Floats) -> Integers:
        """Return for each of (n, 2) points a row of the `NEIGHBOURS` landmarks around it.

        Scans keep showing the same places, and asking the tree is slow, so its answers are kept.
        """
        known, count = self._neighbours, min(NEIGHBOURS, len(self.landmarks))
        if len(known) > MOST_CELLS:
            known.clear()
        cells = as_complex(np.floor(points / CELL)).tolist()
        if new := [cell for cell in cells if cell not in known]:
            nearest = self.tree.query((as_pairs(np.array(new)) + 0.5) * CELL, count)[1]
            known.update(zip(new, map(np.ndarray.tobytes, nearest.reshape(-1, count)), strict=True))
        rows = bytearray().join(map(known.__getitem__, cells))
        return np.frombuffer(rows, np.intp).reshape(-1, count)
