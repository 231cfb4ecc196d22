"""How far a belief's pose moves in a short time, by the wheels and by any gyro. Compiled."""

import math

import numpy as np

from ekf_localizer.arcs import Arc, scaled
from ekf_localizer.arrays import Floats, Motion, Values
from ekf_localizer.filtering.algebra import sandwich
from ekf_localizer.filtering.blocks import BlockState
from ekf_localizer.filtering.innovation import Innovation
from ekf_localizer.localization.belief import SURPRISE, Belief
from ekf_localizer.localization.layout import GYRO
from ekf_localizer.motion.bicycle import (
    CALIBRATION,
    NOISE_AXES,
    NOISES,
    Travel,
    motion_jacobian,
    noise_variances,
    true_motion,
)
from ekf_localizer.motion.gyro import PRIORS, turn_between
from ekf_localizer.motion.odometer import LONGEST_PERIOD, Odometer, travel_between

# Where the first blocks' values lie in the state, and the gyro's noise among the levels.
SLIP_AT, ODOMETRY_AT, GYRO_AT = 3, 6, 6 + len(CALIBRATION)
TURN_BIAS_AT = ODOMETRY_AT + CALIBRATION.index("turn_bias")
GYRO_LATENCY_AT, GYRO_LEVEL = GYRO_AT + list(PRIORS).index("latency"), len(NOISES)
TURN = 2  # in a motion
TURN_ERRORS = "turn errors"
"""The block of the wheels' and the gyro's noise in the step at hand."""
LEAST_VARIANCE = 1e-6**2  # rad²
SHORTEST_PERIOD = 0.02  # s
FAULTY_LEVEL = 1.5  # times a gyro's nominal noise
PARKED_SPEED, PARKED_YAW_RATE = 0.01, 0.005  # m/s and rad/s; three times these to move off
PARKED_TIME = 0.2  # s over which those are judged


class Move:
    """The base's `motion` from a belief's time to one that is near, in one arc.

    A gyro's turn is weighed against the wheels' by their noise, which is learnt.
    """

    def __init__(self, belief: Belief, odometer: Odometer, time: float, wheelbase: float) -> None:
        self._belief, self._odometer, self._wheelbase = belief, odometer, wheelbase
        self._measure(self._belief, self._odometer, time)

    def _measure(self, belief: Belief, odometer: Odometer, time: float) -> None:
        self._state = belief.state
        self.seconds, self.totals = time - belief.time, odometer.totals(time)
        self.travel = travel_between(belief.totals, self.totals)
        self.motion = self.by_wheels = self._corrected(self.travel, self.seconds)
        self.gyro, self.gyro_weight = None, 0.0
        if odometer.gyro is not None:
            self.gyro = turn_between(odometer.gyro, self._state[GYRO].tolist(), belief.time, time)
        if self.gyro is not None:
            by_wheels, by_gyro = self.turn_variances()
            self.gyro_weight = by_wheels / (by_wheels + by_gyro)
            ahead, left, turn = self.by_wheels
            self.motion = ahead, left, turn + self.gyro_weight * (self.gyro.angle - turn)

    def arc(self) -> Arc:
        return Arc(self._belief.base(), self.motion)

    def velocity(self, time: float) -> Motion:
        """Return the base's true velocity at any time, without odometry's noise."""
        return self._corrected(self._odometer.steady_second(time), 1.0)

    def jacobian(self, of_wheels: float, of_gyro: float) -> Floats:
        """Return the motion's by the state, with these weights on the two accounts of the turn."""
        result = np.zeros((3, len(self._state)))
        self._fill_jacobian(result, of_wheels, of_gyro)
        return result

    def _fill_jacobian(self, rows: Floats, of_wheels: float, of_gyro: float) -> None:
        slopes = motion_jacobian(self._calibration(), self.travel)
        for axis in range(3):
            weight = of_wheels if axis == TURN else 1.0
            rows[axis, SLIP_AT + axis] = weight * self.seconds
            for value, slope in enumerate(slopes[axis]):
                rows[axis, ODOMETRY_AT + value] = weight * slope
        if self.gyro is not None:
            for value, slope in enumerate(self.gyro.jacobian):
                rows[TURN, GYRO_AT + value] = of_gyro * slope
            if self._belief.is_parked():
                latency = GYRO_LATENCY_AT
                rows[TURN, latency] = 0.0

    def fill_end_jacobian(self, rows: Floats, arc: Arc) -> None:
        """Write the Jacobian of the arc's end by the state into three rows of zeros."""
        self._fill_jacobian(rows, 1 - self.gyro_weight, self.gyro_weight)
        if self._holds_turn_errors():
            at = self._state.start_of(TURN_ERRORS)
            rows[TURN, at], rows[TURN, at + 1] = 1 - self.gyro_weight, self.gyro_weight
        for at in range(rows.shape[1]):
            change = arc.by_motion((rows[0, at], rows[1, at], rows[2, at]))
            if at < SLIP_AT:
                change = arc.by_start((at == 0, at == 1, at == 2))
            rows[0, at], rows[1, at], rows[2, at] = change

    def noise(self, shares: Floats) -> Motion:
        """Return the motion's variances. Put what each level adds in three columns of `shares`."""
        if self._holds_turn_errors():
            return self.weighed_noise(shares, 0.0, 0.0)
        return self.weighed_noise(shares, (1 - self.gyro_weight) ** 2, self.gyro_weight**2)

    def weighed_noise(self, shares: Floats, of_wheels: float, of_gyro: float) -> Motion:
        """The same, with these weights on the variances of the two accounts of the turn."""
        factors, unseen = self._state.levels, self.travel.unseen()
        totals = [unseen[0], unseen[1], of_wheels * unseen[2]]
        for level, nominal in enumerate(noise_variances(self.travel, self._wheelbase)):
            axis = NOISE_AXES[level]
            shares[level, axis] = nominal * factors[level] * (of_wheels if axis == TURN else 1.0)
            totals[axis] += shares[level, axis]
        if self.gyro is not None:
            shares[GYRO_LEVEL, TURN] = of_gyro * self.gyro.noise * factors[GYRO_LEVEL]
            totals[TURN] += shares[GYRO_LEVEL, TURN] + of_gyro * self.gyro.unseen
        return totals[0], totals[1], totals[2]

    def turn_variances(self) -> tuple[float, float]:
        """Return that of the wheels' account, and that of the gyro's."""
        shares = no_shares()
        by_wheels = self.weighed_noise(shares, 1.0, 0.0)[2] + LEAST_VARIANCE
        return by_wheels, self.weighed_noise(shares, 0.0, 1.0)[2] + LEAST_VARIANCE

    def _holds_turn_errors(self) -> bool:
        return self.gyro is not None and TURN_ERRORS in self._state.spans

    def _calibration(self) -> Values:
        x = self._state.x[ODOMETRY_AT:GYRO_AT]
        return x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7], x[8]

    def _corrected(self, travel: Travel, seconds: float) -> Motion:
        slip = self._state.x[SLIP_AT], self._state.x[SLIP_AT + 1], self._state.x[SLIP_AT + 2]
        return true_motion(self._calibration(), travel, scaled(slip, seconds))


