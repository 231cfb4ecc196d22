"""The Gazebo yard: its world, built from its landmark map, and the route that its car drives."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import jinja2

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
