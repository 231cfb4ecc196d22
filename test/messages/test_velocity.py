import math
from itertools import pairwise

import numpy as np
import pytest

from ekf_localizer.geometry import Pose, follow_arc
from ekf_localizer.messages.intake import Intake
from ekf_localizer.messages.odometry import carry
from ekf_localizer.parameters.definitions import Parameters
from test.messages.build import odometry, tf

PERIOD = 0.05
START = Pose(20.0, -10.0, 2.0)


def drive(lead=0, start=START):
    """Return ten winding seconds and their poses. `lead` 1 reports each twist a period early."""
    twists = [(1 + math.sin(k / 15), 0.6 * math.cos(k / 20)) for k in range(201)]
    poses = [start]
    for speed, yaw_rate in twists[1:200]:
        poses.append(follow_arc(poses[-1], speed * PERIOD, 0.0, yaw_rate * PERIOD))
    return [odometry(100 + k * PERIOD, *twists[k + lead], poses[k]) for k in range(200)], poses


def reckon(messages, start=START, intake=None):
    """Return where the readings lead, and the intake that gave them."""
    intake, pose, stamp = intake or Intake(Parameters()), start, 100.0
    for message in messages:
        for reading in intake.on_odometry(message):
            pose, stamp = carry(pose, reading, reading.stamp - stamp), reading.stamp
    return pose, intake


def reset_pose_from(index, messages, poses):
    for message, pose in zip(messages[index:], poses[index:], strict=True):
        message.pose = odometry(0, pose=pose.relative_to(poses[index])).pose


def disagreements(intake):
    return [finding.cause for finding in intake.odometry.twist_check.findings()]


def zero_twists(messages):
    for message in messages:
        message.twist = odometry(0).twist


@pytest.mark.parametrize("lead", [0, 1], ids=["since the last", "until the next"])
def test_the_readings_add_up_to_the_path_whichever_interval_a_twist_is_for(lead):
    messages, poses = drive(lead)
    end, intake = reckon(messages)
    assert end == pytest.approx(poses[-1], abs=1e-6)
    assert not intake.dropped
    assert not disagreements(intake)


@pytest.mark.parametrize("twist", [(-1.0, 0.0, 0.0), (0.0, 2.0, 0.0), (0.2, 0.1, 0.7), (0, 0, 0)])
def test_reversing_spinning_sliding_and_standing_pass_unchanged(twist):
    speed, yaw_rate, lateral = twist
    intake = Intake(Parameters())
    for step in range(50):
        t = step * PERIOD
        pose = follow_arc(START, speed * t, lateral * t, yaw_rate * t)
        (reading,) = intake.on_odometry(odometry(100 + t, speed, yaw_rate, pose, lateral))
        assert reading[1:4] == pytest.approx(twist, abs=1e-9)


@pytest.mark.parametrize("value", [0.0, 1e-9, -1.0, 1e308, math.nan])
def test_the_covariances_make_no_difference(value):
    messages, _ = drive()
    clean, _ = reckon(messages)
    for message in messages:
        message.pose.covariance = message.twist.covariance = np.full(36, value)
    assert reckon(messages)[0] == clean


BAD_TWISTS = [
    (lambda message: setattr(message.twist.twist.linear, "x", math.nan), "odometry NaN"),
    (lambda message: setattr(message.twist.twist.angular, "z", 123.0), "odometry spike"),
    (lambda message: setattr(message.twist.twist.linear, "x", 15.0), "odometry spike"),
]


@pytest.mark.parametrize("spoil", [spoil for spoil, _ in BAD_TWISTS])
def test_a_bad_twist_beside_a_good_pose_does_no_harm(spoil):
    messages, poses = drive()
    spoil(messages[80])
    end, intake = reckon(messages)
    assert not intake.dropped
    assert end == pytest.approx(poses[-1], abs=1e-6)


@pytest.mark.parametrize(("spoil", "cause"), BAD_TWISTS)
def test_a_bad_twist_with_no_pose_is_counted_and_the_path_carries_on(spoil, cause):
    messages, poses = drive()
    for message in messages:
        message.pose = odometry(0).pose
    spoil(messages[80])
    end, intake = reckon(messages)
    assert intake.dropped == {cause: 1}
    assert end == pytest.approx(poses[-1], abs=0.01)


def test_one_invalid_pose_is_counted_and_the_path_carries_on():
    messages, poses = drive()
    vars(messages[80].pose.pose.orientation).update(z=0.0, w=0.0)
    end, intake = reckon(messages)
    assert intake.dropped == {"invalid odometry pose": 1}
    assert end == pytest.approx(poses[-1], abs=1e-6)


def test_a_sudden_change_of_speed_is_believed_once_it_is_repeated():
    intake = Intake(Parameters())
    speeds = [0, 0, 5, 5, 5]
    readings = [intake.on_odometry(odometry(100 + k * PERIOD, v)) for k, v in enumerate(speeds)]
    assert [len(each) for each in readings] == [1, 1, 0, 1, 1]
    assert readings[-1][0].speed == 5


@pytest.mark.parametrize("w", [0.0, 1.0], ids=["zero quaternion", "identity"])
def test_a_driver_that_never_fills_in_the_pose_is_served_by_its_twist(w):
    messages, poses = drive()
    for message in messages:
        message.pose = odometry(0).pose
        message.pose.pose.orientation.w = w
    end, intake = reckon(messages)
    assert not intake.dropped
    assert end == pytest.approx(poses[-1], abs=0.15)


@pytest.mark.parametrize("first", [0, 100])
def test_a_zero_twist_is_said_and_replaced_by_the_pose(first):
    messages, poses = drive()
    zero_twists(messages[first:])
    end, intake = reckon(messages)
    assert disagreements(intake) == [
        "speed disagrees with the pose",
        "yaw rate disagrees with the pose",
    ]
    assert end == pytest.approx(poses[-1], abs=1e-6)


