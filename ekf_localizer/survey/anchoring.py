"""Where a drive lies in a landmark map that exists already."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Booleans, Integers
from ekf_localizer.errors import InputError
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.measurements.visibility import FieldOfView, Glance, Velocity
from ekf_localizer.readings import NO_ID, UNMATCHED, Observations
from ekf_localizer.search.search import Search
from ekf_localizer.survey.drive import Drive
from ekf_localizer.survey.following import Followed
from ekf_localizer.survey.loops import close_loops
from ekf_localizer.survey.problem import Anchors

START_STDS = np.array([0.5, 0.5, 0.15])  # m, m, rad: of a start that was typed or searched for
UNSTATED_STD, LEAST_STD = 0.01, 0.002  # m, of an existing landmark
SURE_SHARED = 5  # landmarks that a searched start must lead to, if the map has so many
SEARCH_EVIDENCE = 4.0  # Far less than the localizer asks, as the whole drive then tests each start.
SEARCHES = 10
RIVAL_SHARE = 0.8
REMEDY = (
    "Check that the map is of this site. Then say where the drive starts with --initial-pose, or "
    "drive past more of its landmarks."
)


class _Placing(NamedTuple):
    start: Pose
    anchors: Anchors
    labels: Integers
    """For each sighting, the existing landmark that it then shows, or `UNMATCHED`."""
    shared: int

    def contradicts(self, other: _Placing) -> bool:
        agreed = (self.labels == other.labels)[self.labels != UNMATCHED]
        return not agreed.any()


def anchor(
    drive: Drive, followed: Followed, existing: LandmarkMap, given: Pose | None
) -> tuple[Pose, Anchors]:
    """Return the start in the existing map, and that map's landmarks as seen from the start."""
    typed = None if given is None else _place(drive, followed, existing, given, 0)
    if typed is not None and typed.shared >= min(SURE_SHARED, len(existing)):
        return typed[:2]
    found = list(_searched(drive, followed, existing))
    best = _clear_leader(found, min(SURE_SHARED, len(existing))) or typed
    if best is None:
        raise InputError(f"The drive cannot be placed in the existing map beyond doubt. {REMEDY}")
    return best[:2]


def require_agreement(confirmed: Booleans, missing: Booleans) -> None:
    """Refuse a placing by which most of the existing landmarks in view are not there."""
    if np.count_nonzero(missing) > np.count_nonzero(confirmed):
        raise InputError(
            f"The drive does not fit the existing map: {np.count_nonzero(missing):,} of its "
            f"landmarks are missing, and {np.count_nonzero(confirmed):,} are seen. {REMEDY}"
        )


def _place(
    drive: Drive, followed: Followed, existing: LandmarkMap, pose: Pose, look: int
) -> _Placing:
    """Try the drive with the base at `pose` in the map at one look."""
    start = pose.compose(Pose(*followed.poses[look].tolist()).inverse())
    anchors = _anchors(existing, start)._replace(placed_at=look)
    labels = close_loops(drive, followed, anchors)
    labels[labels >= len(existing)] = UNMATCHED
    return _Placing(start, anchors, labels, len(np.unique(labels[labels != UNMATCHED])))


def _clear_leader(placings: list[_Placing], least_shared: int) -> _Placing | None:
    leader = max(placings, key=lambda placing: placing.shared, default=None)
    if leader is None or leader.shared < least_shared:
        return None
    rivals = (placing for placing in placings if placing.shared >= RIVAL_SHARE * leader.shared)
    return None if any(map(leader.contradicts, rivals)) else leader


def _searched(drive: Drive, followed: Followed, existing: LandmarkMap) -> Iterator[_Placing]:
    """Yield what the global search finds: at most one in each part of the drive."""
    search, resume = Search(existing), 0
    for index in range(len(drive.looks)):
        base = Pose(*followed.poses[index].tolist())
        if index >= resume and (
            fix := search.add(_glance(drive, followed, index, existing), base, SEARCH_EVIDENCE)
        ):
            yield _place(drive, followed, existing, Pose(*fix.mean.tolist()), index)
            search, resume = Search(existing), index + len(drive.looks) // SEARCHES


def _glance(drive: Drive, followed: Followed, index: int, existing: LandmarkMap) -> Glance:
    """Return a look, de-skewed, with nothing to hold against a map that lacks landmarks."""
    look = drive.looks[index]
    sensor = Pose(*followed.poses[index].tolist()).compose(look.mount)
    points = sensor.inverse().transform(followed.points[drive.rows(index)])
    usable = np.array([id_ == NO_ID or id_ in existing.index_of_id for id_ in look.ids], bool)
    seen = Observations.from_points(look.stamp, points[usable], look.ids[usable], mount=look.mount)
    outlines = look.outlines and replace(look.outlines, reflective=np.zeros(len(look), bool))
    return Glance(replace(seen, outlines=outlines), Velocity(), FieldOfView())


def _anchors(existing: LandmarkMap, start: Pose) -> Anchors:
    positions = Pose(yaw=-start.yaw).transform(existing.positions - start[:2])
    stds = np.maximum(np.nan_to_num(existing.stds, nan=UNSTATED_STD), LEAST_STD)
    return Anchors(START_STDS**2, positions, stds**2, existing.ids, existing.depths)
