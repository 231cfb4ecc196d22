"""Carry a belief along the odometry."""

from __future__ import annotations

import math

import numpy as np

from ekf_localizer.filtering.variance_components import Transition
from ekf_localizer.geometry import wrap
from ekf_localizer.localization.belief import Belief
from ekf_localizer.localization.odometer import Odometer, travel_between
from ekf_localizer.models import bicycle

LONGEST_STEP = 0.25  # s; short enough to be one arc
MOST_STEPS = 40  # a longer gap leaves nothing to be exact about
DISTORTION_DISTANCE = 2.0  # m driven, and
DISTORTION_TURN = 2.0  # rad turned, after which a sighting's distortion is mostly new
CREEP_VARIANCE = 1e-4**2  # m²/s and rad²/s: even a parked vehicle is nudged


def predict(belief: Belief, odometer: Odometer, time: float, wheelbase: float) -> Belief:
    """Return the belief at `time`, which may also lie a little before its own."""
    belief = belief.copy()
    step = math.copysign(
        max(LONGEST_STEP, abs(time - belief.time) / MOST_STEPS), time - belief.time
    )
    while abs(time - belief.time) > abs(step):
        _step(belief, odometer, belief.time + step, wheelbase)
    _step(belief, odometer, time, wheelbase)
    return belief


def _step(belief: Belief, odometer: Odometer, time: float, wheelbase: float) -> None:
    totals = odometer.totals(time)
    travel = travel_between(belief.totals, totals)
    state = belief.mean[: bicycle.SIZE].tolist()
    pose, by_state, by_motion = bicycle.move(state, travel)

    distance = math.hypot(pose.x - state[0], pose.y - state[1]) if not belief.parked else 0.0
    turned = abs(pose.yaw - state[2]) if not belief.parked else 0.0
    lasting = math.exp(-distance / DISTORTION_DISTANCE - turned / DISTORTION_TURN)
    kept = np.where(belief.distortions.any(axis=0), lasting, 1.0)
    jacobian, noise_jacobian = np.diag(kept), np.eye(len(kept))
    jacobian[:3, : bicycle.SIZE] = by_state
    noise_jacobian[:3, :3] = by_motion

    shares = belief.distortions * (1 - lasting**2)
    shares[range(len(bicycle.NOISES)), bicycle.NOISE_AXES] = bicycle.noise_variances(
        travel, wheelbase
    )
    shares *= belief.noise.factors[:, None]
    below_prior = belief.covariance.diagonal() < belief.prior_variances
    known = belief.drift_rates * below_prior * abs(travel.duration)
    creep = CREEP_VARIANCE * abs(time - belief.time)
    known[:2] = abs(travel.unseen_shift) + creep
    known[2] = abs(travel.unseen_turn) + creep

    belief.mean = belief.mean * kept
    belief.mean[:3] = pose.x, pose.y, wrap(pose.yaw)
    belief.transform(Transition(jacobian, noise_jacobian, shares), known)
    belief.time, belief.totals = time, totals
