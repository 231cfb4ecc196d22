"""The survey from end to end: follow, close loops, refine, and keep what is a landmark."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import UNMATCHED
from ekf_localizer.survey import groups
from ekf_localizer.survey.anchoring import anchor
from ekf_localizer.survey.calibration import Assumptions
from ekf_localizer.survey.drive import Drive, NoLandmarksError
from ekf_localizer.survey.following import follow
from ekf_localizer.survey.labelling import keep, merge_twins, relabel
from ekf_localizer.survey.loops import close_loops
from ekf_localizer.survey.problem import Anchors, Problem, Solution
from ekf_localizer.survey.refinement import excess_noise, pull_together, refine
from ekf_localizer.survey.result import Survey, conclude
from ekf_localizer.survey.selection import LEAST_PRESENCE, presence, roaming_ids
from ekf_localizer.survey.shapes import describe, with_radii

MOST_ATTEMPTS = 3
NOISE_ALLOWANCE = 2.0**2  # Following copes with variances up to this many times those assumed.
POLISHING_ROUNDS = 2


class _Draft(NamedTuple):
    """A survey in the frame of the start."""

    problem: Problem
    solution: Solution
    anchors: Anchors
    start: Pose
    """In the map."""


def survey(drive: Drive, parameters: Parameters, existing: LandmarkMap | None = None) -> Survey:
    """Map the landmarks of a drive, in the frame of `existing`, `initial_pose` or the start."""
    given = parameters.initial_pose
    start = Pose(given.x, given.y, given.yaw) if parameters.set_initial_pose else None
    draft = _best_draft(drive, parameters, existing, start)
    for _ in range(POLISHING_ROUNDS):
        draft = _polished(draft)
    if existing is None:
        existing = LandmarkMap([], parameters.global_frame_id or "map")
    return conclude(draft.problem, draft.solution, draft.anchors, existing).moved_to(draft.start)


def _polished(draft: _Draft) -> _Draft:
    """Give every sighting its landmark anew, drop what comes and goes, and refine the rest."""
    problem, solution, anchors, start = draft
    solution = relabel(problem, merge_twins(problem, solution, anchors), anchors)
    is_still = presence(problem, solution, describe(problem, solution)) >= LEAST_PRESENCE
    solution = with_radii(problem, keep(solution, is_still, anchors), anchors)
    return _Draft(*refine(problem, solution, anchors), anchors, start)


def _best_draft(
    drive: Drive, parameters: Parameters, existing: LandmarkMap | None, start: Pose | None
) -> _Draft:
    """Start again if a draft shows ids on the move, or much more noise than was assumed."""
    assumptions, roaming = Assumptions.of(parameters, drive), set[int]()
    for _ in range(MOST_ATTEMPTS):
        draft = _draft(drive, assumptions, roaming, existing, start)
        learnt, left_out = draft.solution.calibration, roaming
        roaming = roaming_ids(draft.problem, draft.solution)
        if roaming == left_out and excess_noise(draft.problem, learnt) < NOISE_ALLOWANCE:
            break
        assumptions = assumptions.widened_to(learnt)
    labels = np.where(np.isin(drive.sightings.ids, list(roaming)), UNMATCHED, draft.solution.labels)
    return draft._replace(solution=replace(draft.solution, labels=labels))


def _draft(
    drive: Drive,
    assumptions: Assumptions,
    roaming: set[int],
    existing: LandmarkMap | None,
    start: Pose | None,
) -> _Draft:
    followed, anchors = follow(drive, assumptions, roaming), Anchors()
    if existing is not None:
        start, anchors = anchor(drive, followed, existing, start)
    labels = close_loops(drive, followed, anchors)
    rows = np.flatnonzero(labels != UNMATCHED)
    if not len(rows):
        raise NoLandmarksError("Nothing that was observed stood still")
    count = max(labels.max() + 1, len(anchors.positions))
    positions = groups.means(labels[rows], followed.points[rows], count)
    positions[: len(anchors.positions)] = anchors.positions
    calibration = assumptions.calibration._replace(values=followed.values)
    solution = Solution(followed.poses, calibration, positions, np.full(count, np.nan), labels)
    problem = Problem(drive, assumptions, followed.values)
    solution = with_radii(problem, keep(solution, solution.counts > 0, anchors), anchors)
    problem, solution = refine(problem, pull_together(problem, solution, anchors), anchors)
    return _Draft(problem, solution, anchors, start or Pose())
