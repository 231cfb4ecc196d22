"""The whole drive as one least-squares problem over poses, calibration and landmarks."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, Integers, Motion
from ekf_localizer.geometry import Pose, wrap
from ekf_localizer.localization.belief import Belief
from ekf_localizer.localization.correction import UNCALIBRATED
from ekf_localizer.localization.layout import ODOMETRY, SensorBlock
from ekf_localizer.localization.sensor import SensorValues
from ekf_localizer.localization.view import deskewed
from ekf_localizer.measurements import posts, range_bearing
from ekf_localizer.measurements.posts import hidden_depths
from ekf_localizer.motion import bicycle
from ekf_localizer.motion.odometer import Totals, travel_between
from ekf_localizer.readings import UNMATCHED
from ekf_localizer.survey.batches import apply, compose, levers, project, rotations
from ekf_localizer.survey.drive import Drive
from ekf_localizer.survey.least_squares import Term

NOISE_AXES = np.eye(3)[list(bicycle.NOISE_AXES)]
ODOMETRY_VALUES, SENSOR_VALUES = len(bicycle.CALIBRATION), len(range_bearing.SENSOR_VALUES)
CREEP = 1e-4  # m and rad by which any step may be off, even at rest
SHARED_BY = 3.0  # sightings, at the least
WALL_ERRORS = np.array([0.01, 0.01, 0.0025])  # m, m, rad: of one part of a map against the rest
LOOSEST_FIX, UNKNOWN = 0.05, 100.0  # m
SLIGHT_CHANGE = 0.002  # m, rad, s or a share: of a calibration, which is as good as linear in it
SMOOTHING = 0.1
"""Seconds to either side over which a velocity is taken. To one side only, it would share noise
with the step on that side, and that would pass for a latency."""


class Calibration(NamedTuple):
    values: Floats
    """`bicycle.CALIBRATION`, then the `SensorValues` of each sensor."""
    odometry_levels: Floats
    """Factors on the nominal variances of `bicycle.NOISES`."""
    sensor_levels: Floats
    """(sensors, PARTS), likewise."""

    @classmethod
    def of(cls, belief: Belief, drive: Drive) -> Calibration:
        """Begin at the nominal noise, unless the filter has found more."""
        noise, parts = belief.state.noise, len(posts.PARTS)
        levels = [noise.of(SensorBlock(name))[:parts] for name in drive.sensor_names]
        values = belief.state.mean[calibration_states(belief, drive)]
        return cls(values, np.maximum(noise.of(ODOMETRY), 1.0), np.maximum(levels, 1.0))


class Moment(NamedTuple):
    time: float
    """The middle of the sweep, by odometry's clock."""
    totals: Totals
    velocity: Floats
    """Ahead, left and round."""
    mount: Pose
    measured: Floats
    """(n, 2) calibrated ranges and bearings, as if all were taken at `time`."""


class Step(NamedTuple):
    """The base frame's motion from one moment to the next."""

    pose: Floats
    by_calibration: Floats
    by_motion: Floats
    variances: Floats
    """(NOISES, 3): what each adds to the motion ahead, left and round at its nominal level."""
    known_variances: Floats


def calibration_states(belief: Belief, drive: Drive) -> Integers:
    """Return where the values of a `Calibration` lie in the filter's state."""
    return belief.state.indices([ODOMETRY, *map(SensorBlock, drive.sensor_names)])


def sensor_columns(sensors: Integers) -> Integers:
    """Return where the `SensorValues` of each of these sensors lie in a calibration's values."""
    first = ODOMETRY_VALUES + SENSOR_VALUES * sensors
    columns: Integers = first[..., None] + np.arange(SENSOR_VALUES)
    return columns


def moment_of(drive: Drive, index: int, values: Floats) -> Moment:
    look, calibration = drive.looks[index], tuple(values[:ODOMETRY_VALUES].tolist())
    sensor = SensorValues(values[sensor_columns(drive.sensors[index])])
    time = sensor.middle(look) if index else look.stamp

    def motion(seconds: float, since: float = 0.0) -> Motion:
        travel = drive.odometer.travel(time + since, time + seconds)
        return bicycle.true_motion(calibration, travel, bicycle.STILL)

    half = sensor.sweep(look.declared_sweep) / 2
    seen = sensor.ranged(deskewed(look, sensor, (motion(-half), motion(half))))
    velocity = np.array(motion(SMOOTHING, -SMOOTHING)) / (2 * SMOOTHING)
    measured = np.array([seen.ranges, seen.bearings]).T
    return Moment(time, drive.odometer.totals(time), velocity, seen.mount, measured)


def step_between(before: Moment, after: Moment, values: Floats, wheelbase: float) -> Step:
    travel = travel_between(before.totals, after.totals)
    calibration = tuple(values[:ODOMETRY_VALUES].tolist())
    pose, _, by_motion = bicycle.move(
        Pose(), bicycle.true_motion(calibration, travel, bicycle.STILL)
    )
    by_calibration = by_motion.dot(bicycle.motion_jacobian(calibration, travel))
    variances = np.array(bicycle.noise_variances(travel, wheelbase))[:, None] * NOISE_AXES
    known = np.add(travel.unseen(), CREEP**2)
    return Step(np.array(pose), by_calibration, by_motion, variances, known)


