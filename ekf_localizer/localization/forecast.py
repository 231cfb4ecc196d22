"""The pose to publish: the last corrected one, carried forward by the odometry since. Compiled.

Its covariance is the filter's, plus what the data cannot attribute: whose clock is off, and whether
it is the vehicle or the mount that is crooked.
"""

import math
from functools import lru_cache

import numpy as np

from ekf_localizer.arcs import wrapped
from ekf_localizer.arrays import Floats, Place
from ekf_localizer.filtering.algebra import invert, sandwich, widen
from ekf_localizer.geometry import Pose
from ekf_localizer.localization.belief import Belief
from ekf_localizer.localization.clocks import HELD_WITHIN, Lag
from ekf_localizer.localization.layout import ODOMETRY
from ekf_localizer.localization.movement import Move
from ekf_localizer.localization.prediction import add_to_column
from ekf_localizer.motion import bicycle
from ekf_localizer.motion.odometer import Odometer
from ekf_localizer.parameters.definitions import Parameters

COVARIANCE_PERIOD = 0.045  # s; within it the covariance hardly grows, and the last one serves
MOUNT_ERRORS = np.array([0.04, 0.04, 0.02])  # m, m, rad: of a mount that is off
MOUNT_ODDS = -4.0  # log, that it is
OFFSETS = ("axle_offset", "side_offset", "crab")
"""What each of those errors looks like."""
_OFFSETS = [bicycle.CALIBRATION.index(name) for name in OFFSETS]
_MOUNT_VARIANCES = MOUNT_ERRORS**2


class Forecast:
    def __init__(self, belief: Belief, lag: Lag, parameters: Parameters) -> None:
        self.belief = belief
        self._lag, self._wheelbase = lag, parameters.wheelbase
        ahead, left, turn = mount_doubt(self.belief, parameters)
        common = self.belief.common_error or self.belief.wall_error
        self._own_frame_variances = ahead + common, left + common, turn
        self._covariance_stamp = -math.inf

    def at(self, stamp: float, odometer: Odometer) -> tuple[Pose, Floats]:
        time = stamp + self._lag.seconds
        move = Move(self.belief, odometer, time, self._wheelbase)
        x, y, yaw = move.arc().end
        if stamp >= self._covariance_stamp + COVARIANCE_PERIOD:
            self._covariance, self._covariance_stamp = self._spread(move, time), stamp
        return Pose(x, y, wrapped(yaw)), self._covariance

    def _spread(self, move: Move, time: float) -> Floats:
        belief, arc, steady = self.belief, move.arc(), move.velocity(time)
        table = np.zeros((3 + belief.state.levels.shape[0], belief.state.x.shape[0]))
        by_state = table[:3]
        move.fill_end_jacobian(by_state, arc)
        # What is unknown of a latency cancels where the lag shares it with the scan's time.
        for sensor, exactness in self._lag.exactness.items():
            slope, latency = (
                (sensor == belief.clock) - exactness,
                belief.state_of(sensor, "latency"),
            )
            add_to_column(by_state, latency, slope, arc.by_motion(steady))
        result = sandwich(by_state, belief.state.p)
        covariance, noise, own = result, move.noise(table[3:]), self._own_frame_variances
        _add_doubt(covariance, arc.by_motion((1.0, 0.0, 0.0)), noise[0] + own[0])
        _add_doubt(covariance, arc.by_motion((0.0, 1.0, 0.0)), noise[1] + own[1])
        _add_doubt(covariance, arc.by_motion((0.0, 0.0, 1.0)), noise[2] + own[2])
        # The lag's chief alternative is none, which lies along the chord of the arc to the stamp.
        ahead, left, turn = move.velocity(time - self._lag.seconds)
        ahead, left, turn = (ahead + steady[0]) / 2, (left + steady[1]) / 2, (turn + steady[2]) / 2
        half_turn = turn * self._lag.seconds / 2
        cos, sin = math.cos(half_turn), math.sin(half_turn)
        chord = cos * ahead + sin * left, cos * left - sin * ahead, turn
        _add_doubt(covariance, arc.by_motion(chord), self._lag.variance)
        # A doubt about how far round some centre the vehicle is bends the ellipse towards it.
        _add_doubt(covariance, (covariance[1, 2], -covariance[0, 2], 0.0), 0.75)
        return result


def _add_doubt(covariance: Floats, direction: Place, variance: float) -> None:
    steps = [direction[0], direction[1], direction[2]]
    for row in range(3):
        for column in range(3):
            covariance[row, column] += variance * (steps[row] * steps[column])


def mount_doubt(belief: Belief, parameters: Parameters) -> Place:
    """Return the variances ahead, left and round that hold the pose if the mount is what is off.

    A vehicle that seems to crab, or to turn about another point, may only have its sensor elsewhere
    than TF says. The more surely it does, the more that goes for the offsets not yet shown, too.
    """
    first = belief.state.start_of(ODOMETRY)
    mean, covariance = belief.state.x[first:], belief.state.p[first:, first:]
    tables, offsets = np.zeros((2, 4, 3)), [mean[_OFFSETS[0]], mean[_OFFSETS[1]], mean[_OFFSETS[2]]]
    if abs(offsets[0] - parameters.rear_axle_offset) < abs(offsets[0]):
        offsets[0] -= parameters.rear_axle_offset
    equations, solution = tables[0], tables[1]
    for row in range(3):
        for column in range(3):
            equations[row, column] = covariance[_OFFSETS[row], _OFFSETS[column]]
    invert(equations[:3])
    # What the drive has shown, with the prior of a mount that is off in place of a vehicle's.
    for row, usual in enumerate(_usual_information(parameters.wheelbase)):
        for column in range(3):
            equations[3, row] += equations[row, column] * offsets[column]
        equations[row, row] -= usual
    chance = 1 / (1 + math.exp(-MOUNT_ODDS - widen(equations, _MOUNT_VARIANCES, solution)))
    for row in range(3):
        offsets[row] = chance * ((solution[3, row] / HELD_WITHIN) ** 2 + solution[row, row])
    return offsets[0], offsets[1], offsets[2]


@lru_cache(maxsize=1)
def _usual_information(wheelbase: float) -> list[float]:
    priors = bicycle.priors(Parameters(wheelbase=wheelbase))
    return [priors[name].std ** -2 for name in OFFSETS]
