# cython: boundscheck=False
"""Branch and bound for the poses that put points near walls. Compiled."""

import math

import numpy as np

from ekf_localizer.arcs import wrapped
from ekf_localizer.arrays import Floats

pi = math.pi  # as a C double

FULL = 255  # A field's value on a wall.


class BranchAndBound:
    """Keeps the best poses that are `apart` and score within a `share` of the very best.

    Lengths are in cells of the finest field. A node of level k stands for 2ᵏ of them each way, and
    for as many of the smallest `turn`. Its field, at `layout[k]` = (start, width, height) in
    `cells`, has cells half as wide. Each holds the best that such a node's poses can do from there.
    """

    def __init__(
        self,
        cells: "np.ndarray[tuple[int], np.dtype[np.uint8]]",
        layout: "np.ndarray[tuple[int, int], np.dtype[np.int64]]",
        points: Floats,
        turn: float,
        apart: tuple[float, float],
        share: float,
        room: int,
    ) -> None:
        assert (layout[:, 0] + layout[:, 1] * layout[:, 2] <= len(cells)).all()
        self._cells, self._layout, self._points, self._turn = cells.data, layout, points, turn
        self._apart, self._turn_apart = apart
        self._share = share
        self.poses = np.zeros((room, 4))
        """Rows of x, y, yaw and the score, from 0 to 1. Those that score 0 are not in use."""
        self.floor, self.work = 0.0, 0
        """The score under which nothing is looked at, and the points looked up so far."""

    def descend(self, roots: Floats, level: int, first: int, work: int) -> int:
        """Search under the nodes at these poses until so much work is done. Return the next."""
        assert 0 < level <= self._layout.shape[0]
        work += self.work
        for root in range(first, roots.shape[0]):
            if self.work > work:
                return root
            self._expand(roots[root, 0], roots[root, 1], roots[root, 2], level)
        return len(roots)

    def _expand(self, x: float, y: float, yaw: float, level: int) -> None:
        """Visit a node's eight children: at each of two yaws, the corners of a square."""
        step = (1 << level) / 4.0
        for side in range(-1, 2, 2):
            heading = yaw + side * step * self._turn
            scores = [0.0] * 4
            self._score(x - step, y - step, heading, level - 1, scores)
            for corner in range(4):
                east, north = x + step * (2 * (corner & 1) - 1), y + step * ((corner & 2) - 1)
                if scores[corner] <= self.floor:
                    continue
                if level > 1:
                    self._expand(east, north, heading, level - 1)
                else:
                    self._keep(east, north, heading, scores[corner])

    def _score(self, x: float, y: float, yaw: float, level: int, scores: "list[float]") -> None:
        """Put in the field's means under the points, unless no corner's can reach the floor.

        The corners lie whole cells apart, so each point is placed once for all four.
        """
        start, width = self._layout[level, 0], self._layout[level, 1]
        count, scale = self._points.shape[0], 2.0 / (1 << level) if level else 1.0
        apart = 2 if level else 1
        east_edge, north_edge = width - apart, self._layout[level, 2] - apart
        c, s, x, y = scale * math.cos(yaw), scale * math.sin(yaw), scale * x, scale * y
        sums, needed = [0] * 4, int((self.floor - 1) * FULL * count)
        for point in range(count):
            east = x + c * self._points[point, 0] - s * self._points[point, 1]
            north = y + s * self._points[point, 0] + c * self._points[point, 1]
            if 0 <= east < east_edge and 0 <= north < north_edge:
                column, row = int(east), int(north)
                cell = start + row * width + column
                for corner in range(4):
                    sums[corner] += self._cells[cell + apart * (corner % 2 + corner // 2 * width)]
            needed += FULL
            if max(sums[0], sums[1], sums[2], sums[3]) < needed:
                self.work += point + 8
                return
        self.work += count + 8
        for corner in range(4):
            scores[corner] = sums[corner] / (1.0 * FULL * count)

    def _keep(self, x: float, y: float, yaw: float, score: float) -> None:
        """Put a pose in place of a worse one nearby, or else of the worst of all."""
        place, lowest = 0, 2.0
        self.work += self.poses.shape[0]
        for row in range(self.poses.shape[0]):
            gap = max(abs(x - self.poses[row, 0]), abs(y - self.poses[row, 1]))
            turned = abs(wrapped(yaw - self.poses[row, 2])) if gap < self._apart else pi
            if turned < self._turn_apart and self.poses[row, 3] > 0:
                place = row
                break
            if self.poses[row, 3] < lowest:
                place, lowest = row, self.poses[row, 3]
        if score > self.poses[place, 3]:
            self.poses[place, 0], self.poses[place, 1] = x, y
            self.poses[place, 2], self.poses[place, 3] = yaw, score
            self.floor = max(self.floor, self._share * score)
        lowest = score
        for row in range(self.poses.shape[0]):
            lowest = min(lowest, self.poses[row, 3])
        self.floor = max(self.floor, lowest)