@pytest.mark.parametrize("start", [START, Pose()])
def test_a_twist_in_the_world_frame_is_said_and_replaced_by_the_pose(start):
    messages, poses = drive(start=start)
    for message, pose in zip(messages, poses, strict=True):
        linear = message.twist.twist.linear
        linear.x, linear.y = linear.x * math.cos(pose.yaw), linear.x * math.sin(pose.yaw)
    end, intake = reckon(messages, start)
    assert end == pytest.approx(poses[-1], abs=1e-6)
    assert disagreements(intake) == ["speed disagrees with the pose"]


@pytest.mark.parametrize("crab", [0.5, math.pi / 2, math.pi])
def test_a_right_twist_in_any_direction_is_not_said(crab):
    ahead, left, intake = math.cos(crab), math.sin(crab), Intake(Parameters())
    for t in np.arange(100) * PERIOD:
        pose = follow_arc(START, ahead * t, left * t, 0.3 * t)
        intake.on_odometry(odometry(100 + t, ahead, 0.3, pose, left))
    assert not disagreements(intake)


def speeds_until_a_stop(update_rate, twist):
    """Return the speeds read at 50 Hz from 1 m/s that end after 2 s. `twist` scales the twist."""
    intake, speeds = Intake(Parameters()), []
    for step in range(130):
        travelled = min(step * update_rate // 50 / update_rate, 2.0)
        pose = follow_arc(START, travelled, 0.0, 0.0)
        (reading,) = intake.on_odometry(odometry(100 + step / 50, twist * (step <= 100), 0.0, pose))
        speeds.append(reading.speed)
    assert not intake.dropped
    assert sum(speeds[1:]) / 50 == pytest.approx(2.0)
    return speeds


@pytest.mark.parametrize("twist", [1.0, 0.0, 3.6, math.nan])
@pytest.mark.parametrize("update_rate", [5, 10, 25])
def test_a_pose_that_is_published_faster_than_it_is_updated_gives_an_even_speed(update_rate, twist):
    assert speeds_until_a_stop(update_rate, twist)[11:101] == pytest.approx([1.0] * 90)


@pytest.mark.parametrize(
    ("update_rate", "twist", "late"), [(50, 1.0, 0), (50, 0.0, 0), (10, 1.0, 0), (10, 0.0, 5)]
)
def test_a_stop_is_seen_by_the_twist_or_else_when_an_update_is_due(update_rate, twist, late):
    assert not any(speeds_until_a_stop(update_rate, twist)[101 + late :])


@pytest.mark.parametrize("updates", [(4,), (1, 2, 2), (2, 4, 3)])
def test_the_readings_meet_a_repeated_pose_at_each_update(updates):
    messages, poses = drive()
    fresh = [0, *(k for k in np.cumsum(updates * 200) if k < 200)]
    for start, end in pairwise(fresh):
        for message in messages[start:end]:
            message.pose = messages[start].pose
    end, intake = reckon(messages[: fresh[-1] + 1])
    assert end == pytest.approx(poses[fresh[-1]], abs=1e-6)
    assert not intake.dropped
    assert not disagreements(intake)


@pytest.mark.parametrize("twist_is_zero", [False, True])
def test_a_pose_that_is_reset_to_zero_moves_nothing(twist_is_zero):
    messages, poses = drive()
    reset_pose_from(120, messages, poses)
    zero_twists(messages if twist_is_zero else [])
    assert reckon(messages)[0] == pytest.approx(poses[-1], abs=0.01)


def test_the_pose_tells_what_happened_in_a_gap():
    messages, poses = drive()
    assert reckon(messages[:50] + messages[90:])[0] == pytest.approx(poses[-1], abs=1e-4)


@pytest.mark.parametrize("twist_is_zero", [False, True])
def test_a_driver_that_restarts_at_zero_in_a_gap_is_not_taken_to_have_driven_there(twist_is_zero):
    messages, poses = drive()
    reset_pose_from(90, messages, poses)
    zero_twists(messages if twist_is_zero else [])
    end, _ = reckon(messages[:50] + messages[90:92])
    assert math.dist(end[:2], poses[91][:2]) < 2


@pytest.mark.parametrize("roll", [0.0, math.pi])
def test_the_twist_is_moved_to_a_base_frame_other_than_the_odometrys_child(roll):
    messages, poses = drive()
    offset = Pose(0.8, 0.1, 0.3)
    intake = Intake(Parameters(base_frame_id="bumper"))
    intake.on_tf(tf("base_link", "bumper", (0.8, 0.1, 0.2), (0, 0, 0.3)), static=True)
    for message in messages if roll else []:  # The odometry's child hangs upside down.
        message.child_frame_id = "imu"
        turn = message.pose.pose.orientation
        turn.x, turn.y, turn.z, turn.w = turn.w, turn.z, 0.0, 0.0
        message.twist.twist.angular.z *= -1
    intake.on_tf(tf("base_link", "imu", rpy=(roll, 0, 0)), static=True)

    end, _ = reckon(messages, START.compose(offset), intake)

    assert end.relative_to(poses[-1].compose(offset)) == pytest.approx((0, 0, 0), abs=1e-3)
    assert intake.odometry.pose == pytest.approx(poses[-1].compose(offset))


def test_a_base_frame_that_tf_lacks_is_named_with_the_odometrys_child():
    intake = Intake(Parameters(base_frame_id="base_footprint"))
    assert intake.on_odometry(odometry(100.0)) == []
    message = intake.drop_findings["no transform to the base"].message
    assert "base_footprint" in message
    assert "base_link" in message
