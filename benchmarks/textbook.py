"""The baseline: a pose-only EKF on filterpy, with gated nearest-neighbour matching."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from filterpy.kalman import ExtendedKalmanFilter

from ekf_localizer.arrays import Floats
from ekf_localizer.geometry import Pose, follow_arc, wrap
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.measurements.posts import centres
from ekf_localizer.readings import NO_ID, Observations, Odometry

GATE = 13.8  # χ² with two degrees of freedom, at 99.9 %


class Noise(NamedTuple):
    position: float = 0.03  # m/√s
    yaw: float = 0.03  # rad/√s
    range: float = 0.05  # m
    bearing: float = 0.02  # rad


def textbook_poses(
    readings: Iterable[Odometry | Observations],
    landmark_map: LandmarkMap,
    start: Pose,
    noise: Noise,
) -> Floats:
    """Return a row of stamp, pose and flattened covariance for each odometry reading."""
    ekf = ExtendedKalmanFilter(dim_x=3, dim_z=2)
    ekf.x, ekf.P = np.array(start), np.diag([0.1, 0.1, 0.05]) ** 2
    ekf.R = np.diag([noise.range, noise.bearing]) ** 2
    density = np.diag([noise.position, noise.position, noise.yaw]) ** 2
    rows, last = [], None
    for reading in readings:
        if isinstance(reading, Odometry):
            _predict(ekf, reading, reading.stamp - (last or reading).stamp, density)
            last = reading
            rows.append(np.concatenate([[reading.stamp], ekf.x, ekf.P.ravel()]))
        elif last:
            # Bring the filter to the scan's stamp, with the last velocity.
            _predict(ekf, last, reading.stamp - last.stamp, density)
            last = last._replace(stamp=reading.stamp)
            for index in range(len(reading)):
                _correct(ekf, reading, index, landmark_map)
    return np.array(rows)


def _predict(
    ekf: ExtendedKalmanFilter, odometry: Odometry, elapsed: float, density: Floats
) -> None:
    x, y, _ = before = ekf.x.tolist()
    after = follow_arc(before, odometry.speed * elapsed, 0.0, odometry.yaw_rate * elapsed)
    jacobian = np.array([[1, 0, y - after.y], [0, 1, after.x - x], [0, 0, 1]])
    ekf.x, ekf.P = np.array(after), jacobian @ ekf.P @ jacobian.T + density * abs(elapsed)


def _correct(
    ekf: ExtendedKalmanFilter, seen: Observations, index: int, landmark_map: LandmarkMap
) -> None:
    base = Pose(*ekf.x.tolist())
    if seen.ids[index] == NO_ID:
        point = base.compose(seen.mount).transform(seen.points[index])
        landmark = int(np.hypot(*(landmark_map.positions - point).T).argmin())
    elif (landmark := landmark_map.index_of_id.get(seen.ids[index], -1)) < 0:
        return
    sensor = base.compose(seen.mount)
    dx, dy = landmark_map.positions[landmark] - sensor[:2]
    expected = np.array([distance := np.hypot(dx, dy), np.arctan2(dy, dx) - sensor.yaw])
    by_sensor = np.array([[-dx, -dy, 0], [dy / distance, -dx / distance, -distance]]) / distance
    jacobian = by_sensor @ [[1, 0, base.y - sensor.y], [0, 1, sensor.x - base.x], [0, 0, 1]]
    (measured,) = centres(seen, np.array([index]), landmark_map.depths[[landmark]])
    measured[1] = expected[1] + wrap(measured[1] - expected[1])
    miss = measured - expected
    if miss @ np.linalg.solve(jacobian @ ekf.P @ jacobian.T + ekf.R, miss) < GATE:
        ekf.update(measured, lambda _: jacobian, lambda _: expected)
