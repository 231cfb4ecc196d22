"""`ekf-localizer survey`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ekf_localizer.arrays import Floats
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
from ekf_localizer.geometry import wrap
from ekf_localizer.landmarks.map_file import load_map
from ekf_localizer.localization.results import State
from ekf_localizer.messages.diagnostics import input_findings
from ekf_localizer.messages.intake import Intake
from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.replay.replay import replay
from ekf_localizer.replay.run import STATES, Trajectory
from ekf_localizer.replay.sweeps import is_tight
from ekf_localizer.report.survey_files import SurveyFiles
from ekf_localizer.survey.drive import NoLandmarksError, gather
from ekf_localizer.survey.result import Survey
from ekf_localizer.survey.surveyor import survey

NO_LANDMARKS = 1
LEAP = 0.5  # m and rad from one pose to the next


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
        help="a map to extend, whose frame, walls, landmarks and ids are kept",
    )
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
    try:
        result = _survey(arguments)
    except NoLandmarksError as error:
        print(error, file=sys.stderr)
        return NO_LANDMARKS
    files.write(result)
    warn(result.notes)
    print(*_describe(result), f"Wrote {', '.join(map(str, files.paths))}.", sep="\n")
    return 0


def _survey(arguments: argparse.Namespace) -> Survey:
    parameters = read_parameters(arguments)
    existing = load_map(arguments.map) if arguments.map else None
    intake = MapFrameIntake(parameters) if arguments.align_to_tf else Intake(parameters)
    with open_bag(arguments.bag) as bag:
        try:
            roles = read_roles(arguments, bag, parameters)
            drive = gather(read_readings(bag, roles, intake))
        finally:  # These may be why there is nothing to survey.
            findings = [*input_findings(intake), *intake.drop_findings.values()]
            warn([*bag.notes, *(finding.message for finding in findings)])
        if existing and not len(existing):  # No landmark ties the survey to it.
            run = replay(bag.messages(roles), roles, Pipeline(existing, parameters))
            path = _path_by_walls(run.trajectory)
            return survey(drive, parameters).among(existing, path)
    if isinstance(intake, MapFrameIntake):
        path = intake.path()
        return survey(drive, parameters).aligned_to(path)
    return survey(drive, parameters, existing)


def _path_by_walls(trajectory: Trajectory) -> Floats:
    """Return rows of t, x, y and yaw, where the walls fix the pose in every direction."""
    stamps, poses, covariances, states = trajectory
    # A confirmation vouches for the poses that led up to it, back to the last leap.
    steps = np.diff(poses, axis=0, prepend=poses[:1])
    legs = (np.hypot(steps[:, 0], steps[:, 1]) + np.abs(wrap(steps[:, 2])) > LEAP).cumsum()
    confirmed = np.flatnonzero(np.isin(legs, legs[states == STATES.index(State.TRACKING)]))
    rows = [row for row in confirmed if is_tight(covariances[row])]
    if not rows:
        raise InputError(
            "The drive cannot be placed among the walls of the existing map. Check that the map "
            "is of this site. Then say where the drive starts with --initial-pose."
        )
    return np.column_stack([stamps[rows], poses[rows]])


def _describe(result: Survey) -> Iterator[str]:
    added = result.added_landmarks
    distance = np.hypot(*np.diff(result.poses[:, :2], axis=0).T).sum()
    yield f"Followed {distance:,.0f} m of driving in {np.ptp(result.times):,.0f} s."
    if kept := len(result.landmark_map) - len(added):
        yield f"Kept the {kept:,} landmarks of the existing map."
    if walls := result.landmark_map.walls:
        yield f"Kept the {len(walls):,} walls of the existing map."
    yield (
        f"Found {len(added):,} {'new ' if kept else ''}landmarks, of which "
        f"{sum(bool(landmark.reflective) for landmark in added):,} are reflective."
    )
    if stds := [1000 * landmark.std for landmark in added if landmark.std]:
        yield f"Their median std is {np.median(stds):.0f} mm, and the largest {max(stds):.0f} mm."
