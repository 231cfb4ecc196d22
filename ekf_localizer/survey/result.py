"""What a survey gives its user: the map, the path, and what they should know of both."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.errors import InputError
from ekf_localizer.geometry import Pose, wrap
from ekf_localizer.landmarks.map import Landmark, LandmarkMap
from ekf_localizer.localization.integrity import CONFIRMATION_TIME
from ekf_localizer.readings import NO_ID
from ekf_localizer.survey.anchoring import fit_to_path, require_agreement
from ekf_localizer.survey.drive import NoLandmarksError
from ekf_localizer.survey.frames import compose, rotations
from ekf_localizer.survey.labelling import ids_of
from ekf_localizer.survey.notes import drive_notes, existing_notes, fit_notes, jump_notes
from ekf_localizer.survey.problem import Anchors, Problem, Solution
from ekf_localizer.survey.refinement import uncertainty
from ekf_localizer.survey.selection import LEAST_PRESENCE, presence, worth_mapping
from ekf_localizer.survey.shapes import describe

STD_DECIMALS = 4
POOR_ALIGNMENT = 0.25  # m


@dataclass(frozen=True)
class Survey:
    landmark_map: LandmarkMap
    """The landmarks of an existing map come first, as they were."""
    added: int
    times: Floats
    """Ascending: one for each scan that was used, and more in long gaps."""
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

    def among(self, walled: LandmarkMap, path: Floats) -> Survey:
        """Return this survey in a map of walls alone, given the same drive's path in that map."""
        frame, miss = fit_to_path(self.times, self.poses, path)
        if miss > POOR_ALIGNMENT:
            raise InputError(
                f"The path by the map's walls and the surveyed one differ by {miss:.2f} m at the "
                "median. Check the map with `replay`, or survey a shorter drive."
            )
        moved = self.moved_to(frame)
        joined = LandmarkMap(moved.landmark_map.landmarks, walled.frame_id, walled.walls)
        return replace(moved, landmark_map=joined)

    def moved_to(self, frame: Pose) -> Survey:
        """Return this survey in the parent of `frame`. Only the added landmarks move."""
        known = self.landmark_map
        landmarks = list(known.landmarks[: len(known) - self.added])
        landmarks += [_moved(landmark, frame) for landmark in self.added_landmarks]
        rotation = rotations(np.array(frame.yaw))
        return replace(
            self,
            landmark_map=LandmarkMap(landmarks, known.frame_id, known.walls),
            poses=compose(np.array(frame), self.poses),
            covariances=rotation @ self.covariances @ rotation.T,
            left_out=frame.transform(self.left_out),
        )


def conclude(
    problem: Problem, solution: Solution, anchors: Anchors, existing: LandmarkMap, lag: float
) -> Survey:
    """Add what is worth mapping, in the frame of the start, to a map that may be empty.

    Odometry trails the motion by `lag`.
    """
    landmarks, known = describe(problem, solution), len(existing)
    presences = presence(problem, solution, landmarks)
    missing = presences[:known] < LEAST_PRESENCE
    require_agreement(solution.counts[:known] > 0, missing)
    mapped = anchors.pad(worth_mapping(problem, solution, landmarks, presences))
    if not mapped.any():
        raise NoLandmarksError("Nothing that was observed stood still and was seen often")

    stds, covariances = uncertainty(problem, solution, anchors, mapped)
    new = np.flatnonzero(mapped)[known:]
    ids = _numbered(ids_of(problem, solution)[new], existing)
    added = [
        landmarks[label]._replace(id=id_, std=round(std, STD_DECIMALS))
        for label, id_, std in zip(new, ids, stds[known:].tolist(), strict=True)
    ]
    is_mapped = np.append(mapped, False)[solution.labels]
    times, looks = np.unique(problem.times, return_index=True)
    confirmed = _near_in_time(times, problem.times[problem.drive.sightings.looks[is_mapped]])
    notes = [
        *problem.drive.notes,
        *drive_notes(times, solution.poses[looks], confirmed),
        *fit_notes(problem, solution, mapped),
        *jump_notes(problem, solution, mapped),
        *existing_notes(solution, anchors, missing),
    ]
    return Survey(
        LandmarkMap([*existing.landmarks, *added], existing.frame_id, existing.walls),
        len(added),
        times - lag,
        solution.poses[looks],
        covariances[looks],
        confirmed,
        problem.points(solution)[~is_mapped],
        notes,
    )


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
