"""`imu_topic` in the commands that read bags."""

import json
import re
from dataclasses import replace

import pytest

from ekf_localizer.cli.main import main
from ekf_localizer.landmarks.map_file import format_map
from ekf_localizer.parameters.parameter_file import load_parameters
from ekf_localizer.simulation.sensors import Odometer
from test.bags.bags import write_bag, write_ros1_bag
from test.gyro import GYRO_BIAS
from test.messages.drive import SCENARIO, on, with_gyro
from test.shared_data import shared


@pytest.fixture
def run(tmp_path):
    def command(name, bag, *more, topic="/imu"):
        (tmp_path / "map.yaml").write_text(format_map(SCENARIO.landmark_map))
        words = [name, bag, "--map", tmp_path / "map.yaml", "-p", f"imu_topic:={topic}", *more]
        return main([*map(str, words), "--initial-pose", *map(str, SCENARIO.initial_pose)])

    return command


@pytest.mark.parametrize(("write", "name"), [(write_bag, "bag"), (write_ros1_bag, "old.bag")])
def test_replay_learns_the_gyro(run, tmp_path, write, name):
    assert (
        run("replay", write(tmp_path / name, with_gyro()), "--output", tmp_path, "--no-report") == 0
    )
    calibration = json.loads((tmp_path / "summary.json").read_text())["calibration"]
    assert calibration["gyro.bias"]["value"] == pytest.approx(-GYRO_BIAS, abs=0.003)


def test_calibrate_writes_the_gyros_bias(run, tmp_path):
    output = tmp_path / "params.yaml"
    assert run("calibrate", write_bag(tmp_path / "bag", with_gyro()), "--output", output) == 0
    assert load_parameters(output)[0].gyro.bias == pytest.approx(-GYRO_BIAS, abs=0.003)


def checked(bag, capsys):
    """Return the status and the output of a check with no map."""
    return main(["check", str(bag), "-p", "imu_topic:=imu"]), capsys.readouterr().out


def scale_and_bias(output):
    return list(map(float, re.search(r"scale (\S+) ± \S+ bias (\S+)", output).groups()))


def test_check_compares_the_gyro_with_the_wheels_also_across_a_gap(tmp_path, capsys):
    stream = with_gyro(replace(SCENARIO, duration=16.0, odometer=Odometer(steering_bias=0.0)))
    stream = [sent for n, sent in enumerate(stream) if sent[0] != "imu" or not 1500 < n < 1900]
    status, output = checked(write_bag(tmp_path / "bag", stream), capsys)
    scale, bias = scale_and_bias(output)
    assert status == 0
    assert scale == pytest.approx(1 / SCENARIO.odometer.turn_scale, abs=0.01)
    assert bias == pytest.approx(-GYRO_BIAS, abs=0.003)


@pytest.mark.parametrize(
    ("factor", "words"), [(-1, "which way up"), (57.3, "rad/s"), (0, "never changes")]
)
def test_check_names_a_gyro_that_is_inverted_in_degrees_or_dead(tmp_path, capsys, factor, words):
    stream = with_gyro()
    for message in on("imu", stream):
        message.angular_velocity.z *= factor
    status, output = checked(write_bag(tmp_path / "bag", stream), capsys)
    assert status == 1
    assert re.search(f"error: .*gyro.*{words}", output)


def test_check_finds_a_real_turtlebots_gyro_true_to_its_odometry(capsys):
    scale, bias = scale_and_bias(checked(shared("bags/turtlebot3_imu"), capsys)[1])
    assert scale == pytest.approx(1, abs=0.02)
    assert abs(bias) < 0.005


def test_check_names_a_missing_mount(run, tmp_path, capsys):
    assert run("check", write_bag(tmp_path / "bag", with_gyro()[1:])) == 1
    assert "to the IMU's frame 'imu'" in capsys.readouterr().out


@pytest.mark.parametrize(("topic", "is_noted"), [("imu/data", True), ("''", False)])
def test_without_that_topic_the_wheels_carry_on(run, tmp_path, capsys, topic, is_noted):
    bag = write_bag(tmp_path / "bag", with_gyro())
    assert run("replay", bag, "--output", tmp_path, "--no-report", topic=topic) == 0
    assert ("no Imu on imu_topic 'imu/data'. It has /imu" in capsys.readouterr().err) is is_noted
    assert "gyro.bias" not in (tmp_path / "summary.json").read_text()