def no_shares() -> Floats:
    return np.zeros((GYRO_LEVEL + 1, 3))


def twist(
    belief: Belief, odometer: Odometer, time: float, wheelbase: float
) -> tuple[Motion, Motion]:
    """Return the calibrated velocity over the reading that ends at `time`, and its variances."""
    seconds = min(max(odometer.silence_around(time), SHORTEST_PERIOD), LONGEST_PERIOD)
    move = Move(belief.at(time - seconds, odometer), odometer, time, wheelbase)
    jacobian = move.jacobian(1 - move.gyro_weight, move.gyro_weight)
    variances = sandwich(jacobian, belief.state.covariance).diagonal() + move.noise(no_shares())
    along, across, round_ = ((variances + LEAST_VARIANCE) / seconds**2).tolist()
    return scaled(move.motion, 1 / seconds), (along, across, round_)


def is_parked(belief: Belief, odometer: Odometer, wheelbase: float) -> bool:
    """Judge by the motion with its learnt bias and slip, so that landmarks have the last say."""
    move = Move(belief, odometer, belief.time - PARKED_TIME, wheelbase)
    allowed, covariance = (
        PARKED_TIME * (3.0 if belief.is_parked() else 1.0),
        belief.state.covariance,
    )
    ahead, left, turn = move.by_wheels
    if math.hypot(ahead, left) >= allowed * PARKED_SPEED:
        return False
    unknown = 2 * PARKED_TIME * math.sqrt(covariance.item(TURN_BIAS_AT, TURN_BIAS_AT))
    if move.gyro is not None:
        doubt = sandwich(move.jacobian(0.0, 1.0), covariance).item(TURN, TURN)
        if move.gyro.angle**2 > SURPRISE**2 * (doubt + move.turn_variances()[1]):
            return False
    return abs(turn) <= allowed * PARKED_YAW_RATE + unknown


def compare_turns(state: BlockState, move: Move) -> None:
    """Learn from the gap between the two accounts of a turn.

    The noise of each joins the state for this step, so that later scans can tell whose it was.
    """
    assert move.gyro is not None
    gap, variances = np.array([move.gyro.angle - move.by_wheels[2]]), move.turn_variances()
    jacobian = move.jacobian(not is_gyro_faulty(state), -1.0)[TURN:]
    jacobian[0, GYRO_LATENCY_AT] = 0.0  # A lasting slip of the wheels would pass for one.
    alone = Innovation(state.covariance, gap, jacobian, np.array([[sum(variances)]]))
    alone.temper_outliers()
    tail = 1 + alone.extra[0] / sum(variances)
    of_wheels, of_gyro = no_shares(), no_shares()
    move.weighed_noise(of_wheels, tail, 0.0)
    move.weighed_noise(of_gyro, 0.0, tail)
    shares = np.array([of_wheels[:, TURN], of_gyro[:, TURN]]).T
    state.grow([TURN_ERRORS], tail * np.diag(variances), shares)
    rows = np.concatenate((jacobian, [(1.0, -1.0)]), axis=1)
    state.correct(Innovation(state.covariance, gap, rows, np.zeros((1, 1))))


def is_gyro_faulty(state: BlockState) -> bool:
    """One so poor has errors that last, as from a wrong sign, so it may not teach the wheels."""
    return bool(state.levels[GYRO_LEVEL] > FAULTY_LEVEL**2)


def gyro_latency(state: BlockState) -> float:
    return float(state.mean[GYRO_LATENCY_AT])
