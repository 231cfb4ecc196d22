"""Close loops: recognise the tracks of each pass as landmarks that were passed before.

The tracks about the vehicle are matched as one constellation, by the localizer's association,
allowing for as much drift as has built up since the landmarks near them were last seen.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.filtering.kalman import propagate
from ekf_localizer.geometry import Pose, fit_pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.local_map import point_map
from ekf_localizer.measurements.association import Candidates, clutter_density, in_own_frame
from ekf_localizer.measurements.constellation import Constellation
from ekf_localizer.measurements.joint import GATE
from ekf_localizer.readings import NO_ID, UNMATCHED, Observations
from ekf_localizer.survey.batches import group_means, group_quantiles, levers, rotations
from ekf_localizer.survey.drive import Drive
from ekf_localizer.survey.following import Followed
from ekf_localizer.survey.problem import Anchors

CONSTELLATION = 20  # tracks
NEW_TRACKS = 3  # between two attempts
LEAST_SIGHTINGS = 8  # Briefer tracks are mostly of things that move.
DRIFT_ALLOWANCE = 4.0  # times the variance that the filter admits to
LEAST_DRIFT = np.array([0.05, 0.05, 0.005]) ** 2
TIED = 4  # tracks on anchors, after which it no longer matters how well the drive was placed
LARGEST_DRIFT = 15.0  # m
LEAST_TRACK_STD = 0.02  # m
WARP = 0.004  # m by which a constellation may be out of shape, for each metre from its middle


class Tracks(NamedTuple):
    """In the order in which they began."""

    positions: Floats
    variances: Floats
    first_looks: Integers
    last_looks: Integers


def close_loops(drive: Drive, followed: Followed, anchors: Anchors) -> Integers:
    """Return a label for each sighting, or `UNMATCHED`. The anchors have the first labels."""
    ids, tracks = drive.sightings.ids, followed.tracks
    named = (tracks != UNMATCHED) & (ids != NO_ID)
    lengths = np.bincount(tracks + 1)[tracks + 1]
    rows = np.flatnonzero((tracks != UNMATCHED) & ~named & (lengths >= LEAST_SIGHTINGS))
    members = np.unique(tracks[rows], return_inverse=True)[1]
    lasting = _summarize(members, followed.points[rows], drive.sightings.looks[rows])

    # The labels are those of the anchors, then of the lasting tracks, of all tracks, and of ids.
    first_brief = len(anchors.ids) + len(lasting.positions)
    labels = np.where(tracks == UNMATCHED, UNMATCHED, first_brief + tracks)
    labels[rows] = _Closer(lasting, followed, anchors).run()[members]
    labels[named] = _labels_by_id(ids[named], anchors, first_brief + tracks.max() + 1)
    return labels


def _labels_by_id(sighted: Integers, anchors: Anchors, first_spare: int) -> Integers:
    ids, members = np.unique(sighted, return_inverse=True)
    anchor_of_id = {id_: label for label, id_ in enumerate(anchors.ids.tolist())}
    labels = [anchor_of_id.get(id_, spare) for spare, id_ in enumerate(ids.tolist(), first_spare)]
    return np.array(labels, np.int64)[members]


def _summarize(members: Integers, points: Floats, looks: Integers) -> Tracks:
    count = members.max(initial=-1) + 1
    positions = group_means(members, points, count)
    scatter = group_means(members, ((points - positions[members]) ** 2).mean(axis=1), count)
    first, last = (group_quantiles(members, looks, count, end) for end in (0, 1))
    return Tracks(positions, scatter + LEAST_TRACK_STD**2, first.astype(int), last.astype(int))


class _Closer:
    """Lays the tracks into one map, in which the anchors and then every track have a place."""

    def __init__(self, tracks: Tracks, followed: Followed, anchors: Anchors) -> None:
        self._tracks, self._followed = tracks, followed
        self._offset = len(anchors.positions)
        self._anchors = anchors
        self._positions = np.vstack([anchors.positions, tracks.positions])
        self._variances = np.append(anchors.variances, tracks.variances)
        self._last_looks = np.append(np.zeros(self._offset, np.int64), tracks.last_looks)
        self._labels = np.arange(len(self._positions))
        self._path_in_map = Pose()

    def run(self) -> Integers:
        count = len(self._tracks.positions)
        for begun in range(NEW_TRACKS, count + NEW_TRACKS, NEW_TRACKS):
            self._attempt(min(begun, count))
        return self._labels[self._offset :]

    def _attempt(self, begun: int) -> None:
        tracks, look = self._tracks, self._tracks.first_looks[begun - 1]
        members = self._constellation(begun, look)
        own = members + self._offset
        pose = self._path_in_map.compose(Pose(*self._followed.poses[look]))
        points = self._path_in_map.transform(tracks.positions[members])
        self._positions[own] = points
        old = self._old_landmarks(begun, own, points)
        if not len(old):
            return
        drift = self._drift(look, self._last_looks[old].min())
        variances = tracks.variances[members] + (WARP * np.hypot(*(points - pose[:2]).T)) ** 2
        old_map = point_map(self._positions[old], self._variances[old])
        if correction := recognise(pose, drift, points, variances, old_map):
            self._path_in_map = correction.compose(self._path_in_map)
            self._positions[own] = correction.transform(points)
            self._merge_nearest(own, variances, old)

    def _constellation(self, begun: int, look: int) -> Integers:
        """Return the newest tracks, and the nearest of those that were followed until lately."""
        tracks, newest = self._tracks, max(begun - 2 * NEW_TRACKS, 0)
        since = tracks.first_looks[max(begun - CONSTELLATION // 2, 0)]
        recent = np.flatnonzero(tracks.last_looks[:newest] >= since)
        distances = np.hypot(*(tracks.positions[recent] - self._followed.poses[look, :2]).T)
        nearest = recent[distances.argsort()[: CONSTELLATION - 2 * NEW_TRACKS]]
        return np.append(nearest, np.arange(newest, begun))

    def _old_landmarks(self, begun: int, own: Integers, points: Floats) -> Integers:
        labels = self._labels[: self._offset + begun]
        is_old = labels == np.arange(len(labels))
        is_old[own] = False
        old, middle = np.flatnonzero(is_old), points.mean(axis=0)
        reach = np.hypot(*(points - middle).T).max() + LARGEST_DRIFT
        near: Integers = old[np.hypot(*(self._positions[old] - middle).T) < reach]
        return near

    def _drift(self, look: int, since: int) -> Floats:
        """Return the covariance, in the map, that the pose has gained between two looks."""
        poses, covariances = self._followed.poses, self._followed.covariances
        lever = levers(poses[look] - poses[since])
        sizes, axes = np.linalg.eigh(covariances[look] - lever @ covariances[since] @ lever.T)
        drift = DRIFT_ALLOWANCE * (axes * np.abs(sizes)) @ axes.T
        if np.count_nonzero(self._labels[self._offset :] < self._offset) < TIED:
            lever = levers(poses[look] - poses[self._anchors.placed_at])
            drift += (lever * self._anchors.start_variances) @ lever.T
        rotation = rotations(np.array(self._path_in_map.yaw))
        return propagate(drift, rotation, np.diag(LEAST_DRIFT))

    def _merge_nearest(self, own: Integers, variances: Floats, old: Integers) -> None:
        """Now that the constellation is in place, join each track to the landmark under it."""
        squares = cdist(self._positions[own], self._positions[old], "sqeuclidean")
        nearest = old[squares.argmin(axis=1)]
        close = squares.min(axis=1) < GATE * (variances + self._variances[nearest])
        self._labels[own[close]] = nearest[close]
        np.maximum.at(self._last_looks, nearest[close], self._last_looks[own[close]])
        self._labels = self._labels[self._labels]


LEAST_MATCHES = 2
MARGIN = 10.0  # log-odds; a false loop would bend the whole map
EXPLAINED_SHARE = 0.5  # Of the things where the two overlap, for a match that needs a leap.
OVERLAP = 1.5  # times the usual spacing
NEAREST = 0.1  # m


def recognise(
    pose: Pose, drift: Floats, points: Floats, variances: Floats, old: LandmarkMap
) -> Pose | None:
    """Return the correction that lays `points` on `old`, given the covariance of the `pose`."""
    if len(points) < LEAST_MATCHES:
        return None
    spacing = max(float(np.median(cKDTree(points).query(points, 2)[0][:, 1])), NEAREST)
    seen = Observations.from_points(0.0, pose.inverse().transform(points))
    ranges = np.maximum(seen.ranges, NEAREST)
    # What is not an old landmark is a new one, and those stand as densely as the points do.
    clutter = math.pi * ranges.max() * float(np.median(ranges)) / (2 * spacing) ** 2
    polar = np.column_stack([variances, variances / ranges**2])
    constellation = Constellation.of(seen, polar, np.full(len(seen), UNMATCHED))
    density = clutter_density(clutter, ranges, ranges.max())
    candidates = Candidates(constellation, pose, old, density)
    matches = candidates.associate(in_own_frame(drift, pose.yaw), MARGIN)[0]
    found = np.flatnonzero(matches != UNMATCHED)
    if len(found) < LEAST_MATCHES:
        return None
    targets = old.positions[matches[found]]
    correction = fit_pose(points[found], targets, 1 / variances[found])
    squares = ((targets - points[found]) ** 2).sum(axis=1)
    in_place = np.median(squares / variances[found]) < GATE
    overlap = _overlap(correction.transform(points), old, OVERLAP * spacing)
    return correction if in_place or len(found) >= EXPLAINED_SHARE * overlap else None


def _overlap(points: Floats, old: LandmarkMap, distance: float) -> int:
    """Return how many could match: the points near old landmarks, or those near the points."""
    near = old.tree.query_ball_point(points, distance)
    return min(sum(map(bool, near)), len(set().union(*near)))
