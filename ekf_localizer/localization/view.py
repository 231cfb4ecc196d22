"""One scan as the filter takes it: timed, de-skewed, and matched to a map. Compiled."""

import math
from collections.abc import Callable

import numpy as np

from ekf_localizer.arrays import Ends, Floats, Integers, Motion
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.belief import Belief, SensorBlock
from ekf_localizer.localization.movement import Move, is_parked
from ekf_localizer.localization.prediction import allow_clock_step, predict
from ekf_localizer.localization.sensor import DISTORTION, HABIT, SensorValues
from ekf_localizer.measurements import pieces, posts
from ekf_localizer.measurements.association import (
    Candidates,
    Constellation,
    clutter_density,
    in_own_frame,
)
from ekf_localizer.measurements.range_bearing import Sweep, deskew
from ekf_localizer.motion.bicycle import STILL
from ekf_localizer.motion.odometer import Odometer
from ekf_localizer.readings import UNMATCHED, Observations

JOLT = np.array([0.1, 0.1, 0.05]) ** 2  # m, m, rad: a skid or a bump, which odometry misses
JOLT_ODDS = -8.0  # log
LEAST_CLUTTER = 0.05
COARSER = 5.0**2  # The variance of a sensor that is far noisier than assumed, over that assumed.
DECIDED = 10.0, -100.0  # The log-odds at which it is taken to be so, and not to be.


class View:
    def __init__(
        self,
        seen: Observations,
        values: SensorValues,
        velocity: Motion,
        ends: "Ends | None",
        was_parked: bool,
    ) -> None:
        self.values, self.velocity, self._ends, self.was_parked = values, velocity, ends, was_parked
        self.observations = deskewed(seen, values, ends)
        """De-skewed to the belief's time, from the mount as those `values` have it."""
        self.ranged = values.ranged(self.observations)
        """The same, with the range's scale and bias taken out."""
        self.variances = posts.nominal_variances(self.observations)

    def beams(self) -> Floats:
        """Return the scan's returns, calibrated and de-skewed: rows of x, y and sweep offset."""
        seen, (scale, bias) = self.observations, self.values[:2]
        if seen.outlines is None:
            return np.zeros((0, 3))
        sweep = Sweep(seen.mount, self._ends or (STILL, STILL))
        return pieces.beams_of(seen.outlines.scan, scale, bias, sweep)

    def points(self, belief: Belief) -> Floats:
        """Return where the observations lie in the map."""
        ranges, bearings = self.ranged.ranges, self.ranged.bearings
        x, y, yaw = belief.pose.compose(self.ranged.mount)
        result = np.empty((ranges.shape[0], 2))
        points = result
        for row in range(ranges.shape[0]):
            points[row, 0] = x + ranges[row] * math.cos(bearings[row] + yaw)
            points[row, 1] = y + ranges[row] * math.sin(bearings[row] + yaw)
        return result


def look(belief: Belief, seen: Observations, odometer: Odometer, wheelbase: float) -> View:
    """Carry the belief to the middle of a sweep, and return what was seen as if all at once."""
    frame, sensor, values = seen.sensor, belief.sensors[seen.sensor], belief.values_of(seen.sensor)
    predict(belief, odometer, values.middle(seen), wheelbase, frame)
    rhythm, clock_step = sensor.rhythm.after(seen.stamp - sensor.last.stamp)
    if clock_step and sensor.is_lidar:
        allow_clock_step(belief, frame, clock_step, odometer)
    was_parked, parked = belief.parked, is_parked(belief, odometer, wheelbase)
    belief.parked_at = (belief.parked_at or belief.pose) if parked else None
    is_frozen = (sensor.is_frozen or not parked) and _repeats(seen, sensor.last)
    reach = max(sensor.reach, max(seen.ranges.tolist(), default=0.0))
    belief.note(frame, last=seen, rhythm=rhythm, is_frozen=is_frozen, reach=reach)
    if parked:
        return View(seen, values, STILL, None, was_parked)

    def motion_in(seconds: float) -> Motion:
        return Move(belief, odometer, belief.time + seconds, wheelbase).motion

    ends = sweep_ends(values.sweep(seen.declared_sweep), motion_in) if seen.outlines else None
    velocity = Move(belief, odometer, belief.time, wheelbase).velocity(belief.time)
    return View(seen, values, velocity, ends, was_parked)


