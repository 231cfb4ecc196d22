"""Robots as they are really wired."""

import math
from dataclasses import replace

import pytest
from sensor_msgs.msg import PointCloud2
from std_srvs.srv import Empty

from ekf_localizer.geometry import Pose
from ekf_localizer.messages.cdr import encode_cloud
from ekf_localizer.ros.simulator import MESSAGES
from ekf_localizer.simulation.scenario import Carry
from ekf_localizer.simulation.sensors import Lidar
from test.ros.rig import YARD, messages, nanoseconds, pose_of, stamp_of, starting_at

OWN_TF = ["-r", "/tf:=tf", "-r", "/tf_static:=tf_static"]


def test_map_to_odom_covers_the_next_odometry_when_that_is_slow_and_scans_are_late(start):
    slow = replace(YARD.with_lidar(delay=0.2), odometer=replace(YARD.odometer, rate=10.0))
    rig = start(starting_at(slow.initial_pose), slow)
    rig.wait_until_heard()
    rig.drive(messages(slow))
    rig.wait_for(lambda: len(rig.transforms("map", "odom")) == len(rig.poses))
    corrections = rig.transforms("map", "odom")
    assert len(corrections) > 30
    for correction, next_pose in zip(corrections, rig.poses[1:], strict=False):
        assert nanoseconds(correction) >= nanoseconds(next_pose)
    assert rig.error(slow) < 0.05


def test_two_lidars_each_have_their_own_mount_and_latency(start):
    rear = Lidar("rear", Pose(-0.3, 0.1, math.pi), rate=7.0, field_of_view=3.0, latency=0.06)
    scenario = replace(YARD, duration=10.0, lidars=(Lidar(field_of_view=3.0), rear))
    rig = start(starting_at(scenario.initial_pose), scenario)
    rig.wait_until_heard()
    rig.drive(messages(scenario))
    values = rig.next_values()
    assert rig.error(scenario) < 0.03
    assert float(values["sensors.rear.latency"].split()[0]) == pytest.approx(0.06, abs=0.02)
    assert float(values["sensors.laser.latency"].split()[0]) == pytest.approx(0.0, abs=0.02)


def test_two_robots_in_namespaces_keep_apart(start):
    scenarios = [YARD, replace(YARD, route=replace(YARD.route, start=0.5))]
    rigs = [
        start(scenario=scenario, arguments=OWN_TF, namespace=f"r{number}")
        for number, scenario in enumerate(scenarios, 1)
    ]
    for rig in rigs:
        rig.wait_until_heard()
    for pair in zip(*map(messages, scenarios), strict=True):
        for rig, sent in zip(rigs, pair, strict=True):
            rig.drive([sent])
    for rig, scenario in zip(rigs, scenarios, strict=True):
        assert rig.error(scenario) < 0.03
        assert rig.transforms("map", "odom")


def test_another_node_may_own_odom_to_base_among_unrelated_transforms(start):
    stream, foreign = [], {}
    for sent in messages():
        if sent.topic == "tf":
            link = sent.message.transforms[0]
            x, y, yaw = pose_of(link)
            pose = foreign[nanoseconds(link)] = Pose(3, -2, 0.5).compose(Pose(1.03 * x, y, yaw))
            owned = MESSAGES.transforms(stamp_of(link), [("odom", "base_link", pose)])
            wheel = MESSAGES.transforms(stamp_of(link), [("base_link", "wheel", Pose(yaw=x))])
            stream += [sent._replace(message=owned), sent._replace(message=wheel)]
        else:
            stream.append(sent)
    rig = start(starting_at(YARD.initial_pose))
    rig.wait_until_heard()
    rig.drive(stream[: len(stream) // 2])
    rig.next_values()  # From here on, the wheel's transforms are left unread.
    rig.drive(stream[len(stream) // 2 :])
    rig.wait_for(lambda: len(rig.transforms("map", "odom")) == len(rig.poses))
    for pose, correction in list(zip(rig.poses, rig.transforms("map", "odom"), strict=True))[-80:]:
        composed = pose_of(correction).compose(foreign[nanoseconds(pose)])
        assert composed.relative_to(pose_of(pose)) == pytest.approx((0, 0, 0), abs=0.01)


def test_odom_to_base_is_asked_for_and_then_sent_where_nothing_else_sends_it(start):
    stream = [sent for sent in messages(replace(YARD, duration=2.0)) if sent.topic != "tf"]
    rig = start()
    rig.wait_until_heard()
    rig.drive(stream)
    rig.wait_for_finding("publish_odom_tf")
    assert not rig.transforms("odom", "base_link")

    assert all(map(rig.transition, ["deactivate", "cleanup"]))
    assert rig.set_parameter("publish_odom_tf", True).successful
    assert all(map(rig.transition, ["configure", "activate"]))
    rig.next_values()
    rig.drive(stream)
    last = [sent.message for sent in stream if sent.topic == "odom"][-1]
    rig.wait_for(lambda: nanoseconds(last) in map(nanoseconds, rig.transforms("odom", "base_link")))
    assert pose_of(rig.transforms("odom", "base_link")[-1]) == pytest.approx(pose_of(last))


def test_a_detector_of_the_users_own_can_stand_in_for_the_lidar(start):
    rig = start(starting_at(YARD.initial_pose))
    rig.wait_until_heard()
    publisher = rig.publisher(PointCloud2, "landmark_observations")
    for sent in messages():
        if sent.topic != "scan":
            rig.drive([sent])
            continue
        map_in_base = YARD.pose_at(stamp_of(sent.message)).inverse()
        points = map_in_base.transform(YARD.landmark_map.positions[:6]) @ (1, 1j)
        seen = list(zip(points, range(1, 7), strict=True))
        publisher.publish(encode_cloud(round(stamp_of(sent.message) * 1e9), "base_link", seen))
    assert rig.status == "tracking"
    assert rig.error(YARD) < 0.03


def test_a_lost_robot_stops_tf_until_it_is_told_to_search(start):
    scenario = replace(YARD, duration=8.0, carried=Carry(2.0))
    stream = messages(scenario)
    rig = start({**starting_at(scenario.initial_pose), "auto_relocalize": False}, scenario)
    rig.wait_until_heard()
    rig.drive(stream[: len(stream) // 2])
    assert rig.status == "lost"
    newest_correction = rig.transforms("map", "odom")[-1]
    assert stamp_of(newest_correction) < stamp_of(rig.poses[-1]) - 0.5

    rig.call(Empty, "reinitialize_global_localization")
    rig.drive(stream[len(stream) // 2 :])
    assert rig.status == "tracking"
    assert rig.error(scenario) < 0.05
