"""Follow each landmark from scan to scan, which gives a first path and a track for each pass."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.localization.belief import POSE, Belief
from ekf_localizer.localization.local_map import LocalMap, Track
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import UNMATCHED
from ekf_localizer.survey.drive import Drive

MOST_TRACKS = 160
SAME_GROUND = 2.0  # m
REPEATED = 0.9  # of the later half of a drive


class Followed(NamedTuple):
    poses: Floats
    covariances: Floats
    """(looks, 3, 3), against the start."""
    belief: Belief
    """At the end."""
    tracks: Integers
    """For each sighting, the number of its track if that became steady, or `UNMATCHED`."""
    points: Floats
    """Where each sighting lies by the pose of its time."""


def first_belief(drive: Drive, parameters: Parameters) -> Belief:
    """Return what is known before the drive, with the ranges as the survey's only ruler.

    A scan's centres are placed by a guess at the radius, which may be off. The user's detector is
    taken at its word: to fit a line to ranges that are right on the whole would tilt the ruler.
    """
    start = drive.looks[0].stamp
    belief = Belief.first(parameters, start, drive.odometer.totals(start))
    for look in drive.looks:
        if len(look) and look.sensor not in belief.sensors:
            belief = belief.with_sensor(look, parameters)
            ruler = ("range_scale",) if look.outlines else ("range_scale", "range_bias")
            belief.state.fix(np.array([belief.state_of(look.sensor, name) for name in ruler]))
    return belief


def follow(drive: Drive, start: Belief, parameters: Parameters, ignored_ids: set[int]) -> Followed:
    local_map = LocalMap(start, drive.odometer, parameters, MOST_TRACKS)
    poses, covariances = np.zeros((len(drive.looks), 3)), np.zeros((len(drive.looks), 3, 3))
    points = np.zeros((len(drive.sightings.ids), 2))
    tracks: list[Track | None] = [None] * len(points)
    for index, look in enumerate(drive.looks):
        if len(look):
            rows, is_ignored = drive.rows(index), np.isin(look.ids, list(ignored_ids))
            view, tracks[rows] = local_map.add(look, is_ignored)
            points[rows] = view.points(local_map.belief)
        elif index:
            local_map.carry_to(local_map.belief.values_of(look.sensor).middle(look))
        poses[index], covariances[index] = (
            local_map.belief.pose,
            local_map.belief.state.covariance_of(POSE),
        )
    poses[:, 2] = np.unwrap(poses[:, 2])
    numbers = [track.number if track and track.is_steady else UNMATCHED for track in tracks]
    return Followed(poses, covariances, local_map.belief, np.array(numbers), points)


def repeats_itself(drive: Drive, parameters: Parameters) -> bool:
    """Tell whether a drive's later half keeps to the ground of the earlier, and so closes it."""
    path = follow(drive, first_belief(drive, parameters), parameters, set()).poses[:, :2]
    earlier, later = np.array_split(path, 2)
    return bool(np.mean(cKDTree(earlier).query(later)[0] < SAME_GROUND) > REPEATED)
