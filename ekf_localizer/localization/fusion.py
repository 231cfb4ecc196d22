"""One scan's way through the filter."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization import timing
from ekf_localizer.localization.association import View, associate
from ekf_localizer.localization.belief import Belief
from ekf_localizer.localization.correction import Sightings, correct
from ekf_localizer.localization.landmark_errors import loosen
from ekf_localizer.localization.odometer import Odometer
from ekf_localizer.localization.prediction import predict
from ekf_localizer.localization.results import UNMATCHED, ScanResult
from ekf_localizer.localization.sensor import NOISES, PARTS, nominal_variances
from ekf_localizer.readings import NO_ID, Observations

MOST_FUSED = 24  # the nearest matches in a scan; more cost time and add little
PARKED_SPEED, PARKED_YAW_RATE = 0.01, 0.005  # m/s and rad/s; three times these to move off
HABIT = 0.05  # the weight of one scan in a sensor's usual counts
LEAST_CLUTTER = 0.05
JOLT = np.array([0.1, 0.1, 0.05]) ** 2  # a skid or a bump, which odometry misses
JOLT_MARGIN = 8.0  # log-odds


def fuse(
    belief: Belief,
    observations: Observations,
    odometer: Odometer,
    landmark_map: LandmarkMap | None,
    wheelbase: float,
) -> tuple[Belief, ScanResult]:
    """Return the belief after one scan. With no map, it only moves to the scan's time."""
    time, sweep = timing.sweep_span(belief, observations)
    belief = predict(belief, odometer, time, wheelbase)
    seen = timing.deskew(observations, belief, odometer, sweep)
    velocity = timing.pose_velocity(belief, odometer)
    parked = _is_parked(velocity, belief.parked)
    matches, nis = np.full(len(seen), UNMATCHED), 0.0
    if landmark_map is not None and len(seen):
        sightings = Sightings(seen, *nominal_variances(seen), sweep, velocity, parked)
        matches = _match(belief, sightings, landmark_map)
        chosen = np.flatnonzero(matches != UNMATCHED)
        if len(chosen) > MOST_FUSED:
            chosen = chosen[np.argsort(seen.ranges[chosen])[:MOST_FUSED]]
        if len(chosen):
            agreed, nis = correct(belief, sightings, chosen, matches[chosen], landmark_map)
            matches[chosen[~agreed]] = UNMATCHED
            nis *= np.count_nonzero(matches != UNMATCHED) / len(chosen)
        _note_counts(belief, seen, matches)
    belief.parked = parked
    base = belief.pose
    points = base.compose(seen.mount).transform(seen.points)
    return belief, ScanResult(
        seen, matches, points, nis, base, belief.covariance[:3, :3].copy(), time
    )


def _is_parked(velocity: Floats, was_parked: bool) -> bool:
    vx, vy, yaw_rate = velocity.tolist()
    slack = 3.0 if was_parked else 1.0
    return abs(complex(vx, vy)) < slack * PARKED_SPEED and abs(yaw_rate) < slack * PARKED_YAW_RATE


def _match(belief: Belief, sightings: Sightings, landmark_map: LandmarkMap) -> Integers:
    """Match by id where there is one, and otherwise by geometry, allowing for a jolt."""
    ids = sightings.observations.ids.tolist()
    named = np.array(
        [landmark_map.index_of_id.get(id_, UNMATCHED) if id_ != NO_ID else UNMATCHED for id_ in ids]
    )
    matches = named
    if NO_ID in ids:
        view = _view(belief, sightings)
        matches = associate(view, landmark_map)
        count = np.count_nonzero(matches != UNMATCHED)
        if 2 * count < min(belief.sensors[view.observations.sensor].matches, len(ids)):
            jolted = view._replace(pose_covariance=view.pose_covariance + np.diag(JOLT))
            second_try = associate(jolted, landmark_map, JOLT_MARGIN)
            if np.count_nonzero(second_try != UNMATCHED) >= count + 2:
                loosen(belief, np.arange(3), JOLT)
                matches = second_try
        if named.max() == UNMATCHED:
            return matches
        matches = np.where(named == UNMATCHED, matches, named)
    # Two sightings of one landmark cannot both be right.
    landmarks = matches.tolist()
    return np.array([index if landmarks.count(index) == 1 else UNMATCHED for index in landmarks])


def _view(belief: Belief, sightings: Sightings) -> View:
    seen = sightings.observations
    sensor = belief.sensors[seen.sensor]
    first, base = sensor.first_state, belief.pose
    origin = base.compose(seen.mount)
    scale, bias = belief.mean[first : first + 2].tolist()

    by_state = np.zeros((3, len(belief.mean)))
    by_state[:, :3] = [
        [1.0, 0.0, base.y - origin.y],
        [0.0, 1.0, origin.x - base.x],
        [0.0, 0.0, 1.0],
    ]
    by_time = by_state[:, :3].dot(sightings.velocity)
    by_state[:, first + timing.LATENCY] = -by_time
    sweep_variance = 0.0
    if sightings.sweep:
        by_state[:, first + timing.SWEEP_ERROR] = np.copysign(0.5, sightings.sweep) * by_time
        sweep_variance = (
            belief.covariance.item(first + timing.SWEEP_ERROR, first + timing.SWEEP_ERROR) / 4
        )

    factors = belief.noise.factors[sensor.first_level :]
    noise_factors = np.maximum(
        factors[: len(PARTS)], factors[len(NOISES) : len(NOISES) + len(PARTS)] * sightings.parked
    )
    variances = noise_factors.dot(sightings.noise.swapaxes(0, 1)) + factors[
        len(PARTS) : len(NOISES)
    ].dot(sightings.distortion.swapaxes(0, 1))
    (by_scale, cross), (_, by_bias) = belief.covariance[
        first : first + 2, first : first + 2
    ].tolist()
    speed_squared = by_time[0] ** 2 + by_time[1] ** 2
    variances[:, 0] += (
        (by_scale * seen.ranges + 2 * cross) * seen.ranges
        + by_bias
        + sweep_variance * speed_squared
    )
    variances[:, 1] += sweep_variance * (by_time[2] ** 2 + speed_squared / seen.ranges**2)
    calibrated = replace(seen, ranges=np.maximum(seen.ranges - bias, 1e-3) / scale)
    covariance = by_state.dot(belief.covariance).dot(by_state.T)
    return View(calibrated, origin, covariance, variances, max(sensor.clutter, LEAST_CLUTTER))


def _note_counts(belief: Belief, seen: Observations, matches: Integers) -> None:
    sensor = belief.sensors[seen.sensor]
    count = np.count_nonzero(matches != UNMATCHED)
    sensor = sensor._replace(
        clutter=sensor.clutter + HABIT * (len(seen) - count - sensor.clutter),
        matches=sensor.matches + HABIT * (count - sensor.matches),
    )
    belief.sensors = {**belief.sensors, seen.sensor: sensor}
