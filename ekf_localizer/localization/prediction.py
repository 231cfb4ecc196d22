"""Carry a belief along the odometry. Compiled."""

import math

import numpy as np

from ekf_localizer.arcs import Arc, wrapped
from ekf_localizer.arrays import Floats, Place
from ekf_localizer.filtering.blocks import BlockState
from ekf_localizer.filtering.steps import Transition
from ekf_localizer.localization.belief import Belief
from ekf_localizer.localization.layout import GYRO, POSE, SLIP
from ekf_localizer.localization.movement import (
    GYRO_LATENCY_AT,
    TURN_ERRORS,
    Move,
    compare_turns,
    is_gyro_faulty,
)
from ekf_localizer.motion.gyro import GRIP_NOISE
from ekf_localizer.motion.odometer import Odometer

LONGEST_STEP = 0.25  # s; short enough to be one arc
MOST_STEPS = 40  # A longer gap leaves nothing to be exact about.
DISTORTION_DISTANCE = 0.8  # m driven, and
DISTORTION_TURN = 0.6  # rad turned, after which a sighting's distortion is mostly new
SLIP_TIME = 0.5  # s in which a passing error of velocity fades
SLIP_CHANGE = 0.3  # of its own square: the variance by which it changes meanwhile
CREEP_VARIANCE = 1e-4**2  # m²/s and rad²/s: even a parked vehicle is nudged


def predict(
    belief: Belief, odometer: Odometer, time: float, wheelbase: float, clock: "str | None" = None
) -> None:
    """Move on to `time`, which may be a little earlier, or by another sensor's `clock`."""
    belief.totals = odometer.totals(belief.time)  # They may have been extrapolated.
    span = time - belief.time
    step = math.copysign(max(LONGEST_STEP, abs(span) / MOST_STEPS), span)
    while abs(time - belief.time) > abs(step):
        _step(belief, odometer, belief.time + step, wheelbase, belief.clock)
    _step(belief, odometer, time, wheelbase, belief.clock if clock is None else clock)


def allow_clock_step(belief: Belief, sensor: str, seconds: float, odometer: Odometer) -> None:
    """Let a sensor's latency jump by about so much, and with it the moment that the pose is of."""
    states = np.append(belief.state.indices([POSE]), belief.state_of(sensor, "latency"))
    move = Move(belief, odometer, belief.time, 0.0)
    jump = seconds * np.append(move.arc().by_motion(move.velocity(belief.time)), -1.0)
    belief.state.loosen(states, np.outer(jump, jump))


def _step(
    belief: Belief, odometer: Odometer, time: float, wheelbase: float, clock: "str | None"
) -> None:
    state, move = belief.state, Move(belief, odometer, time, wheelbase)
    if move.gyro is not None and move.seconds > 0:
        compare_turns(state, move)
        move = Move(belief, odometer, time, wheelbase)
    arc = move.arc()
    step = Transition(3, state.x.shape[0], state.levels.shape[0])
    by_state = step.leading
    move.fill_end_jacobian(by_state, arc)
    # A latency shifts both ends of the step, so it shows only where the velocity changes.
    if belief.clock is not None and not belief.is_parked():
        gyro_latency = GYRO_LATENCY_AT
        ahead = odometer.velocity_change(belief.time, time, 0)
        left = odometer.velocity_change(belief.time, time, 1)
        turn = (1 - move.gyro_weight) * odometer.velocity_change(belief.time, time, 2)
        change = arc.by_motion((ahead, left, turn + by_state[2, gyro_latency]))
        add_to_column(by_state, belief.state_of(belief.clock, "latency"), -1.0, change)
    if clock is not None and clock != belief.clock:
        velocity = arc.by_motion(move.velocity(time))
        add_to_column(by_state, belief.state_of(clock, "latency"), -1.0, velocity)
        if belief.clock is not None:
            add_to_column(by_state, belief.state_of(belief.clock, "latency"), 1.0, velocity)
    _advance(state, move, arc, step, belief.is_parked())
    if TURN_ERRORS in state.spans:
        state.drop([TURN_ERRORS])
    belief.time, belief.totals, belief.clock = time, move.totals, clock


def add_to_column(jacobian: Floats, state: int, factor: float, change: Place) -> None:
    jacobian[0, state] += factor * change[0]
    jacobian[1, state] += factor * change[1]
    jacobian[2, state] += factor * change[2]


def _advance(state: BlockState, move: Move, arc: Arc, step: Transition, is_parked: bool) -> None:
    """Take the pose to the arc's end, while slip fades, distortions renew and the rest drift."""
    moved, factors, stationary = state.mean.copy(), state.levels, state.stationary
    mean, kept, axes, variances, shares = moved, step.kept, step.axes, step.variances, step.shares

    new_view = math.hypot(arc.end[0] - mean[0], arc.end[1] - mean[1]) / DISTORTION_DISTANCE
    new_view += abs(move.motion[2]) / DISTORTION_TURN
    lasting = 1.0 if is_parked else math.exp(-new_view)
    for at in range(mean.shape[0]):
        _, prior_variance, drift_rate = state.prior_of(at)
        kept[at] = 1.0
        if state.p[at, at] < prior_variance:
            variances[at] = drift_rate * abs(move.travel.duration)
        for level in range(stationary.shape[0]):
            if stationary[level, at]:
                shares[level, at] = stationary[level, at] * factors[level] * (1 - lasting**2)
                kept[at], variances[at] = lasting, variances[at] + shares[level, at]
        mean[at] *= kept[at]

    mean[0], mean[1], mean[2] = arc.end[0], arc.end[1], wrapped(arc.end[2])
    variances[0], variances[1], variances[2] = move.noise(shares)
    fading = math.exp(-abs(move.seconds) / SLIP_TIME)
    for at in range(3):
        axes[0, at], axes[1, at], axes[2, at] = arc.by_motion((at == 0, at == 1, at == 2))
        kept[at], variances[at] = 0.0, variances[at] + CREEP_VARIANCE * abs(move.seconds)
        slip = state.start_of(SLIP) + at
        variances[slip] = (1 - fading**2) * SLIP_CHANGE * mean[slip] ** 2
        kept[slip], mean[slip] = fading, fading * mean[slip]
    # Only a gyro can tell a changing grip from the rest.
    if move.gyro_weight and not is_gyro_faulty(state):
        grip, rate = (
            state.noise.spans[GYRO].stop - 1,
            GRIP_NOISE * move.travel.steady[2] / move.seconds,
        )
        shares[grip, slip] = (1 - fading**2) * factors[grip] * rate**2
        variances[slip] += shares[grip, slip]
    state.predict(moved, step)
