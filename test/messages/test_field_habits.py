"""Sensors that are wrong in a steady way, which takes a longer drive to learn."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.parameters.definitions import InitialPose, Parameters
from ekf_localizer.replay.evaluation import compare
from ekf_localizer.simulation.route import Manoeuvre
from test.messages.drive import SCENARIO, messages, new_pipeline, on, run_of

LONGER = replace(SCENARIO, duration=20.0)
LEARNT_BY = LONGER.start_stamp + 10


def late_error(scenario=LONGER, spoil=None, pipeline=None):
    """Return the position RMSE of the second half, and what was learnt."""
    stream, pipeline = messages(scenario), pipeline or new_pipeline(scenario)
    for scan in on("scan", stream) if spoil else []:
        spoil(scan)
    errors = compare(run_of(stream, pipeline, scenario))
    assert errors.available > 0.98
    distances = np.hypot(*errors.errors[errors.stamps > LEARNT_BY, :2].T)
    learnt = {name: each.value for name, each in pipeline.localizer.learnt().items()}
    return np.sqrt(np.mean(distances**2)), learnt


@cache
def as_good_as_clean():
    return 1.5 * late_error()[0]


def reverse_the_array(scan):
    scan.ranges, scan.intensities = scan.ranges[::-1], scan.intensities[::-1]
    scan.angle_min, scan.angle_increment = scan.angle_max, -scan.angle_increment


def shrink_the_time_increment(scan):
    scan.time_increment /= 20


def repeat_the_first_beam(scan):
    scan.ranges = np.append(scan.ranges, scan.ranges[0])
    scan.intensities = np.append(scan.intensities, scan.intensities[0])


def leave_out_the_time_increment(scan):
    scan.time_increment = 0.0


@pytest.mark.parametrize("latency", [0.1, 0.2, -0.2])
def test_stamps_that_are_off_are_learnt_and_reported(latency):
    error, learnt = late_error(LONGER.with_lidar(latency=latency))
    assert learnt["sensors.laser.latency"] == pytest.approx(latency, abs=0.02)
    assert error < 0.03


def test_biased_odometry_is_learnt_and_reported():
    odometer = replace(LONGER.odometer, speed_scale=1.05, turn_scale=0.8, speed_bias=0.02)
    error, learnt = late_error(replace(LONGER, odometer=odometer))
    assert learnt["odometry.speed_scale"] == pytest.approx(1.05, abs=0.02)
    assert learnt["odometry.turn_scale"] == pytest.approx(0.8, abs=0.03)
    assert error < as_good_as_clean()


@pytest.mark.parametrize("spoil", [reverse_the_array, shrink_the_time_increment])
def test_wrong_beam_times_are_no_worse_than_none(spoil):
    assert late_error(spoil=spoil)[0] < 1.1 * late_error(spoil=leave_out_the_time_increment)[0]


def test_a_last_beam_that_repeats_the_first_changes_nothing():
    assert late_error(spoil=repeat_the_first_beam)[0] < as_good_as_clean()


def test_reversing_and_turning_on_the_spot_are_followed():
    manoeuvres = (Manoeuvre(9.0, 4.0, pace=-0.5), Manoeuvre(14.0, 5.0, pace=0.0, spins=1))
    scenario = replace(LONGER, wheelbase=0.0, route=replace(LONGER.route, manoeuvres=manoeuvres))
    assert late_error(scenario)[0] < 0.02


@pytest.mark.parametrize("mistake", [Pose(2.0, 0.0, 0.0), Pose(0.0, 0.0, np.pi)])
def test_a_wrong_initial_pose_is_corrected_within_two_seconds(mistake):
    start = InitialPose(*SCENARIO.initial_pose.compose(mistake))
    errors = compare(run_of(messages(), new_pipeline(initial_pose=start)))
    assert np.abs(errors.errors).max() < 0.1


def test_a_map_in_utm_coordinates_gives_the_same_track():
    east, north = 600_000.0, 5_400_000.0
    far = LandmarkMap(
        each._replace(x=each.x + east, y=each.y + north) for each in SCENARIO.landmark_map.landmarks
    )
    there = run_of(messages(), Pipeline(far, Parameters())).trajectory.poses
    here = run_of(messages(), new_pipeline(set_initial_pose=False)).trajectory.poses
    assert len(here) > 300
    np.testing.assert_allclose(there - (east, north, 0), here, atol=1e-4)
