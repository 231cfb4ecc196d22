"""Each look at its true time, and the motion from one to the next, by a given calibration."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.localization import timing
from ekf_localizer.localization.sensor import declared_sweep
from ekf_localizer.motion import bicycle
from ekf_localizer.motion.odometer import Totals, travel_between
from ekf_localizer.survey.calibration import ODOMETRY_VALUES, Assumptions, sensor_columns
from ekf_localizer.survey.drive import Drive

CREEP = 1e-4  # m and rad by which any step may be off, even at rest
LARGEST_LAG = 0.04  # s by which odometry may be ahead of the motion, or behind it
SMOOTHING = 0.1
"""Seconds to either side over which a velocity is taken. To one side only, it would share noise
with the step on that side, and that would pass for a latency."""
_NOISE_AXES = np.eye(3)[list(bicycle.NOISE_AXES)]


class Moment(NamedTuple):
    time: float
    """The middle of the sweep, by odometry's clock."""
    totals: Totals
    velocity: Floats
    """Ahead, left and round."""
    measured: Floats
    """(n, 2) ranges and bearings, as if all were taken at `time`."""


class Step(NamedTuple):
    """The base frame's motion from one moment to the next. `stack` makes one of many."""

    pose: Floats
    by_calibration: Floats
    by_motion: Floats
    variances: Floats
    """(NOISES, 3): what each adds to the motion ahead, left and round at its nominal level."""
    known_variances: Floats


def moment_of(drive: Drive, index: int, values: Floats, assumptions: Assumptions) -> Moment:
    look, sensor = drive.looks[index], drive.sensors[index]
    _, latency, sweep_error = values[sensor_columns(sensor)].tolist()
    declared = declared_sweep(look)
    time = look.stamp + declared / 2 - latency if index else look.stamp
    odometer, calibration = drive.odometer, values[:ODOMETRY_VALUES].tolist()
    if declared:
        look = timing.deskew(look, calibration, odometer, time, declared + sweep_error)
    measured = np.array([look.ranges / assumptions.range_scales[sensor], look.bearings]).T
    around = travel_between(odometer.totals(time - SMOOTHING), odometer.totals(time + SMOOTHING))
    velocity = np.array(bicycle.true_motion(calibration, around)) / (2 * SMOOTHING)
    return Moment(time, odometer.totals(time), velocity, measured)


def odometry_lag(drive: Drive, values: Floats) -> float:
    """Return what to add to the moments' times to make them the sensor's, if that stamps well.

    A latency near that of a scan's first or last beam is the driver's intent; the rest is not.
    """
    look = drive.sightings.looks[0]
    latency = values[sensor_columns(drive.sensors[look])].item(1)
    lag = min(latency, latency - declared_sweep(drive.looks[look]), key=abs)
    return lag if abs(lag) < LARGEST_LAG else 0.0


def step_between(before: Moment, after: Moment, values: Floats, wheelbase: float) -> Step:
    travel = travel_between(before.totals, after.totals)
    state = [0.0, 0.0, 0.0, *values[:ODOMETRY_VALUES].tolist()]
    pose, by_state, by_motion = bicycle.move(state, travel)
    variances = _NOISE_AXES * np.array(bicycle.noise_variances(travel, wheelbase))[:, None]
    unseen = np.abs([travel.unseen_shift, travel.unseen_shift, travel.unseen_turn])
    return Step(np.array(pose), by_state[:, 3:], by_motion, variances, unseen + CREEP**2)


def stack(steps: list[Step]) -> Step:
    return Step(*map(np.array, zip(*steps, strict=True)))
