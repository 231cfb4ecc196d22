"""`ekf-localizer demo`."""

from __future__ import annotations

import argparse
import tempfile
from importlib.util import find_spec
from pathlib import Path

from tqdm import tqdm

from ekf_localizer.cli.arguments import warn
from ekf_localizer.cli.nodes import node_process
from ekf_localizer.cli.replay import NO_POSE_FOUND, check_output_folder
from ekf_localizer.files.safe import staged_together, write_text
from ekf_localizer.landmarks.map_file import format_map
from ekf_localizer.localization.results import Estimate
from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.replay.replay import replay_scenario, with_poses
from ekf_localizer.replay.summary import describe, summarize, write_results
from ekf_localizer.report.page import write_report
from ekf_localizer.ros.launching import stay_on_loopback
from ekf_localizer.simulation.catalogue import make_scenario
from ekf_localizer.simulation.scenario import Scenario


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
    scenario = make_scenario("walled_yard")
    pipeline = Pipeline(scenario.landmark_map, Parameters(wheelbase=scenario.wheelbase))
    record = replay_scenario(scenario, pipeline)
    if find_spec("rclpy"):
        print(f"A simulated car drives for {scenario.duration:.0f} s; the node follows over DDS.")
        record = with_poses(record, scenario, _poses_of_live_node(scenario))
    else:
        print("There is no ROS (rclpy) here, so the same Localizer ran in this process.")
    summary = summarize(record, pipeline)
    with staged_together(arguments.output) as scratch:
        write_results(scratch, record, summary)
        write_report(scratch, record, summary, "The demo: a simulated car among walls and posts")
    warn(summary.findings)
    print(*describe(summary), f"The results are in {arguments.output}.", sep="\n")
    return 0 if summary.found_pose else NO_POSE_FOUND


def _poses_of_live_node(scenario: Scenario) -> list[Estimate]:
    from ekf_localizer.ros.simulator import drive_node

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
