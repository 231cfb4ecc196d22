"""Which landmark each observed point is. A wrong match is worse than none. Compiled.

Sets of pairings that agree on a pose compete with one another, and with clutter.
"""

import math

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, Integers, Place
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.measurements.constellation import Constellation
from ekf_localizer.measurements.joint import MARGIN, Pairings
from ekf_localizer.measurements.posts import hidden_depth

GRAZING = 0.2  # Cosine by which a strip may face away and still be seen.
X, Y, RADIUS, FACING, HALF_SIZE, DEPTH, VARIANCE = range(7)  # in `LandmarkMap.table`


class Likeness:
    """Compares the points of a constellation with the landmarks of a map."""

    def __init__(self, constellation: Constellation, known: LandmarkMap) -> None:
        self._sights, self._named = constellation.sights, constellation.named
        self._radii, self._rates = constellation.radii, constellation.range_per_radius
        self._limits = constellation.radius_limits
        self._landmarks = known.table

    def all_could_be(self, rows: Integers, landmarks: Integers, yaws: Floats) -> Booleans:
        """Tell for each of (k, rows) `landmarks` whether the points could be those, at its yaw."""
        result = np.ones(landmarks.shape[0], np.uint8)
        alike = result
        for at in range(landmarks.shape[0]):
            for column in range(rows.shape[0]):
                alike[at] &= self._could_be(rows[column], landmarks[at, column], yaws[at])
        return result.view(np.bool_)

    def expect(self, base: Place, landmarks: Integers, map_variance: float) -> Floats:
        """Return the x, y and variance that each point would have as each of its (n, c) landmarks.

        Those that it could not be become `UNMATCHED`, and one that it names takes their place.
        """
        result = np.zeros((landmarks.shape[0], landmarks.shape[1], 3))
        targets, cos, sin = result, math.cos(base[2]), math.sin(base[2])
        for row in range(landmarks.shape[0]):
            ahead, left = self._sights[row, 0], self._sights[row, 1]
            distance = math.sqrt(ahead * ahead + left * left)
            for column in range(landmarks.shape[1]):
                landmark = landmarks[row, column]
                if self._named[row] >= 0:
                    landmark = -1 if column else self._named[row]
                if landmark < 0 or not self._could_be(row, landmark, base[2]):
                    landmarks[row, column] = -1
                    continue
                x, y = (
                    self._landmarks[landmark, X] - base[0],
                    self._landmarks[landmark, Y] - base[1],
                )
                depth = self._landmarks[landmark, DEPTH]
                depth = hidden_depth(depth, self._radii[row], self._rates[row]) / distance
                landmarks[row, column] = landmark
                targets[row, column, 0] = cos * x + sin * y - depth * ahead
                targets[row, column, 1] = cos * y - sin * x - depth * left
                targets[row, column, 2] = self._landmarks[landmark, VARIANCE] + map_variance
        return result

    def _could_be(self, row: int, landmark: int, yaw: float) -> bool:
        """Rule out another id or size, and a strip seen from behind with the base at this yaw."""
        if self._named[row] >= 0:
            return bool(self._named[row] == landmark)
        too_small = self._landmarks[landmark, HALF_SIZE] < self._limits[row, 0]
        too_large = (
            self._landmarks[landmark, RADIUS] > self._limits[row, 1]
        )  # Slant narrows a strip.
        facing = self._landmarks[landmark, FACING]
        if too_small or too_large or math.isnan(facing):
            return not (too_small or too_large)
        sight = math.atan2(self._sights[row, 1], self._sights[row, 0])
        return math.cos(sight + yaw - facing) <= GRAZING


class Candidates:
    """For each point of a constellation, the landmarks around it or the one that it names."""

    def __init__(
        self,
        constellation: Constellation,
        base: Place,
        known: LandmarkMap,
        clutter: Floats,
        map_variance: float = 0.0,
    ) -> None:
        """`clutter` is, at each point, the things in a m² that are no landmark."""
        self._points, self._drift, self._noise = constellation[:3]
        landmarks = known.neighbours(_placed(self._points, base))
        self._clutter, self._landmarks = clutter, landmarks
        self._targets = Likeness(constellation, known).expect(base, self._landmarks, map_variance)

    def associate(self, pose_covariance: Floats, margin: float = MARGIN) -> tuple[Integers, float]:
        """Match the points, for this covariance of the pose in its own frame.

        Return each one's landmark or `UNMATCHED`, and the log-odds against all being clutter.
        """
        landmarks, targets, variances = self._landmarks, self._targets, self._targets[:, :, 2]
        room = landmarks.shape[0] * landmarks.shape[1]
        pairings = Pairings(room, pose_covariance, self._drift.shape[2])
        pairings.pair_up(
            self._points, self._drift, self._noise, self._clutter, landmarks, targets, variances
        )
        matches = np.empty(landmarks.shape[0], np.int64)
        return matches, pairings.agree(matches, margin)


def clutter_density(count: float, ranges: Floats, reach: float) -> Floats:
    """Return the things in a m² at these ranges, if `count` lie evenly over a half turn."""
    return count / (math.pi * reach) / ranges


def in_own_frame(covariance: Floats, yaw: float) -> Floats:
    """Return a pose's covariance along and across its heading; with -yaw, turn it back."""
    result, cos, sin = covariance.copy(), math.cos(yaw), math.sin(yaw)
    turned = result
    for _ in range(2):  # Its rows, and then its columns.
        for other in range(3):
            x, y = turned[0, other], turned[1, other]
            turned[0, other], turned[1, other] = cos * x + sin * y, cos * y - sin * x
        turned = turned.T
    return result


def _placed(points: Floats, base: Place) -> Floats:
    result, cos, sin = np.empty((points.shape[0], 2)), math.cos(base[2]), math.sin(base[2])
    placed = result
    for row in range(points.shape[0]):
        placed[row, 0] = base[0] + cos * points[row, 0] - sin * points[row, 1]
        placed[row, 1] = base[1] + sin * points[row, 0] + cos * points[row, 1]
    return result
