"""One scan as the filter takes it: timed, de-skewed, and matched to a map. Compiled."""

import math

import numpy as np

from ekf_localizer.arrays import Ends, Floats, Integers, Motion
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.belief import Belief
from ekf_localizer.localization.layout import POSE, SensorBlock
from ekf_localizer.localization.movement import Move, is_parked
from ekf_localizer.localization.prediction import allow_clock_step, predict
from ekf_localizer.localization.sensor import DISTORTION, HABIT, SensorValues
from ekf_localizer.measurements import pieces, posts
from ekf_localizer.measurements.association import Candidates, clutter_density, in_own_frame
from ekf_localizer.measurements.constellation import Constellation
from ekf_localizer.measurements.range_bearing import deskew
from ekf_localizer.motion.bicycle import STILL
from ekf_localizer.motion.odometer import Odometer
from ekf_localizer.readings import UNMATCHED, Observations

JOLT = np.array([0.1, 0.1, 0.05]) ** 2  # m, m, rad: a skid or a bump, which odometry misses
LARGEST_JOLT = 20.0  # times that variance; only ids can be matched across it
JOLT_ODDS = -8.0  # log
NO_POINTS = np.zeros((0, 2))
LEAST_CLUTTER = 0.05
FAR_FROM_ID, FAR_FROM_ID_PER_METRE = 0.3, 0.05  # m from a sighting to the landmark that it names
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
        seen, scale, bias = self.observations, self.values.range_scale, self.values.range_bias
        if seen.outlines is None:
            return np.zeros((0, 3))
        ends = self._ends or (STILL, STILL)
        return pieces.beams_of(seen.outlines.scan, scale, bias, seen.mount, ends)

    def points(self, belief: Belief) -> Floats:
        """Return where the observations lie in the map."""
        if not len(self.ranged):
            return NO_POINTS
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
    frame, values = seen.sensor, belief.values_of(seen.sensor)
    sensor = belief.own_sensor(frame)
    predict(belief, odometer, values.middle(seen), wheelbase, frame)
    clock_step = sensor.clock_step(seen.stamp - sensor.last.stamp)
    if clock_step:
        allow_clock_step(belief, frame, clock_step, odometer)
    was_parked, parked = belief.is_parked(), is_parked(belief, odometer, wheelbase)
    belief.parked_at = (belief.parked_at or belief.pose) if parked else None
    sensor.is_frozen = (sensor.is_frozen or not parked) and _repeats(seen, sensor.last)
    sensor.last = seen
    for distance in seen.ranges.tolist():
        sensor.reach = max(sensor.reach, distance)
    if parked:
        return View(seen, values, STILL, None, was_parked)
    ends, half = None, values.sweep(seen.declared_sweep) / 2
    if seen.outlines is not None:
        first = Move(belief, odometer, belief.time - half, wheelbase).motion
        ends = first, Move(belief, odometer, belief.time + half, wheelbase).motion
    velocity = Move(belief, odometer, belief.time, wheelbase).velocity(belief.time)
    return View(seen, values, velocity, ends, was_parked)


def deskewed(seen: Observations, values: SensorValues, ends: "Ends | None") -> Observations:
    """Return observations as if all were made in mid-sweep, from the mount as it is learnt."""
    mount = values.mount(seen.mount)
    if ends is None or not len(seen):
        return seen.revised(mount, seen.ranges, seen.bearings)
    polar = deskew(seen.ranges, seen.bearings, seen.sweep_offsets, mount, ends)
    return seen.revised(mount, polar[0], polar[1])


def sighting_variances(belief: Belief, view: View) -> Floats:
    """Return the (n, 2) variances of the ranges and bearings: their noise and their distortion."""
    nominal, parts = view.variances, len(posts.PARTS)
    first, result = first_level(belief, view), np.zeros((nominal.shape[2], 2))
    variances, factors = result, belief.state.levels
    for level in range(2 * parts):
        kind, part = level // parts, level % parts
        for row in range(nominal.shape[2]):
            for axis in range(2):
                variances[row, axis] += factors[first + level] * nominal[kind, part, row, axis]
    return result


def first_level(belief: Belief, view: View) -> int:
    """Return where the noise levels of a view's sensor begin."""
    first: int = belief.state.noise.spans[belief.sensor(view.observations.sensor).block].start
    return first


