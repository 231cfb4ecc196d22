"""Correct a belief with observations that have been matched to landmarks."""

from __future__ import annotations

import math

import numpy as np

from ekf_localizer.arrays import Floats, Integers, identity
from ekf_localizer.filtering import kalman
from ekf_localizer.filtering.robust import outlier_variances
from ekf_localizer.filtering.variance_components import Measurement
from ekf_localizer.geometry import Pose, wrap
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.association import hidden_depths
from ekf_localizer.localization.belief import Belief
from ekf_localizer.localization.landmark_errors import ErrorStates, note_common_error, track_errors
from ekf_localizer.localization.sensor import (
    MOVING,
    PARKED,
    RANGE_BIAS,
    RANGE_SCALE,
    SIDEWAYS_OFFSET,
    SWEEP_ERROR,
    Sightings,
)
from ekf_localizer.measurements import range_bearing

ITERATIONS = 4
CURVATURE = 0.001  # m; one iteration is enough while a range circle bends less within the doubt
REJECTION = 8.0  # standard deviations from what all the others say


def correct(
    belief: Belief,
    sightings: Sightings,
    chosen: Integers,
    landmarks: Integers,
    landmark_map: LandmarkMap,
) -> tuple[list[int], float]:
    """Fuse the `chosen` observations. Return which of those were far out, and the NIS."""
    nominal = sightings.variances.take(chosen, axis=1).reshape(-1, 2 * len(chosen))
    errors = track_errors(belief, sightings, nominal, landmarks, landmark_map)
    note_common_error(belief, errors, sightings.observations.ranges[chosen])
    levels = PARKED if sightings.parked else MOVING
    first, last = (sightings.sensor.first_level + end for end in (levels.start, levels.stop))
    factors = belief.noise.factors[first:last]
    variances = factors.dot(nominal[levels])

    linearize = _measurement_model(belief, sightings, chosen, landmarks, landmark_map, errors)
    doubt = belief.covariance.item(0, 0) + belief.covariance.item(1, 1)
    is_linear = doubt < 2 * CURVATURE * min(sightings.observations.ranges.tolist())
    prior, noise = belief.gaussian, identity(len(variances)) * variances
    innovation = kalman.innovate(prior, linearize, noise, 1 if is_linear else ITERATIONS)
    extra, surprises = outlier_variances(innovation.values, innovation.information)
    shares = nominal[levels] * factors[:, None]
    if surprises:
        noise = noise + identity(len(extra)) * extra
        shares *= 1 + extra / variances
        innovation = kalman.innovate(prior, linearize, noise, 1 if is_linear else ITERATIONS)

    correction = kalman.correct(prior, innovation, noise)
    belief.mean, belief.covariance = correction.posterior
    belief.mean[2] = wrap(belief.mean.item(2))
    belief.noise = belief.noise.after(Measurement(correction, shares, first))
    rejected = {row // 2 for row, surprise in surprises.items() if surprise > REJECTION}
    return sorted(rejected), correction.nis


def _measurement_model(
    belief: Belief,
    sightings: Sightings,
    chosen: Integers,
    landmarks: Integers,
    landmark_map: LandmarkMap,
    errors: ErrorStates,
) -> kalman.Linearization:
    """Return the model over the whole state.

    range = range_scale · true range + range_bias + distortion; bearing = true bearing + distortion.
    """
    seen, count, first = sightings.observations, len(chosen), sightings.sensor.first_state
    measured = np.empty((count, 2))
    measured[:, 0] = seen.ranges[chosen] + hidden_depths(seen, chosen, landmark_map, landmarks)
    measured[:, 1] = seen.bearings[chosen]
    # The observations already allow for the prior's values of these two.
    offset, sweep = first + SIDEWAYS_OFFSET, first + SWEEP_ERROR
    prior_offset, prior_sweep = belief.mean.item(offset), belief.mean.item(sweep)

    def linearize(state: Floats) -> tuple[Floats, Floats]:
        base = Pose(*state[:3].tolist())
        mount = Pose(seen.mount.x, seen.mount.y + state.item(offset) - prior_offset, seen.mount.yaw)
        positions = landmark_map.positions.take(landmarks, axis=0)
        if len(errors.surveyed):
            positions[errors.surveyed] += state[errors.map_errors]
        expected, by_pose = range_bearing.observe(base, mount, positions)
        scale = state.item(first + RANGE_SCALE)
        by_pose[:, 0] *= scale

        jacobian = np.zeros((count, 2, len(state)))
        jacobian[:, :, :3] = by_pose
        jacobian[:, 0, first + RANGE_SCALE] = expected[:, 0]
        jacobian[:, 0, first + RANGE_BIAS] = 1.0
        jacobian[:, :, offset] = by_pose.dot((-math.sin(base.yaw), math.cos(base.yaw), 0.0))
        if len(errors.surveyed):
            by_position = -by_pose[errors.surveyed, :, :2].swapaxes(1, 2)
            jacobian[errors.surveyed[:, None], :, errors.map_errors] = by_position
        expected[:, 0] = scale * expected[:, 0] + state.item(first + RANGE_BIAS)
        if sightings.sweep and seen.outlines is not None:
            from_middle = seen.outlines.sweep_fractions[chosen, None] - 0.5
            jacobian[:, :, sweep] = by_sweep = by_pose.dot(sightings.velocity) * from_middle
            expected += by_sweep * (state.item(sweep) - prior_sweep)

        rows = jacobian.reshape(2 * count, -1)
        rows[np.arange(2 * count), errors.distortions] = 1.0
        residual = (measured - expected).ravel() - state[errors.distortions]
        residual[1::2] = wrap(residual[1::2])
        return residual, rows

    return linearize
