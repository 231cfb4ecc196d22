"""What real drivers and clocks do, from the messages to the pose, with no parameter set."""

import copy
import math
from dataclasses import replace

import numpy as np
import pytest

from ekf_localizer.geometry import Pose
from ekf_localizer.localization.results import State
from ekf_localizer.messages.fields import planar_pose, stamp_of
from ekf_localizer.replay.evaluation import compare, score
from ekf_localizer.replay.run import STATES
from test.messages import build
from test.messages.drive import (
    SCENARIO,
    accuracy,
    clean_accuracy,
    messages,
    new_pipeline,
    on,
    run_of,
)

YEAR = 365 * 86400
MIDDLE = SCENARIO.start_stamp + 4


def no_return_as(value):
    def spoil(stream):
        for scan in on("scan", stream):
            scan.range_min, scan.range_max = 0.0, 25.0
            scan.ranges[np.isinf(scan.ranges)] = value

    spoil.__name__ = f"no_return_as_{value}"
    return spoil


def upside_down_on_a_mast(stream):
    stream[:1] = [
        ("tf_static", build.tf("base_link", "mast", (0.1, 0, 1.0), (0, 0, math.pi))),
        ("tf", build.tf("mast", "laser", (-0.3, 0, 0), (math.pi, 0, 0))),
    ]
    for scan in on("scan", stream):
        scan.angle_min, scan.angle_increment = math.pi - scan.angle_min, -scan.angle_increment


def beam_count_changing(stream):
    for index, scan in enumerate(on("scan", stream)):
        count = len(scan.ranges) - index % 7
        scan.ranges, scan.intensities = scan.ranges[:count], scan.intensities[:count]


def empty_and_ragged_scans(stream):
    scans = on("scan", stream)
    scans[30].ranges = scans[30].ranges[:0]
    scans[40].intensities = scans[40].intensities[:100]


def intensities_in_thousands(stream):
    for scan in on("scan", stream):
        scan.intensities *= 4000


def bad_odometry_messages(stream):
    odometry = on("odom", stream)
    odometry[150].twist.twist.linear.x = math.nan
    odometry[200].twist.twist.angular.z = 123.0
    vars(odometry[250].pose.pose.orientation).update(z=0.0, w=0.0)


def zero_twist(stream):
    for odometry in on("odom", stream):
        odometry.twist = build.odometry(0).twist


def twist_in_the_world_frame(stream):
    for odometry in on("odom", stream):
        yaw, linear = _pose(odometry).yaw, odometry.twist.twist.linear
        linear.x, linear.y = linear.x * math.cos(yaw), linear.x * math.sin(yaw)


def odometry_pose_reset(stream):
    later = on("odom", stream)[200:]
    origin = _pose(later[0])
    for odometry in later:
        odometry.pose = build.odometry(0, pose=_pose(odometry).relative_to(origin)).pose


def every_message_twice(stream):
    stream[:] = [sent for sent in stream for _ in range(2)]


def odometry_out_of_order(stream):
    places = [index for index, (topic, _) in enumerate(stream) if topic == "odom"]
    for first, second in zip(places[5::10], places[6::10], strict=False):
        stream[first], stream[second] = stream[second], stream[first]


def stray_stamps(stream):
    for topic, index in (("odom", 150), ("scan", 40)):
        on(topic, stream)[index].header.stamp.sec += YEAR
        vars(on(topic, stream)[index + 10].header.stamp).update(sec=0, nanosec=0)


def first_stamp_a_year_ahead(stream):
    on("odom", stream)[0].header.stamp.sec += YEAR


def namespaced_frames(stream):
    stream[0] = "tf_static", build.tf("r1/base", "r1/laser", (0.4, 0, 0))
    for odometry in on("odom", stream):
        odometry.header.frame_id, odometry.child_frame_id = "r1/odom", "/r1/base"
    for scan in on("scan", stream):
        scan.header.frame_id = "/r1/laser"


def _pose(odometry):
    return planar_pose(odometry.pose.pose.position, odometry.pose.pose.orientation)


def test_the_clean_input_is_tracked_to_centimetres():
    assert clean_accuracy().position_rmse < 0.03


