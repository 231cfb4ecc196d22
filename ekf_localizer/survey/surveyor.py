"""The survey from end to end: follow, close loops, refine, and keep what is a landmark."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.belief import Belief
from ekf_localizer.localization.clocks import odometry_lag
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import UNMATCHED
from ekf_localizer.survey import groups
from ekf_localizer.survey.anchoring import anchor
from ekf_localizer.survey.drive import Drive, NoLandmarksError
from ekf_localizer.survey.following import first_belief, follow
from ekf_localizer.survey.labelling import keep, merge_twins, relabel
from ekf_localizer.survey.loops import close_loops
from ekf_localizer.survey.moments import Calibration, calibration_states
from ekf_localizer.survey.problem import Anchors, Problem, Solution
from ekf_localizer.survey.refinement import pull_together, refine
from ekf_localizer.survey.result import Survey, conclude
from ekf_localizer.survey.selection import LEAST_PRESENCE, presence, roaming_ids
from ekf_localizer.survey.shapes import describe, with_radii

MOST_ATTEMPTS = 3
POLISHING_ROUNDS = 2


class _Draft(NamedTuple):
    """A survey in the frame of the start."""

    problem: Problem
    solution: Solution
    anchors: Anchors
    start: Pose
    """In the map."""
    belief: Belief
    """The filter's, at the end of the drive."""


def survey(drive: Drive, parameters: Parameters, existing: LandmarkMap | None = None) -> Survey:
    """Map the landmarks of a drive, in the frame of `existing`, `initial_pose` or the start."""
    given = parameters.initial_pose
    start = Pose(given.x, given.y, given.yaw) if parameters.set_initial_pose else None
    draft = _best_draft(drive, parameters, existing, start)
    for _ in range(POLISHING_ROUNDS):
        draft = _polished(draft)
    if existing is None:
        existing = LandmarkMap([], parameters.global_frame_id or "map")
    lag = _lag(draft, parameters.trusted_clock)
    return conclude(*draft[:3], existing, lag).moved_to(draft.start)


def _lag(draft: _Draft, trusted_clock: str) -> float:
    """Return how far odometry trails the motion, by the refined latencies."""
    belief = draft.belief.copy()
    belief.state.mean = belief.state.mean.copy()
    states = calibration_states(belief, draft.problem.drive)
    belief.state.mean[states] = draft.solution.calibration.values
    return odometry_lag(belief, {}, trusted_clock).seconds


def _polished(draft: _Draft) -> _Draft:
    """Give every sighting its landmark anew, drop what comes and goes, and refine the rest."""
    problem, solution, anchors = draft[:3]
    solution = relabel(problem, merge_twins(problem, solution, anchors), anchors)
    is_still = presence(problem, solution, describe(problem, solution)) >= LEAST_PRESENCE
    solution = with_radii(problem, keep(solution, is_still, anchors), anchors)
    problem, solution = refine(problem, solution, anchors)
    return draft._replace(problem=problem, solution=solution)


def _best_draft(
    drive: Drive, parameters: Parameters, existing: LandmarkMap | None, start: Pose | None
) -> _Draft:
    """Start again if a draft shows ids on the move."""
    roaming = set[int]()
    for _ in range(MOST_ATTEMPTS):
        draft = _draft(drive, parameters, roaming, existing, start)
        left_out, roaming = roaming, roaming_ids(draft.problem, draft.solution)
        if roaming == left_out:
            break
    labels = np.where(np.isin(drive.sightings.ids, list(roaming)), UNMATCHED, draft.solution.labels)
    return draft._replace(solution=replace(draft.solution, labels=labels))


def _draft(
    drive: Drive,
    parameters: Parameters,
    roaming: set[int],
    existing: LandmarkMap | None,
    start: Pose | None,
) -> _Draft:
    assumed = first_belief(drive, parameters)
    followed, anchors = follow(drive, assumed, parameters, roaming), Anchors()
    if existing is not None:
        start, anchors = anchor(drive, followed, existing, start, parameters)
    labels = close_loops(drive, followed, anchors)
    rows = np.flatnonzero(labels != UNMATCHED)
    if not len(rows):
        raise NoLandmarksError("Nothing that was observed stood still")
    count = max(labels.max() + 1, len(anchors.positions))
    positions = groups.means(labels[rows], followed.points[rows], count)
    positions[: len(anchors.positions)] = anchors.positions
    calibration = Calibration.of(followed.belief, drive)
    solution = Solution(followed.poses, calibration, positions, np.full(count, np.nan), labels)
    # A prior that the drive has contradicted is as wide as the filter has made it.
    assumed.state.prior_variances = followed.belief.state.prior_variances
    problem = Problem(drive, assumed, parameters.wheelbase, calibration.values)
    solution = with_radii(problem, keep(solution, solution.counts > 0, anchors), anchors)
    problem, solution = refine(problem, pull_together(problem, solution, anchors), anchors)
    return _Draft(problem, solution, anchors, start or Pose(), followed.belief)
