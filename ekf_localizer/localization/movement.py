"""How far a belief's pose moves in a short time, by the wheels and by a gyro if there is one."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats, identity
from ekf_localizer.filtering import kalman
from ekf_localizer.filtering.blocks import BlockState
from ekf_localizer.filtering.robust import outlier_variances
from ekf_localizer.geometry import Pose
from ekf_localizer.localization.belief import GYRO, ODOMETRY, POSE, SLIP, SURPRISE, Belief
from ekf_localizer.motion import bicycle
from ekf_localizer.motion.gyro import PRIORS, turn_between
from ekf_localizer.motion.odometer import LONGEST_PERIOD, Odometer, travel_between

TURN = 2  # in a motion
TURN_ERRORS = "turn errors"
"""The block of the wheels' and the gyro's noise in the step at hand."""
LEAST_VARIANCE = 1e-6**2  # rad²
SHORTEST_PERIOD = 0.02  # s
FAULTY_LEVEL = 1.5  # times a gyro's nominal noise


class Move(NamedTuple):
    """Where a belief's pose goes in one arc."""

    pose: Pose
    by_state: Floats
    by_motion: Floats
    shares: Floats
    """(levels, 3): the variance that each noise level adds to the motion,"""
    unseen: Floats
    """and that which missing messages add."""
    gyro_weight: float


class _Account(NamedTuple):
    """What the wheels, or the gyro, say of a motion: ahead, left and round."""

    motion: Floats
    by_state: Floats
    shares: Floats
    unseen: Floats
    gyro_weight: float = 0.0

    @property
    def turn_variance(self) -> float:
        return float(self.shares[:, TURN].sum() + self.unseen[TURN] + LEAST_VARIANCE)


def motion(belief: Belief, odometer: Odometer, time: float, wheelbase: float) -> bicycle.Motion:
    """Return how far the base goes from the belief's time to one that is near."""
    if odometer.gyro is None:
        travel = travel_between(belief.totals, odometer.totals(time))
        return belief.motion(travel, time - belief.time)
    ahead, left, turn = _weighed(belief, odometer, time, wheelbase).motion.tolist()
    return ahead, left, turn


def move(belief: Belief, odometer: Odometer, time: float, wheelbase: float) -> Move:
    account = _weighed(belief, odometer, time, wheelbase)
    pose, by_pose, by_motion = bicycle.move(belief.pose, account.motion.tolist())
    by_state = by_motion.dot(account.by_state)
    by_state[:, belief.state.spans[POSE]] = by_pose
    return Move(pose, by_state, by_motion, *account[2:])


def twist(
    belief: Belief, odometer: Odometer, time: float, wheelbase: float
) -> tuple[bicycle.Motion, bicycle.Motion]:
    """Return the calibrated velocity over the reading that ends at `time`, and its variances."""
    seconds = min(max(odometer.silence_around(time), SHORTEST_PERIOD), LONGEST_PERIOD)
    account = _weighed(belief.at(time - seconds, odometer), odometer, time, wheelbase)
    variances = (account.by_state.dot(belief.state.covariance) * account.by_state).sum(axis=1)
    variances += account.shares.sum(axis=0) + account.unseen + LEAST_VARIANCE
    ahead, left, turn = (account.motion / seconds).tolist()
    along, across, round_ = (variances / seconds**2).tolist()
    return (ahead, left, turn), (along, across, round_)


def feels_a_turn(belief: Belief, odometer: Odometer, time: float) -> bool:
    """Tell whether a gyro shows a turn beyond doubt, between the belief's time and another."""
    if (gyro := _by_gyro(belief, odometer, time)) is None:
        return False
    by_state = gyro.by_state[TURN]
    variance = by_state.dot(belief.state.covariance).dot(by_state) + gyro.turn_variance
    return bool(gyro.motion[TURN] ** 2 > SURPRISE**2 * variance)


