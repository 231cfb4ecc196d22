"""What a survey gives its user: the map, the path, and what they should know of both."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress, count

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.geometry import Pose, wrap
from ekf_localizer.landmarks.map import Landmark, LandmarkMap
from ekf_localizer.readings import NO_ID
from ekf_localizer.survey.anchoring import LEAST_SHARED, fit_to_path
from ekf_localizer.survey.frames import compose, rotations
from ekf_localizer.survey.labelling import ids_of
from ekf_localizer.survey.problem import Anchors, Problem, Solution
from ekf_localizer.survey.uncertainty import uncertainty

CONFIRMATION_TIME = 2.0  # s
LONG_BLINDNESS = 10.0  # m driven with no landmark in sight
SHORT_DRIVE = 1.0  # m
DISAGREEMENT, LEAST_DISAGREEMENT = 4.0, 0.05  # standard deviations, and m
POOR_ALIGNMENT = 0.25  # m
MOST_NAMED = 10


@dataclass(frozen=True)
class Survey:
    landmark_map: LandmarkMap
    """The landmarks of an existing map come first, as they were."""
    added: int
    times: Floats
    """Ascending, by odometry's clock: one for each scan that was used, and more in long gaps."""
    poses: Floats
    """(n, 3), with the yaw unwrapped."""
    covariances: Floats
    confirmed: Booleans
    """Whether a landmark was seen at about each time."""
    left_out: Floats
    """(m, 2): the sightings of things that are not in the map."""
    notes: list[str]

    @property
    def added_landmarks(self) -> tuple[Landmark, ...]:
        return self.landmark_map.landmarks[len(self.landmark_map) - self.added :]

    def aligned_to(self, path: Floats) -> Survey:
        """Return this survey in the frame of the same drive's rows of t, x, y and yaw."""
        frame, miss = fit_to_path(self.times, self.poses, path)
        notes = self.notes
        if miss > POOR_ALIGNMENT:
            note = (
                f"The path in TF and the surveyed one differ by {miss:.2f} m at the median, so the "
                "map may not line up with the grid. Record again once AMCL or SLAM has settled."
            )
            notes = [*notes, note]
        return replace(self.moved_to(frame), notes=notes)

    def moved_to(self, frame: Pose) -> Survey:
        """Return this survey in the parent of `frame`. Only the added landmarks move."""
        landmarks = list(self.landmark_map.landmarks[: len(self.landmark_map) - self.added])
        landmarks += [_moved(landmark, frame) for landmark in self.added_landmarks]
        rotation = rotations(np.array(frame.yaw))
        return replace(
            self,
            landmark_map=LandmarkMap(landmarks, self.landmark_map.frame_id),
            poses=compose(np.array(frame), self.poses),
            covariances=rotation @ self.covariances @ rotation.T,
            left_out=frame.transform(self.left_out),
        )


def conclude(
    problem: Problem,
    solution: Solution,
    anchors: Anchors,
    landmarks: list[Landmark],
    mapped: Booleans,
    existing: LandmarkMap,
    start: Pose,
) -> Survey:
    """Add the `mapped` landmarks to `existing`, which is empty for a new map."""
    stds, covariances = uncertainty(problem, solution, anchors, mapped)
    ids = _numbered(ids_of(problem, solution)[mapped][len(existing) :], existing)
    surveyed = list(zip(compress(landmarks, mapped), stds.tolist(), strict=True))[len(existing) :]
    added = [
        landmark._replace(id=id_, std=round(std, 4))
        for id_, (landmark, std) in zip(ids, surveyed, strict=True)
    ]
    is_mapped = np.append(mapped, False)[solution.labels]
    times, looks = np.unique(problem.times, return_index=True)
    confirmed = _near_in_time(times, problem.times[problem.drive.sightings.looks[is_mapped]])
    notes = [
        *problem.drive.notes,
        *_drive_notes(times, solution.poses[looks], confirmed),
        *_existing_notes(solution, anchors),
    ]
    return Survey(
        LandmarkMap([*existing.landmarks, *added], existing.frame_id),
        len(added),
        times,
        solution.poses[looks],
        covariances[looks],
        confirmed,
        problem.points(solution)[~is_mapped],
        notes,
    ).moved_to(start)


def _moved(landmark: Landmark, frame: Pose) -> Landmark:
    x, y, facing = frame.compose(Pose(landmark.x, landmark.y, landmark.facing or 0.0))
    return landmark._replace(x=x, y=y, facing=None if landmark.facing is None else wrap(facing))


def _numbered(ids: Integers, existing: LandmarkMap) -> list[int]:
    """Keep the ids that the sensor gave, and number the rest after all that are taken."""
    spare = count(max([0, *ids.tolist(), *existing.ids.tolist()]) + 1)
    return [next(spare) if id_ == NO_ID else id_ for id_ in ids.tolist()]


def _near_in_time(times: Floats, sighted: Floats) -> Booleans:
    before, after = np.sort(sighted).searchsorted([times - CONFIRMATION_TIME, times], "right")
    near: Booleans = after > before
    return near


def _drive_notes(times: Floats, poses: Floats, confirmed: Booleans) -> Iterator[str]:
    driven = np.append(0, np.hypot(*np.diff(poses[:, :2], axis=0).T).cumsum())
    if np.ptp(poses[:, :2], axis=0).max() < SHORT_DRIVE:
        yield (
            "The vehicle hardly moved, so sizes are rough, and corners may have passed for poles. "
            "Drive round the landmarks for a better map."
        )
    blind = driven - np.maximum.accumulate(driven * confirmed)
    if blind.max() > LONG_BLINDNESS:
        yield (
            f"No landmark was in sight for {blind.max():.0f} m, up to "
            f"{times[blind.argmax()] - times[0]:.0f} s into the drive, so the map may be bent "
            "there. Add landmarks along that stretch, which the picture marks."
        )


def _existing_notes(solution: Solution, anchors: Anchors) -> Iterator[str]:
    known = len(anchors.positions)
    seen = solution.counts[:known] > 0
    if known and np.count_nonzero(seen) < LEAST_SHARED:
        yield (
            f"Fewer than {LEAST_SHARED} landmarks of the existing map were recognised, so the new "
            "ones are only as right as --initial-pose. Check it, or drive past more of them."
        )
    elif not seen.all():
        yield (
            f"Not seen where the existing map has them, and kept: {_listed(anchors.ids[~seen])}. "
            "Delete any that were moved or taken down."
        )
    misses = np.hypot(*(solution.positions[:known] - anchors.positions).T)
    off = misses > np.maximum(DISAGREEMENT * np.sqrt(anchors.variances), LEAST_DISAGREEMENT)
    if off.any():
        yield (
            f"Seen up to {misses.max():.2f} m from where the existing map has them, and kept as "
            f"they were: {_listed(anchors.ids[off])}. To survey them anew, delete them first."
        )


def _listed(ids: Integers) -> str:
    more = f" and {len(ids) - MOST_NAMED:,} more" if len(ids) > MOST_NAMED else ""
    return f"id {', '.join(map(str, ids[:MOST_NAMED]))}{more}"
