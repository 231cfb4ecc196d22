"""Where a drive lies in a map that exists already: by its landmarks, or by its walls."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.errors import InputError
from ekf_localizer.geometry import Pose, fit_pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.finder import Finder
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import NO_ID, UNMATCHED
from ekf_localizer.survey.batches import apply, compose, rotations, travelled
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
FIX_SPACING = 0.25  # m plus rad; nearer fixes rest on the same walls, and share their errors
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
    drive: Drive, existing: LandmarkMap, given: Pose | None, parameters: Parameters
) -> tuple[Pose, Anchors]:
    """Return the start in the existing map, and that map's landmarks as seen from the start."""
    typed = None if given is None else _place(drive, existing, given, 0)
    if typed is not None and typed.shared >= min(SURE_SHARED, len(existing)):
        return typed[:2]
    found = list(_searched(drive, existing, parameters))
    best = _clear_leader(found, min(SURE_SHARED, len(existing))) or typed
    if best is None:
        raise InputError(f"The drive cannot be placed in the existing map beyond doubt. {REMEDY}")
    return best[:2]


def guided(drive: Drive, existing: LandmarkMap) -> tuple[Pose, Anchors, Followed]:
    """As `anchor`, by the drive's fixes. Also return what was followed, laid along those."""
    keys = ((look.stamp, look.sensor) for look in drive.looks)
    found = {index: drive.fixes[key] for index, key in enumerate(keys) if key in drive.fixes}
    if not found:
        raise InputError(
            "The drive cannot be placed among the walls of the existing map. Check that the map "
            "is of this site. Then say where the drive starts with --initial-pose."
        )
    followed = drive.followed
    looks, own = np.array(list(found)), followed.poses
    start = found[looks[0]][0].compose(Pose(*own[looks[0]]).inverse())
    fixes = np.array([pose.relative_to(start) for pose, _ in found.values()])
    unturn = rotations(np.array(-start.yaw))
    covariances = unturn @ np.array([covariance for _, covariance in found.values()]) @ unturn.T

    turns = np.unwrap(fixes[:, 2] - own[looks, 2])
    shifts = fixes[:, :2] - apply(rotations(turns), own[looks])[:, :2]
    latest = (looks.searchsorted(np.arange(len(own)), "right") - 1).clip(0)
    frames = np.column_stack([shifts, turns])[latest]
    points = compose(frames[drive.sightings.looks], np.pad(followed.points, ((0, 0), (0, 1))))
    laid = followed._replace(
        poses=compose(frames, own), covariances=covariances[latest], points=points[:, :2]
    )
    apart = np.diff(travelled(own)[looks] // FIX_SPACING, append=np.inf) > 0
    anchors = _anchors(existing, start)._replace(
        fixed_looks=looks[apart], fixes=fixes[apart], fix_covariances=covariances[apart]
    )
    return start, anchors, laid


def require_agreement(confirmed: Booleans, missing: Booleans) -> None:
    """Refuse a placing by which most of the existing landmarks in view are not there."""
    if np.count_nonzero(missing) > np.count_nonzero(confirmed):
        raise InputError(
            f"The drive does not fit the existing map: {np.count_nonzero(missing):,} of its "
            f"landmarks are missing, and {np.count_nonzero(confirmed):,} are seen. {REMEDY}"
        )


def _place(drive: Drive, existing: LandmarkMap, pose: Pose, look: int) -> _Placing:
    """Try the drive with the base at `pose` in the map at one look."""
    start = pose.compose(Pose(*drive.followed.poses[look].tolist()).inverse())
    anchors = _anchors(existing, start)._replace(placed_at=look)
    labels = close_loops(drive, drive.followed, anchors)
    labels[labels >= len(existing)] = UNMATCHED
    return _Placing(start, anchors, labels, len(np.unique(labels[labels != UNMATCHED])))


def _clear_leader(placings: list[_Placing], least_shared: int) -> _Placing | None:
    leader = max(placings, key=lambda placing: placing.shared, default=None)
    if leader is None or leader.shared < least_shared:
        return None
    rivals = (placing for placing in placings if placing.shared >= RIVAL_SHARE * leader.shared)
    return None if any(map(leader.contradicts, rivals)) else leader


def _searched(drive: Drive, existing: LandmarkMap, parameters: Parameters) -> Iterator[_Placing]:
    """Yield what the global search finds: at most one in each part of the drive."""
    finder, resume = None, 0
    for index, look in enumerate(drive.looks):
        if index < resume or not len(look):
            continue
        if finder is None:
            belief = drive.followed.belief.at(look.stamp, drive.odometer)
            finder = Finder(existing, belief, drive.odometer, parameters)
        is_usable = [id_ == NO_ID or id_ in existing.index_of_id for id_ in look.ids.tolist()]
        if fix := finder.add(look.only(is_usable), None, SEARCH_EVIDENCE):
            yield _place(drive, existing, Pose(*fix.mean.tolist()), index)
            finder, resume = None, index + len(drive.looks) // SEARCHES


def _anchors(existing: LandmarkMap, start: Pose) -> Anchors:
    positions = Pose(yaw=-start.yaw).transform(existing.positions - start[:2])
    stds = np.maximum(np.nan_to_num(existing.stds, nan=UNSTATED_STD), LEAST_STD)
    return Anchors(START_STDS**2, positions, stds**2, existing.ids, existing.depths)


FIT_ROUNDS = 20
FIT_SCALE = 2.0  # times the median miss; a pose farther off counts for little
LEAST_MISS = 0.002  # m


def fit_to_path(times: Floats, poses: Floats, reference: Floats) -> tuple[Pose, float]:
    """Return the survey's frame in that of rows of t, x, y and yaw, and the median miss.

    The fit is robust, since the localizer that gave those rows may have started out wrong.
    """
    ours = np.column_stack([np.interp(reference[:, 0], times, column) for column in poses.T])
    # A second point, a metre ahead, holds the heading even on a short drive.
    points, targets = (
        np.vstack([path, compose(path, np.array([1.0, 0.0, 0.0]))])[:, :2]
        for path in (ours, reference[:, 1:])
    )
    weights = np.ones(len(points))
    for _ in range(FIT_ROUNDS):
        frame = fit_pose(points, targets, weights)
        misses = np.hypot(*(frame.transform(points) - targets).T)
        weights = 1 / (misses**2 + (FIT_SCALE * np.median(misses)) ** 2 + LEAST_MISS**2)
    return frame, float(np.median(misses))
