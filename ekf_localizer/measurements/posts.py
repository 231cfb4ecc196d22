"""Posts and strips: landmarks that are seen as one point, their centre. Compiled."""

import math
from typing import TYPE_CHECKING

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, Integers, Motion, Place
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.readings import UNMATCHED, Observations

if TYPE_CHECKING:
    from ekf_localizer.measurements.association import Constellation

# Each kind of error has two parts in range and two in bearing: one constant, one that depends on
# distance. A `noise` is new in every scan; a `distortion` lasts until the viewpoint changes.
PARTS = ("range", "far_range", "bearing", "near_bearing")
NOISES = tuple([f"{part}_{kind}" for kind in ("noise", "distortion") for part in PARTS])

# Standard deviations of the parts, in m, m per m, rad, and m sideways.
DETECTOR_NOISE = (0.02, 0.005, 0.006, 0.015)
DETECTOR_DISTORTION = (0.015, 0.006, 0.003, 0.02)
LIDAR_NOISE = (1.0, 0.0002, 1.0, 0.001)  # The ones multiply the scan's own figures.
LIDAR_DISTORTION = (0.002, 0.00015, 0.00015, 0.002)
CLOSE_UP = 0.1  # m; closer than this, a bearing is no worse
GRAZING = 0.2  # Cosine by which a strip may face away and still be seen.

X, Y, RADIUS, FACING, HALF_SIZE, DEPTH, VARIANCE = range(7)  # in `LandmarkMap.table`
_DETECTOR = np.square([DETECTOR_NOISE, DETECTOR_DISTORTION])
_LIDAR = np.square([LIDAR_NOISE, LIDAR_DISTORTION])


def nominal_variances(seen: Observations) -> Floats:
    """Return the (2, PARTS, n, 2) variances of noise and of distortion, in range and bearing."""
    ranges, usual = seen.ranges, _DETECTOR if seen.outlines is None else _LIDAR
    result = np.zeros((2, len(PARTS), ranges.shape[0], 2))
    variances = result
    for row in range(ranges.shape[0]):
        square = max(ranges[row], CLOSE_UP) ** 2
        for kind in range(2):
            variances[kind, 0, row, 0] = usual[kind, 0]
            variances[kind, 1, row, 0] = usual[kind, 1] * square
            variances[kind, 2, row, 1] = usual[kind, 2]
            variances[kind, 3, row, 1] = usual[kind, 3] / square
    if seen.outlines is not None:
        stds = seen.outlines.noise
        for row in range(ranges.shape[0]):
            for axis in range(2):
                variances[0, 2 * axis, row, axis] *= stds[row, axis] ** 2
    return result


def hidden_depth(depth: float, radius: float, range_per_radius: float) -> float:
    """Return how much farther a centre lies that was placed by `radius`, given its true depth."""
    return 0.0 if math.isnan(depth - radius) else (depth - radius) * range_per_radius


def hidden_depths(depths: Floats, radii: Floats, range_per_radius: Floats) -> Floats:
    result = np.empty(depths.shape[0])
    hidden = result
    for row in range(depths.shape[0]):
        hidden[row] = hidden_depth(depths[row], radii[row], range_per_radius[row])
    return result


def centres(seen: Observations, rows: Integers, depths: Floats) -> Floats:
    """Return the (n, 2) ranges and bearings of some observations, given their landmarks' depths."""
    result = np.empty((rows.shape[0], 2))
    measured, ranges, bearings = result, seen.ranges, seen.bearings
    for at in range(rows.shape[0]):
        measured[at, 0], measured[at, 1] = ranges[rows[at]], bearings[rows[at]]
    if seen.outlines is not None:
        radii, rates = seen.outlines.radii, seen.outlines.range_per_radius
        for at in range(rows.shape[0]):
            measured[at, 0] += hidden_depth(depths[at], radii[rows[at]], rates[rows[at]])
    return result


def place(
    seen: Observations, variances: Floats, stds: Place, velocity: Motion
) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the `points`, `drift`, `noise` and `sights` of a `Constellation`."""
    ranges, bearings, offsets, count = seen.ranges, seen.bearings, seen.sweep_offsets, len(seen)
    mount_x, mount_y, mount_yaw = seen.mount
    result = np.empty((count, 2, 7))
    table = result
    for row in range(count):
        distance, yaw = max(ranges[row], 1e-9), bearings[row] + mount_yaw
        cos, sin = math.cos(yaw), math.sin(yaw)
        x, y = mount_x + distance * cos, mount_y + distance * sin
        along, across = variances[row, 0], variances[row, 1] * distance**2
        flows = [velocity[0] - velocity[2] * y, velocity[1] + velocity[2] * x]
        for axis in range(2):
            direction = sin if axis else cos
            table[row, axis, 0], table[row, axis, 6] = (y if axis else x), distance * direction
            table[row, axis, 1] = stds[0] * distance * direction
            table[row, axis, 2] = stds[1] * direction
            table[row, axis, 3] = stds[2] * offsets[row] * flows[axis]
            table[row, axis, 4] = (along - across) * direction * cos
            table[row, axis, 5] = (along - across) * direction * sin
            table[row, axis, 4 + axis] += across
    return result[:, :, 0], result[:, :, 1:4], result[:, :, 4:6], result[:, :, 6]


def named_landmarks(seen: Observations, known: LandmarkMap) -> Integers:
    """Return the index of the landmark that each observation's id names, or `UNMATCHED`."""
    result = seen.ids.astype(np.int64)
    named, index_of_id = result, known.index_of_id
    for row in range(named.shape[0]):
        named[row] = index_of_id.get(named[row], UNMATCHED)
    return result


class Likeness:
    """Compares the points of a constellation with the landmarks of a map."""

    def __init__(self, constellation: "Constellation", known: LandmarkMap) -> None:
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

    def expect(self, base: Place, landmarks: Integers) -> tuple[Floats, Floats]:
        """Return where each point would lie as each of its (n, c) landmarks, and their variances.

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
                targets[row, column, 2] = self._landmarks[landmark, VARIANCE]
        return result[:, :, :2], result[:, :, 2]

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
