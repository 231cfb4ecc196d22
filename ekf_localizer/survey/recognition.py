"""Whether a constellation of tracks is a part of the map, and where that puts it."""

from __future__ import annotations

import math

import numpy as np
from scipy.spatial import cKDTree

from ekf_localizer.arrays import Floats
from ekf_localizer.geometry import Pose, fit_pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.association import GATE, View, associate
from ekf_localizer.readings import UNMATCHED, Observations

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
    matches = associate(View(seen, pose, drift, polar, clutter), old, MARGIN)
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
