"""`ekf-localizer replay`."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from ekf_localizer.bags.bag import Bag, open_bag
from ekf_localizer.cli.arguments import (
    BAG_HELP,
    add_map_argument,
    add_parameter_arguments,
    add_topic_arguments,
    read_map,
    read_parameters,
    read_roles,
    warn,
)
from ekf_localizer.errors import InputError
from ekf_localizer.files.safe import staged_together
from ekf_localizer.files.user_text import to_number
from ekf_localizer.messages.memory import read_state
from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.replay.evaluation import load_truth
from ekf_localizer.replay.replay import replay
from ekf_localizer.replay.run import Truth
from ekf_localizer.replay.summary import describe, summarize, write_results

NO_POSE_FOUND = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", type=Path, metavar="BAG", help=BAG_HELP)
    add_map_argument(parser)
    parser.add_argument(
        "--output",
        type=Path,
        required=True,
        metavar="DIR",
        help="the folder for the results; earlier ones are kept as NAME.1.bak and so on",
    )
    parser.add_argument("--no-report", action="store_true", help="leave out report.html")
    _add_truth_arguments(parser)
    add_parameter_arguments(parser)
    add_topic_arguments(parser)


def _add_truth_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("truth", "Used only to score; the filter never sees it.")
    group.add_argument(
        "--truth",
        metavar="FILE_OR_TOPIC",
        help="a CSV file with t,x,y,yaw, a TUM file, or a topic of poses in the map frame",
    )
    group.add_argument(
        "--truth-offset",
        nargs=2,
        default=(0, 0),
        metavar=("X", "Y"),
        help="the point that it follows, such as a GPS antenna, in the base frame",
    )
    group.add_argument("--truth-std", default=0, metavar="METRES", help="its own error in x and y")


def run(arguments: argparse.Namespace) -> int:
    parameters = read_parameters(arguments)
    check_output_folder(arguments.output)

    with open_bag(arguments.bag) as bag:
        roles = read_roles(arguments, bag, parameters)
        landmark_map, map_name = read_map(arguments, parameters, bag, roles)
        pipeline = Pipeline(landmark_map, parameters)
        if parameters.state_file:  # Never written here: it may be a robot's.
            try:
                saved = read_state(landmark_map, parameters)
                pipeline.restore(saved._replace(guess=None) if arguments.initial_pose else saved)
                warn([f"Starting from the state file {parameters.state_file}."])
            except InputError as error:
                bag.notes.append(str(error))
        truth = _read_truth(arguments, bag) if arguments.truth else None
        record = replay(bag.messages(roles), roles, pipeline, truth)
    summary = summarize(record, pipeline, bag.notes)
    with staged_together(arguments.output) as scratch:
        write_results(scratch, record, summary)
        if not arguments.no_report:
            from ekf_localizer.report.page import write_report  # matplotlib is slow to load.

            write_report(scratch, record, summary, f"{arguments.bag} on {map_name}")

    warn(summary.findings)
    print(*describe(summary), f"The results are in {arguments.output}.", sep="\n")
    return 0 if summary.found_pose else NO_POSE_FOUND


def check_output_folder(folder: Path) -> None:
    """Refuse now what would otherwise fail after the whole bag."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file. Give --output a folder.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"You may not write to {nearest}. Give --output another folder.")


def _read_truth(arguments: argparse.Namespace, bag: Bag) -> Truth:
    ahead, left = (
        to_number("--truth-offset", value, -100, 100) for value in arguments.truth_offset
    )
    std = to_number("--truth-std", arguments.truth_std, 0, 100)
    return load_truth(arguments.truth, bag)._replace(offset=(ahead, left), std=std)