def sweep_ends(sweep: float, motion: "Callable[[float], Motion]") -> Ends:
    """Return the base's motion from mid-sweep to the first and the last beam, given it for any."""
    return motion(-sweep / 2), motion(sweep / 2)


def deskewed(seen: Observations, values: SensorValues, ends: "Ends | None") -> Observations:
    """Return observations as if all were made in mid-sweep, from the mount as it is learnt."""
    mount = values.mount(seen.mount)
    if ends is None or not len(seen):
        return seen.revised(mount, seen.ranges, seen.bearings)
    polar = deskew(seen.ranges, seen.bearings, seen.sweep_offsets, mount, ends)
    return seen.revised(mount, polar[0], polar[1])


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
    seen, base = view.ranged, belief.pose
    sensor, doubts = belief.sensors[seen.sensor], belief.variances_of(seen.sensor)
    named, variances = posts.named_landmarks(seen, known), sighting_variances(belief, view)
    shared = doubts.range_scale**0.5, doubts.range_bias**0.5, doubts.sweep_error**0.5
    constellation = Constellation.of(seen, variances, named, shared, view.velocity)
    clutter = clutter_density(max(sensor.clutter, LEAST_CLUTTER), seen.ranges, sensor.reach)
    candidates = Candidates.around(constellation, base, known, clutter, map_variance)
    covariance = in_own_frame(pose_covariance, base.yaw)
    for axis, of_mount in enumerate(doubts[4:]):
        covariance[axis, axis] += of_mount
    matches, evidence = candidates.associate(covariance)

    coarseness = 0.0
    if not sensor.is_lidar and sensor.coarseness > DECIDED[1]:  # A scan shows its own noise.
        noisier = constellation._replace(noise=COARSER * constellation.noise)
        coarseness = candidates._replace(constellation=noisier).associate(covariance)[1] - evidence
    if matches.tolist().count(UNMATCHED) >= max(2, len(matches) / 2.0):
        jolted = candidates.associate(covariance + np.diag(JOLT))
        matches = jolted.matches if jolted.evidence + JOLT_ODDS > evidence else matches
    if max(named.tolist()) > UNMATCHED:
        landmarks = np.where(named > UNMATCHED, named, matches).tolist()
        # Two that are taken for one landmark cannot both be right.
        matches = np.array([it if landmarks.count(it) == 1 else UNMATCHED for it in landmarks])
    return matches, coarseness


def note_outcome(belief: Belief, frame: str, matches: Integers, coarseness: float) -> None:
    """Keep a sensor's usual clutter, and raise its noise once it has proved far higher."""
    sensor, strays = belief.sensors[frame], matches.tolist().count(UNMATCHED)
    coarseness += sensor.coarseness
    if coarseness > DECIDED[0]:
        noise, coarseness = belief.state.noise, 0.0
        factors = COARSER * noise.of(SensorBlock(frame))
        factors[DISTORTION] /= COARSER
        belief.state.restart_levels(noise.with_factors(SensorBlock(frame), factors))
    clutter = sensor.clutter + HABIT * (strays - sensor.clutter)
    belief.note(frame, clutter=clutter, coarseness=coarseness)


def _repeats(seen: Observations, last: Observations) -> bool:
    if seen is last:
        return False
    if seen.outlines and last.outlines:
        return seen.outlines.scan.ranges.tobytes() == last.outlines.scan.ranges.tobytes()
    same_ranges = len(seen) > 0 and seen.ranges.tobytes() == last.ranges.tobytes()
    return same_ranges and seen.bearings.tobytes() == last.bearings.tobytes()