def compare_turns(belief: Belief, odometer: Odometer, time: float, wheelbase: float) -> None:
    """Learn from the gap between the two accounts of a turn.

    The noise of each joins the state for this step, so that later scans can tell whose it was.
    """
    wheels, gyro = _by_wheels(belief, odometer, time, wheelbase), _by_gyro(belief, odometer, time)
    if gyro is None:
        return
    state, gap = belief.state, gyro.motion[TURN:] - wheels.motion[TURN:]
    jacobian = wheels.by_state[TURN] * (not is_gyro_faulty(state)) - gyro.by_state[TURN]
    jacobian[gyro_latency(state)] = 0.0  # A lasting slip of the wheels would pass for one.
    variances = np.array((wheels.turn_variance, gyro.turn_variance))
    spread = jacobian.dot(state.covariance).dot(jacobian) + variances.sum()
    tail = 1 + outlier_variances(gap, np.array([[1 / spread]]))[0].item() / variances.sum()
    shares = np.column_stack([wheels.shares[:, TURN], gyro.shares[:, TURN]])
    state.grow([TURN_ERRORS], np.diag(tail * variances), tail * shares)
    rows = np.append(jacobian, (1.0, -1.0))[None]
    state.correct(kalman.innovate(state.gaussian, lambda _: (gap, rows), np.zeros((1, 1)), 1))


def is_gyro_faulty(state: BlockState) -> bool:
    """One so poor has errors that last, as from a wrong sign, so it may not teach the wheels."""
    return bool(state.noise.of(GYRO)[0] > FAULTY_LEVEL**2)


def gyro_latency(state: BlockState) -> int:
    start: int = state.spans[GYRO].start
    return start + list(PRIORS).index("latency")


def _by_wheels(belief: Belief, odometer: Odometer, time: float, wheelbase: float) -> _Account:
    state, seconds = belief.state, time - belief.time
    travel = travel_between(belief.totals, odometer.totals(time))
    by_state, shares = np.zeros((3, len(state))), np.zeros((len(state.noise.factors), 3))
    by_state[:, state.spans[SLIP]] = identity(3) * seconds
    by_state[:, state.spans[ODOMETRY]] = bicycle.motion_jacobian(belief.calibration, travel)
    nominal = bicycle.noise_variances(travel, wheelbase)
    shares[state.noise.spans[ODOMETRY]] = nominal * state.noise.of(ODOMETRY)[:, None]
    motion, unseen = np.array((belief.motion(travel, seconds), travel.unseen))
    return _Account(motion, by_state, shares, unseen)


def _by_gyro(belief: Belief, odometer: Odometer, time: float) -> _Account | None:
    state = belief.state
    if odometer.gyro is None:
        return None
    turn = turn_between(odometer.gyro, state[GYRO].tolist(), belief.time, time)
    if turn is None:
        return None
    by_state, shares = np.zeros((3, len(state))), np.zeros((len(state.noise.factors), 3))
    by_state[TURN, state.spans[GYRO]] = turn.jacobian
    by_state[TURN, gyro_latency(state)] *= not belief.parked
    shares[state.noise.spans[GYRO].start, TURN] = turn.noise * state.noise.of(GYRO).item(0)
    return _Account(
        turn.angle * identity(3)[TURN], by_state, shares, turn.unseen * identity(3)[TURN]
    )


def _weighed(belief: Belief, odometer: Odometer, time: float, wheelbase: float) -> _Account:
    """Weigh the gyro's turn against the wheels' by their noise, which is learnt."""
    wheels, gyro = _by_wheels(belief, odometer, time, wheelbase), _by_gyro(belief, odometer, time)
    if gyro is None:
        return wheels
    weight = wheels.turn_variance / (wheels.turn_variance + gyro.turn_variance)
    of_wheels, of_gyro = np.array(((1.0, 1.0, 1 - weight), (0.0, 0.0, weight)))
    motion = of_wheels * wheels.motion + of_gyro * gyro.motion
    by_state = of_wheels[:, None] * wheels.by_state + of_gyro[:, None] * gyro.by_state
    if errors := belief.state.spans.get(TURN_ERRORS):
        by_state[TURN, errors] = 1 - weight, weight
        of_wheels[TURN] = of_gyro[TURN] = 0.0
    shares = of_wheels**2 * wheels.shares + of_gyro**2 * gyro.shares
    unseen = of_wheels**2 * wheels.unseen + of_gyro**2 * gyro.unseen
    return _Account(motion, by_state, shares, unseen, weight)
