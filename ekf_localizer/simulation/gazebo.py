"""The Gazebo yard: its world, built from its landmark map, and the route that its car drives."""

from __future__ import annotations

import math
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np

from ekf_localizer.errors import InputError
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map_file import load_map
from ekf_localizer.parameters.parameter_file import load_parameters
from ekf_localizer.simulation.route import Route


class Mount(NamedTuple):
    frame: str
    x: float
    z: float


LIDAR = Mount("laser", x=0.45, z=0.4)
ROUTE = Route(
    waypoints=(
        (2.5, -3.6), (5.3, -2.6), (6.2, 0.3), (5.0, 2.9), (2.6, 2.7), (0.2, 1.6),
        (-2.2, 2.9), (-4.9, 2.9), (-6.1, 0.2), (-4.8, -2.8), (-1.2, -3.7),
    ),
    top_speed=1.5,
)  # fmt: skip
LOOK_AHEAD = 1.2  # m, of the pure pursuit
CORNERING_ACCELERATION = 0.6  # m/s², which sets the speed in bends


def build_world(folder: Path) -> str:
    """Return the SDF of the world, from the templates, map and parameters in `folder`."""
    map_file = folder / "landmarks.yaml"
    landmarks = load_map(map_file).landmarks
    for landmark in landmarks:
        if not (landmark.radius or (landmark.width and landmark.facing is not None)):
            raise InputError(
                f"Map {map_file}: landmark {landmark.id} has no shape for Gazebo to build. "
                "Give it a radius, or a width and a facing."
            )
    parameters, _ = load_parameters(folder / "params.yaml", [])
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder), undefined=jinja2.StrictUndefined
    )
    return templates.get_template("world.sdf.jinja").render(
        landmarks=landmarks,
        start=Pose(*ROUTE.outline[0].tolist()),
        wheelbase=parameters.wheelbase,
        lidar=LIDAR,
    )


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
