"""What a moving, imperfect sensor measures of a point. Compiled; the C types are in the .pxd.

range   = range_scale · |point − sensor| + range_bias
bearing = atan2(point − sensor) − sensor yaw
"""

from math import pi

import cython
import numpy as np

from ekf_localizer.arrays import Floats, Integers

if not cython.compiled:
    from math import atan2, cos, floor, hypot, sin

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


def deskew(
    ranges: Floats, bearings: Floats, offsets: Floats, mount: Floats, ends: Floats
) -> Floats:
    """Return the (2, n) ranges and bearings as they would have been seen at once, in mid-sweep.

    `offsets` run from -0.5 at the first beam to 0.5 at the last, and the (2, 3) `ends` are the
    base's motion from mid-sweep to those. A parabola through the three allows for acceleration.
    """
    result = np.empty((2, ranges.shape[0]))
    placed = result
    for row in range(ranges.shape[0]):
        offset = offsets[row]
        first, last = offset * (2 * offset - 1), offset * (2 * offset + 1)
        half_turn = (first * ends[0, 2] + last * ends[1, 2]) / 2
        c, s = cos(half_turn), sin(half_turn)
        x = mount[0] + ranges[row] * cos(bearings[row] + mount[2])
        y = mount[1] + ranges[row] * sin(bearings[row] + mount[2])
        ahead = c * x - s * y + first * ends[0, 0] + last * ends[1, 0]
        left = s * x + c * y + first * ends[0, 1] + last * ends[1, 1]
        x, y = c * ahead - s * left - mount[0], s * ahead + c * left - mount[1]
        placed[0, row], placed[1, row] = hypot(x, y), atan2(y, x) - mount[2]
    return result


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
    residuals, jacobians = residual_array, jacobian_array
    for row in range(points.shape[0]):
        view = viewpoints[looks[row]]
        c, s = cos(view[2]), sin(view[2])
        mount_x, mount_y = view[6] + view[13], view[7] + view[14]
        dx, dy = points[row, 0] - view[0], points[row, 1] - view[1]
        ahead, left = c * dx + s * dy - mount_x, c * dy - s * dx - mount_y
        distance = max(hypot(ahead, left), NEAREST)
        scale, delay = view[9], view[12] * offsets[row] - view[11]
        residuals[row, 0] = measured[row, 0] - scale * distance - view[10]
        miss = measured[row, 1] - atan2(left, ahead) + view[8] + view[15]
        residuals[row, 1] = miss - 2 * pi * floor(miss / (2 * pi) + 0.5)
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
