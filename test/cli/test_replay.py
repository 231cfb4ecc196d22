import csv
import json
import math
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from ekf_localizer.bags.recording import write_recording
from ekf_localizer.cli.main import main
from ekf_localizer.landmarks.map_file import format_map, load_map
from ekf_localizer.messages.memory import write_state
from ekf_localizer.parameters.definitions import Parameters
from test.bags.bags import write_bag
from test.messages import build
from test.messages.drive import SCENARIO, messages, new_pipeline, run_of
from test.shared_data import shared

SHORT = replace(SCENARIO, duration=3.0)
START = ["--initial-pose", *SHORT.initial_pose]
HEADER = "t,x,y,yaw,cov_x_x,cov_x_y,cov_x_yaw,cov_y_y,cov_y_yaw,cov_yaw_yaw,state"


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recording")
    write_recording(SHORT, folder)
    return folder


def replay(bag, map_file, output, *more, report=False):
    words = ["replay", bag, "--map", map_file, "--output", output, *more]
    return main([*map(str, words), *([] if report else ["--no-report"])])


def replay_of(recording, output, *more):
    return replay(recording / "bag", recording / "map.yaml", output, *more)


def summary_in(folder):
    return json.loads((folder / "summary.json").read_text(encoding="utf-8"))


def rows_in(folder):
    return list(csv.DictReader((folder / "poses.csv").read_text().splitlines()))


def test_replay_writes_the_poses_and_scores_them(recording, tmp_path, capsys):
    assert replay_of(recording, tmp_path, *START, "--truth", recording / "truth.csv") == 0

    rows, summary = rows_in(tmp_path), summary_in(tmp_path)
    assert ",".join(rows[0]) == HEADER
    assert (len(rows), rows[-1]["state"]) == (151, "tracking")
    t, x, y, yaw = (float(rows[-1][name]) for name in ("t", "x", "y", "yaw"))
    assert (x, y, yaw) == pytest.approx(SHORT.pose_at(t), abs=0.03)
    tum = [t, x, y, 0, 0, 0, math.sin(yaw / 2), math.cos(yaw / 2)]
    np.testing.assert_allclose(np.loadtxt(tmp_path / "trajectory.tum")[-1], tum, atol=1e-6)
    accuracy = summary["accuracy"]
    assert accuracy["position_rmse"] < 0.03
    assert "odometry.speed_scale" in summary["calibration"]
    assert f"RMSE {accuracy['position_rmse']:.4f} m" in capsys.readouterr().out


@pytest.mark.parametrize("report", [True, False])
def test_there_is_a_report_unless_it_is_declined(recording, tmp_path, report):
    assert replay(recording / "bag", recording / "map.yaml", tmp_path, *START, report=report) == 0
    pages = [page.read_text(encoding="utf-8") for page in tmp_path.glob("report.html")]
    assert ["<h1>Localized</h1>" in page for page in pages] == [True] * report


def test_an_initial_pose_in_the_bag_is_honoured(recording, tmp_path):
    stream = [("initialpose", build.initial_pose(SHORT.initial_pose)), *messages(SHORT)]
    replay(write_bag(tmp_path / "bag", stream), recording / "map.yaml", tmp_path / "by topic")
    replay_of(recording, tmp_path / "by flag", *START)
    assert rows_in(tmp_path / "by topic") == rows_in(tmp_path / "by flag")


def test_two_lidars_on_two_topics_are_both_used(recording, tmp_path):
    (front,) = SHORT.lidars
    rear = replace(front, frame="rear", mount=front.mount._replace(x=-0.3, yaw=3.0), rate=5.0)
    stream = [
        (message.header.frame_id if topic == "scan" else topic, message)
        for topic, message in messages(replace(SHORT, lidars=(front, rear)))
    ]
    bag, flags = write_bag(tmp_path / "bag", stream), ("--scan-topic=laser", "--scan-topic=rear")
    assert replay(bag, recording / "map.yaml", tmp_path, *START, *flags) == 0
    assert summary_in(tmp_path)["scans"] > 40


def test_a_state_file_is_read_and_never_written(recording, tmp_path):
    state, pipeline = tmp_path / "state.json", new_pipeline()
    run_of(messages()[:4], pipeline)
    landmark_map = load_map(recording / "map.yaml")
    write_state(pipeline.memory(), landmark_map, Parameters(state_file=str(state)))
    saved = state.read_bytes()
    assert replay_of(recording, tmp_path / "out", "-p", f"state_file:={state}") == 0
    assert "searching" not in summary_in(tmp_path / "out")["seconds_in_state"]
    assert state.read_bytes() == saved


