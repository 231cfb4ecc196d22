"""Carry a belief along the odometry."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.filtering.noise import Transition
from ekf_localizer.geometry import Pose, wrap
from ekf_localizer.localization.belief import ODOMETRY, POSE, SLIP, Belief
from ekf_localizer.motion import bicycle
from ekf_localizer.motion.odometer import Odometer, travel_between

LONGEST_STEP = 0.25  # s; short enough to be one arc
MOST_STEPS = 40  # A longer gap leaves nothing to be exact about.
DISTORTION_DISTANCE = 0.8  # m driven, and
DISTORTION_TURN = 0.6  # rad turned, after which a sighting's distortion is mostly new
SLIP_TIME = 0.5  # s in which a passing error of velocity fades
SLIP_CHANGE = 0.3  # of its own square: the variance by which it changes meanwhile
CREEP_VARIANCE = 1e-4**2  # m²/s and rad²/s: even a parked vehicle is nudged


class Move(NamedTuple):
    """Where a belief's pose goes in one arc."""

    pose: Pose
    by_state: Floats
    by_motion: Floats
    shares: Floats
    """(NOISES, 3): the variance that each adds to the motion."""


def move(belief: Belief, travel: bicycle.Travel, seconds: float, wheelbase: float) -> Move:
    state = belief.state
    pose, by_pose, by_motion = bicycle.move(belief.pose, belief.motion(travel, seconds))
    by_state = np.zeros((3, len(state)))
    by_state[:, state.spans[POSE]], by_state[:, state.spans[SLIP]] = by_pose, by_motion * seconds
    by_calibration = bicycle.motion_jacobian(belief.calibration, travel)
    by_state[:, state.spans[ODOMETRY]] = by_motion.dot(by_calibration)
    shares = bicycle.noise_variances(travel, wheelbase) * state.noise.of(ODOMETRY)[:, None]
    return Move(pose, by_state, by_motion, shares)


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
    pose, by_state, by_motion, motion_shares = move(belief, travel, seconds, wheelbase)
    # A latency shifts both ends of the step, so it shows only where the velocity changes.
    if belief.clock is not None and not belief.parked:
        change = by_motion.dot(odometer.velocity_change(belief.time, time))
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
    shares[state.noise.spans[ODOMETRY], state.spans[POSE]] = motion_shares

    below_prior = state.covariance.diagonal() < state.prior_variances
    known = state.drift_rates * below_prior * abs(travel.duration)
    known[state.spans[POSE]] = np.add(travel.unseen, CREEP_VARIANCE * abs(seconds))
    known[state.spans[SLIP]] = (1 - fading**2) * SLIP_CHANGE * state[SLIP] ** 2

    mean = state.mean * kept
    mean[state.spans[POSE]] = pose.x, pose.y, wrap(pose.yaw)
    state.predict(mean, Transition(by_state, kept, by_motion, shares), known)
    belief.time, belief.totals, belief.clock = time, totals, clock
