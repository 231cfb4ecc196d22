"""One scan as the filter takes it: timed, de-skewed, and matched to a map."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.geometry import polar_to_points
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.belief import ODOMETRY, Belief, SensorBlock
from ekf_localizer.localization.movement import feels_a_turn, motion
from ekf_localizer.localization.prediction import allow_clock_step, predict
from ekf_localizer.localization.sensor import DISTORTION, HABIT, SensorValues
from ekf_localizer.measurements import posts, range_bearing, walls
from ekf_localizer.measurements.association import Candidates, clutter_density, in_own_frame
from ekf_localizer.measurements.posts import Constellation
from ekf_localizer.motion.bicycle import CALIBRATION, STILL, Motion
from ekf_localizer.motion.odometer import Odometer, travel_between
from ekf_localizer.readings import UNMATCHED, Observations

PARKED_SPEED, PARKED_YAW_RATE = 0.01, 0.005  # m/s and rad/s; three times these to move off
PARKED_TIME = 0.2  # s over which those are judged
JOLT = np.array([0.1, 0.1, 0.05]) ** 2  # m, m, rad: a skid or a bump, which odometry misses
JOLT_ODDS = -8.0  # log
LEAST_CLUTTER = 0.05
COARSER = 5.0**2  # The variance of a sensor that is far noisier than assumed, over that assumed.
DECIDED = 10.0, -100.0  # The log-odds at which it is taken to be so, and not to be.


@dataclass(frozen=True)
class View:
    observations: Observations
    """De-skewed to the belief's time, from the mount as it has been learnt."""
    values: SensorValues
    """As they were for that."""
    velocity: Motion
    ends: Floats | None
    """As `sweep_ends` gives them; None if there is no skew."""
    was_parked: bool

    @cached_property
    def variances(self) -> Floats:
        return posts.nominal_variances(self.observations)

    @cached_property
    def beams(self) -> Floats:
        """The scan's returns, calibrated and de-skewed: rows of x, y and the sweep offset."""
        outlines, mount = self.observations.outlines, self.observations.mount
        if outlines is None:
            return np.zeros((0, 3))
        ranges, bearings, offsets = walls.beams_of(outlines.scan)
        ranges = (
            np.maximum(ranges - self.values.range_bias, range_bearing.NEAREST)
            / self.values.range_scale
        )
        if self.ends is not None:
            ranges, bearings = range_bearing.deskew(
                ranges, bearings, offsets, np.array(mount), self.ends
            )
        return np.column_stack([polar_to_points(ranges, bearings), offsets])

    @cached_property
    def ranged(self) -> Observations:
        """The observations with the range's scale and bias taken out."""
        return self.values.ranged(self.observations)

    def points(self, belief: Belief) -> Floats:
        """Return where the observations lie in the map."""
        seen = self.ranged
        sensor = belief.pose.compose(seen.mount)
        points: Floats = polar_to_points(seen.ranges, seen.bearings + sensor.yaw) + sensor[:2]
        return points


def look(belief: Belief, seen: Observations, odometer: Odometer, wheelbase: float) -> View:
    """Carry the belief to the middle of a sweep, and return what was seen as if all at once."""
    frame, sensor, values = seen.sensor, belief.sensors[seen.sensor], belief.values_of(seen.sensor)
    predict(belief, odometer, values.middle(seen), wheelbase, frame)
    rhythm, clock_step = sensor.rhythm.after(seen.stamp - sensor.last.stamp)
    if clock_step and sensor.is_lidar:
        allow_clock_step(belief, frame, clock_step, odometer)
    was_parked = belief.parked
    belief.parked_at = (belief.parked_at or belief.pose) if _is_parked(belief, odometer) else None
    is_frozen = _repeats(seen, sensor.last) and (sensor.is_frozen or not belief.parked)
    reach = max([sensor.reach, *seen.ranges.tolist()])
    belief.note(frame, last=seen, rhythm=rhythm, is_frozen=is_frozen, reach=reach)

    def motion_in(seconds: float) -> Motion:
        return motion(belief, odometer, belief.time + seconds, wheelbase)

    is_skewed = seen.outlines is not None and not belief.parked
    ends = sweep_ends(values.sweep(seen.declared_sweep), motion_in) if is_skewed else None
    seen = deskewed(seen, values, ends)
    velocity = STILL if belief.parked else belief.velocity(odometer, belief.time)
    return View(seen, values, velocity, ends, was_parked)


def sweep_ends(sweep: float, motion: Callable[[float], Motion]) -> Floats:
    """Return the base's motion from mid-sweep to the first and the last beam, given it for any."""
    return np.array([motion(-sweep / 2), motion(sweep / 2)])


