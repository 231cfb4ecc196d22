"""The pose to publish: the last corrected one, carried forward by the odometry since."""

from __future__ import annotations

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.filtering.kalman import propagate
from ekf_localizer.geometry import Pose, wrap
from ekf_localizer.localization import timing
from ekf_localizer.localization.belief import Belief
from ekf_localizer.localization.odometer import Odometer, travel_between
from ekf_localizer.localization.odometry_lag import odometry_lag
from ekf_localizer.models import bicycle


class Forecast:
    """The small part of a belief that moves the pose, so that each message costs microseconds."""

    def __init__(self, belief: Belief, odometer: Odometer, wheelbase: float) -> None:
        self.belief = belief
        self._wheelbase = wheelbase
        self._state = belief.mean[: bicycle.SIZE].tolist()
        self._factors = belief.noise.factors[: len(bicycle.NOISES)].tolist()
        lag = odometry_lag(belief)
        self._lag = lag.seconds
        velocity = np.array(timing.pose_velocity(belief, odometer))
        selection = np.eye(bicycle.SIZE, len(belief.mean))
        # What is unknown of a latency cancels where the lag shares it with the scan's time.
        slopes = np.zeros(len(belief.mean))
        for state, slope in lag.clock:
            slopes[state] += slope
        for state, slope in belief.clock:
            slopes[state] -= slope
        selection[:3] += velocity[:, None] * slopes
        self._covariance = selection.dot(belief.covariance).dot(selection.T)
        self._covariance[:3, :3] += velocity[:, None] * (lag.variance * velocity)
        self._covariance[0, 0] += belief.common_error
        self._covariance[1, 1] += belief.common_error

    def at(self, stamp: float, odometer: Odometer) -> tuple[Pose, Floats]:
        travel = travel_between(self.belief.totals, odometer.totals(stamp + self._lag))
        (x, y, yaw), by_state, by_motion = bicycle.move(self._state, travel)
        variances = [abs(travel.unseen_shift), abs(travel.unseen_shift), abs(travel.unseen_turn)]
        nominal = bicycle.noise_variances(travel, self._wheelbase)
        for axis, factor, variance in zip(bicycle.NOISE_AXES, self._factors, nominal, strict=True):
            variances[axis] += factor * variance
        noise = (by_motion * variances).dot(by_motion.T)
        return Pose(x, y, wrap(yaw)), propagate(self._covariance, by_state, noise)
