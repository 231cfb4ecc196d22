"""Which of the things that were followed are landmarks: those that stand still and show often."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import Landmark, LandmarkMap
from ekf_localizer.measurements.joint import GATE
from ekf_localizer.measurements.visibility import FieldOfView, Visibility
from ekf_localizer.readings import NO_ID, Observations
from ekf_localizer.survey import groups
from ekf_localizer.survey.labelling import ids_of, misfits, scatters
from ekf_localizer.survey.problem import Problem, Solution

LEAST_FIT = 0.75  # The share of an id's sightings that must fall on one spot.
LEAST_PRESENCE, PLAIN_PRESENCE = 0.2, 2 / 3
"""Of the looks that could show it. Legs and corners pass for plain poles, so those need more."""
REFLECTOR_SIGHTINGS, SIGHTINGS = 4, 10
PLAIN_SHARE, NEAR_REFLECTORS = 0.5, 5  # of the sightings that so many nearest ones have
PLAIN_MISFIT = 6.0  # The median chi-square of a pole is 1.4, and that of a dawdler far more.
MOST_SCATTER = 0.4  # m; however noisy the sensor seems, such a thing has not stood still
ECHO_DISTANCE, ECHO_SHARE = 0.4, 0.2  # m, and of the landmark's sightings
USUAL_RANGE = 0.8  # The quantile of a landmark's ranges up to which a detector should report it.
WITNESS_PERIOD = 0.2  # s; looks closer in time than this tell the same about what is absent


def roaming_ids(problem: Problem, solution: Solution) -> set[int]:
    """Return the ids that turn up in different places, as those of other vehicles do."""
    sighted = problem.drive.sightings.ids
    rows = np.flatnonzero(sighted != NO_ID)
    ids, labels = np.unique(sighted[rows], return_inverse=True)
    points = problem.points(solution)[rows]
    middles = np.column_stack([groups.quantiles(labels, axis, len(ids), 0.5) for axis in points.T])
    by_id = replace(solution, positions=middles, radii=np.full(len(ids), np.nan))
    fits = misfits(problem, by_id, rows, labels) < GATE
    return set(ids[groups.means(labels, fits, len(ids)) < LEAST_FIT].tolist())


def presence(problem: Problem, solution: Solution, landmarks: list[Landmark]) -> Floats:
    """Return the share of the looks that showed each thing, of those with a clear view of it."""
    drive, count, rows = problem.drive, len(landmarks), solution.rows
    reaches = groups.quantiles(solution.labels[rows], problem.measured[rows, 0], count, USUAL_RANGE)
    suspects = LandmarkMap(map(_as_suspect, landmarks))
    is_reflector = np.array([bool(landmark.reflective) for landmark in landmarks] + [False])
    views: dict[str, FieldOfView] = defaultdict(FieldOfView)
    for look in drive.looks:
        views[look.sensor].learn(look)
    shown, chances = np.ones(count), np.ones(count)
    for index in _witnesses(problem):
        look, pose = drive.looks[index], Pose(*solution.poses[index])
        visibility = Visibility(
            _emptied(look), problem.velocities[index].tolist(), views[look.sensor]
        )
        in_view = np.array(list(visibility.absent(suspects, pose, np.zeros((3, 3)))), np.int64)
        if look.outlines is None:
            sights = solution.positions[in_view] - pose.compose(look.mount)[:2]
            in_view = in_view[np.hypot(*sights.T) < reaches[in_view]]
        seen = solution.labels[drive.rows(index)]
        in_view = np.union1d(in_view, seen[is_reflector[seen]])
        chances[in_view] += 1
        shown[in_view] += (in_view[:, None] == seen).any(axis=1)
    return np.where(ids_of(problem, solution) == NO_ID, shown / chances, 1.0)


def worth_mapping(
    problem: Problem, solution: Solution, landmarks: list[Landmark], presences: Floats
) -> Booleans:
    is_plain = np.array([landmark.reflective is False for landmark in landmarks], bool)
    is_reflector = np.array([bool(landmark.reflective) for landmark in landmarks], bool)
    worthy: Booleans = solution.counts >= np.where(is_reflector, REFLECTOR_SIGHTINGS, SIGHTINGS)
    worthy &= presences >= np.where(is_plain, PLAIN_PRESENCE, LEAST_PRESENCE)
    worthy &= ~is_plain | _rivals_reflectors(problem, solution, worthy & is_reflector)
    worthy &= scatters(problem, solution) < MOST_SCATTER
    worthy &= ~is_plain | (_usual_misfits(problem, solution) < PLAIN_MISFIT)
    worthy[_echoes(solution)] = False
    return worthy


def _rivals_reflectors(problem: Problem, solution: Solution, reflectors: Booleans) -> Booleans:
    """Where reflectors mark the site, a plain thing has to be a clear pole that adds to them."""
    counts, positions, rows = solution.counts, solution.positions, solution.rows
    if np.count_nonzero(reflectors) < NEAR_REFLECTORS:
        return np.ones(len(counts), bool)
    nearest = cKDTree(positions[reflectors]).query(positions, NEAR_REFLECTORS)[1]
    usual = np.percentile(counts[reflectors][nearest], 75, axis=1)
    resolved = np.bincount(
        solution.labels[rows], problem.drive.sightings.resolved[rows], len(counts)
    )
    rivals: Booleans = (counts >= PLAIN_SHARE * usual) & (resolved >= SIGHTINGS)
    return rivals


def _usual_misfits(problem: Problem, solution: Solution) -> Floats:
    labels = solution.labels[solution.rows]
    squares = misfits(problem, solution, solution.rows, labels)
    return np.nan_to_num(groups.quantiles(labels, squares, len(solution.positions), 0.5))


def _echoes(solution: Solution) -> Integers:
    """Return what is seen beside a landmark now and then: its stray returns, or passers-by."""
    pairs = cKDTree(solution.positions).query_pairs(ECHO_DISTANCE, output_type="ndarray")
    counts = solution.counts[pairs]
    echoes: Integers = pairs[counts < ECHO_SHARE * counts[:, ::-1]]
    return echoes


def _as_suspect(landmark: Landmark) -> Landmark:
    """Give a plain thing a width, so that beams which stop at it, as at a corner, count too."""
    return landmark if landmark.reflective else landmark._replace(width=0.0)


def _witnesses(problem: Problem) -> list[int]:
    """Return a few looks a second from each sensor, leaving out those that were blind."""
    drive = problem.drive
    spread = {
        (look.sensor, look.stamp // WITNESS_PERIOD): index
        for index, look in enumerate(drive.looks)
        if len(look) or (look.outlines and np.isfinite(look.outlines.scan.ranges).any())
    }
    return list(spread.values())


def _emptied(look: Observations) -> Observations:
    """What is absent from a look that shows nothing is all that it has in view."""
    return replace(look, ranges=look.ranges[:0], bearings=look.bearings[:0])