def match(
    belief: Belief,
    view: View,
    known: LandmarkMap,
    pose_covariance: Floats,
    map_variance: float = 0.0,
) -> tuple[Integers, float]:
    """Return each observation's landmark, and the log-odds that the sensor is far noisier.

    Observations that match nothing may show that the pose was jolted.
    """
    seen, state, base = view.ranged, belief.state, belief.base()
    sensor = belief.sensor(seen.sensor)
    scale, bias, _, sweep, ahead, left, turn = [sensor.variance(state, at) for at in range(7)]
    named, variances = posts.named_landmarks(seen, known), sighting_variances(belief, view)
    shared = math.sqrt(scale), math.sqrt(bias), math.sqrt(sweep)
    constellation = Constellation.of(seen, variances, named, shared, view.velocity)
    clutter = clutter_density(max(sensor.clutter, LEAST_CLUTTER), seen.ranges, sensor.reach)
    candidates = Candidates(constellation, base, known, clutter, map_variance)
    covariance = in_own_frame(pose_covariance, base[2])
    own = covariance
    own[0, 0], own[1, 1], own[2, 2] = own[0, 0] + ahead, own[1, 1] + left, own[2, 2] + turn
    matches, evidence = candidates.associate(covariance)

    coarseness = 0.0
    if not sensor.is_lidar and sensor.coarseness > DECIDED[1]:  # A scan shows its own noise.
        noisier = constellation._replace(noise=COARSER * constellation.noise)
        coarser = Candidates(noisier, base, known, clutter, map_variance)
        coarseness = coarser.associate(covariance)[1] - evidence
    if matches.tolist().count(UNMATCHED) >= max(2, len(matches) / 2.0):
        jolt = JOLT * (LARGEST_JOLT if min(named.tolist()) > UNMATCHED else 1.0)
        jolted, if_jolted = candidates.associate(covariance + np.diag(jolt))
        matches = jolted if if_jolted + JOLT_ODDS > evidence else matches
    return matches, coarseness


def named_nearby(belief: Belief, view: View, known: LandmarkMap) -> Integers:
    """Return the landmark that each observation names, unless it is so far off as to be misread."""
    named, ranges = posts.named_landmarks(view.ranged, known), view.ranged.ranges
    if max(named.tolist()) == UNMATCHED:
        return named
    east, north, turn = belief.state.covariance_of(POSE).diagonal().tolist()
    doubt = np.sqrt(east + north + turn * ranges**2 + known.variances[named])
    gaps = np.hypot(*(view.points(belief) - known.positions[named]).T)
    is_near = gaps < FAR_FROM_ID + FAR_FROM_ID_PER_METRE * ranges + 3 * doubt
    return np.where(is_near, named, UNMATCHED)


def insist_on(named: Integers, matches: Integers) -> Integers:
    """Return the matches with the `named` ones too, even where they lie outside the gate."""
    if max(named.tolist()) == UNMATCHED:
        return matches
    landmarks = np.where(named > UNMATCHED, named, matches).tolist()
    # Two that are taken for one landmark cannot both be right.
    return np.array([it if landmarks.count(it) == 1 else UNMATCHED for it in landmarks])


def note_outcome(belief: Belief, frame: str, matches: Integers, coarseness: float) -> None:
    """Keep a sensor's usual clutter, and raise its noise once it has proved far higher."""
    sensor, strays = belief.own_sensor(frame), matches.tolist().count(UNMATCHED)
    coarseness += sensor.coarseness
    if coarseness > DECIDED[0]:
        noise, coarseness = belief.state.noise, 0.0
        factors = COARSER * noise.of(SensorBlock(frame))
        factors[DISTORTION] /= COARSER
        belief.state.restart_levels(noise.with_factors(SensorBlock(frame), factors))
    sensor.clutter += HABIT * (strays - sensor.clutter)
    sensor.coarseness = coarseness


def _repeats(seen: Observations, last: Observations) -> bool:
    if seen is last:
        return False
    if seen.outlines and last.outlines:
        return seen.outlines.scan.ranges.tobytes() == last.outlines.scan.ranges.tobytes()
    same_ranges = len(seen) > 0 and seen.ranges.tobytes() == last.ranges.tobytes()
    return same_ranges and seen.bearings.tobytes() == last.bearings.tobytes()
