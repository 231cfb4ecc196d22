"""Which of the things that were followed are landmarks: those that stand still and show often."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from ekf_localizer.arrays import Booleans, Floats
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import Landmark, LandmarkMap
from ekf_localizer.localization.association import GATE
from ekf_localizer.localization.visibility import FieldOfView, Glance, Velocity
from ekf_localizer.readings import NO_ID, Observations
from ekf_localizer.survey import groups
from ekf_localizer.survey.labelling import ids_of, misfits
from ekf_localizer.survey.problem import Problem, Solution

LEAST_FIT = 0.75  # The share of an id's sightings that must fall on one spot.
LEAST_PRESENCE, PLAIN_PRESENCE = 0.2, 0.8
"""Of the looks that could show it. Legs and corners pass for plain poles, so those need more."""
LEAST_SIGHTINGS, PLAIN_SIGHTINGS = 6, 10
PLAIN_SHARE, NEAR_REFLECTORS = 0.5, 5
"""A plain pole adds nothing if it is seen much less often than the reflectors nearest to it."""
USUAL_RANGE = 0.8  # The quantile of a landmark's ranges up to which a detector should report it.
MOST_WITNESSES = 0.2  # s; looks closer in time than this tell the same about what is absent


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
        speed, _, yaw_rate = problem.velocities[index]
        glance = Glance(_emptied(look), Velocity(speed, yaw_rate), views[look.sensor])
        in_view = np.array(list(glance.absent(suspects, pose, np.zeros((3, 3)))), np.int64)
        if look.outlines is None:
            sights = solution.positions[in_view] - pose.compose(look.mount)[:2]
            in_view = in_view[np.hypot(*sights.T) < reaches[in_view]]
        seen = solution.labels[drive.rows(index)]
        in_view = np.union1d(in_view, seen[is_reflector[seen]])
        chances[in_view] += 1
        shown[in_view] += (in_view[:, None] == seen).any(axis=1)
    return np.where(ids_of(problem, solution) == NO_ID, shown / chances, 1.0)


def worth_mapping(solution: Solution, landmarks: list[Landmark], presences: Floats) -> Booleans:
    counts, positions = solution.counts, solution.positions
    worthy: Booleans = (counts >= LEAST_SIGHTINGS) & (presences >= LEAST_PRESENCE)
    is_plain = np.array([landmark.reflective is False for landmark in landmarks], bool)
    reflectors = worthy & np.array([bool(landmark.reflective) for landmark in landmarks], bool)
    needed = np.full(len(counts), float(PLAIN_SIGHTINGS))
    if np.count_nonzero(reflectors) >= NEAR_REFLECTORS:
        nearest = cKDTree(positions[reflectors]).query(positions, NEAR_REFLECTORS)[1]
        usual = np.quantile(counts[reflectors][nearest], 0.75, axis=1)
        needed = np.maximum(needed, PLAIN_SHARE * usual)
    worthy &= ~is_plain | ((counts >= needed) & (presences >= PLAIN_PRESENCE))
    return worthy


def _as_suspect(landmark: Landmark) -> Landmark:
    """Give a plain thing a width, so that beams which stop at it, as at a corner, count too."""
    return landmark if landmark.reflective else landmark._replace(width=0.0)


def _witnesses(problem: Problem) -> list[int]:
    """Return a few looks a second from each sensor, leaving out those that only fill gaps."""
    drive = problem.drive
    spread = {
        (look.sensor, look.stamp // MOST_WITNESSES): index
        for index, look in enumerate(drive.looks)
        if len(look) or look.outlines
    }
    return list(spread.values())


def _emptied(look: Observations) -> Observations:
    """What is absent from a look that shows nothing is all that it has in view."""
    return replace(look, ranges=look.ranges[:0], bearings=look.bearings[:0])
