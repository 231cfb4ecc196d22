"""Dead reckoning of a pose that no filter holds, by odometry with no calibration."""

from __future__ import annotations

import math

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.filtering.kalman import propagate
from ekf_localizer.geometry import Pose
from ekf_localizer.motion import bicycle

DRIFT = 0.1  # of the travel


def reckon(pose: Pose, covariance: Floats, step: Pose) -> tuple[Pose, Floats]:
    """Return a pose and its covariance after a `step` in its own frame."""
    by_pose, distance = bicycle.move(pose, (step.x, step.y, 0.0))[1], math.hypot(step.x, step.y)
    drift = DRIFT * np.array([distance, distance, abs(step.yaw) + DRIFT * distance])
    return pose.compose(step), propagate(covariance, by_pose, np.diag(drift**2))