def room(width=80):
    types, cells = build.STORE.types, np.pad(np.zeros((60, width), np.int8), 1, constant_values=100)
    origin = build.odometry(1.0, frames=("map", ""))
    info = types["nav_msgs/msg/MapMetaData"](
        origin.header.stamp, 0.05, width + 2, 62, origin.pose.pose
    )
    return types["nav_msgs/msg/OccupancyGrid"](origin.header, info, cells.ravel())


@pytest.mark.parametrize("first_only", [False, True])
def test_later_grids_in_the_bag_are_followed_as_by_the_node(tmp_path, monkeypatch, first_only):
    stream = messages(replace(SHORT, blind=(0.0, 9.0)))  # Or the yard would contradict the room.
    bad, widths = replace(room(), data=np.zeros(3, np.int8)), []
    stream = [("map", room()), *stream[:50], ("map", room(120)), *stream[50:99], ("map", bad)]
    monkeypatch.setattr(
        "ekf_localizer.report.page.write_report",
        lambda _, run, *__: widths.append(round(run.landmark_map.extent[1, 0])),
    )
    words = [write_bag(tmp_path / "bag", stream), "--output", tmp_path, "--initial-pose", 1, 1, 0]
    main(["replay", *map(str, words), "-p", f"first_map_only:={first_only}"])
    assert widths == [4 if first_only else 6]
    assert ("unusable map" in summary_in(tmp_path)["dropped"]) is not first_only
    assert len(rows_in(tmp_path)) == sum(topic == "odom" for topic, _ in stream)


def test_with_no_map_named_the_bags_grid_is_used(tmp_path, capsys):
    for name, first in (("with", [("map", room())]), ("without", [])):
        bag = write_bag(tmp_path / name, first + messages()[:50])
        words = [bag, "--output", tmp_path / "out", "--no-report", "--initial-pose", 1, 1, 0]
        assert (main(["replay", *map(str, words)]) == 2) is (name == "without")
    assert "no grid on 'map'" in capsys.readouterr().err
    assert summary_in(tmp_path / "out")["poses"]


@pytest.mark.parametrize("site", ["map.yaml", "grid.yaml"])
def test_an_agv_with_odometry_and_mounts_on_tf_is_tracked_with_only_its_scan_named(tmp_path, site):
    bag, map_file = shared("bags/agv_ros1.bag"), shared(f"recordings/agv_hall/{site}")
    more = "--scan-topic", "/driver_laser_navigation/laser_scan", "--truth", "/pose_ground_truth"
    assert replay(bag, map_file, tmp_path, *more) == 0
    assert summary_in(tmp_path)["accuracy"]["position_rmse"] < 0.015
    assert summary_in(tmp_path)["accuracy"]["available"] > 0.99


def test_with_no_pose_the_header_stands_alone_and_the_cause_is_given(recording, tmp_path, capsys):
    bag = write_bag(tmp_path / "bag", messages(SHORT)[1:])
    assert replay(bag, recording / "map.yaml", tmp_path) == 1
    assert (tmp_path / "poses.csv").read_text() == HEADER + "\n"
    assert "'base_link' to the sensor frame 'laser'" in capsys.readouterr().err
    assert summary_in(tmp_path)["dropped"] == {"no transform to the sensor": 30}


