"""The pose to publish: the last corrected one, carried forward by the odometry since.

Its covariance is the filter's, plus what the data cannot attribute: whose clock is off, and whether
it is the vehicle or the mount that is crooked.
"""

from __future__ import annotations

import cmath
import math
from functools import lru_cache

import numpy as np
from scipy.special import expit

from ekf_localizer.arrays import Floats
from ekf_localizer.filtering.kalman import evidence_of_widening, inverse
from ekf_localizer.geometry import Pose, follow_arc, wrap
from ekf_localizer.localization.belief import ODOMETRY, Belief
from ekf_localizer.localization.clocks import HELD_WITHIN, Lag
from ekf_localizer.localization.movement import motion, move
from ekf_localizer.motion import bicycle
from ekf_localizer.motion.odometer import Odometer
from ekf_localizer.parameters.definitions import Parameters

COVARIANCE_PERIOD = 0.045  # s; within it the covariance hardly grows, and the last one serves
MOUNT_ERRORS = np.array([0.04, 0.04, 0.02])  # m, m, rad: of a mount that is off
MOUNT_ODDS = -4.0  # log, that it is
OFFSETS = ("axle_offset", "side_offset", "crab")
"""What each of those errors looks like."""
_OFFSETS = np.array([bicycle.CALIBRATION.index(name) for name in OFFSETS])


class Forecast:
    def __init__(self, belief: Belief, lag: Lag, parameters: Parameters) -> None:
        self.belief = belief
        self._lag, self._wheelbase = lag, parameters.wheelbase
        self._pose = belief.pose
        self._own_frame_variances = mount_doubt(belief, parameters)
        self._own_frame_variances[:2] += belief.common_error or belief.wall_error
        self._covariance, self._covariance_stamp = np.zeros((3, 3)), -math.inf

    def at(self, stamp: float, odometer: Odometer) -> tuple[Pose, Floats]:
        belief, time = self.belief, stamp + self._lag.seconds
        x, y, yaw = follow_arc(self._pose, *motion(belief, odometer, time, self._wheelbase))
        if stamp >= self._covariance_stamp + COVARIANCE_PERIOD:
            self._covariance, self._covariance_stamp = self._spread(time, odometer), stamp
        return Pose(x, y, wrap(yaw)), self._covariance

    def _spread(self, time: float, odometer: Odometer) -> Floats:
        belief = self.belief
        _, by_state, by_motion, shares, unseen, _ = move(belief, odometer, time, self._wheelbase)
        steady = belief.velocity(odometer, time)
        velocity = by_motion.dot(steady)
        # What is unknown of a latency cancels where the lag shares it with the scan's time.
        for sensor, exactness in self._lag.exactness.items():
            slope = (sensor == belief.clock) - exactness
            by_state[:, belief.state_of(sensor, "latency")] = slope * velocity
        variances = shares.sum(axis=0) + unseen + self._own_frame_variances
        covariance: Floats = by_state.dot(belief.state.covariance).dot(by_state.T)
        # The lag's chief alternative is none, which lies along the chord of the arc to the stamp.
        ahead, left, turn = np.add(steady, belief.velocity(odometer, time - self._lag.seconds)) / 2
        chord = complex(ahead, left) * cmath.exp(-0.5j * turn * self._lag.seconds)
        columns = np.column_stack([by_motion, by_motion.dot((chord.real, chord.imag, turn))])
        covariance += (columns * (*variances, self._lag.variance)).dot(columns.T)
        # A doubt about how far round some centre the vehicle is bends the ellipse towards it.
        bend = np.array((covariance.item(1, 2), -covariance.item(0, 2), 0.0))
        covariance += 0.75 * bend[:, None] * bend
        return covariance


def mount_doubt(belief: Belief, parameters: Parameters) -> Floats:
    """Return the variances ahead, left and round that hold the pose if the mount is what is off.

    A vehicle that seems to crab, or to turn about another point, may only have its sensor elsewhere
    than TF says. The more surely it does, the more that goes for the offsets not yet shown, too.
    """
    offsets = belief.state[ODOMETRY][_OFFSETS]
    offsets[0] = min(offsets[0], offsets[0] - parameters.rear_axle_offset, key=abs)
    information = inverse(belief.state.covariance_of(ODOMETRY)[_OFFSETS[:, None], _OFFSETS])
    # What the drive has shown, with the prior of a mount that is off in place of a vehicle's.
    shown = information - _usual_information(parameters.wheelbase)
    odds, offsets, covariance = evidence_of_widening(
        shown, information.dot(offsets), MOUNT_ERRORS**2
    )
    doubt: Floats = (offsets / HELD_WITHIN) ** 2 + covariance.diagonal()
    return doubt * float(expit(MOUNT_ODDS + odds))


@lru_cache(maxsize=1)
def _usual_information(wheelbase: float) -> Floats:
    priors = bicycle.priors(Parameters(wheelbase=wheelbase))
    return np.diag([priors[name].std ** -2 for name in OFFSETS])
