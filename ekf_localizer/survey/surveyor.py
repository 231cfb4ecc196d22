"""The survey from end to end: follow, close loops, refine, and keep what is a landmark."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import Landmark, LandmarkMap
from ekf_localizer.localization.clocks import odometry_lag
from ekf_localizer.localization.localizer import Localizer
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import UNMATCHED, Reading
from ekf_localizer.survey.anchoring import anchor, guided, require_agreement
from ekf_localizer.survey.batches import group_means
from ekf_localizer.survey.drive import Drive, NoLandmarksError, legs
from ekf_localizer.survey.loops import close_loops
from ekf_localizer.survey.problem import Anchors, Calibration, Problem, Solution, calibration_states
from ekf_localizer.survey.refinement import pull_together, refine, uncertainty
from ekf_localizer.survey.result import (
    Path,
    Survey,
    fit_notes,
    jump_notes,
    path_notes,
    placed,
)
from ekf_localizer.survey.selection import (
    LEAST_PRESENCE,
    PLAIN_PRESENCE,
    adopt_strays,
    ids_of,
    keep,
    merge_twins,
    presence,
    relabel,
    roaming_ids,
    worth_mapping,
)
from ekf_localizer.survey.shapes import describe, surfaces, with_radii, without_glints
from ekf_localizer.survey.upkeep import Found, Upkeep

MOST_ATTEMPTS = 3
STD_DECIMALS = 4
CONFIRMING = 2.0  # s for which a sighting vouches for the path
MOST_DOTS = 100_000


class _Draft(NamedTuple):
    """A survey in the frame of the start."""

    problem: Problem
    solution: Solution
    anchors: Anchors
    start: Pose
    """In the map."""


def survey_readings(
    readings: Iterable[Reading],
    parameters: Parameters,
    existing: LandmarkMap | None = None,
    reflectors_only: bool = False,
) -> Survey:
    """Survey a drive of any length. Once it repeats itself, each further leg revises the map."""
    guide = Localizer(existing, parameters) if existing and existing.walls else None
    return survey(legs(readings, parameters, guide), parameters, existing, reflectors_only)


def survey(
    drives: Drive | Iterable[Drive],
    parameters: Parameters,
    existing: LandmarkMap | None = None,
    reflectors_only: bool = False,
) -> Survey:
    """Map the landmarks of a drive, in the frame of `existing`, `initial_pose` or the start."""
    given = parameters.initial_pose
    start = Pose(given.x, given.y, given.yaw) if parameters.set_initial_pose else None
    empty = LandmarkMap([], parameters.global_frame_id or "map")
    upkeep = Upkeep(existing or empty, reflectors_only)
    path, notes = None, list[str]()
    left_out = walls = np.zeros((0, 2))
    try:
        for drive in [drives] if isinstance(drives, Drive) else drives:
            began = path.times[0] if path else drive.looks[0].stamp
            draft = _best_draft(drive, parameters, upkeep, start)
            # Once the path is good, dawdlers go too: they would bend it, and pass for noise.
            for plain_presence in (LEAST_PRESENCE, PLAIN_PRESENCE):
                draft = _polished(draft, upkeep.map, plain_presence)
            leg, points, said = _conclude(draft, upkeep, parameters, began)
            path, notes = path.then(leg) if path else leg, notes + drive.notes + said
            left_out = _sampled(left_out, points)
            walls = _sampled(walls, draft.start.transform(surfaces(draft.problem, draft.solution)))
            start = Pose(*path.poses[-1].tolist())
            del drive, draft  # Before the next leg is read.
    except NoLandmarksError:
        if path is None:
            raise
        notes.append(f"No landmark was seen after {np.ptp(path.times):,.0f} s of the drive.")
    if path is None or not len(upkeep.map):
        kind = "reflector" if reflectors_only else "thing"
        raise NoLandmarksError(f"No {kind} that was observed stood still and was seen often")
    notes += path_notes(path, bool(upkeep.map.walls))
    return Survey(upkeep.map, upkeep.changes(), path, left_out, walls, list(dict.fromkeys(notes)))


def _conclude(
    draft: _Draft, upkeep: Upkeep, parameters: Parameters, began: float
) -> tuple[Path, Floats, list[str]]:
    """Revise the map by one leg. Return its path, the sightings that are left out, and notes."""
    problem, solution, anchors, start = draft
    landmarks, known, counts = describe(problem, solution), len(upkeep.map), solution.counts
    presences = presence(problem, solution, landmarks, _from_start(upkeep.map, start))
    if not len(anchors.fixes):
        require_agreement(counts[:known] > 0, presences[:known] < LEAST_PRESENCE)
    landmarks = without_glints(problem, solution, landmarks)
    mapped = anchors.pad(worth_mapping(problem, solution, landmarks, presences))

    is_scaled = any(sensor.range_scale for sensor in parameters.sensors.values())
    stds, covariances = uncertainty(problem, solution, anchors, mapped, is_scaled)
    ids, found = ids_of(problem, solution).tolist(), []
    for label, std in zip(np.flatnonzero(mapped), stds.round(STD_DECIMALS).tolist(), strict=True):
        landmark = placed(landmarks[label]._replace(id=ids[label], std=std), start)
        found.append(Found(landmark, int(counts[label]), presences[label]))
    upkeep.revise(found[:known], found[known:])

    mapped = anchors.pad(mapped & np.array([*map(upkeep.takes, landmarks)], bool))
    is_mapped = np.append(mapped, False)[solution.labels]
    times, looks = np.unique(problem.times, return_index=True)
    sighted = np.sort(problem.times[problem.drive.sightings.looks[is_mapped]])
    before, after = sighted.searchsorted([times - CONFIRMING, times], "right")
    times = times - _lag(draft, parameters.trusted_clock)
    path = Path(times, solution.poses[looks], covariances[looks], after > before)
    notes = (
        fit_notes(problem, solution, anchors, mapped),
        jump_notes(problem, solution, mapped, began),
    )
    left_out = start.transform(problem.points(solution)[~is_mapped])
    return path.filled(problem.velocities[looks]).moved_to(start), left_out, [*notes[0], *notes[1]]


def _sampled(earlier: Floats, later: Floats) -> Floats:
    return np.vstack([earlier, later])[:: (len(earlier) + len(later)) // MOST_DOTS + 1]


def _from_start(known: LandmarkMap, start: Pose) -> list[Landmark]:
    return [placed(landmark, start.inverse()) for landmark in known.landmarks]


def _lag(draft: _Draft, trusted_clock: str) -> float:
    """Return how far odometry trails the motion, by the refined latencies."""
    belief = draft.problem.drive.followed.belief.copy()
    belief.state.hold(belief.state.mean.copy(), belief.state.covariance)
    states = calibration_states(belief, draft.problem.drive)
    belief.state.mean[states] = draft.solution.calibration.values
    return odometry_lag(belief, {}, trusted_clock).seconds


def _polished(draft: _Draft, existing: LandmarkMap, plain_presence: float) -> _Draft:
    """Give every sighting its landmark anew, drop what comes and goes, and refine the rest."""
    problem, solution, anchors = draft[:3]
    solution = merge_twins(problem, adopt_strays(problem, solution), anchors)
    solution = relabel(problem, solution, anchors)
    known, landmarks = _from_start(existing, draft.start), describe(problem, solution)
    is_plain = [each.reflective is False and each.id >= len(known) for each in landmarks]
    least = np.where(is_plain, plain_presence, LEAST_PRESENCE)
    is_still = presence(problem, solution, landmarks, known) >= least
    solution = with_radii(problem, keep(solution, is_still, anchors), anchors)
    problem, solution = refine(problem, solution, anchors)
    return draft._replace(problem=problem, solution=solution)


def _best_draft(drive: Drive, parameters: Parameters, upkeep: Upkeep, start: Pose | None) -> _Draft:
    """Start again if a draft shows ids on the move."""
    roaming = earlier = upkeep.roaming
    for _ in range(MOST_ATTEMPTS):
        followed = drive.without(roaming, parameters) if roaming else drive
        draft = _draft(followed, parameters, upkeep.map, start)
        left_out, roaming = roaming, earlier | roaming_ids(draft.problem, draft.solution)
        if roaming == left_out:
            break
    upkeep.roaming = roaming
    labels = np.where(np.isin(drive.sightings.ids, list(roaming)), UNMATCHED, draft.solution.labels)
    return draft._replace(solution=replace(draft.solution, labels=labels))


def _draft(
    drive: Drive, parameters: Parameters, existing: LandmarkMap, start: Pose | None
) -> _Draft:
    followed, anchors = drive.followed, Anchors()
    if drive.fixes or (existing.walls and not len(existing)):
        start, anchors, followed = guided(drive, existing)
    elif len(existing):
        start, anchors = anchor(drive, existing, start, parameters)
    labels = close_loops(drive, followed, anchors)
    rows = np.flatnonzero(labels != UNMATCHED)
    if not len(rows):
        raise NoLandmarksError("Nothing that was observed stood still")
    count = max(labels.max() + 1, len(anchors.positions))
    positions = group_means(labels[rows], followed.points[rows], count)
    positions[: len(anchors.positions)] = anchors.positions
    calibration = Calibration.of(followed.belief, drive)
    solution = Solution(followed.poses, calibration, positions, np.full(count, np.nan), labels)
    problem = Problem(drive, parameters.wheelbase, calibration.values)
    solution = with_radii(problem, keep(solution, solution.counts > 0, anchors), anchors)
    problem, solution = refine(problem, pull_together(problem, solution, anchors), anchors)
    return _Draft(problem, solution, anchors, start or Pose())
