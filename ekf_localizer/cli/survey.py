"""`ekf-localizer survey`."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ekf_localizer.bags.bag import MapFrameIntake, open_bag, read_readings
from ekf_localizer.cli.arguments import (
    BAG_HELP,
    add_parameter_arguments,
    add_topic_arguments,
    read_parameters,
    read_roles,
    warn,
)
from ekf_localizer.errors import InputError
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.landmarks.map_file import load_map_and_grid
from ekf_localizer.messages.diagnostics import drop_findings, input_findings
from ekf_localizer.messages.intake import Intake
from ekf_localizer.report.survey_files import SurveyFiles
from ekf_localizer.survey.drive import NoLandmarksError
from ekf_localizer.survey.result import Survey
from ekf_localizer.survey.surveyor import survey_readings

NO_LANDMARKS = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", type=Path, metavar="BAG", help=BAG_HELP)
    parser.add_argument(
        "--output",
        type=Path,
        required=True,
        metavar="MAP.yaml",
        help="the map to write; its picture goes beside it, as MAP.png",
    )
    parser.add_argument(
        "--map",
        type=Path,
        metavar="EXISTING",
        help="a map or grid to bring up to date; its frame, walls, ids and names are kept",
    )
    parser.add_argument("--reflectors-only", action="store_true", help="add no plain poles")
    parser.add_argument(
        "--align-to-tf",
        action="store_true",
        help="fit the map to the map frame in the bag's TF, to line it up with a Nav2 grid",
    )
    parser.add_argument("--poses", type=Path, metavar="POSES.csv", help="also write the path")
    parser.add_argument(
        "--force", action="store_true", help="replace files, keeping the old ones as NAME.1.bak"
    )
    add_parameter_arguments(parser)
    add_topic_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.align_to_tf and (arguments.map or arguments.initial_pose):
        raise InputError(
            "--align-to-tf sets the map's frame, and so do --map and --initial-pose. "
            "Give it without them."
        )
    files = SurveyFiles.claim(arguments.output, arguments.poses, arguments.force)
    existing, grid = load_map_and_grid(arguments.map) if arguments.map else (None, None)
    if grid and os.path.realpath(grid.image) in map(os.path.realpath, files.paths):
        raise InputError(f"{grid.image} is the grid's image. Give --output another name.")
    try:
        result = _survey(arguments, existing)
    except NoLandmarksError as error:
        print(error, file=sys.stderr)
        return NO_LANDMARKS
    except MemoryError as error:
        raise InputError(
            "There is too little memory for a site of this size. Survey it in parts, and extend "
            "the first part's map with --map."
        ) from error
    files.write(result)
    warn(result.notes)
    print(*_describe(result), f"Wrote {', '.join(map(str, files.paths))}.", sep="\n")
    return 0


def _survey(arguments: argparse.Namespace, existing: LandmarkMap | None) -> Survey:
    parameters = read_parameters(arguments)
    intake = MapFrameIntake(parameters) if arguments.align_to_tf else Intake(parameters)
    with open_bag(arguments.bag) as bag:
        try:
            readings = read_readings(bag, read_roles(arguments, bag, parameters), intake)
            result = survey_readings(readings, parameters, existing, arguments.reflectors_only)
        finally:  # These may be why there is nothing to survey.
            warn([*bag.notes, *input_findings(intake), *drop_findings(intake, intake.dropped)])
    return result.aligned_to(intake.path()) if isinstance(intake, MapFrameIntake) else result


def _describe(result: Survey) -> Iterator[str]:
    landmark_map, changes, path, *_ = result
    added = [new for old, new in changes if new and not old]
    distance = np.hypot(*np.diff(path.poses[:, :2], axis=0).T).sum()
    yield f"Followed {distance:,.0f} m of driving in {np.ptp(path.times):,.0f} s."
    if landmark_map.walls:
        yield f"Kept the {len(landmark_map.walls):,} walls of the existing map."
    if is_upkeep := len(landmark_map) > len(added) or len(changes) > len(added):
        kept = len(landmark_map) - sum(new is not None for _, new in changes)
        yield f"Kept {kept:,} landmarks of the existing map as they were."
        yield from map(str, changes)
    yield (
        f"Found {len(added):,} {'new ' if is_upkeep else ''}landmarks, of which "
        f"{sum(bool(landmark.reflective) for landmark in added):,} are reflective."
    )
    if stds := [1000 * landmark.std for landmark in added if landmark.std]:
        yield f"Their median std is {np.median(stds):.0f} mm, and the largest {max(stds):.0f} mm."
