"""The files that the launch files pass on, checked without launch."""

from dataclasses import replace
from pathlib import Path

import yaml

from ekf_localizer.landmarks.map_file import load_map
from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.parameters.parameter_file import load_parameters
from ekf_localizer.replay.replay import replay_scenario
from ekf_localizer.replay.summary import summarize
from ekf_localizer.simulation.catalogue import make_scenario

CONFIG = Path(__file__).resolve().parents[2] / "config"


def test_the_parameter_file_holds_the_defaults():
    assert load_parameters(CONFIG / "params.yaml") == (Parameters(), [])


def test_a_car_finds_itself_among_the_landmarks_of_the_example_map():
    landmark_map, yard = load_map(CONFIG / "example_map.yaml"), make_scenario()
    yard = replace(yard, duration=10.0, site=replace(yard.site, landmarks=landmark_map.landmarks))
    pipeline = Pipeline(landmark_map, Parameters(wheelbase=yard.wheelbase))
    accuracy = summarize(replay_scenario(yard, pipeline), pipeline).accuracy
    assert accuracy.available > 0.9
    assert accuracy.position_rmse < 0.02


def test_rviz_uses_the_topics_of_the_node_in_its_own_namespace():
    view = yaml.safe_load((CONFIG / "localizer.rviz").read_text())["Visualization Manager"]
    parts = [*view["Displays"], *view["Tools"]]
    topics = {part["Topic"]["Value"] for part in parts if "Topic" in part}
    assert topics == {"scan", "pose", "landmarks/markers", "initialpose"}
