"""Each look at its true time, and the motion from one to the next, by a given calibration."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.geometry import Pose
from ekf_localizer.localization.belief import ODOMETRY, Belief, SensorBlock
from ekf_localizer.localization.sensor import SensorValues
from ekf_localizer.localization.view import deskewed, sweep_ends
from ekf_localizer.measurements import posts
from ekf_localizer.motion import bicycle
from ekf_localizer.motion.odometer import Totals, travel_between
from ekf_localizer.survey.drive import Drive

ODOMETRY_VALUES, SENSOR_VALUES = len(bicycle.CALIBRATION), len(SensorValues._fields)
CREEP = 1e-4  # m and rad by which any step may be off, even at rest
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
    look, calibration = drive.looks[index], values[:ODOMETRY_VALUES].tolist()
    sensor = SensorValues(*values[sensor_columns(drive.sensors[index])].tolist())
    time = sensor.middle(look) if index else look.stamp

    def motion(seconds: float, since: float = 0.0) -> bicycle.Motion:
        return bicycle.true_motion(calibration, drive.odometer.travel(time + since, time + seconds))

    seen = sensor.ranged(
        deskewed(look, sensor, sweep_ends(sensor.sweep(look.declared_sweep), motion))
    )
    velocity = np.array(motion(SMOOTHING, -SMOOTHING)) / (2 * SMOOTHING)
    measured = np.array([seen.ranges, seen.bearings]).T
    return Moment(time, drive.odometer.totals(time), velocity, seen.mount, measured)


def step_between(before: Moment, after: Moment, values: Floats, wheelbase: float) -> Step:
    travel = travel_between(before.totals, after.totals)
    calibration = values[:ODOMETRY_VALUES].tolist()
    pose, _, by_motion = bicycle.move(Pose(), bicycle.true_motion(calibration, travel))
    by_calibration = by_motion @ bicycle.motion_jacobian(calibration, travel)
    variances, known = bicycle.noise_variances(travel, wheelbase), np.add(travel.unseen, CREEP**2)
    return Step(np.array(pose), by_calibration, by_motion, variances, known)
