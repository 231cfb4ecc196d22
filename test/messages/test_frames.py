import math

import pytest

from ekf_localizer.geometry import Pose
from ekf_localizer.messages.diagnostics import input_findings
from ekf_localizer.messages.fields import MAX_FRAMES, MAX_SENSORS
from ekf_localizer.messages.intake import Intake
from ekf_localizer.parameters.definitions import Parameters, SensorPose
from test.messages.build import odometry, scan, started_intake, tf


def test_a_mount_is_followed_up_and_down_through_static_and_moving_links():
    intake = started_intake()
    intake.on_tf(tf("chassis", "base_link", (-1.0, 0, 0)), static=True)
    intake.on_tf(tf("chassis", "mast", (0, 0, 1.0), (0, 0, math.pi / 2)), static=False)
    intake.on_tf(tf("mast", "top", (2.0, 0, 0)), static=True)
    assert intake.on_scan(scan(100.0, frame="top")).mount == pytest.approx((1, 2, math.pi / 2))

    intake.on_tf(tf("chassis", "mast", (0, 0, 1.0)), static=False)
    assert intake.on_scan(scan(100.1, frame="top")).mount == pytest.approx((3, 0, 0))


def test_namespaced_frames_and_leading_slashes_name_the_same_frames():
    intake = Intake(Parameters())
    intake.on_tf(tf("/r1/base", "r1/laser", (0.5, 0, 0)), static=True)
    intake.on_odometry(odometry(100.0, frames=("/r1/odom", "r1/base")))
    assert intake.on_scan(scan(100.0, frame="/r1/laser")).mount == Pose(0.5)
    assert (intake.odom_frame, intake.base_frame) == ("r1/odom", "r1/base")


def test_a_missing_transform_names_both_frames_and_the_way_out():
    intake = started_intake()
    assert intake.on_scan(scan(100.0, frame="car::lidar")) is None
    message = intake.drop_findings["no transform to the sensor"].message
    assert all(word in message for word in ("base_link", "car::lidar", "sensor_pose.x"))


def test_sensor_pose_supplies_only_the_mounts_that_tf_lacks():
    intake = started_intake((0.2, 0, 0), sensor_pose=SensorPose(x=1.0, yaw=0.5))
    assert intake.on_scan(scan(100.0, frame="other")).mount == pytest.approx((1, 0, 0.5))
    assert intake.on_scan(scan(100.0)).mount == Pose(0.2)


def test_a_loop_or_an_invalid_link_is_a_missing_transform():
    intake = started_intake((math.nan, 0, 0))
    intake.on_tf(tf("a", "b"), static=False)
    intake.on_tf(tf("b", "a"), static=False)
    intake.on_scan(scan(100.0))
    intake.on_scan(scan(100.0, frame="a"))
    assert intake.dropped == {"no transform to the sensor": 2}


@pytest.mark.parametrize(("x", "causes"), [(0.2, []), (0.3, ["two transforms for laser"])])
def test_a_mount_that_tf_and_tf_static_dispute_is_pointed_out(x, causes):
    intake = started_intake((0.2, 0, 0))
    intake.on_tf(tf("base_link", "laser", (x, 0, 0)), static=False)
    assert intake.on_scan(scan(100.0)).mount == Pose(x)
    assert [finding.cause for finding in input_findings(intake)] == causes


def test_a_frame_that_moves_between_tf_and_tf_static_follows_the_last_writer():
    intake = started_intake()
    for step, (x, static) in enumerate([(0.3, False), (0.4, True), (0.5, False), (0.6, True)]):
        intake.on_tf(tf("base_link", "laser", (x, 0, 0)), static)
        assert intake.on_scan(scan(100.0 + step / 10)).mount == Pose(x)
    assert not list(input_findings(intake))
    assert ("base_link", "laser") in intake.tree.links_above("laser")  # The node listens on for it.


def test_frames_past_the_limit_are_refused_and_known_ones_go_on():
    intake = started_intake()
    for number in range(MAX_FRAMES + 5):
        intake.on_tf(tf("world", f"box{number}"), static=False)
    assert intake.dropped == {"too many frames": 5}
    assert intake.on_scan(scan(100.0))


def test_sensors_past_the_limit_are_refused():
    intake = started_intake(sensor_pose=SensorPose(x=0.0))
    readings = [intake.on_scan(scan(100.0, frame=f"lidar{n}")) for n in range(MAX_SENSORS + 1)]
    assert all(readings[:-1])
    assert intake.dropped == {"too many sensors": 1}
