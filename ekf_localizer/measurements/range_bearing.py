"""What a moving, imperfect sensor measures of a point. Compiled.

range   = range_scale · |point − sensor| + range_bias
bearing = atan2(point − sensor) − sensor yaw
"""

import math

import numpy as np

from ekf_localizer.arcs import wrapped
from ekf_localizer.arrays import Ends, Floats, Integers, Place

SENSOR_VALUES = (
    "range_scale",
    "range_bias",
    "latency",
    "sweep_error",
    "forward_offset",
    "sideways_offset",
    "yaw_offset",
)
"""A sensor's calibration."""
NEAREST = 1e-3  # m; a point inside the sensor has no bearing


def to_mid_sweep(returns: Floats, mount: Place, ends: Ends) -> None:
    """Turn rows of range, bearing and offset into the x, y and offset of what they met.

    That is in the sensor's frame in mid-sweep. The offset is -0.5 at the first beam and 0.5 at the
    last, and a parabola through the base's `ends` allows for acceleration.
    """
    mount_x, mount_y, mount_yaw = mount
    start, end = ends
    cos, sin = math.cos(mount_yaw), math.sin(mount_yaw)
    for row in range(returns.shape[0]):
        distance, bearing, offset = returns[row, 0], returns[row, 1], returns[row, 2]
        first, last = offset * (2 * offset - 1), offset * (2 * offset + 1)
        half_turn = (first * start[2] + last * end[2]) / 2
        c, s = math.cos(half_turn), math.sin(half_turn)
        x = mount_x + distance * math.cos(bearing + mount_yaw)
        y = mount_y + distance * math.sin(bearing + mount_yaw)
        ahead = c * x - s * y + first * start[0] + last * end[0]
        left = s * x + c * y + first * start[1] + last * end[1]
        x, y = c * ahead - s * left - mount_x, s * ahead + c * left - mount_y
        returns[row, 0], returns[row, 1] = cos * x + sin * y, cos * y - sin * x


def deskew(ranges: Floats, bearings: Floats, offsets: Floats, mount: Place, ends: Ends) -> Floats:
    """Return the (2, n) ranges and bearings as they would have been seen at once, in mid-sweep."""
    result = np.empty((3, ranges.shape[0]))
    placed = result
    placed[0, :], placed[1, :], placed[2, :] = ranges, bearings, offsets
    to_mid_sweep(placed.T, mount, ends)
    for row in range(ranges.shape[0]):
        x, y = placed[0, row], placed[1, row]
        placed[0, row], placed[1, row] = math.sqrt(x * x + y * y), math.atan2(y, x)
    return result[:2]


def compare(
    measured: Floats, offsets: Floats, points: Floats, looks: Integers, viewpoints: Floats
) -> tuple[Floats, Floats]:
    """Return the (n, 2) measured less expected ranges and bearings, and the expected's Jacobian.

    Each point is seen from the row of `viewpoints` that `looks` names: the base's pose, its
    velocity, the mount, and the `SENSOR_VALUES`, of which all after the first two are changes since
    de-skewing. The Jacobian is (n, 2, 10), by the pose and those values. That by a point's place is
    the negative of its first two columns.
    """
    residual_array = np.empty((points.shape[0], 2))
    jacobian_array = np.zeros((points.shape[0], 2, 10))
    residuals, jacobians, nearest = residual_array, jacobian_array, NEAREST
    for row in range(points.shape[0]):
        view = viewpoints[looks[row]]
        c, s = math.cos(view[2]), math.sin(view[2])
        mount_x, mount_y = view[6] + view[13], view[7] + view[14]
        dx, dy = points[row, 0] - view[0], points[row, 1] - view[1]
        ahead, left = c * dx + s * dy - mount_x, c * dy - s * dx - mount_y
        distance = max(math.sqrt(ahead * ahead + left * left), nearest)
        scale, delay = view[9], view[12] * offsets[row] - view[11]
        residuals[row, 0] = measured[row, 0] - scale * distance - view[10]
        miss = measured[row, 1] - math.atan2(left, ahead) + view[8] + view[15]
        residuals[row, 1] = wrapped(miss)
        jacobians[row, 0, 3], jacobians[row, 0, 4], jacobians[row, 1, 9] = distance, 1.0, -1.0
        for part in range(2):
            # By the sensor's motion ahead and left, and by the base's turn.
            by_ahead = left / distance**2 if part else -scale * ahead / distance
            by_left = -ahead / distance**2 if part else -scale * left / distance
            by_turn = by_left * mount_x - by_ahead * mount_y - part
            by_time = by_ahead * view[3] + by_left * view[4] + by_turn * view[5]
            jacobians[row, part, 0] = c * by_ahead - s * by_left
            jacobians[row, part, 1] = s * by_ahead + c * by_left
            jacobians[row, part, 2] = by_turn
            jacobians[row, part, 5], jacobians[row, part, 6] = -by_time, by_time * offsets[row]
            jacobians[row, part, 7], jacobians[row, part, 8] = by_ahead, by_left
            residuals[row, part] -= by_time * delay
    return residual_array, jacobian_array
