"""Where a survey lies in a frame that exists already: a landmark map's, or a path's."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.errors import InputError
from ekf_localizer.geometry import Pose, fit_pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.results import UNMATCHED
from ekf_localizer.localization.search.search import Search
from ekf_localizer.localization.visibility import FieldOfView, Glance, Velocity
from ekf_localizer.readings import NO_ID, Observations
from ekf_localizer.survey.drive import Drive
from ekf_localizer.survey.following import Followed
from ekf_localizer.survey.frames import compose, interpolate
from ekf_localizer.survey.loops import close_loops
from ekf_localizer.survey.problem import Anchors

START_STDS = np.array([0.5, 0.5, 0.15])  # m, m, rad: of a start that was typed or searched for
UNSTATED_STD, LEAST_STD = 0.01, 0.002  # m, of an existing landmark
LEAST_SHARED = 2  # landmarks; one leaves the heading open
FIT_ROUNDS = 20
FIT_SCALE = 2.0  # times the median miss; a pose farther off counts for little


def anchor(
    drive: Drive, followed: Followed, existing: LandmarkMap, given: Pose | None
) -> tuple[Pose, Anchors]:
    """Return the start in the existing map, and that map's landmarks as seen from the start."""
    for start in _starts(drive, followed, existing, given):
        anchors = _anchors(existing, start)
        labels = np.unique(close_loops(drive, followed, anchors))
        if np.count_nonzero((labels != UNMATCHED) & (labels < len(existing))) >= LEAST_SHARED:
            return start, anchors
    if given is None:
        raise InputError(
            "The drive cannot be placed in the existing map beyond doubt. Check that the map is of "
            "this site, and give --initial-pose or a drive that passes more of its landmarks."
        )
    return given, _anchors(existing, given)


def fit_to_path(times: Floats, poses: Floats, reference: Floats) -> tuple[Pose, float]:
    """Return the survey's frame in that of rows of t, x, y and yaw, and the median miss.

    The fit is robust, since the localizer that gave those rows may have started out wrong.
    """
    ours = interpolate(times, poses, reference[:, 0])
    # A second point, a metre ahead, holds the heading even on a short drive.
    points, targets = (
        np.vstack([path, compose(path, np.array([1.0, 0.0, 0.0]))])[:, :2]
        for path in (ours, reference[:, 1:])
    )
    weights = np.ones(len(points))
    for _ in range(FIT_ROUNDS):
        frame = fit_pose(points, targets, weights)
        misses = np.hypot(*(frame.transform(points) - targets).T)
        weights = 1 / (misses**2 + (FIT_SCALE * np.median(misses)) ** 2 + LEAST_STD**2)
    return frame, float(np.median(misses))


def _starts(
    drive: Drive, followed: Followed, existing: LandmarkMap, given: Pose | None
) -> Iterator[Pose]:
    """Yield the user's start, and if that will not do, the one that the global search finds."""
    if given is not None:
        yield given
    search = Search(existing)
    for index, look in enumerate(drive.looks):
        rows, base = drive.rows(index), Pose(*followed.poses[index].tolist())
        is_known = np.array([id_ in existing.index_of_id for id_ in look.ids.tolist()], bool)
        steady = (followed.tracks[rows] != UNMATCHED) & (is_known | (look.ids == NO_ID))
        points = base.compose(look.mount).inverse().transform(followed.points[rows][steady])
        seen = replace(
            Observations.from_points(look.stamp, points, look.ids[steady]), mount=look.mount
        )
        # Nothing is in this field of view, as the map may well be out of date.
        if fix := search.add(Glance(seen, Velocity(), FieldOfView()), base):
            yield Pose(*fix.mean.tolist()).compose(base.inverse())
            return


def _anchors(existing: LandmarkMap, start: Pose) -> Anchors:
    positions = Pose(yaw=-start.yaw).transform(existing.positions - start[:2])
    stds = np.maximum(np.nan_to_num(existing.stds, nan=UNSTATED_STD), LEAST_STD)
    return Anchors(START_STDS**2, positions, stds**2, existing.ids, existing.depths)
