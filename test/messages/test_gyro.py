import math
from dataclasses import replace

import pytest
from scipy.spatial.transform import Rotation

from ekf_localizer.messages.diagnostics import Diagnostics
from ekf_localizer.messages.memory import still_valid
from ekf_localizer.readings import Gyro
from test.gyro import GYRO_BIAS
from test.messages.build import OPTICAL, imu, odometry, started_intake, tf
from test.messages.drive import SCENARIO, accuracy, new_pipeline, with_gyro

UPSIDE_DOWN = (math.pi, 0.0, 0.0)


def mounted(rpy=(0.0, 0.0, 0.0)):
    intake = started_intake()
    intake.on_tf(tf("base_link", "imu", (0.1, 0.2, 0.3), rpy), static=True)
    return intake


@pytest.mark.parametrize(
    "rpy", [(0, 0, 0), (0, 0, 2), UPSIDE_DOWN, OPTICAL, (0, math.pi / 2, 0), (0.4, -0.7, 2.5)]
)
def test_any_mounting_gives_the_rate_about_the_vertical_while_the_base_rocks(rpy):
    rates = Rotation.from_euler("xyz", rpy).inv().apply([0.3, -0.2, 0.5])
    assert mounted(rpy).on_imu(imu(100.01, rates)) == pytest.approx(Gyro(100.01, 0.5))


def test_a_mount_that_changes_is_followed():
    intake = mounted()
    assert intake.on_imu(imu(100.01, (0, 0, 0.5))).yaw_rate == 0.5
    intake.on_tf(tf("base_link", "imu", rpy=UPSIDE_DOWN), static=False)
    assert intake.on_imu(imu(100.02, (0, 0, 0.5))).yaw_rate == pytest.approx(-0.5)


@pytest.mark.parametrize("frame", ["", "base_link", "/base_link"])
def test_a_gyro_in_the_base_frame_or_in_none_needs_no_mount(frame):
    assert started_intake().on_imu(imu(100.01, (0, 0, 0.5), frame)) == (100.01, 0.5)


def test_a_gyro_of_one_axis_may_leave_the_others_nan():
    gyro = mounted((3.14, 0, 0)).on_imu(imu(100.01, (math.nan, math.nan, 0.5)))
    assert gyro.yaw_rate == pytest.approx(-0.5, abs=1e-5)


@pytest.mark.parametrize(
    ("message", "cause", "words"),
    [
        (imu(100.01, (0, 0, math.nan)), "impossible gyro rate", "nan"),
        (imu(100.01, (0, 0, -math.inf)), "impossible gyro rate", "inf"),
        (imu(100.01, (0, 0, 45.0)), "impossible gyro rate", "degrees"),
        (imu(100.01, variance=-1.0), "IMU without a gyro", "imu_topic"),
        (
            imu(100.01, frame="gyro"),
            "no transform to the gyro",
            "'base_link' to the IMU's frame 'gyro'",
        ),
        (imu(0.0), "zero stamp", "'gyro'"),
        (imu(5000.0), "stamp out of step", "one clock"),
    ],
)
def test_an_unusable_message_is_counted_by_its_cause_and_the_next_is_taken(message, cause, words):
    intake = mounted()
    assert intake.on_imu(message) is None
    assert intake.dropped == {cause: 1}
    assert words in intake.drop_findings[cause].message
    assert intake.on_imu(imu(100.02)) == (100.02, 0.0)


def test_a_jump_of_the_clock_is_not_blamed_on_the_gyro():
    intake = mounted()
    intake.on_odometry(odometry(10.0))
    assert intake.on_imu(imu(10.01)) is None
    intake.on_odometry(odometry(10.02))
    assert intake.on_imu(imu(10.03)) == (10.03, 0.0)
    assert not intake.dropped


def test_its_bias_is_learnt_and_its_mount_is_listened_for():
    pipeline = new_pipeline(imu_topic="imu")
    assert accuracy(with_gyro(), pipeline).position_rmse < 0.01
    assert pipeline.memory().calibration["gyro.bias"] == pytest.approx(-GYRO_BIAS, abs=0.003)
    assert ("base_link", "imu") in pipeline.wanted_links()
    assert not Diagnostics(pipeline, live=False).report().findings


def test_what_was_learnt_of_one_gyro_is_not_kept_for_another():
    learnt = {"gyro.bias": 0.02, "odometry.veer": 0.01}
    assert still_valid(learnt, {"imu_topic": "a"}, {"imu_topic": "a"}) == learnt
    assert still_valid(learnt, {"imu_topic": "a"}, {"imu_topic": "b"}) == {"odometry.veer": 0.01}


def test_it_carries_a_blind_vehicle_whose_wheels_misreport_a_turn():
    blind = replace(SCENARIO, duration=12.0, blind=(8.0, 12.0))
    stream = with_gyro(blind)
    for message in (message for topic, message in stream if topic == "odom"):
        message.pose = odometry(0.0).pose  # So that the twist is what counts.
        if message.header.stamp.sec >= blind.start_stamp + 8:
            message.twist.twist.angular.z *= 1.5
    wheels_alone = [sent for sent in stream if sent[0] != "imu"]
    aided, alone = (accuracy(each, scenario=blind) for each in (stream, wheels_alone))
    assert aided.position_rmse < 0.03 < alone.position_rmse / 3


def test_if_it_stops_the_wheels_carry_on_and_that_is_said():
    pipeline = new_pipeline(imu_topic="imu")
    assert accuracy(with_gyro(until=4.0), pipeline).position_rmse < 0.01
    (finding,) = Diagnostics(pipeline, live=False).report().findings
    assert "gyro" in finding.message
    assert "wheels" in finding.message
