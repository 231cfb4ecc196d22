"""Carry a belief along the odometry."""

from __future__ import annotations

import math

import numpy as np

from ekf_localizer.filtering.noise import Transition
from ekf_localizer.geometry import wrap
from ekf_localizer.localization.belief import GYRO, POSE, SLIP, Belief
from ekf_localizer.localization.movement import (
    TURN,
    TURN_ERRORS,
    compare_turns,
    gyro_latency,
    is_gyro_faulty,
    move,
)
from ekf_localizer.motion import bicycle
from ekf_localizer.motion.gyro import GRIP_NOISE
from ekf_localizer.motion.odometer import Odometer, travel_between

LONGEST_STEP = 0.25  # s; short enough to be one arc
MOST_STEPS = 40  # A longer gap leaves nothing to be exact about.
DISTORTION_DISTANCE = 0.8  # m driven, and
DISTORTION_TURN = 0.6  # rad turned, after which a sighting's distortion is mostly new
SLIP_TIME = 0.5  # s in which a passing error of velocity fades
SLIP_CHANGE = 0.3  # of its own square: the variance by which it changes meanwhile
CREEP_VARIANCE = 1e-4**2  # m²/s and rad²/s: even a parked vehicle is nudged


def predict(
    belief: Belief, odometer: Odometer, time: float, wheelbase: float, clock: str | None = None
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
    by_motion = bicycle.move(belief.pose, bicycle.STILL)[2]
    jump = seconds * np.append(-by_motion.dot(belief.velocity(odometer, belief.time)), 1.0)
    belief.state.loosen(states, np.outer(jump, jump))


def _step(
    belief: Belief, odometer: Odometer, time: float, wheelbase: float, clock: str | None
) -> None:
    state, totals, seconds = belief.state, odometer.totals(time), time - belief.time
    travel = travel_between(belief.totals, totals)
    if odometer.gyro and seconds > 0:
        compare_turns(belief, odometer, time, wheelbase)
    pose, by_state, by_motion, motion_shares, unseen, weight = move(
        belief, odometer, time, wheelbase
    )
    # A latency shifts both ends of the step, so it shows only where the velocity changes.
    if belief.clock is not None and not belief.parked:
        ahead, left, turn = odometer.velocity_change(belief.time, time)
        turn = (1 - weight) * turn + by_state.item(TURN, gyro_latency(state))
        change = by_motion.dot((ahead, left, turn))
        by_state[:, belief.state_of(belief.clock, "latency")] -= change
    if clock is not None and clock != belief.clock:
        velocity = by_motion.dot(belief.velocity(odometer, time))
        by_state[:, belief.state_of(clock, "latency")] -= velocity
        if belief.clock is not None:
            by_state[:, belief.state_of(belief.clock, "latency")] += velocity

    start, factors = belief.pose, state.noise.factors
    new_view = math.dist(pose[:2], start[:2]) / DISTORTION_DISTANCE
    new_view += abs(pose.yaw - start.yaw) / DISTORTION_TURN
    lasting, fading = math.exp(-new_view * (not belief.parked)), math.exp(-abs(seconds) / SLIP_TIME)
    kept = np.where(factors.dot(state.stationary), lasting, 1.0)
    kept[state.spans[POSE]], kept[state.spans[SLIP]] = 0.0, fading
    shares = state.stationary * ((1 - lasting**2) * factors[:, None])
    shares[:, state.spans[POSE]] = motion_shares
    if weight and not is_gyro_faulty(state):  # Only a gyro can tell a changing grip from the rest.
        grip, rate = state.noise.spans[GYRO].stop - 1, travel.steady_turn / seconds
        shares[grip, state.spans[SLIP].stop - 1] = (
            (1 - fading**2) * factors[grip] * (GRIP_NOISE * rate) ** 2
        )

    below_prior = state.covariance.diagonal() < state.prior_variances
    known = state.drift_rates * below_prior * abs(travel.duration)
    known[state.spans[POSE]] = unseen + CREEP_VARIANCE * abs(seconds)
    known[state.spans[SLIP]] = (1 - fading**2) * SLIP_CHANGE * state[SLIP] ** 2

    mean = state.mean * kept
    mean[state.spans[POSE]] = pose.x, pose.y, wrap(pose.yaw)
    state.predict(mean, Transition(by_state, kept, by_motion, shares), known)
    if TURN_ERRORS in state.spans:
        state.drop([TURN_ERRORS])
    belief.time, belief.totals, belief.clock = time, totals, clock