class Anchors(NamedTuple):
    """What fixes the frame: the start, at the origin, and what an existing map holds."""

    start_variances: Floats = np.full(3, 1e-12)
    positions: Floats = np.zeros((0, 2))
    """These come first among the landmarks of a `Solution`."""
    variances: Floats = np.zeros(0)
    ids: Integers = np.zeros(0, np.int64)
    radii: Floats = np.zeros(0)
    placed_at: int = 0
    """The look at which the drive was placed among them, with the doubt `start_variances`."""
    fixed_looks: Integers = np.zeros(0, np.int64)
    fixes: Floats = np.zeros((0, 3))
    """The poses at those looks by the map's walls."""
    fix_covariances: Floats = np.zeros((0, 3, 3))

    def pad(self, chosen: Booleans) -> Booleans:
        """Return a choice of landmarks with the anchors chosen too."""
        return chosen | (np.arange(len(chosen)) < len(self.positions))


@dataclass(frozen=True)
class Solution:
    poses: Floats
    """(looks, 3), with the yaw unwrapped."""
    calibration: Calibration
    positions: Floats
    """(landmarks, 2)."""
    radii: Floats
    """What lies between each one's surface and its centre; NaN takes each sighting's own."""
    labels: Integers
    """For each sighting, the index of its landmark or `UNMATCHED`."""

    @cached_property
    def rows(self) -> Integers:
        """The sightings that have a landmark."""
        return np.flatnonzero(self.labels != UNMATCHED)

    @property
    def counts(self) -> Integers:
        """How many sightings each landmark has."""
        return np.bincount(self.labels[self.rows], minlength=len(self.positions))

    @property
    def size(self) -> int:
        return self.poses.size + len(self.calibration.values) + self.positions.size

    def split(self, change: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the parts of a vector of `size` that are poses, values and positions."""
        poses, values, positions = np.split(
            change, [self.poses.size, self.size - self.positions.size]
        )
        return poses.reshape(-1, 3), values, positions.reshape(-1, 2)

    def stepped(self, change: Floats) -> Solution:
        poses, values, positions = self.split(change)
        calibration = self.calibration._replace(values=self.calibration.values + values)
        poses, positions = self.poses + poses, self.positions + positions
        return replace(self, poses=poses, calibration=calibration, positions=positions)


class Problem:
    """The drive, timed and de-skewed by one calibration, and linear in any change to that."""

    def __init__(self, drive: Drive, wheelbase: float, values: Floats) -> None:
        self.drive, self._wheelbase, self._values = drive, wheelbase, values
        moments = [moment_of(drive, look, values) for look in range(len(drive.looks))]
        self.times = np.array([moment.time for moment in moments])
        self.velocities = np.array([moment.velocity for moment in moments])
        self.mounts = np.array([moment.mount for moment in moments])
        steps = [step_between(*pair, values, wheelbase) for pair in pairwise(moments)]
        self.steps = Step(*map(np.array, zip(*steps, strict=True)))
        self.measured = np.concatenate([moment.measured for moment in moments])
        self.sensors = drive.sensors[drive.sightings.looks]
        """Of each sighting."""

    def retimed(self, solution: Solution) -> tuple[Problem, Solution]:
        """Return the problem by the solution's calibration, with the poses at its new times."""
        if np.abs(solution.calibration.values - self._values).max() < SLIGHT_CHANGE:
            return self, solution
        problem = Problem(self.drive, self._wheelbase, solution.calibration.values)
        motions = self.velocities * (problem.times - self.times)[:, None]
        return problem, replace(solution, poses=compose(solution.poses, motions))

    def points(self, solution: Solution) -> Floats:
        """Return where each sighting lies, without regard to the calibration's latest change."""
        sensors = compose(solution.poses, self.mounts)[self.drive.sightings.looks]
        return project(sensors, self._measured_as(solution, slice(None), solution.labels))

    def compare(
        self, solution: Solution, rows: Integers, labels: Integers
    ) -> tuple[Floats, Floats]:
        """Compare these sightings with these landmarks, as `range_bearing.compare` does."""
        sightings = self.drive.sightings
        changes = (solution.calibration.values - self._values)[sensor_columns(self.drive.sensors)]
        return range_bearing.compare(
            self._measured_as(solution, rows, labels),
            sightings.sweep_offsets[rows],
            solution.positions[labels],
            sightings.looks[rows],
            np.hstack([solution.poses, self.velocities, self.mounts, UNCALIBRATED + changes]),
        )

    def noise_shares(self, solution: Solution, rows: Integers) -> Floats:
        """Return the (n, PARTS, 2) variances of these sightings at the levels learnt so far."""
        levels = solution.calibration.sensor_levels.take(self.sensors[rows], 0)
        shares: Floats = self.drive.sightings.variances.take(rows, 0) * levels[:, :, None]
        return shares

    def noise(self, solution: Solution, rows: Integers) -> Floats:
        """Return the (n, 2) sums of those."""
        variances: Floats = np.einsum("ijk->ik", self.noise_shares(solution, rows))
        return variances

    def motion_term(self, solution: Solution) -> Term:
        """Its residuals are in the motion ahead, left and round, whose noises are independent."""
        steps, poses, (values, levels, _) = self.steps, solution.poses, solution.calibration
        shifts, unturn = np.diff(poses, axis=0), rotations(-poses[:-1, 2])
        expected = steps.pose + steps.by_calibration @ (values - self._values)[:ODOMETRY_VALUES]
        jacobians = np.concatenate([-unturn @ levers(shifts), unturn, -steps.by_calibration], 2)
        columns = np.empty((len(shifts), 6 + ODOMETRY_VALUES), np.int64)
        columns[:, :6] = 3 * np.arange(len(shifts))[:, None] + np.arange(6)
        columns[:, 6:] = poses.size + np.arange(ODOMETRY_VALUES)
        to_motion = np.asarray(np.linalg.inv(steps.by_motion), float)
        residuals = apply(to_motion, expected - apply(unturn, shifts))
        variances = levels @ steps.variances + steps.known_variances
        return Term(residuals, to_motion @ jacobians, columns, variances)

    def sighting_term(self, solution: Solution) -> Term:
        rows = solution.rows
        residuals, by_view = self.compare(solution, rows, solution.labels[rows])
        columns = [
            3 * self.drive.sightings.looks[rows, None] + np.arange(3),
            solution.poses.size + sensor_columns(self.sensors[rows]),
            _position_columns(solution, solution.labels[rows]),
        ]
        sightings, variances = self.drive.sightings, self.noise(solution, rows)
        # A detector's distortion outweighs its noise, and would count anew in each sighting.
        variances += SHARED_BY * sightings.lasting[rows] * np.isnan(sightings.radii[rows, None])
        jacobians = np.concatenate([by_view, -by_view[:, :, :2]], axis=2)
        return Term(residuals, jacobians, np.hstack(columns), variances)

    def prior_term(self, solution: Solution, anchors: Anchors) -> Term:
        """Hold the start, and the calibration to what was assumed."""
        drive, before, after = self.drive, self.drive.followed.assumed, self.drive.followed.belief
        assumed = before.state.mean[calibration_states(before, drive)]
        # A prior that the drive has contradicted is as wide as the filter has made it.
        widths = after.state.prior_variances[calibration_states(after, drive)]
        residuals = np.append(-solution.poses[0], assumed - solution.calibration.values)
        columns = np.append(np.arange(3), solution.poses.size + np.arange(len(assumed)))
        variances = np.append(anchors.start_variances, widths)
        ones = np.ones((len(columns), 1, 1))
        return Term(residuals[:, None], ones, columns[:, None], variances[:, None])

    def _measured_as(self, solution: Solution, rows: Integers | slice, labels: Integers) -> Floats:
        """Return the sightings with each centre as far behind the surface as its landmark's."""
        sightings, measured = self.drive.sightings, self.measured[rows].copy()
        depths = np.append(solution.radii, np.nan)[labels]
        measured[:, 0] += hidden_depths(
            depths, sightings.radii[rows], sightings.range_per_radius[rows]
        )
        return measured


def anchor_term(solution: Solution, anchors: Anchors) -> Term:
    count = len(anchors.positions)
    return Term(
        anchors.positions - solution.positions[:count],
        np.tile(np.eye(2), (count, 1, 1)),
        _position_columns(solution, np.arange(count)),
        anchors.variances[:, None].repeat(2, axis=1),
    )


def fix_term(solution: Solution, anchors: Anchors) -> Term:
    """Hold the path to the walls, but not along a corridor, where each fix has the last's error."""
    spreads, axes = np.linalg.eigh(anchors.fix_covariances[:, :2, :2])
    jacobians = np.zeros((len(axes), 3, 3))
    jacobians[:, :2, :2], jacobians[:, 2, 2] = axes.swapaxes(1, 2), 1.0
    spreads = np.where(spreads > LOOSEST_FIX**2, UNKNOWN**2, spreads)
    variances = np.column_stack([spreads, anchors.fix_covariances[:, 2, 2]]) + WALL_ERRORS**2
    misses = anchors.fixes - solution.poses[anchors.fixed_looks]
    misses[:, 2] = wrap(misses[:, 2])
    columns = 3 * anchors.fixed_looks[:, None] + np.arange(3)
    return Term(apply(jacobians, misses), jacobians, columns, variances)


def _position_columns(solution: Solution, labels: Integers) -> Integers:
    columns: Integers = solution.size - solution.positions.size + 2 * labels[:, None] + (0, 1)
    return columns
