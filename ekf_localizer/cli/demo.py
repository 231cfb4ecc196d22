"""`ekf-localizer demo`."""

from __future__ import annotations

import argparse
import tempfile
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from rosbags.typesys import Stores, get_typestore
from tqdm import tqdm

from ekf_localizer.cli.nodes import node_process
from ekf_localizer.cli.replay import NO_POSE_FOUND, check_output_folder
from ekf_localizer.files import write_text
from ekf_localizer.landmarks.map_file import format_map
from ekf_localizer.localization.results import Estimate, State
from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.offline.bag_topics import Role
from ekf_localizer.offline.replay import replay
from ekf_localizer.offline.report.page import write_report
from ekf_localizer.offline.run import Recorder, Run
from ekf_localizer.offline.summary import describe, summarize, write_results
from ekf_localizer.offline.trajectory import Truth
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import Odometry
from ekf_localizer.ros.loopback import stay_on_loopback
from ekf_localizer.simulation.catalogue import make_scenario
from ekf_localizer.simulation.messages import MessageMaker
from ekf_localizer.simulation.scenario import Scenario

ROLES = {"tf_static": Role.STATIC_TF, "tf": Role.TF, "odom": Role.ODOMETRY, "scan": Role.SCAN}
STAMP_DIGITS = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("out/demo"),
        metavar="DIR",
        help="the folder for the results (default: %(default)s)",
    )


def run(arguments: argparse.Namespace) -> int:
    check_output_folder(arguments.output)
    scenario = make_scenario()
    pipeline = Pipeline(scenario.landmark_map, Parameters(wheelbase=scenario.wheelbase))
    record = replay_scenario(scenario, pipeline)
    if find_spec("rclpy"):
        print(f"A simulated car drives for {scenario.duration:.0f} s; the node follows over DDS.")
        record = _with_poses(record, scenario, _poses_of_live_node(scenario))
    else:
        print("There is no ROS (rclpy) here, so the same Localizer ran in this process.")
    summary = summarize(record, pipeline)
    write_results(arguments.output, record, summary)
    write_report(arguments.output, record, summary, "The demo: a simulated car in a yard")
    print(*describe(summary), f"The results are in {arguments.output}.", sep="\n")
    return 0 if summary.found_pose else NO_POSE_FOUND


def replay_scenario(scenario: Scenario, pipeline: Pipeline) -> Run:
    """Return the run in this process. It has the residuals, which no topic carries."""
    maker = MessageMaker(get_typestore(Stores.LATEST).types.__getitem__, np.float32)
    messages = ((topic, message) for _, topic, message in maker.stream(scenario))
    stamps = scenario.start_stamp + np.arange(0, scenario.duration, 1 / scenario.odometer.rate)
    return replay(messages, ROLES, pipeline, Truth(stamps, scenario.truth(stamps)))


def _poses_of_live_node(scenario: Scenario) -> list[Estimate]:
    from ekf_localizer.ros.demo import drive_node

    stay_on_loopback()
    with tempfile.TemporaryDirectory() as folder:
        map_file = Path(folder, "map.yaml")
        write_text(map_file, format_map(scenario.landmark_map))
        settings = ["-p", f"map_file:={map_file}", "-p", f"wheelbase:={scenario.wheelbase}"]
        layout = "{bar:40} {n:.0f} of {total:.0f} s"
        with (
            node_process(settings),
            tqdm(total=scenario.duration, bar_format=layout, leave=False, disable=None) as bar,
        ):
            return drive_node(scenario, lambda seconds: bar.update(seconds - bar.n))


def _with_poses(record: Run, scenario: Scenario, estimates: list[Estimate]) -> Run:
    """Return the run with these poses in place of its own."""
    by_stamp = {round(estimate.stamp, STAMP_DIGITS): estimate for estimate in estimates}
    recorder = Recorder(scenario.landmark_map)
    state = State.SEARCHING
    for reading in scenario.readings():
        if isinstance(reading, Odometry):
            estimate = by_stamp.get(round(reading.stamp, STAMP_DIGITS))
            state = estimate.state if estimate else state
            recorder.add_odometry(reading, state, estimate)
    live = recorder.finish(record.truth)
    return replace(
        live,
        scans=record.scans,
        residuals=record.residuals,
        unmatched=record.unmatched,
        learnt=record.learnt,
    )
