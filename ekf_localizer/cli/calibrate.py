"""`ekf-localizer calibrate`."""

from __future__ import annotations

import argparse
from pathlib import Path

from ekf_localizer.bags.bag import open_bag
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
from ekf_localizer.files.safe import is_free_or_begins_with, write_text
from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.replay.calibration import (
    HEADING,
    LEAST_TRACKING,
    Calibration,
    calibrate,
    format_calibration,
)
from ekf_localizer.replay.replay import replay
from ekf_localizer.replay.run import Run
from ekf_localizer.replay.summary import summarize

NOTHING_LEARNT = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", type=Path, metavar="BAG", help=BAG_HELP)
    add_map_argument(parser)
    parser.add_argument(
        "--output",
        type=Path,
        required=True,
        metavar="PARAMS.yaml",
        help="the parameter file to write; an earlier one is kept as NAME.1.bak and so on",
    )
    add_parameter_arguments(parser)
    add_topic_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    given = read_parameters(arguments)
    if not is_free_or_begins_with(arguments.output, f"# {HEADING}"):
        raise InputError(f"{arguments.output} is not a calibration. Give --output another path.")

    with open_bag(arguments.bag) as bag:
        roles = read_roles(arguments, bag, given)
        landmark_map, _ = read_map(arguments, given, bag, roles)

        def drive(parameters: Parameters) -> tuple[Run, Pipeline]:
            pipeline = Pipeline(landmark_map, parameters)
            return replay(bag.messages(roles), roles, pipeline), pipeline

        calibration = calibrate(drive, given)
    warn(summarize(calibration.run, calibration.pipeline, bag.notes).findings)
    if not calibration.values:
        print(
            f"Nothing is written: the map confirmed the pose for under {LEAST_TRACKING:.0f} s. "
            "Check the map, or give --initial-pose."
        )
        return NOTHING_LEARNT
    write_text(arguments.output, format_calibration(calibration, given), overwrite=True)
    _show(calibration)
    print(f"Load {arguments.output} with --params, or with params_file:= at launch.")
    return 0


def _show(calibration: Calibration) -> None:
    width = max(map(len, calibration.values))
    for name, (value, std, determined) in calibration.values.items():
        if determined:
            print(f"{name:{width}} {value:8.4f} ± {std:.4f}")
    if calibration.undetermined:
        print(
            f"This drive could not determine {', '.join(calibration.undetermined)}. They keep "
            "their defaults. A longer one helps, with stops, several speeds and turns both ways."
        )
