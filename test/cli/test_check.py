import html
import json
import math
import re
from dataclasses import replace

import numpy as np
import pytest

from ekf_localizer.cli.main import main
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map_file import format_map
from ekf_localizer.simulation import layout
from ekf_localizer.simulation.catalogue import make_scenario
from ekf_localizer.simulation.scenario import Move
from test.bags.bags import write_bag
from test.messages import build
from test.messages.drive import SCENARIO, messages, on
from test.shared_data import shared

DRIVE = replace(SCENARIO, odometer=replace(SCENARIO.odometer, rate=20.0)).with_lidar(rate=5.0)
(LIDAR,) = DRIVE.lidars


@pytest.fixture
def check(tmp_path, capsys):
    """Return the exit status, the findings that are more than notes, and all that was printed."""

    def run(stream=None, landmark_map=None, *more):
        words = [*more]
        if stream:
            words.append(write_bag(tmp_path / "bag", stream))
        if landmark_map:
            (tmp_path / "map.yaml").write_text(format_map(landmark_map))
            words += ["--map", tmp_path / "map.yaml"]
        status = main(["check", *map(str, words)])
        printed = "".join(capsys.readouterr())
        return status, re.findall(r"^(?:error|warning): (.*)", printed, re.MULTILINE), printed

    return run


def test_a_healthy_bag_and_map_have_no_finding(check):
    status, findings, printed = check(messages(DRIVE), DRIVE.landmark_map)
    assert (status, findings) == (0, [])
    assert re.search(r"read  /odom +161  nav_msgs/msg/Odometry", printed)
    for fact in (
        "'odom' → 'base_link' → 'laser'",
        "20.0 Hz for 8.0 s",
        "5.0 Hz for 7.8 s",
        f"mounted at x {LIDAR.mount.x:.3f}, y {LIDAR.mount.y:.3f}",
        "landmarks detected",
        "Localized.",
    ):
        assert fact in printed
    assert printed.endswith("No findings.\n")


def test_a_map_of_walls_asks_for_no_landmarks(check):
    hall = replace(make_scenario("hall", seed=1), duration=4.0)
    start = "--initial-pose", *hall.initial_pose
    status, findings, printed = check(messages(hall), hall.landmark_map, *start)
    assert "5 walls" in printed
    assert "landmark" not in printed.lower()
    assert (status, findings) == (0, [])


def test_a_parked_vehicle_is_healthy(check):
    parked = replace(DRIVE, route=replace(DRIVE.route, departure=DRIVE.duration))
    status, _, printed = check(messages(parked))
    assert status == 0
    assert "too little motion" in printed


def test_one_bad_message_is_only_a_note(check):
    stream = messages(DRIVE.with_lidar(rate=10.0))
    on("odom", stream)[50].pose.pose.position.x = math.nan
    status, _, printed = check(stream)
    assert status == 0
    assert re.search(r"note: .*pose is not finite.*\(1 dropped\)", printed)


def without(*left_out):
    return lambda stream: [(topic, message) for topic, message in stream if topic not in left_out]


def mounted(rpy=(0.0, 0.0, 0.0), scale=1.0):
    xyz = (scale * LIDAR.mount.x, scale * LIDAR.mount.y, 0.0)
    mount = "tf_static", build.tf("base_link", "laser", xyz, rpy)
    return lambda stream: [mount, *without("tf_static")(stream)]


def each(topic, change):
    def spoil(stream):
        for message in on(topic, stream):
            change(message)
        return stream

    return spoil


def twist(speed=1.0, yaw_rate=1.0):
    def scale(message):
        message.twist.twist.linear.x *= speed
        message.twist.twist.angular.z *= yaw_rate

    return each("odom", scale)


def only(topic, is_kept):
    return lambda stream: [
        (name, message)
        for name, message in stream
        if name != topic
        or is_kept(message.header.stamp.sec + message.header.stamp.nanosec / 1e9 - 1000)
    ]


def on_another_clock(message):
    message.header.stamp.sec += 37


def frozen(message):
    still = build.odometry(1.0)
    message.pose, message.twist = still.pose, still.twist


def blind(message):
    message.ranges[:] = np.inf


def loose_mount(stream):
    return [*stream[:99], *mounted((0, 0, 0.5))([]), *stream[99:]]


def other_tf(stream):
    return [("tf", build.planar_tf("base_link", "wheel", Pose(), 1000.0)), *without("tf")(stream)]


