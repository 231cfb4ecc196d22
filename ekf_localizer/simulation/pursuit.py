"""Steering along a route by pure pursuit."""

from __future__ import annotations

import math

import numpy as np

from ekf_localizer.geometry import Pose
from ekf_localizer.simulation.route import Route

LOOK_AHEAD = 1.2  # m
CORNERING_ACCELERATION = 0.6  # m/s², which sets the speed in bends


def pursue(route: Route, pose: Pose) -> tuple[float, float]:
    """Return the speed and yaw rate that take a vehicle at `pose` onto the route and along it."""
    ahead, left = _goal(route, pose)
    # The arc through the goal would be a wide one if that lies behind, so turn hard instead.
    curvature = (
        2 * left / (ahead**2 + left**2) if ahead > 0 else math.copysign(2 / LOOK_AHEAD, left)
    )
    speed = route.top_speed
    if speed**2 * abs(curvature) > CORNERING_ACCELERATION:
        speed = math.sqrt(CORNERING_ACCELERATION / abs(curvature))
    return speed, speed * curvature


def _goal(route: Route, pose: Pose) -> tuple[float, float]:
    """Return the point of the route `LOOK_AHEAD` beyond the nearest one, in the vehicle's frame."""
    points = pose.inverse().transform(route.outline[:, :2])
    points = np.roll(points, -np.linalg.norm(points, axis=1).argmin(), axis=0)
    ahead, left = points[(np.linalg.norm(points - points[0], axis=1) > LOOK_AHEAD).argmax()]
    return float(ahead), float(left)
