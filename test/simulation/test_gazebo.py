"""The Gazebo yard, as far as it can be checked without Gazebo. test/gazebo drives in it."""

import math
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from scipy.spatial import cKDTree

from ekf_localizer.errors import InputError
from ekf_localizer.geometry import Pose, follow_arc
from ekf_localizer.simulation.gazebo import ROUTE, build_world, pursue

FILES = Path(__file__).parents[2] / "gazebo"
ROAD = cKDTree(ROUTE.outline[:, :2])


def world_with(folder, *landmarks):
    shutil.copytree(FILES, folder, dirs_exist_ok=True)
    (folder / "landmarks.yaml").write_text(f"landmarks: [{', '.join(landmarks)}]")
    return ElementTree.fromstring(build_world(folder))


def numbers(element, path):
    return [float(word) for word in element.findtext(path).split()]


def test_the_world_has_the_landmarks_of_the_map_and_no_others(tmp_path):
    world = world_with(
        tmp_path,
        "{id: 4, x: 1.5, y: -2, radius: 0.07}",
        "{id: 9, x: 3, y: 4, width: 0.2, facing: 1.1, reflective: true}",
    )
    pole, tape = (model for model in world.iter("model") if "landmark" in model.get("name"))
    assert numbers(pole, "pose")[:2] == [1.5, -2]
    assert numbers(pole, ".//visual//radius") == [0.07]
    x, y, *_, yaw = numbers(tape, "pose")
    assert (x, y, yaw) == (3, 4, 1.1)
    assert numbers(tape, ".//visual//size")[1] == 0.2
    assert numbers(tape, ".//laser_retro") > numbers(pole, ".//laser_retro")


@pytest.mark.parametrize("size", ["", "width: 0.1"])
def test_a_landmark_that_cannot_be_built_is_named(tmp_path, size):
    with pytest.raises(InputError, match=r"landmark 7 has no shape.*radius"):
        world_with(tmp_path, f"{{id: 7, x: 1, y: 2, {size}}}")


def test_the_world_downloads_nothing():
    world = ElementTree.fromstring(build_world(FILES))
    assert world.find(".//model[@name='car']") is not None
    assert world.find(".//uri") is None


def test_the_route_keeps_clear_of_everything():
    models = ElementTree.fromstring(build_world(FILES)).iterfind(".//model[static][pose]")
    assert min(ROAD.query(numbers(model, "pose")[:2])[0] for model in models) > 1.2


@pytest.mark.parametrize("start", [Pose(0, 0, 0), Pose(-7, 5, 2), Pose(2.5, -3.6, math.pi)])
def test_pursuit_joins_the_route_from_anywhere_and_follows_all_of_it(start):
    step, path = 0.1, [start]
    for _ in range(450):
        speed, yaw_rate = pursue(ROUTE, path[-1])
        path.append(follow_arc(path[-1], speed * step, 0.0, yaw_rate * step))
    settled = [pose[:2] for pose in path[100:]]
    assert ROAD.query(settled)[0].max() < 0.2
    assert cKDTree(settled).query(ROAD.data)[0].max() < 0.2
