from dataclasses import replace

import pytest

from ekf_localizer.geometry import Pose
from ekf_localizer.messages.diagnostics import Diagnostics
from ekf_localizer.messages.findings import Level
from ekf_localizer.simulation.scenario import Move
from test.messages.build import cloud, initial_pose, scan
from test.messages.drive import SCENARIO, messages, new_pipeline, on, run_of

SHORT = replace(SCENARIO, duration=3.0)


def watched(stream, **parameters):
    """Return a pipeline that has had the messages, and diagnostics that began at 0 s."""
    pipeline = new_pipeline(**parameters)
    diagnostics = Diagnostics(pipeline)
    diagnostics.report(0.0)
    run_of(stream, pipeline)
    for message in on("tf", stream):
        pipeline.on_tf(message, static=False)
    return pipeline, diagnostics


def without(topics):
    return [sent for sent in messages(SHORT) if sent[0] not in topics.split()]


def problems(report):
    return {finding.cause: finding.message for finding in report.findings if finding.level}


def test_a_healthy_run_has_its_figures_and_no_problem():
    report = watched(messages(SHORT))[1].report(4.0)
    assert report.level is Level.OK
    assert report.values["state"] == "tracking"
    assert (report.values["odometry rate (Hz)"], report.values["laser rate (Hz)"]) == (
        "50.0",
        "10.0",
    )
    assert float(report.values["match rate"]) > 0.5
    assert 0 < float(report.values["position std (m)"]) < 0.05
    assert "odometry.speed_scale" in report.values


@pytest.mark.parametrize(
    ("topic", "cause"),
    [
        ("odom tf", "no odometry"),
        ("scan", "no scans"),
        ("tf_static", "no transform to the sensor"),
        ("tf", "no odom → base"),
    ],
)
def test_a_missing_input_is_named_within_four_seconds(topic, cause):
    assert cause in problems(watched(without(topic))[1].report(4.0))


def test_inputs_are_given_a_moment_to_connect():
    assert not problems(watched([])[1].report(1.0))


def test_odom_to_base_is_not_missed_when_the_node_sends_it():
    assert not problems(watched(without("tf"), publish_odom_tf=True)[1].report(4.0))


def test_inputs_that_fall_silent_are_named_with_their_age():
    _, diagnostics = watched(messages(SHORT))
    diagnostics.report(4.0)
    report = diagnostics.report(7.0)
    assert set(problems(report)) == {"odometry is silent", "laser is silent"}
    assert (report.level, report.values["laser age (s)"]) == (Level.ERROR, "3.0")


def test_a_drop_is_a_problem_for_a_while_and_counted_for_good():
    pipeline, diagnostics = watched(messages(SHORT))
    pipeline.on_scan(scan(1003.0, []))
    assert "empty scan" in problems(diagnostics.report(4.0))
    later = diagnostics.report(60.0)
    assert "empty scan" not in problems(later)
    assert later.values["dropped: empty scan"] == "1"


def test_a_frozen_scan_is_named():
    stream = messages()
    for later in on("scan", stream)[41:]:
        frozen = on("scan", stream)[40]
        later.ranges, later.intensities = frozen.ranges, frozen.intensities
    assert "repeat" in problems(watched(stream)[1].report(9.0))["repeated scan"]


def test_an_initial_pose_in_another_frame_is_refused_with_both_frames():
    pipeline, diagnostics = watched([], set_initial_pose=False)
    assert not pipeline.on_initial_pose(initial_pose(Pose(), frame="odom"))
    message = problems(diagnostics.report(1.0))["initial pose in another frame"]
    assert "'odom'" in message
    assert "'map'" in message


def test_a_moved_landmark_is_named():
    start = SCENARIO.pose_at(1004.0)
    nearest = SCENARIO.landmark_map.landmarks[SCENARIO.landmark_map.tree.query(start[:2])[1]]
    scenario = replace(SCENARIO, moved=(Move(nearest.id, 0.4, 0.0),))
    report = watched(messages(scenario))[1].report(9.0)
    assert f"{nearest.id} by 0.4" in problems(report)["landmarks moved"]


def test_ids_that_the_map_lacks_are_named_as_a_cause():
    pipeline, diagnostics = watched(without("scan"), set_initial_pose=False)
    pipeline.on_observations(cloud(SHORT.start_stamp + 2.9, [(2.0, 1.0, 0.0)], ids=[999]))
    assert "not in the map" in problems(diagnostics.report(4.0))["unknown landmark id"]
