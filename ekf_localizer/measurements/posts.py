"""Posts and strips: landmarks that are seen as one point, their centre. Compiled."""

import math

import numpy as np

from ekf_localizer.arrays import Floats, Integers, Motion, Place
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.readings import UNMATCHED, Observations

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

_DETECTOR = np.square([DETECTOR_NOISE, DETECTOR_DISTORTION])
_LIDAR = np.square([LIDAR_NOISE, LIDAR_DISTORTION])
_NO_VARIANCES = np.zeros((2, len(PARTS), 0, 2))


def nominal_variances(seen: Observations) -> Floats:
    """Return the (2, PARTS, n, 2) variances of noise and of distortion, in range and bearing."""
    if not len(seen):
        return _NO_VARIANCES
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
