"""The published accuracy, the inputs that once went wrong, and the files of the last release."""

import math
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import yaml

from benchmarks.accuracy import calibrated
from benchmarks.recording import GRIDS, NAMES, Recording
from ekf_localizer.detection.detector import Detector
from ekf_localizer.landmarks.map_file import load_map
from ekf_localizer.localization import calibration
from ekf_localizer.localization.belief import Belief
from ekf_localizer.localization.results import State
from ekf_localizer.motion.bicycle import STILL, Travel
from ekf_localizer.parameters.loading import flatten
from ekf_localizer.parameters.parameter_file import load_parameters
from ekf_localizer.readings import Scan
from test.shared_data import shared

FIGURES = Path(__file__).resolve().parents[1] / "docs" / "figures.md"
MARGIN = 1.1
LAST_RELEASE = {
    "woods": (18.2, 0.524),
    "mrclam4_robot3": (26.1, 2.71),
    "mrclam6_robot3": (76.2, 4.34),
    "car_park": (60.6, None),
    "gazebo_poles": (1.9, 0.0258),
    "warehouse_reflectors": (1.8, 0.0279),
}
"""RMSE in millimetres and degrees."""


@cache
def tracked(name):
    recording = Recording(shared(name))
    run, pipeline = recording.drive(recording.parameters)
    return recording.score(run), run, pipeline.localizer.learnt()


def assert_within_the_margin(name, millimetres, degrees):
    accuracy = tracked(f"recordings/{name}")[0]
    assert 1000 * accuracy.position_rmse < MARGIN * float(millimetres)
    assert degrees is None or math.degrees(accuracy.yaw_rmse) < MARGIN * float(degrees)
    assert accuracy.coverage > 0.85
    assert accuracy.available > 0.99


@pytest.mark.parametrize("name", NAMES)
def test_a_recording_is_tracked_as_published(name):
    table = FIGURES.read_text(encoding="utf-8").partition("## Accuracy")[2]
    row = re.search(rf"\| `{name}` \| ([\d.]+) mm(?:, ([\d.]+)°)?", table)
    assert_within_the_margin(name, *row.groups())


@pytest.mark.parametrize("name", LAST_RELEASE)
def test_a_recording_is_placed_as_well_as_by_the_last_release(name):
    assert_within_the_margin(name, LAST_RELEASE[name][0], None)


@pytest.mark.parametrize("name", LAST_RELEASE)
def test_its_yaw_is_as_good_as_by_the_last_release(name, request):
    if name == "gazebo_poles":
        request.applymarker(pytest.mark.xfail(reason="0.0301°, which is 17 % worse", strict=True))
    assert_within_the_margin(name, *LAST_RELEASE[name])


@pytest.mark.parametrize("name", GRIDS)
def test_a_recording_is_tracked_on_its_grid_as_published_and_never_lost(name):
    table = FIGURES.read_text(encoding="utf-8").partition("## Walls")[2]
    row = re.search(rf"\| `{name}` \| ([\d.]+) mm, ([\d.]+)°", table)
    assert_within_the_margin(f"{name}/grid.yaml", *row.groups())
    assert State.LOST not in tracked(f"recordings/{name}/grid.yaml")[1].seconds_in_state


@pytest.mark.parametrize(
    ("name", "rmse"),
    [("recordings/agv_hall", 0.01), ("reports/cone_track", 0.05), ("reports/noisy_detector", 0.15)],
)
def test_a_recording_is_tracked_as_its_site_demands(name, rmse):
    accuracy = tracked(name)[0]
    assert accuracy.position_rmse < rmse
    assert accuracy.available > 0.99


def test_a_parked_vehicle_learns_nothing_from_its_gyros_noise_and_does_not_creep():
    _, run, learnt = tracked("reports/parked_with_gyro")
    (latency,) = (value for name, value in learnt.items() if name.endswith(".latency"))
    assert (latency.value, learnt["odometry.turn_scale"].value) == pytest.approx((0, 1), abs=0.01)
    stamps, poses = run.trajectory[:2]
    places = poses[stamps >= run.truth.stamps[0], :2]
    assert np.hypot(*(places - places[0]).T).max() < 0.02


def test_a_long_drive_on_commanded_speeds_is_no_worse_once_calibrated():
    recording = Recording(shared("recordings/mrclam4_robot3"))
    accuracy = recording.score(recording.drive(calibrated(recording))[0])
    assert accuracy.position_rmse < MARGIN * tracked("recordings/mrclam4_robot3")[0].position_rmse


def released_values(name):
    path = shared(f"released/{name}")
    values = yaml.safe_load(path.read_text())["/**"]["ros__parameters"]
    start = values.pop("initial_pose", {})
    return path, values | {f"initial_pose.{axis}": value for axis, value in start.items()}


@pytest.mark.parametrize("name", ["params.yaml", "calibrated.yaml"])
def test_every_value_in_a_released_parameter_file_is_read(name):
    path, values = released_values(name)
    parameters, notes = load_parameters(path)
    assert not notes
    assert values.items() <= flatten(parameters).items()


def test_a_released_calibration_is_where_the_filter_starts_and_is_good_to_6_mm():
    path, values = released_values("calibrated.yaml")
    recording = Recording(shared("recordings/warehouse_reflectors"))
    start = recording.parameters.initial_pose
    parameters = replace(load_parameters(path)[0], set_initial_pose=True, initial_pose=start)
    scan = next(reading for reading in recording.readings() if isinstance(reading, Scan))
    belief = Belief(parameters, scan.stamp, Travel(STILL, 0.0, STILL))
    belief = belief.with_sensor(Detector(recording.map).detect(scan), parameters)
    learnt = calibration.learnt(belief.state, belief.sensors, parameters)
    assert {name: learnt[name].value for name in values} == pytest.approx(values)
    assert recording.score(recording.drive(parameters)[0]).position_rmse < 0.006


def test_every_value_in_a_released_map_is_read():
    path = shared("released/surveyed.yaml")
    for row, landmark in zip(
        yaml.safe_load(path.read_text())["landmarks"], load_map(path).landmarks, strict=True
    ):
        assert row.items() <= landmark._asdict().items()


def test_a_grid_serves_as_a_recordings_map_when_it_is_named_or_alone():
    hall = shared("recordings/agv_hall")
    assert len(Recording(hall).map)
    for path in hall / "grid.yaml", shared("recordings/agv_floor"):
        grid = Recording(path).map
        assert grid.walls
        assert not grid.landmarks
