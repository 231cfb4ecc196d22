"""Carry a belief along the odometry."""

from __future__ import annotations

import math

import numpy as np

from ekf_localizer.arrays import Floats, identity
from ekf_localizer.filtering.variance_components import Transition
from ekf_localizer.geometry import wrap
from ekf_localizer.localization.belief import Belief, Clock
from ekf_localizer.motion import bicycle
from ekf_localizer.motion.odometer import Odometer, travel_between

LONGEST_STEP = 0.25  # s; short enough to be one arc
MOST_STEPS = 40  # A longer gap leaves nothing to be exact about.
DISTORTION_DISTANCE = 0.8  # m driven, and
DISTORTION_TURN = 0.6  # rad turned, after which a sighting's distortion is mostly new
CREEP_VARIANCE = 1e-4**2  # m²/s and rad²/s: even a parked vehicle is nudged

_NOISE_CELLS = np.arange(len(bicycle.NOISES)), np.array(bicycle.NOISE_AXES)


def predict(
    belief: Belief, odometer: Odometer, time: float, wheelbase: float, clock: Clock | None = None
) -> Belief:
    """Return the belief at `time`, which may be a little earlier, or on another `clock`."""
    belief = belief.copy()
    span = time - belief.time
    step = math.copysign(max(LONGEST_STEP, abs(span) / MOST_STEPS), span)
    while abs(time - belief.time) > abs(step):
        _step(belief, odometer, belief.time + step, wheelbase, belief.clock)
    _step(belief, odometer, time, wheelbase, belief.clock if clock is None else clock)
    return belief


def _step(belief: Belief, odometer: Odometer, time: float, wheelbase: float, clock: Clock) -> None:
    totals = odometer.totals(time)
    travel = travel_between(belief.totals, totals)
    state = belief.mean[: bicycle.SIZE].tolist()
    (x, y, yaw), by_state, by_motion = bicycle.move(state, travel)

    new_view = math.hypot(x - state[0], y - state[1]) / DISTORTION_DISTANCE
    new_view += abs(yaw - state[2]) / DISTORTION_TURN
    lasting = 1.0 if belief.parked else math.exp(-new_view)
    kept = np.where(belief.noise.factors.dot(belief.distortions), lasting, 1.0)
    noise_jacobian = identity(len(kept)).copy()
    jacobian = noise_jacobian * kept
    jacobian[:3, : bicycle.SIZE] = by_state
    noise_jacobian[:3, :3] = by_motion
    # A latency shifts both ends of the step, so it shows only where the velocity changes.
    _add_timing(jacobian, by_motion, belief.clock, odometer.velocity_change(belief.time, time))
    if clock != belief.clock:
        switch = clock + tuple((state, -slope) for state, slope in belief.clock)
        _add_timing(jacobian, by_motion, switch, odometer.steady_velocity(time))

    shares = belief.distortions * (1 - lasting**2)
    shares[_NOISE_CELLS] = bicycle.noise_variances(travel, wheelbase)
    shares *= belief.noise.factors[:, None]
    below_prior = belief.covariance.diagonal() < belief.prior_variances
    known = belief.drift_rates * below_prior * abs(travel.duration)
    creep = CREEP_VARIANCE * abs(time - belief.time)
    known[:2] = abs(travel.unseen_shift) + creep
    known[2] = abs(travel.unseen_turn) + creep

    belief.mean = belief.mean * kept
    belief.mean[:3] = x, y, wrap(yaw)
    belief.transform(Transition(jacobian, noise_jacobian, shares), known)
    belief.time, belief.totals, belief.clock = time, totals, clock


def _add_timing(
    jacobian: Floats, by_motion: Floats, clock: Clock, velocity: tuple[float, float]
) -> None:
    if not any(velocity):
        return
    by_time = by_motion.dot((velocity[0], 0.0, velocity[1]))
    for state, slope in clock:
        jacobian[:3, state] += slope * by_time
