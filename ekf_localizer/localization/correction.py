"""Correct a belief with observations that have been matched to landmarks."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.filtering import kalman
from ekf_localizer.filtering.robust import outlier_variances
from ekf_localizer.filtering.variance_components import Measurement
from ekf_localizer.geometry import Pose, wrap
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.association import hidden_depths
from ekf_localizer.localization.belief import Belief, PairKey
from ekf_localizer.localization.landmark_errors import loosen, track_errors
from ekf_localizer.localization.sensor import NOISES, PARTS
from ekf_localizer.models import range_bearing
from ekf_localizer.readings import Observations

ITERATIONS = 4
LINEAR_SHARE = 0.01  # One iteration is enough while position doubt is below this share of a range.
REJECTION = 8.0  # standard deviations from what all the others say


class Sightings(NamedTuple):
    """De-skewed observations, ready to be fused."""

    observations: Observations
    noise: Floats
    distortion: Floats
    """Both as `nominal_variances` gives them."""
    sweep: float
    velocity: Floats
    """Of the pose."""
    parked: bool


def correct(
    belief: Belief,
    sightings: Sightings,
    chosen: Integers,
    landmarks: Integers,
    landmark_map: LandmarkMap,
) -> tuple[Booleans, float]:
    """Fuse the `chosen` observations. Return which of them agreed with the rest, and the NIS."""
    sensor = belief.sensors[sightings.observations.sensor]
    noise = sightings.noise[:, chosen].reshape(len(PARTS), -1)
    error_states = _track_errors(belief, sightings, chosen, landmarks, landmark_map)
    if sightings.parked != belief.parked:
        # At a standstill the beams hit the same spots, so noise becomes a lasting error.
        moving = belief.noise.factors[sensor.first_level : sensor.first_level + len(PARTS)]
        loosen(belief, error_states[: noise.shape[1]], moving.dot(noise))

    first = sensor.first_level + (len(NOISES) if sightings.parked else 0)
    shares = np.zeros((first + len(PARTS), noise.shape[1]))
    shares[first:] = noise * belief.noise.factors[first : first + len(PARTS), None]
    variances = shares.sum(axis=0)
    linearize = _linearization(belief, sightings, chosen, landmarks, landmark_map, error_states)
    doubt = math.sqrt(belief.covariance.item(0, 0) + belief.covariance.item(1, 1))
    is_linear = doubt < LINEAR_SHARE * sightings.observations.ranges[chosen].min()
    iterations = 1 if is_linear else ITERATIONS

    correction = kalman.update(belief.gaussian, linearize, np.diag(variances), iterations)
    extra, surprises = outlier_variances(correction.innovation, correction.information)
    if extra.any():
        correction = kalman.update(
            belief.gaussian, linearize, np.diag(variances + extra), iterations
        )
        shares *= 1 + extra / variances
    belief.mean, belief.covariance = correction.posterior
    belief.mean[2] = wrap(belief.mean.item(2))
    belief.noise = belief.noise.after(Measurement(correction, shares))
    return surprises.reshape(-1, 2).max(axis=1) < REJECTION, correction.nis


def _track_errors(
    belief: Belief,
    sightings: Sightings,
    chosen: Integers,
    landmarks: Integers,
    landmark_map: LandmarkMap,
) -> Integers:
    """Return the states of each sighting's distortion, then those of each known map error."""
    name = sightings.observations.sensor
    first, rows = belief.sensors[name].first_level, 2 * len(chosen)
    uncertain = landmarks[landmark_map.variances[landmarks] > 0]
    keys: list[PairKey] = [(name, landmark) for landmark in landmarks.tolist()]
    keys += [(None, landmark) for landmark in uncertain.tolist()]
    distortions = np.zeros((len(belief.noise.factors), 2 * len(keys)))
    distortions[first + len(PARTS) : first + len(NOISES), :rows] = sightings.distortion[
        :, chosen
    ].reshape(-1, rows)
    known = np.zeros(2 * len(keys))
    known[rows:] = landmark_map.variances[uncertain].repeat(2)
    if sightings.parked and belief.parked:
        moving = belief.noise.factors[first : first + len(PARTS)]
        known[:rows] = moving.dot(sightings.noise[:, chosen].reshape(-1, rows))
    return track_errors(belief, keys, distortions, known)


def _linearization(
    belief: Belief,
    sightings: Sightings,
    chosen: Integers,
    landmarks: Integers,
    landmark_map: LandmarkMap,
    error_states: Integers,
) -> kalman.Linearization:
    """Return the measurement model over the whole state.

    range = range_scale · true range + range_bias + distortion; bearing = true bearing + distortion.
    """
    seen, count = sightings.observations, len(chosen)
    first = belief.sensors[seen.sensor].first_state
    measured = np.empty((count, 2))
    measured[:, 0] = seen.ranges[chosen] + hidden_depths(seen, chosen, landmark_map, landmarks)
    measured[:, 1] = seen.bearings[chosen]
    distortions, map_errors = error_states[: 2 * count], error_states[2 * count :].reshape(-1, 2)
    uncertain = np.flatnonzero(landmark_map.variances[landmarks])
    time_by_sweep: Floats | float = 0.0
    if sightings.sweep and seen.outlines is not None:
        time_by_sweep = seen.outlines.sweep_fractions[chosen, None] - (sightings.sweep < 0)
    prior_timing = belief.mean[first + 2 : first + 4]

    def linearize(state: Floats) -> tuple[Floats, Floats]:
        positions = landmark_map.positions[landmarks]
        if len(uncertain):
            positions[uncertain] += state[map_errors]
        expected, by_pose = range_bearing.observe(Pose(*state[:3].tolist()), seen.mount, positions)
        scale, bias = state[first : first + 2].tolist()
        by_pose[:, 0] *= scale
        by_time = by_pose.dot(sightings.velocity)
        jacobian = np.zeros((count, 2, len(state)))
        jacobian[:, :, :3] = by_pose
        jacobian[:, 0, first] = expected[:, 0]
        jacobian[:, 0, first + 1] = 1.0
        jacobian[:, :, first + 2] = -by_time
        jacobian[:, :, first + 3] = by_time * time_by_sweep
        if len(uncertain):
            jacobian[uncertain[:, None], :, map_errors] = -by_pose[uncertain, :, :2].swapaxes(1, 2)
        rows = jacobian.reshape(2 * count, -1)
        rows[np.arange(2 * count), distortions] = 1.0
        expected[:, 0] = scale * expected[:, 0] + bias
        residual = (measured - expected).ravel() - state[distortions]
        residual -= rows[:, first + 2 : first + 4].dot(state[first + 2 : first + 4] - prior_timing)
        residual[1::2] = wrap(residual[1::2])
        return residual, rows

    return linearize
