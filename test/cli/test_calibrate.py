import json
from dataclasses import replace

import pytest

from ekf_localizer.bags.recording import write_recording
from ekf_localizer.cli.main import main
from ekf_localizer.parameters.parameter_file import load_parameters
from ekf_localizer.simulation.catalogue import make_scenario

DRIVE = replace(make_scenario("yard", 1), duration=14.0).with_lidar(latency=0.2, range_bias=0.02)


def run(command, recording, output, *more):
    words = [command, recording / "bag", "--map", recording / "map.yaml", "--output", output, *more]
    return main(list(map(str, words)))


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recording")
    write_recording(DRIVE, folder)
    return folder


@pytest.fixture(scope="module")
def calibration(recording):
    path = recording / "params.yaml"
    start = "--initial-pose", *DRIVE.initial_pose
    assert run("calibrate", recording, path, "-p", "wheelbase:=0.6", *start) == 0
    return path


def test_the_file_holds_the_simulated_errors_and_the_users_settings_but_no_pose(calibration):
    parameters, notes = load_parameters(calibration)
    assert not notes
    assert parameters.odometry.turn_scale == pytest.approx(DRIVE.odometer.turn_scale, abs=0.015)
    assert parameters.sensors["laser"].latency == pytest.approx(0.2, abs=0.01)
    assert parameters.sensors["laser"].range_bias == pytest.approx(0.02, abs=0.003)
    assert parameters.wheelbase == 0.6
    assert not parameters.set_initial_pose


def test_walls_calibrate_the_odometry_and_no_drive_is_asked_for_what_they_cannot(tmp_path, capsys):
    hall = replace(make_scenario("hall", 1), duration=10.0)
    write_recording(hall, tmp_path)
    flags = "-p", "wheelbase:=0.6", "--initial-pose", *hall.initial_pose
    assert run("calibrate", tmp_path, tmp_path / "params.yaml", *flags) == 0
    odometry = load_parameters(tmp_path / "params.yaml")[0].odometry
    # The drive keeps near 1 m/s, so it shows the sum of these two far better than either.
    at_that_speed = odometry.speed_scale + odometry.speed_bias
    assert at_that_speed == pytest.approx(hall.odometer.speed_scale, abs=0.005)
    assert "range_" not in capsys.readouterr().out


def test_replay_is_more_accurate_with_the_file(recording, calibration, tmp_path):
    def error(*more):
        assert (
            run(
                "replay",
                recording,
                tmp_path,
                "--no-report",
                "--truth",
                recording / "truth.csv",
                *more,
            )
            == 0
        )
        return json.loads((tmp_path / "summary.json").read_bytes())["accuracy"]["position_rmse"]

    assert error("--params", calibration) < error() / 2


def test_what_a_parked_vehicle_cannot_tell_is_said_and_left_unset(tmp_path, capsys):
    write_recording(replace(make_scenario("parked"), duration=6.0), tmp_path)
    assert run("calibrate", tmp_path, tmp_path / "params.yaml") == 0
    assert "could not determine odometry.speed_scale" in capsys.readouterr().out
    parameters, _ = load_parameters(tmp_path / "params.yaml")
    assert parameters.odometry == type(parameters.odometry)()
    assert parameters.sensors["laser"].latency is None


def test_nothing_is_written_for_the_map_of_another_site(recording, tmp_path):
    (tmp_path / "other.yaml").write_text("landmarks: [{x: 500, y: 0}]")
    assert (
        run("calibrate", recording, tmp_path / "params.yaml", "--map", tmp_path / "other.yaml") == 1
    )
    assert not (tmp_path / "params.yaml").exists()


def test_a_file_that_is_no_calibration_is_not_replaced(recording):
    before = (recording / "map.yaml").read_bytes()
    assert run("calibrate", recording, recording / "map.yaml") == 2
    assert (recording / "map.yaml").read_bytes() == before