@pytest.mark.parametrize(
    "spoil",
    [
        no_return_as(0.0),
        no_return_as(25.0),
        upside_down_on_a_mast,
        beam_count_changing,
        empty_and_ragged_scans,
        intensities_in_thousands,
        bad_odometry_messages,
        zero_twist,
        twist_in_the_world_frame,
        odometry_pose_reset,
        every_message_twice,
        odometry_out_of_order,
        stray_stamps,
        first_stamp_a_year_ahead,
        namespaced_frames,
    ],
)
def test_the_accuracy_is_that_of_the_clean_input(spoil):
    stream = messages()
    spoil(stream)
    result = accuracy(stream)
    assert result.available > 0.98
    assert result.position_rmse < 1.5 * clean_accuracy().position_rmse


def test_scans_before_their_odometry_are_as_good_once_driving_has_shown_which_beam_is_stamped():
    early, prompt = (
        compare(run_of(messages(SCENARIO.with_lidar(delay=delay)))) for delay in (-0.15, 0.0)
    )
    settled = early.stamps > SCENARIO.start_stamp + 4
    assert early.available > 0.98
    assert score(early).coverage > 0.9
    assert early.errors[settled, :2].std() < 1.5 * prompt.errors[settled, :2].std()


def test_scans_half_a_second_late_correct_the_pose_as_prompt_ones_do():
    late, prompt = (run_of(messages(SCENARIO.with_lidar(delay=delay))) for delay in (0.5, 0.0))
    assert late.scans.matched.sum() == pytest.approx(prompt.scans.matched.sum(), rel=0.01)
    assert late.residuals.offsets.std() == pytest.approx(prompt.residuals.offsets.std(), rel=0.1)
    assert score(compare(late)).coverage > 0.9


@pytest.mark.parametrize("missing", [("odom",), ("odom", "scan")])
def test_after_two_silent_seconds_the_covariance_covers_the_error(missing):
    stream = [
        (topic, message)
        for topic, message in messages()
        if topic not in missing or not MIDDLE < stamp_of(message) < MIDDLE + 2
    ]
    errors = compare(run_of(stream))
    sigmas = np.sqrt(errors.covariances.diagonal(axis1=1, axis2=2))
    assert (np.abs(errors.errors) < 4 * sigmas).all()
    assert np.abs(errors.errors[-5:]).max() < 0.03


@pytest.mark.parametrize("straggler", ["odom", "scan"])
@pytest.mark.parametrize("by_topic", [False, True], ids=["parameter", "initialpose"])
def test_the_second_pass_of_a_loop_repeats_the_first(straggler, by_topic):
    first, second = messages(), messages()
    second.insert(12, (straggler, copy.deepcopy(on(straggler, first)[-1])))
    if by_topic:
        first.insert(0, ("initialpose", build.initial_pose(SCENARIO.initial_pose)))
    run = run_of(first + second, new_pipeline(set_initial_pose=not by_topic))
    (restart,) = np.flatnonzero(np.diff(run.trajectory.stamps) < 0) + 1
    again = run.trajectory.poses[restart:]
    assert len(again) >= restart - 1
    np.testing.assert_allclose(
        again, run.trajectory.poses[restart - len(again) : restart], atol=1e-9
    )


def test_the_pose_is_kept_when_the_clock_is_set():
    stream = messages()
    for message in on("odom", stream) + on("scan", stream):
        message.header.stamp.sec += YEAR if stamp_of(message) > MIDDLE else 0
    stamps, poses, _, states = run_of(stream).trajectory
    truth = SCENARIO.truth(stamps[stamps > YEAR] - YEAR)
    assert np.abs(poses[stamps > YEAR, :2] - truth[:, :2]).max() < 0.15
    assert STATES[states[-1]] is State.TRACKING


@pytest.mark.parametrize("stamp", [0.0, 5.0, 2.0 * YEAR])
@pytest.mark.parametrize("variance", [0.0, math.nan, -1.0, 1e308])
def test_an_initial_pose_is_taken_whatever_its_stamp_and_covariance(stamp, variance):
    scenario = replace(SCENARIO, duration=1.0)
    near = scenario.initial_pose.compose(Pose(0.1, -0.1, 0.02))
    stream = messages(scenario)
    stream.insert(0, ("initialpose", build.initial_pose(near, stamp, "map", np.eye(6) * variance)))
    stamps, poses, _, _ = run_of(stream, new_pipeline(set_initial_pose=False)).trajectory
    assert poses[0] == pytest.approx(near)
    assert poses[-1] == pytest.approx(scenario.pose_at(stamps[-1]), abs=0.03)
