"""One scan's way through the filter."""

from __future__ import annotations

import math

import numpy as np

from ekf_localizer.arrays import Integers
from ekf_localizer.geometry import Pose, polar_to_points
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization import timing
from ekf_localizer.localization.belief import Belief
from ekf_localizer.localization.correction import correct
from ekf_localizer.localization.matching import match, note_outcome, true_ranges
from ekf_localizer.localization.prediction import predict
from ekf_localizer.localization.results import ScanResult
from ekf_localizer.localization.sensor import SIDEWAYS_OFFSET, Sightings, level_variances
from ekf_localizer.motion.odometer import Odometer
from ekf_localizer.readings import UNMATCHED, Observations

MOST_FUSED = 24  # The nearest matches in a scan; more cost time and add little.
PARKED_SPEED, PARKED_YAW_RATE = 0.01, 0.005  # m/s and rad/s; three times these to move off


def fuse(
    belief: Belief,
    observations: Observations,
    odometer: Odometer,
    landmark_map: LandmarkMap | None,
    wheelbase: float,
) -> tuple[Belief, ScanResult]:
    """Return the belief after one scan. With no map, it only moves to the scan's time."""
    time, sweep = timing.sweep_span(belief, observations)
    clock = timing.sweep_clock(belief.sensors[observations.sensor], sweep)
    belief = predict(belief, odometer, time, wheelbase, clock)
    sightings = _prepare(belief, observations, odometer, sweep)
    seen = sightings.observations
    if landmark_map is None or not len(seen):
        matches, nis = np.full(len(seen), UNMATCHED), 0.0
    else:
        matches = match(belief, sightings, landmark_map)
        before = belief.mean
        nis = _apply(belief, sightings, matches, landmark_map)
        belief.follow_clock(before, odometer)
    belief.parked = sightings.parked
    base, covariance = belief.pose, belief.covariance[:3, :3].copy()
    sensor, ranges = base.compose(seen.mount), true_ranges(belief, sightings)
    points = polar_to_points(ranges, seen.bearings + sensor.yaw) + sensor[:2]
    return belief, ScanResult(seen, matches, points, nis, base, covariance, belief.time)


def _prepare(
    belief: Belief, observations: Observations, odometer: Odometer, sweep: float
) -> Sightings:
    sensor = belief.sensors[observations.sensor]
    x, y, yaw = observations.mount
    mount = Pose(x, y + belief.mean.item(sensor.first_state + SIDEWAYS_OFFSET), yaw)
    seen = observations.revised(mount, observations.ranges, observations.bearings)
    seen = timing.deskew(seen, belief.calibration, odometer, belief.time, sweep)
    vx, vy, yaw_rate = velocity = timing.pose_velocity(belief, odometer)
    slack = 3.0 if belief.parked else 1.0
    parked = math.hypot(vx, vy) < slack * PARKED_SPEED and abs(yaw_rate) < slack * PARKED_YAW_RATE
    return Sightings(seen, sensor, level_variances(seen, parked), sweep, velocity, parked)


def _apply(
    belief: Belief, sightings: Sightings, matches: Integers, landmark_map: LandmarkMap
) -> float:
    """Correct the belief, strike the matches that disagree with the rest, and return the NIS."""
    seen = sightings.observations
    (chosen,) = (matches != UNMATCHED).nonzero()
    count, nis = len(chosen), 0.0
    if count > MOST_FUSED:
        chosen = chosen[np.argsort(seen.ranges[chosen])[:MOST_FUSED]]
    if count:
        rejected, nis = correct(belief, sightings, chosen, matches[chosen], landmark_map)
        for index in rejected:
            matches[chosen[index]] = UNMATCHED
        count -= len(rejected)
        nis *= count / len(chosen)
    note_outcome(belief, seen.sensor, len(seen), count)
    return nis
