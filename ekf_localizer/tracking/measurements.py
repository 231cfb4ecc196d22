"""What a lidar or a radar said of the object, and how the filter is to take it."""

from __future__ import annotations

import math
from enum import Enum
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats, identity
from ekf_localizer.filtering.kalman import Gaussian
from ekf_localizer.filtering.nonlinear import Model

POSITION = Model(lambda state: state[:2], lambda state: identity(len(state))[:2])
"""Of any state that begins with x and y."""
NEAREST = 1e-6
"""Metres. At the origin itself there is no line of sight to divide by."""


def _measure(kinematics: Floats) -> Floats:
    x, y, vx, vy = kinematics
    distance = np.maximum(np.hypot(x, y), NEAREST)
    return np.array([distance, np.arctan2(y, x), (x * vx + y * vy) / distance])


def _jacobian(kinematics: Floats) -> Floats:
    x, y, vx, vy = kinematics.tolist()
    distance = max(math.hypot(x, y), NEAREST)
    cos, sin = x / distance, y / distance
    bearing_rate = (cos * vy - sin * vx) / distance
    return np.array(
        [
            [cos, sin, 0, 0],
            [-sin / distance, cos / distance, 0, 0],
            [-sin * bearing_rate, cos * bearing_rate, cos, sin],
        ]
    )


RADAR = Model(_measure, _jacobian, angles=(1,))


def along_line_of_sight(bearing: float) -> Model:
    """Return the linear model of position along and across a bearing, and speed along it."""
    cos, sin = math.cos(bearing), math.sin(bearing)
    return Model.linear(np.array([[cos, sin, 0, 0], [-sin, cos, 0, 0], [0, 0, cos, sin]]))


MAX_BEARING_SPREAD = 0.2
"""Radians. An estimate whose bearing is less sure than this is no place to linearize a radar."""


class Sensor(str, Enum):
    LIDAR = "lidar"
    RADAR = "radar"


class Measurement(NamedTuple):
    stamp: float
    sensor: Sensor
    values: Floats
    """A lidar's x and y, or a radar's range, bearing and range rate."""

    @property
    def position(self) -> Floats:
        if self.sensor is Sensor.LIDAR:
            return self.values
        distance, bearing, _ = self.values.tolist()
        return np.array([distance * math.cos(bearing), distance * math.sin(bearing)])


class SensorNoise(NamedTuple):
    """Standard deviations."""

    lidar: float = 0.15
    range: float = 0.3
    bearing: float = 0.03
    range_rate: float = 0.3


class Evidence(NamedTuple):
    """A measurement as a function of x, y, vx, vy, with its value and covariance."""

    model: Model
    values: Floats
    noise: Floats


def position_spread(belief: Gaussian) -> float:
    """Return the root mean square distance from the mean, of a state that begins with x and y."""
    return math.sqrt(belief.covariance[0, 0] + belief.covariance[1, 1])


def interpret(measurement: Measurement, noise: SensorNoise, prior: Gaussian) -> Evidence:
    """Choose the form of a measurement that is sound, given what is known of the position."""
    if measurement.sensor is Sensor.LIDAR:
        return Evidence(POSITION, measurement.values, noise.lidar**2 * identity(2))
    distance, bearing, range_rate = measurement.values.tolist()
    if distance <= 0:  # On top of the radar, a bearing and a range rate mean nothing.
        return Evidence(POSITION, np.zeros(2), noise.range**2 * identity(2))
    if position_spread(prior) < MAX_BEARING_SPREAD * math.hypot(*prior.mean[:2].tolist()):
        return Evidence(RADAR, measurement.values, identity(3) * np.square(noise[1:]))
    # At the start, after a gap and near the origin, the measured bearing is the better one.
    across = math.hypot(distance, noise.range) * noise.bearing
    return Evidence(
        along_line_of_sight(bearing),
        np.array([distance, 0.0, range_rate]),
        np.diag(np.square([noise.range, across, noise.range_rate])),
    )
