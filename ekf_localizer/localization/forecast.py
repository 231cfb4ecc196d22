"""The pose to publish: the last corrected one, carried forward by the odometry since."""

from __future__ import annotations

import math
from collections import defaultdict

import numpy as np

from ekf_localizer.arrays import Floats, identity
from ekf_localizer.geometry import Pose, wrap
from ekf_localizer.localization import timing
from ekf_localizer.localization.belief import Belief
from ekf_localizer.localization.odometry_lag import Lag, odometry_lag
from ekf_localizer.motion import bicycle
from ekf_localizer.motion.arc import follow_arc
from ekf_localizer.motion.odometer import Odometer, travel_between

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
        self._inputs = np.zeros((bicycle.SIZE + 3, bicycle.SIZE + 3))
        """The covariance of the state, and then of the motion since."""
        self._inputs[: bicycle.SIZE, : bicycle.SIZE] = _start_covariance(belief, odometer, lag)
        self._covariance, self._covariance_stamp = self._inputs[:3, :3], -math.inf

    def at(self, stamp: float, odometer: Odometer) -> tuple[Pose, Floats]:
        travel = travel_between(self.belief.totals, odometer.totals(stamp + self._lag))
        if stamp < self._covariance_stamp + COVARIANCE_PERIOD:
            x, y, yaw = follow_arc(self._state[:3], *bicycle.true_motion(self._state[3:], travel))
        else:
            (x, y, yaw), jacobian = bicycle.linearize_move(self._state, travel)
            for index, variance in enumerate(self._motion_variances(travel), bicycle.SIZE):
                self._inputs[index, index] = variance
            self._covariance = jacobian.dot(self._inputs).dot(jacobian.T)
            self._covariance_stamp = stamp
        return Pose(x, y, wrap(yaw)), self._covariance

    def _motion_variances(self, travel: bicycle.Travel) -> list[float]:
        variances = [abs(travel.unseen_shift), abs(travel.unseen_shift), abs(travel.unseen_turn)]
        nominal = bicycle.noise_variances(travel, self._wheelbase)
        for axis, factor, variance in zip(bicycle.NOISE_AXES, self._factors, nominal, strict=True):
            variances[axis] += factor * variance
        return variances


def _start_covariance(belief: Belief, odometer: Odometer, lag: Lag) -> Floats:
    """Return the covariance of the bicycle's state, with the doubt about when it holds."""
    # What is unknown of a latency cancels where the lag shares it with the scan's time.
    slopes: defaultdict[int, float] = defaultdict(float)
    for state, slope in lag.clock:
        slopes[state] += slope
    for state, slope in belief.clock:
        slopes[state] -= slope
    vx, vy, yaw_rate = velocity = timing.pose_velocity(belief, odometer)
    selection = identity(len(belief.mean))[: bicycle.SIZE].copy()
    for state, slope in slopes.items():
        selection[:3, state] = slope * vx, slope * vy, slope * yaw_rate
    covariance: Floats = selection.dot(belief.covariance).dot(selection.T)
    covariance[:3, :3] += [[a * b * lag.variance for b in velocity] for a in velocity]
    covariance[0, 0] += belief.common_error
    covariance[1, 1] += belief.common_error
    return covariance
