"""A radar at the origin: range, bearing and range rate, of the kinematics x, y, vx, vy."""

from __future__ import annotations

import math

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.filtering.nonlinear import Model

NEAREST = 1e-6
"""Metres. At the origin itself there is no line of sight to divide by."""


def _measure(kinematics: Floats) -> Floats:
    x, y, vx, vy = kinematics.tolist()
    distance = max(math.hypot(x, y), NEAREST)
    return np.array([distance, math.atan2(y, x), (x * vx + y * vy) / distance])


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
