"""What a survey gives its user: the map, the path, and what they should know of both."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, subdivide
from ekf_localizer.errors import InputError
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import Landmark, LandmarkMap
from ekf_localizer.survey.anchoring import fit_to_path
from ekf_localizer.survey.batches import apply, compose, rotations
from ekf_localizer.survey.problem import Anchors, Problem, Solution
from ekf_localizer.survey.upkeep import Change

POOR_ALIGNMENT = 0.25  # m
PATH_STEP = 0.1  # s; a line between poses so close cuts no corner
TEAR, TEAR_SIGMAS = 0.5, 10.0  # m by which one step differs from odometry's, and how surely
POOR_FIT = 4.0  # times the nominal standard deviation
ENOUGH_LANDMARKS = 3
SPELL = 0.25  # s
WELL_MARKED, CARRIED_OVER = 5, 0.2  # landmarks in sight, and the share of them that stays so
LONG_BLINDNESS = 10.0  # m driven with no landmark in sight
SHORT_DRIVE = 1.0  # m
LEAST_SHARED = 2  # landmarks; one leaves the heading open


class Path(NamedTuple):
    times: Floats
    """Ascending: one for each scan that was used, and more between those that lie far apart."""
    poses: Floats
    """(n, 3), with the yaw unwrapped."""
    covariances: Floats
    confirmed: Booleans
    """Whether a landmark was seen at about each time."""

    def moved_to(self, frame: Pose) -> Path:
        """Return this path in the parent of `frame`."""
        rotation = rotations(np.array(frame.yaw))
        return self._replace(
            poses=compose(np.array(frame), self.poses),
            covariances=rotation @ self.covariances @ rotation.T,
        )

    def filled(self, velocities: Floats) -> Path:
        """Return this path with more poses in its long steps, on cubics with these velocities."""
        seconds, shifts = np.diff(self.times), np.diff(self.poses, axis=0)
        parts = np.rint(seconds / PATH_STEP).clip(1).astype(np.int64)
        step, place = subdivide(parts)
        share = place / parts[step]
        rates, share = apply(rotations(self.poses[:, 2]), velocities), share[:, None]
        first, last = (seconds[:, None] * each - shifts for each in (rates[:-1], rates[1:]))
        bulges = share * (1 - share) * ((1 - share) * first[step] - share * last[step])
        path = Path._make(column[np.append(step, -1)] for column in self)
        path.times[:-1] += share[:, 0] * seconds[step]
        path.poses[:-1] += share * shifts[step] + bulges
        return path

    def then(self, later: Path) -> Path:
        later = Path._make(column[later.times > self.times[-1]] for column in later)
        joined = Path._make(map(np.concatenate, zip(self, later, strict=True)))
        joined.poses[:, 2] = np.unwrap(joined.poses[:, 2])
        return joined


class Survey(NamedTuple):
    landmark_map: LandmarkMap
    """The landmarks of an existing map come first."""
    changes: list[Change]
    """Against the existing map, or an empty one."""
    path: Path
    left_out: Floats
    """(m, 2): the sightings of things that are not in the map."""
    surfaces: Floats
    """(k, 2): where a sample of the beams ended, which shows the walls."""
    notes: list[str]

    def aligned_to(self, path: Floats) -> Survey:
        """Return a new map's survey in the frame of the same drive's rows of t, x, y and yaw."""
        frame, miss = fit_to_path(self.path.times, self.path.poses, path)
        landmarks = [placed(landmark, frame) for landmark in self.landmark_map.landmarks]
        note = (
            f"The path in TF and the surveyed one differ by {miss:.2f} m at the median, so the "
            "map may not line up with the grid. Record again once AMCL or SLAM has settled."
        )
        return Survey(
            LandmarkMap(landmarks, self.landmark_map.frame_id),
            [Change(None, landmark) for landmark in landmarks],
            self.path.moved_to(frame),
            frame.transform(self.left_out),
            frame.transform(self.surfaces),
            self.notes + [note] * (miss > POOR_ALIGNMENT),
        )


def placed(landmark: Landmark, frame: Pose) -> Landmark:
    """Return a landmark in the parent of `frame`."""
    x, y, facing = frame.compose(Pose(landmark.x, landmark.y, landmark.facing or 0.0))
    return landmark._replace(x=x, y=y, facing=None if landmark.facing is None else facing)


def path_notes(path: Path, has_walls: bool) -> Iterator[str]:
    times, poses, _, confirmed = path
    driven = np.append(0, np.hypot(*np.diff(poses[:, :2], axis=0).T).cumsum())
    if np.ptp(poses[:, :2], axis=0).max() < SHORT_DRIVE:
        yield (
            "The vehicle hardly moved, so sizes are rough, and corners may have passed for poles. "
            "Drive round the landmarks for a better map."
        )
    blind = driven - np.maximum.accumulate(driven * confirmed)
    if blind.max() > LONG_BLINDNESS and not has_walls:
        yield (
            f"No landmark was in sight for {blind.max():.0f} m, up to "
            f"{times[blind.argmax()] - times[0]:.0f} s into the drive, so the map may be bent "
            "there. Add landmarks along that stretch, which the picture marks."
        )


def fit_notes(
    problem: Problem, solution: Solution, anchors: Anchors, mapped: Booleans
) -> Iterator[str]:
    rows, sightings = solution.rows, problem.drive.sightings
    usual, lasting = sightings.variances[rows].sum(axis=1), sightings.lasting[rows]
    ratios = (problem.noise(solution, rows) + lasting) / (usual + lasting)
    if len(rows) and (excess := np.sqrt(np.median(ratios, axis=0).max())) > POOR_FIT:
        yield (
            f"The sightings scatter {excess:.0f} times more than is usual, so the map may be wrong "
            "or hold things that move. Run `ekf-localizer check` on the bag, and check the picture."
        )
    if len(anchors.fixes):
        misses = np.hypot(*(anchors.fixes - solution.poses[anchors.fixed_looks]).T[:2])
        if np.median(misses) > POOR_ALIGNMENT:
            raise InputError(
                "The path by the map's walls and the surveyed one differ by "
                f"{np.median(misses):.2f} m at the median. Check the map with `replay`."
            )
        return
    known = len(anchors.positions)
    if known and np.count_nonzero(solution.counts[:known]) < LEAST_SHARED:
        yield (
            f"Fewer than {LEAST_SHARED} landmarks of the existing map were recognised, so the new "
            "ones are only as right as --initial-pose. Check it, or drive past more of them."
        )
    if np.count_nonzero(mapped) < ENOUGH_LANDMARKS:
        yield (
            f"With fewer than {ENOUGH_LANDMARKS} landmarks, neither the survey nor the localizer "
            "can be sure of them. Put up more."
        )


def jump_notes(
    problem: Problem, solution: Solution, mapped: Booleans, began: float
) -> Iterator[str]:
    """Tell where the path is torn, or where all the landmarks in sight changed at once."""
    times = problem.times - began
    term = problem.motion_term(solution)
    is_torn = (np.hypot(*term.residuals.T[:2]) > TEAR) & (term.squares > TEAR_SIGMAS**2)
    jumps = times[1:][is_torn].tolist()
    in_sight: dict[int, set[int]] = defaultdict(set)
    rows = solution.rows[mapped[solution.labels[solution.rows]]]  # Fence posts come and go.
    spells = times[problem.drive.sightings.looks[rows]] // SPELL
    for spell, label in zip(spells.tolist(), solution.labels[rows].tolist(), strict=True):
        in_sight[spell].add(label)
    for spell, before in in_sight.items():
        after = in_sight.get(spell + 2, set())  # The spell between may have seen both.
        fewer = min(len(before), len(after))
        if fewer >= WELL_MARKED and len(before & after) < CARRIED_OVER * fewer:
            jumps.append((spell + 1) * SPELL)
    if jumps:
        yield (
            f"The vehicle seems to jump {min(jumps):.0f} s into the drive, as if it was carried or "
            "took one place for another, so the map may hold landmarks twice. Check the picture. "
            "If it does, survey a bag that ends before that, and add the rest with --map."
        )
