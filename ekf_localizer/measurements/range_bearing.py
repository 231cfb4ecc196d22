"""Range and bearing from a mounted sensor to point landmarks."""

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.geometry import Pose

NEAREST = 1e-3  # m; a landmark inside the sensor has no bearing


def observe(base: Pose, mount: Pose, landmarks: Floats) -> tuple[Floats, Floats]:
    """Return the (n, 2) ranges and unwrapped bearings, and their (n, 2, 3) Jacobian by `base`.

    The Jacobian by a landmark's position is the negative of the first two columns.
    """
    sensor = base.compose(mount)
    dx, dy = landmarks[:, 0] - sensor.x, landmarks[:, 1] - sensor.y
    sightings = np.empty((len(landmarks), 2))
    sightings[:, 0] = ranges = np.maximum(np.hypot(dx, dy), NEAREST)
    sightings[:, 1] = np.arctan2(dy, dx) - sensor.yaw

    cos, sin = dx / ranges, dy / ranges
    by_sensor_position = np.array([[-cos, sin / ranges], [-sin, -cos / ranges]]).T
    sensor_by_base = np.array([[1.0, 0.0, base.y - sensor.y], [0.0, 1.0, sensor.x - base.x]])
    jacobian = by_sensor_position.dot(sensor_by_base)
    jacobian[:, 1, 2] -= 1.0
    return sightings, jacobian
