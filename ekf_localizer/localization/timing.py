"""When each beam was measured, and how odometry's clock relates to the world's.

The filter learns a sensor's latency against the odometry, which cannot say which of the two is
off. Drivers mean to stamp a scan's first or last beam, and reported speeds tend to trail the
motion. So where the latency fits one of those two stamps, the rest is put down to the odometry.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.localization.belief import Belief
from ekf_localizer.localization.odometer import Odometer, travel_between
from ekf_localizer.localization.priors import SENSOR_PRIORS
from ekf_localizer.localization.sensor import Sensor, declared_sweep
from ekf_localizer.models import bicycle
from ekf_localizer.readings import Observations

LATENCY, SWEEP_ERROR = (list(SENSOR_PRIORS).index(name) for name in ("latency", "sweep_error"))
LARGEST_LATENCY = 0.5  # s
LONGEST_SWEEP = 0.5  # s
TRAILING, LEADING = 0.025, 0.004  # s: how far odometry usually trails, or leads, the motion
USUAL_LAG = 0.008  # s
EXPECTED_ODDS, UNEXPECTED_ODDS = 2.0, 0.3  # of each stamp, against any other latency
SNAPSHOT_ODDS = 20.0  # Scans with no beam times come mostly from simulators, which stamp exactly.
DETECTOR_ODDS = 1.0


class Lag(NamedTuple):
    """How far odometry trails the motion: `seconds`, plus `by_state` times the state's error."""

    seconds: float
    by_state: dict[int, float]
    variance: float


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


def deskew(
    observations: Observations, belief: Belief, odometer: Odometer, sweep: float
) -> Observations:
    """Return the observations as they would have been seen all at once, at the belief's time."""
    if not sweep or observations.outlines is None:
        return observations
    calibration = belief.mean[3 : bicycle.SIZE].tolist()
    ends = (odometer.totals(belief.time + sweep * half) for half in (-0.5, 0.5))
    first, last = np.array(
        [bicycle.true_motion(calibration, travel_between(belief.totals, end)) for end in ends]
    )
    offsets = observations.outlines.sweep_fractions - 0.5
    # The parabola through both ends and the middle allows for acceleration.
    ahead, left, turn = np.outer(last - first, offsets) + np.outer(2 * (last + first), offsets**2)
    mount = observations.mount
    lever = complex(mount.x, mount.y)
    points = lever + observations.ranges * np.exp(1j * (observations.bearings + mount.yaw))
    half_turn = np.exp(0.5j * turn)
    points = (points * half_turn + ahead + 1j * left) * half_turn - lever
    return replace(observations, ranges=np.abs(points), bearings=np.angle(points) - mount.yaw)


def pose_velocity(belief: Belief, odometer: Odometer) -> Floats:
    """Return how fast x, y and yaw change at the belief's time."""
    speed, yaw_rate = odometer.steady_velocity(belief.time)
    moving = float(abs(speed) + abs(yaw_rate) > 1e-6)
    second = bicycle.Travel(speed, 0.0, yaw_rate, moving, speed, yaw_rate)
    _, _, yaw, *calibration = belief.mean[: bicycle.SIZE].tolist()
    ahead, left, turn = bicycle.true_motion(calibration, second)
    cos, sin = math.cos(yaw), math.sin(yaw)
    return np.array((cos * ahead - sin * left, sin * ahead + cos * left, turn))


def odometry_lag(belief: Belief) -> Lag:
    """Return the lag that follows from the sensor whose stamps are likeliest to be exact."""
    best_odds, best = 1.0, Lag(USUAL_LAG, {}, USUAL_LAG**2)
    for sensor in belief.sensors.values():
        index = sensor.first_state + LATENCY
        latency, variance = belief.mean.item(index), belief.covariance.item(index, index)
        elsewhere = _density(0.0, SENSOR_PRIORS["latency"].std ** 2 + variance)
        for exact, by_sweep, prior_odds in _exact_latencies(belief, sensor):
            lag = exact - latency
            slop = TRAILING if lag > 0 else LEADING
            fit = _density(0.0, ((TRAILING + LEADING) / 2) ** 2 + variance)
            odds = prior_odds * fit * math.exp(-(lag**2) / (2 * (slop**2 + variance))) / elsewhere
            if odds > best_odds:
                by_state = {index: -1.0, sensor.first_state + SWEEP_ERROR: by_sweep}
                best_odds, best = odds, Lag(lag, by_state, variance / (1 + odds))
    return best


def _exact_latencies(belief: Belief, sensor: Sensor) -> list[tuple[float, float, float]]:
    """Return each latency that a driver may intend, its slope by the sweep, and its prior odds."""
    if not sensor.sweep:
        return [(0.0, 0.0, SNAPSHOT_ODDS if sensor.is_lidar else DETECTOR_ODDS)]
    sweep = sweep_time(belief, sensor, sensor.sweep)
    first, last = (EXPECTED_ODDS, UNEXPECTED_ODDS)[:: -1 if sensor.stamps_last_beam else 1]
    return [(0.0, 0.0, first), (abs(sweep), math.copysign(1.0, sweep), last)]


def _density(value: float, variance: float) -> float:
    return math.exp(-(value**2) / (2 * variance)) / math.sqrt(math.tau * variance)
