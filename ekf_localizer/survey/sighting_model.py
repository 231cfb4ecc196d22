"""How a sighting depends on the pose, the landmark and the sensor's calibration."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.geometry import Pose, wrap
from ekf_localizer.measurements import range_bearing
from ekf_localizer.survey.frames import apply, compose, levers, rotations


class Fit(NamedTuple):
    """Measured less expected range and bearing, and the (n, 2, ...) Jacobians of the expected."""

    residuals: Floats
    by_pose: Floats
    by_landmark: Floats
    by_sensor: Floats
    """By `SENSOR_VALUES`."""


def fit_sightings(
    measured: Floats,
    poses: Floats,
    mounts: Floats,
    velocities: Floats,
    sweep_offsets: Floats,
    landmarks: Floats,
) -> Fit:
    """Compare calibrated sightings with their landmarks. Each argument has a row for each."""
    sensors = compose(poses, mounts)
    expected, by_sensor_pose = range_bearing.observe(Pose(), Pose(), landmarks - sensors[..., :2])
    residuals = measured - expected
    residuals[:, 1] = wrap(residuals[:, 1] + sensors[..., 2])
    by_pose = by_sensor_pose @ levers(sensors - poses)
    by_time = apply(by_pose, apply(rotations(poses[..., 2]), velocities))
    by_bias = np.broadcast_to((1.0, 0.0), by_time.shape)
    by_sensor = np.stack([by_bias, -by_time, by_time * sweep_offsets[:, None]], axis=2)
    return Fit(residuals, by_pose, -by_pose[:, :, :2], by_sensor)
