"""The pose to publish: the last corrected one, carried forward by the odometry since."""

from __future__ import annotations

import math

import numpy as np

from ekf_localizer.arrays import Floats, identity
from ekf_localizer.filtering.kalman import propagate
from ekf_localizer.geometry import Pose, wrap
from ekf_localizer.localization import timing
from ekf_localizer.localization.belief import Belief
from ekf_localizer.localization.odometer import Odometer, travel_between
from ekf_localizer.localization.odometry_lag import odometry_lag
from ekf_localizer.models import bicycle
from ekf_localizer.models.arc import follow_arc

COVARIANCE_PERIOD = 0.045  # s; within it the covariance hardly grows, and the last one serves


class Forecast:
    """The small part of a belief that moves the pose, so that each message costs microseconds."""

    def __init__(self, belief: Belief, odometer: Odometer, wheelbase: float) -> None:
        self.belief = belief
        self._wheelbase = wheelbase
        self._state = belief.mean[: bicycle.SIZE].tolist()
        self._factors = belief.noise.factors[: len(bicycle.NOISES)].tolist()
        lag = odometry_lag(belief)
        self._lag = lag.seconds
        # What is unknown of a latency cancels where the lag shares it with the scan's time.
        slopes = np.zeros(len(belief.mean))
        for state, slope in lag.clock:
            slopes[state] += slope
        for state, slope in belief.clock:
            slopes[state] -= slope
        velocity = np.array(timing.pose_velocity(belief, odometer))[:, None]
        selection = identity(len(slopes))[: bicycle.SIZE].copy()
        selection[:3] += velocity * slopes
        self._start = selection.dot(belief.covariance).dot(selection.T)
        self._start[:3, :3] += velocity.dot(velocity.T) * lag.variance
        self._start[0, 0] += belief.common_error
        self._start[1, 1] += belief.common_error
        self._covariance, self._covariance_stamp = self._start[:3, :3], -math.inf

    def at(self, stamp: float, odometer: Odometer) -> tuple[Pose, Floats]:
        travel = travel_between(self.belief.totals, odometer.totals(stamp + self._lag))
        if stamp < self._covariance_stamp + COVARIANCE_PERIOD:
            x, y, yaw = follow_arc(self._state[:3], *bicycle.true_motion(self._state[3:], travel))
        else:
            (x, y, yaw), by_state, by_motion = bicycle.move(self._state, travel)
            noise = (by_motion * self._motion_variances(travel)).dot(by_motion.T)
            self._covariance, self._covariance_stamp = (
                propagate(self._start, by_state, noise),
                stamp,
            )
        return Pose(x, y, wrap(yaw)), self._covariance

    def _motion_variances(self, travel: bicycle.Travel) -> list[float]:
        variances = [abs(travel.unseen_shift), abs(travel.unseen_shift), abs(travel.unseen_turn)]
        nominal = bicycle.noise_variances(travel, self._wheelbase)
        for axis, factor, variance in zip(bicycle.NOISE_AXES, self._factors, nominal, strict=True):
            variances[axis] += factor * variance
        return variances
