"""What outlasts a new map and a restart."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ekf_localizer.errors import InputError
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.results import State
from ekf_localizer.messages.memory import Anchor, Guess, read_state, write_state
from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.parameters.definitions import InitialPose, OdometryErrors, Parameters
from ekf_localizer.replay.run import STATES
from test.messages.build import initial_pose
from test.messages.drive import SCENARIO, accuracy, messages, new_pipeline, run_of

MAP = SCENARIO.landmark_map
OTHER_MAP = LandmarkMap(MAP.landmarks[1:])
SCALE = "odometry.speed_scale"


@pytest.fixture(scope="module")
def memory():
    pipeline = new_pipeline()
    run_of(messages(), pipeline)
    return pipeline.memory()


@pytest.fixture
def saved(memory, tmp_path):
    parameters = Parameters(state_file=str(tmp_path / "state.json"))
    write_state(memory, MAP, parameters)
    return parameters


def test_a_robot_that_was_moved_while_it_was_off_notices_and_finds_itself(saved):
    moved = replace(SCENARIO, route=replace(SCENARIO.route, start=0.7), duration=4.0)
    pipeline = Pipeline(MAP, saved)
    pipeline.restore(read_state(MAP, saved))
    stamps, poses, _, states = run_of(messages(moved), pipeline, moved).trajectory
    errors = np.hypot(*(poses - moved.truth(stamps))[:, :2].T)
    is_tracking = states == STATES.index(State.TRACKING)
    assert errors[0] > 3
    assert is_tracking[stamps > moved.start_stamp + 2].all()
    assert errors[is_tracking].max() < 0.05


def test_a_new_map_keeps_the_pose_and_the_calibration_also_through_tuning():
    stream, pipeline = messages(), new_pipeline()
    run_of(stream[:-100], pipeline)
    before = pipeline.memory().calibration
    for landmark_map in (OTHER_MAP, MAP):
        pipeline.change_map(landmark_map)
    run_of(stream[-100:-97], pipeline)
    pipeline.retune(replace(pipeline.parameters, laser_max_range=50.0))
    assert pipeline.localizer.learnt()[SCALE].value == pytest.approx(before[SCALE], abs=1e-4)
    assert accuracy(stream[-97:], pipeline).position_rmse < 0.03
    assert pipeline.localizer.state is State.TRACKING
    pipeline.retune(replace(pipeline.parameters, odometry=OdometryErrors(speed_scale=1.2)))
    assert pipeline.localizer.learnt()[SCALE].value == 1.2


def test_a_pose_that_comes_before_the_map_waits_for_it_and_wins_over_a_saved_one(memory):
    stream, pipeline = messages(), Pipeline(LandmarkMap([]), Parameters())
    pipeline.on_initial_pose(initial_pose(SCENARIO.initial_pose))
    assert not len(run_of(stream[:20], pipeline).trajectory.stamps)
    pipeline.change_map(MAP)
    pipeline.restore(memory)
    first = run_of(stream[20:25], pipeline).trajectory.poses[0]
    assert first == pytest.approx(SCENARIO.initial_pose, abs=0.05)


@pytest.mark.parametrize(
    ("now", "ahead"),
    [
        (Anchor(103.0, Pose(14.0), False), 4.0),
        (Anchor(103.0, Pose(), False), 0.0),
        (Anchor(900.0, Pose(14.0), False), 0.0),
        (Anchor(103.0, Pose(14.0), True), 0.0),
    ],
    ids=["ran on", "restarted", "long ago", "another source"],
)
def test_a_guess_moves_on_only_with_odometry_that_ran_on(now, ahead):
    guess = Guess(Pose(1.0, 2.0), None, Anchor(100.0, Pose(10.0), False))
    assert guess.at(now)[0] == pytest.approx((1.0 + ahead, 2.0, 0.0))


def test_the_file_gives_back_what_was_saved_and_stands_alone(memory, saved, tmp_path):
    write_state(memory, MAP, saved)
    calibration, guess = read_state(MAP, saved)
    assert calibration == memory.calibration
    assert (guess.pose, guess.anchor) == (memory.guess.pose, memory.guess.anchor)
    assert [path.name for path in tmp_path.iterdir()] == ["state.json"]


def test_what_the_user_has_set_since_wins(saved):
    changed = replace(
        saved,
        odometry=OdometryErrors(speed_scale=1.2),
        set_initial_pose=True,
        initial_pose=InitialPose(1.0),
    )
    calibration, guess = read_state(MAP, changed)
    assert set(read_state(MAP, saved).calibration) - set(calibration) == {SCALE}
    assert guess is None


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"ekf_localizer_state": 2}, "another version"),
        ({"map": ""}, "another map"),
        ({"calibration": {SCALE: float("nan")}}, "damaged"),
        ({"calibration": {SCALE: "1"}}, "damaged"),
        ({"guess": [[1e300, 0, 0], None, None]}, "damaged"),
        ({"guess": [[0, 0, 0], [1], None]}, "damaged"),
        ({"parameters": []}, "damaged"),
    ],
)
def test_an_unusable_file_is_ignored_with_the_reason(saved, change, words):
    path = Path(saved.state_file)
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=words):
        read_state(MAP, saved)


def test_a_file_cut_anywhere_is_damaged(saved):
    path = Path(saved.state_file)
    whole = path.read_bytes().strip()
    for length in range(0, len(whole), 37):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="damaged"):
            read_state(MAP, saved)


def test_another_file_at_that_path_is_kept(memory, saved, tmp_path):
    Path(saved.state_file).write_text("notes")
    for _ in range(2):
        write_state(memory, MAP, saved)
    assert (tmp_path / "state.json.ignored").read_text() == "notes"