def deskewed(seen: Observations, values: SensorValues, ends: Floats | None) -> Observations:
    """Return observations as if all were made in mid-sweep, from the mount as it is learnt."""
    mount, ranges, bearings = values.mount(seen.mount), seen.ranges, seen.bearings
    if ends is not None and len(seen):
        offsets = seen.sweep_offsets
        ranges, bearings = range_bearing.deskew(ranges, bearings, offsets, np.array(mount), ends)
    return seen.revised(mount, ranges, bearings)


def sighting_variances(belief: Belief, view: View) -> Floats:
    """Return the (n, 2) variances of the ranges and bearings: their noise and their distortion."""
    factors = belief.state.noise.of(SensorBlock(view.observations.sensor))[: len(posts.NOISES)]
    variances: Floats = factors.dot(view.variances.reshape(len(factors), -1)).reshape(-1, 2)
    return variances


def match(
    belief: Belief,
    view: View,
    known: LandmarkMap,
    pose_covariance: Floats,
    map_variance: float = 0.0,
) -> tuple[Integers, float]:
    """Return each observation's landmark, and the log-odds that the sensor is far noisier.

    One with an id is that landmark wherever it lies. The others may show that the pose was jolted.
    """
    frame, base = view.observations.sensor, belief.pose
    sensor, named = belief.sensors[frame], posts.named_landmarks(view.observations, known)
    doubt = belief.state.covariance_of(SensorBlock(frame))
    stds = SensorValues(*np.sqrt(doubt.diagonal()).tolist())
    shared = stds.range_scale, stds.range_bias, stds.sweep_error
    variances = sighting_variances(belief, view)
    constellation = Constellation.of(view.ranged, variances, named, shared, view.velocity)
    clutter = clutter_density(
        max(sensor.clutter, LEAST_CLUTTER), constellation.ranges, sensor.reach
    )
    candidates = Candidates.around(constellation, base, known, clutter, map_variance)
    mount = np.diag(np.square([stds.forward_offset, stds.sideways_offset, stds.yaw_offset]))
    covariance = in_own_frame(pose_covariance, base.yaw) + mount
    matches, evidence = candidates.associate(covariance)

    coarseness = 0.0
    if not sensor.is_lidar and sensor.coarseness > DECIDED[1]:  # A scan shows its own noise.
        noisier = constellation._replace(noise=COARSER * constellation.noise)
        coarseness = candidates._replace(constellation=noisier).associate(covariance)[1] - evidence
    if np.count_nonzero(matches == UNMATCHED) >= max(2, len(matches) / 2):
        jolted = candidates.associate(covariance + np.diag(JOLT))
        matches = jolted.matches if jolted.evidence + JOLT_ODDS > evidence else matches
    if named.max() > UNMATCHED:
        matches = np.where(named > UNMATCHED, named, matches)
        is_twice = (matches[:, None] == matches).sum(axis=1) > 1  # They cannot both be right.
        matches[is_twice] = UNMATCHED
    return matches, coarseness


def note_outcome(belief: Belief, frame: str, matches: Integers, coarseness: float) -> None:
    """Keep a sensor's usual clutter, and raise its noise once it has proved far higher."""
    sensor, strays = belief.sensors[frame], np.count_nonzero(matches == UNMATCHED)
    coarseness += sensor.coarseness
    if coarseness > DECIDED[0]:
        noise, coarseness = belief.state.noise, 0.0
        factors = COARSER * noise.of(SensorBlock(frame))
        factors[DISTORTION] /= COARSER
        belief.state.noise = noise.with_factors(SensorBlock(frame), factors)
    clutter = sensor.clutter + HABIT * (strays - sensor.clutter)
    belief.note(frame, clutter=clutter, coarseness=coarseness)


def _is_parked(belief: Belief, odometer: Odometer) -> bool:
    """Judge by the motion with its learnt bias and slip, so that landmarks have the last say."""
    travel = travel_between(odometer.totals(belief.time - PARKED_TIME), belief.totals)
    ahead, left, turn = belief.motion(travel, PARKED_TIME)
    allowed = PARKED_TIME * (3.0 if belief.parked else 1.0)
    bias = CALIBRATION.index("turn_bias")
    unknown = 2 * PARKED_TIME * math.sqrt(belief.state.covariance_of(ODOMETRY).item(bias, bias))
    is_turning = abs(turn) > allowed * PARKED_YAW_RATE + unknown
    is_turning = is_turning or feels_a_turn(belief, odometer, belief.time - PARKED_TIME)
    return math.hypot(ahead, left) < allowed * PARKED_SPEED and not is_turning


def _repeats(seen: Observations, last: Observations) -> bool:
    if seen is last:
        return False
    if seen.outlines and last.outlines:
        return seen.outlines.scan.ranges.tobytes() == last.outlines.scan.ranges.tobytes()
    same_ranges = len(seen) > 0 and seen.ranges.tobytes() == last.ranges.tobytes()
    return same_ranges and seen.bearings.tobytes() == last.bearings.tobytes()
