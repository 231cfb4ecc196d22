"""Match one scan's sightings to the map, by what a belief expects."""

from __future__ import annotations

import numpy as np

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.association import View, associate
from ekf_localizer.localization.belief import Belief
from ekf_localizer.localization.sensor import RANGE_BIAS, RANGE_SCALE, SWEEP_ERROR, Sightings
from ekf_localizer.measurements.range_bearing import NEAREST
from ekf_localizer.readings import NO_ID, UNMATCHED

JOLT = np.array([0.1, 0.1, 0.05]) ** 2  # m, m, rad: a skid or a bump, which odometry misses
JOLT_MARGIN = 8.0  # log-odds
POSE = np.arange(3)
DOUBT_GROWTH = 1.0  # The share of its variance that the pose gains when a scan fits nowhere.
HABIT = 0.05  # The weight of one scan in a sensor's usual counts.
LEAST_CLUTTER = 0.05


def match(belief: Belief, sightings: Sightings, landmark_map: LandmarkMap) -> Integers:
    """Return each sighting's landmark: by id where there is one, and otherwise by geometry."""
    ids = sightings.observations.ids.tolist()
    unnamed = ids.count(NO_ID)
    if unnamed == len(ids):
        return _by_geometry(belief, sightings, landmark_map)
    guesses = _by_geometry(belief, sightings, landmark_map).tolist() if unnamed else ids
    matches = [
        guess if id_ == NO_ID else landmark_map.index_of_id.get(id_, UNMATCHED)
        for id_, guess in zip(ids, guesses, strict=True)
    ]
    # Two sightings of one landmark cannot both be right.
    return np.array([index if matches.count(index) == 1 else UNMATCHED for index in matches])


def note_outcome(belief: Belief, name: str, seen: int, matched: int) -> None:
    """Keep a sensor's usual counts, and doubt the pose when a reliable one matches nothing."""
    sensor = belief.sensors[name]
    if not matched and sensor.matches > sensor.clutter:
        variances = belief.covariance.diagonal()[:3]
        belief.loosen(POSE, np.minimum(DOUBT_GROWTH * variances, (JOLT - variances).clip(0)))
    sensor = sensor._replace(
        clutter=sensor.clutter + HABIT * (seen - matched - sensor.clutter),
        matches=sensor.matches + HABIT * (matched - sensor.matches),
    )
    belief.sensors = {**belief.sensors, name: sensor}


def true_ranges(belief: Belief, sightings: Sightings) -> Floats:
    """Return the ranges with the sensor's scale and bias taken out."""
    first = sightings.sensor.first_state
    scale, bias = belief.mean.item(first + RANGE_SCALE), belief.mean.item(first + RANGE_BIAS)
    return np.maximum(sightings.observations.ranges - bias, NEAREST) / scale


def _by_geometry(belief: Belief, sightings: Sightings, landmark_map: LandmarkMap) -> Integers:
    view = _view(belief, sightings)
    matches = associate(view, landmark_map)
    count = np.count_nonzero(matches != UNMATCHED)
    if 2 * count < min(sightings.sensor.matches, len(matches)):
        jolted = view._replace(pose_covariance=view.pose_covariance + np.diag(JOLT))
        second_try = associate(jolted, landmark_map, JOLT_MARGIN)
        if np.count_nonzero(second_try != UNMATCHED) >= count + 2:
            belief.loosen(POSE, JOLT)
            return second_try
    return matches


def _view(belief: Belief, sightings: Sightings) -> View:
    seen, sensor, base = sightings.observations, sightings.sensor, belief.pose
    origin = base.compose(seen.mount)
    lever = np.array(
        ((1.0, 0.0, base.y - origin.y), (0.0, 1.0, origin.x - base.x), (0.0, 0.0, 1.0))
    )
    covariance = lever.dot(belief.covariance[:3, :3]).dot(lever.T)

    nominal = sightings.variances
    factors = belief.noise.factors[sensor.first_level : sensor.first_level + len(nominal)]
    variances = factors.dot(nominal.reshape(len(nominal), -1)).reshape(-1, 2)
    # What is not yet known of the calibration counts as noise here.
    ranging = slice(sensor.first_state, sensor.first_state + RANGE_BIAS + 1)
    (of_scale, of_both), (_, of_bias) = belief.covariance[ranging, ranging].tolist()
    variances[:, 0] += (of_scale * seen.ranges + 2 * of_both) * seen.ranges + of_bias
    if sightings.sweep:
        state = sensor.first_state + SWEEP_ERROR
        vx, vy, yaw_rate = (
            rate**2 * belief.covariance.item(state, state) / 4 for rate in sightings.velocity
        )
        variances[:, 0] += vx + vy
        variances[:, 1] += yaw_rate + (vx + vy) / seen.ranges**2
    calibrated = seen.revised(seen.mount, true_ranges(belief, sightings), seen.bearings)
    return View(calibrated, origin, covariance, variances, max(sensor.clutter, LEAST_CLUTTER))
