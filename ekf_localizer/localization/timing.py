"""When each beam was measured, by odometry's clock, and the removal of the skew that follows."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ekf_localizer.localization.belief import Belief, Clock
from ekf_localizer.localization.sensor import LATENCY, SWEEP_ERROR, Sensor, declared_sweep
from ekf_localizer.motion import bicycle
from ekf_localizer.motion.odometer import Odometer, travel_between
from ekf_localizer.readings import Observations

LARGEST_LATENCY = 0.5  # s
LONGEST_SWEEP = 0.5  # s


def sweep_time(belief: Belief, sensor: Sensor, declared: float) -> float:
    """Return the seconds from first to last beam: negative where the array runs back in time."""
    sweep = declared + belief.mean.item(sensor.first_state + SWEEP_ERROR) if declared else 0.0
    return min(max(sweep, -LONGEST_SWEEP), LONGEST_SWEEP)


def sweep_span(belief: Belief, observations: Observations) -> tuple[float, float]:
    """Return the middle of the sweep by odometry's clock, and `sweep_time`."""
    sensor = belief.sensors[observations.sensor]
    sweep = sweep_time(belief, sensor, declared_sweep(observations))
    latency = belief.mean.item(sensor.first_state + LATENCY)
    latency = min(max(latency, -LARGEST_LATENCY), LARGEST_LATENCY)
    return observations.stamp + abs(sweep) / 2 - latency, sweep


def sweep_clock(sensor: Sensor, sweep: float) -> Clock:
    """Return how the middle of a sweep moves with the sensor's states."""
    by_latency = sensor.first_state + LATENCY, -1.0
    by_sweep = sensor.first_state + SWEEP_ERROR, math.copysign(0.5, sweep)
    return (by_latency, by_sweep) if sweep else (by_latency,)


def deskew(
    observations: Observations,
    calibration: Sequence[float],
    odometer: Odometer,
    time: float,
    sweep: float,
) -> Observations:
    """Return the observations as they would have been seen all at once, in mid-sweep at `time`."""
    if not sweep or observations.outlines is None:
        return observations
    middle = odometer.totals(time)
    first, last = (
        bicycle.true_motion(calibration, travel_between(middle, odometer.totals(end)))
        for end in (time - sweep / 2, time + sweep / 2)
    )
    # The parabola through both ends and the middle allows for acceleration.
    terms = np.array(
        [(end - start, 2 * (end + start)) for start, end in zip(first, last, strict=True)]
    )
    offsets = observations.outlines.sweep_fractions - 0.5
    ahead, left, turn = terms.dot((offsets, offsets * offsets))
    mount = observations.mount
    lever = complex(mount.x, mount.y)
    points = lever + observations.ranges * np.exp(1j * (observations.bearings + mount.yaw))
    half_turn = np.exp(0.5j * turn)
    points = (points * half_turn + ahead + 1j * left) * half_turn - lever
    return observations.revised(
        mount, np.abs(points), np.arctan2(points.imag, points.real) - mount.yaw
    )


def pose_velocity(belief: Belief, odometer: Odometer) -> tuple[float, float, float]:
    """Return how fast x, y and yaw change at the belief's time."""
    speed, yaw_rate = odometer.steady_velocity(belief.time)
    is_moving = abs(speed) + abs(yaw_rate) > 1e-6
    second = bicycle.Travel(
        speed,
        0.0,
        yaw_rate,
        float(is_moving),
        speed,
        yaw_rate,
        bicycle.cornering_rate(speed, yaw_rate),
    )
    ahead, left, turn = bicycle.true_motion(belief.calibration, second)
    cos, sin = math.cos(belief.mean.item(2)), math.sin(belief.mean.item(2))
    return cos * ahead - sin * left, sin * ahead + cos * left, turn