FAULTS = {
    "no odometry": (without("odom", "tf"), "no nav_msgs/Odometry on 'odom', and no /tf"),
    "no scans": (without("scan"), "no sensor_msgs/LaserScan"),
    "no mount": (without("tf_static"), "'base_link' to the sensor frame 'laser'"),
    "no odom to base": (other_tf, "set publish_odom_tf"),
    "backwards lidar": (mounted((0, 0, math.pi)), "turned by 180°, compared with TF"),
    "sideways lidar": (mounted((0, 0, math.pi / 2)), "turned by -90°, compared with TF"),
    "inverted lidar": (mounted((math.pi, 0, 0)), "were upside down, compared with TF"),
    "mount in millimetres": (mounted(scale=1000), "Give its mount in metres"),
    "mount that moves": (loose_mount, "TF moves 'laser'"),
    "speed in km/h": (twist(speed=3.6), "speed in the odometry's twist is 3.6 times"),
    "yaw rate reversed": (twist(yaw_rate=-1), "yaw rate in the odometry's twist is -1 times"),
    "no twist": (twist(0, 0), "speed in the odometry's twist is 0 times"),
    "dead encoders": (each("odom", frozen), "while the odometry stands still"),
    "two clocks": (each("scan", on_another_clock), "ahead of the odometry's"),
    "looped": (lambda stream: stream + messages(DRIVE), "The clock jumps"),
    "slow odometry": (only("odom", lambda t: round(20 * t) % 10 == 0), "at only 2 Hz"),
    "odometry gap": (only("odom", lambda t: not 3.01 < t < 4.99), "the longest of 2.0 s"),
    "lidar dies": (only("scan", lambda t: t < 4), "Gaps in the messages from 'laser'"),
    "no returns": (each("scan", blind), "Landmarks show in 0 %"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_of_a_bag_is_found_without_a_map(check, fault):
    spoil, words = FAULTS[fault]
    status, findings, printed = check(spoil(messages(DRIVE)))
    assert status == 1
    assert sum(words in finding for finding in findings) == 1, printed


def test_a_frozen_scan_is_found_without_a_map(check):
    stream = messages(DRIVE)
    scans = on("scan", stream)
    for later in scans[30:]:
        later.ranges = scans[29].ranges
    assert any("repeat" in finding for finding in check(stream)[1])


def test_a_fault_that_both_passes_meet_is_said_once(check):
    _, findings, _ = check(twist(speed=0)(messages(DRIVE)), DRIVE.landmark_map)
    assert len(findings) == 1


def test_the_map_of_another_site_is_found_out(check):
    status, findings, _ = check(messages(DRIVE), make_scenario("yard", seed=5).landmark_map)
    assert status == 1
    assert findings[0].startswith("No pose was found")


def test_a_moved_landmark_is_named(check):
    stream = messages(replace(DRIVE, moved=(Move(3, 0.4, 0.0),)))
    status, (finding,), _ = check(stream, DRIVE.landmark_map)
    assert status == 1
    assert re.search(r"moved: 3 by 0\.(39|40|41) m", finding)


def test_the_console_the_summary_the_report_and_check_have_one_list(check, tmp_path, capsys):
    scenario = replace(DRIVE, moved=(Move(3, 0.4, 0.0),)).with_lidar(latency=-0.15)
    _, findings, _ = check(messages(scenario), DRIVE.landmark_map)
    flags = tmp_path / "bag", "--map", tmp_path / "map.yaml", "--output", tmp_path
    main(["replay", *map(str, flags)])
    console, page = capsys.readouterr().err, html.unescape((tmp_path / "report.html").read_text())
    listed = json.loads((tmp_path / "summary.json").read_text())["findings"]
    assert [each["cause"] for each in listed] == ["laser latency", "landmarks moved"]
    assert [each["message"] for each in listed] == findings
    assert console.splitlines() == [f"warning: {finding}" for finding in findings]
    assert re.findall(r'<li class="warn">(.*)</li>', page) == findings


def test_a_real_room_with_no_landmarks_suits_walls(check):
    status, (finding,), _ = check(None, None, shared("bags/turtlebot3_real"))
    assert status == 1
    assert finding.startswith("The site suits walls, not posts")


@pytest.mark.parametrize("has_poles", [True, False])
def test_plain_poles_are_told_from_the_legs_of_passers_by(check, has_poles):
    scenario = replace(make_scenario("cheap_lidar"), duration=10.0)
    people = layout.crowd(layout.Area(-3.0, -3.0, 3.0, 3.0), 2, np.random.default_rng(0))
    site = replace(scenario.site, landmarks=scenario.site.landmarks * has_poles, people=people)
    _, findings, _ = check(messages(replace(scenario, site=site)))
    assert ["suits walls" in finding for finding in findings] == [True] * (not has_poles)


def test_a_map_alone_is_checked(check):
    assert check(None, DRIVE.landmark_map)[:2] == (0, [])
    status, (finding,), _ = check(None, make_scenario("lattice").landmark_map)
    assert status == 1
    assert "give an initial pose" in finding


@pytest.mark.parametrize(
    ("words", "message"),
    [([], "Give a BAG"), (["absent"], "absent does not exist"), (["--map", "no.yaml"], "no.yaml")],
)
def test_unusable_input_gets_one_message_and_status_2(check, words, message):
    status, _, printed = check(None, None, *words)
    (line,) = printed.splitlines()
    assert status == 2
    assert message in line


def test_a_topic_that_was_named_and_is_absent_is_unusable_input(check):
    status, _, printed = check(messages(DRIVE)[:50], None, "--scan-topic", "/front")
    assert status == 2
    assert "Choose from /scan" in printed


@pytest.mark.parametrize("name", ["car_park", "gazebo_poles", "warehouse_reflectors", "woods"])
def test_the_recordings_and_their_maps_have_no_finding(check, name):
    assert check(None, None, shared(f"recordings/{name}/bag"))[:2] == (0, [])
    assert check(None, None, "--map", shared(f"recordings/{name}/map.yaml"))[:2] == (0, [])


def test_the_two_mounts_of_a_real_robot_are_found(check):
    status, findings, _ = check(None, None, shared("bags/neato_ros1.bag"))
    assert status == 1
    assert "'base_laser_link' different transforms" in findings[0]