def test_what_the_folder_held_is_kept_and_a_repeat_adds_nothing(recording, tmp_path):
    (tmp_path / "poses.csv").write_text("yesterday's")
    (tmp_path / "map.yaml").write_text(format_map(SHORT.landmark_map))
    assert replay_of(recording, tmp_path, *START) == 0
    after_one = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
    assert replay_of(recording, tmp_path, *START) == 0
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == after_one
    assert after_one["poses.csv.1.bak"] == b"yesterday's"
    assert after_one["map.yaml"].decode() == format_map(SHORT.landmark_map)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_in_mid_run_loses_nothing_and_shows_no_traceback(recording, tmp_path, name):
    (tmp_path / "poses.csv").write_text("yesterday's")
    script = (
        "import signal, sys; from ekf_localizer.cli.main import main\n"
        "from ekf_localizer.messages.pipeline import Pipeline\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"Pipeline.on_scan = lambda *_: signal.raise_signal(signal.{name})\n"
        "sys.exit(main())"
    )
    arguments = ["replay", recording / "bag", "--map", recording / "map.yaml", "--output", tmp_path]
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )
    assert abs(done.returncode) % 128 == signal.Signals[name]
    assert "Traceback" not in done.stderr
    assert [file.read_text() for file in tmp_path.iterdir()] == ["yesterday's"]


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
@pytest.mark.parametrize("step", ["shutil.move", "shutil.copymode"])
def test_a_signal_while_it_writes_leaves_all_files_new(recording, tmp_path, name, step):
    files = ["poses.csv", "summary.json", "trajectory.tum"]
    for file in files:
        (tmp_path / file).write_text("yesterday's")
    script = (
        "import shutil, signal, sys; from ekf_localizer.cli.main import main\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"{step} = lambda *paths, go={step}: (signal.raise_signal(signal.{name}), go(*paths))\n"
        "sys.exit(main())"
    )
    arguments = [recording / "bag", "--map", recording / "map.yaml", "--output", tmp_path]
    done = subprocess.run([sys.executable, "-c", script, "replay", *arguments, "--no-report"])
    assert abs(done.returncode) % 128 == signal.Signals[name]
    is_old = {file.name: file.read_text() == "yesterday's" for file in tmp_path.iterdir()}
    assert is_old == dict.fromkeys(files, False) | {f"{file}.1.bak": True for file in files}


def test_a_file_that_cannot_be_written_leaves_all_files_old(recording, tmp_path):
    (tmp_path / "poses.csv").write_text("yesterday's")
    (tmp_path / "summary.json").mkdir()
    assert replay_of(recording, tmp_path, *START) == 2
    assert sorted(file.name for file in tmp_path.iterdir()) == ["poses.csv", "summary.json"]
    assert (tmp_path / "poses.csv").read_text() == "yesterday's"


@pytest.mark.parametrize(
    ("more", "words"),
    [
        (["--map", "absent.yaml"], "absent.yaml"),
        (["--truth", "absent.csv"], "absent.csv"),
        (["--odom-topic", "/wheels"], "Choose from /odom"),
        (["--initial-pose", "1", "nan", "0"], "initial_pose.y"),
        (["-p", "wheelbase:=-1"], "wheelbase"),
        (["--output", __file__], "is a file"),
        (["--output", f"{__file__}/below"], "is a file"),
    ],
)
def test_unusable_input_gets_one_message_and_status_2(recording, tmp_path, capsys, more, words):
    assert replay_of(recording, tmp_path, *more) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("pose", [["-1e-3", "-2.", "-.5"], ["[-0.001,", "-2,", "-0.5]"]])
def test_an_initial_pose_may_be_typed_or_pasted_in_any_usual_way(recording, tmp_path, pose):
    replay_of(recording, tmp_path, "--initial-pose", *pose)
    assert [float(rows_in(tmp_path)[0][name]) for name in ("x", "y", "yaw")] == [-0.001, -2, -0.5]


def test_truth_on_another_clock_is_pointed_out(recording, tmp_path, capsys):
    (tmp_path / "truth.csv").write_text("t,x,y\n0,0,0\n3,0,0\n")
    replay_of(recording, tmp_path, *START, "--truth", tmp_path / "truth.csv")
    assert "from 0.000 to 3.000 and the bag from 1000.000" in capsys.readouterr().err


def test_a_turtlebot_in_gazebo_is_tracked_on_its_symmetric_map(tmp_path):
    bag, map_file = shared("bags/turtlebot3_gazebo"), shared("bags/turtlebot3_world.yaml")
    assert replay(bag, map_file, tmp_path, "--initial-pose", -2, -0.5, 0, "--truth", "/odom") == 0
    assert summary_in(tmp_path)["accuracy"]["position_rmse"] < 0.02


@pytest.mark.parametrize("name", ["turtlebot3_real", "neato_ros1.bag"])
@pytest.mark.parametrize("start", [[], ["--initial-pose", 0, 0, 0]])
def test_real_bags_with_no_landmarks_end_with_status_1_and_the_reason(tmp_path, name, start):
    assert (
        replay(shared(f"bags/{name}"), shared("bags/turtlebot3_world.yaml"), tmp_path, *start) == 1
    )
    assert summary_in(tmp_path)["verdict"].startswith("No pose was found: ")
