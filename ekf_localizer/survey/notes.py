"""What the user should know before trusting a survey. Each note has its remedy."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.survey.problem import Anchors, Problem, Solution

TEAR, TEAR_SIGMAS = 0.5, 10.0  # m by which one step differs from odometry's, and how surely
POOR_FIT = 4.0  # times the nominal standard deviation
ENOUGH_LANDMARKS = 3
SPELL = 0.25  # s
WELL_MARKED, CARRIED_OVER = 5, 0.2  # landmarks in sight, and the share of them that stays so
LONG_BLINDNESS = 10.0  # m driven with no landmark in sight
SHORT_DRIVE = 1.0  # m
DISAGREEMENT, LEAST_DISAGREEMENT = 4.0, 0.05  # standard deviations, and m
LEAST_SHARED = 2  # landmarks; one leaves the heading open
MOST_NAMED = 10


def drive_notes(times: Floats, poses: Floats, confirmed: Booleans) -> Iterator[str]:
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


def fit_notes(problem: Problem, solution: Solution, mapped: Booleans) -> Iterator[str]:
    rows, sightings = solution.rows, problem.drive.sightings
    shown, usual = problem.noise_shares(solution, rows), sightings.variances[rows]
    lasting = sightings.lasting[rows]
    ratios = (shown.sum(axis=1) + lasting) / (usual.sum(axis=1) + lasting)
    if len(rows) and (excess := np.sqrt(np.median(ratios, axis=0).max())) > POOR_FIT:
        yield (
            f"The sightings scatter {excess:.0f} times more than is usual, so the map may be wrong "
            "or hold things that move. Run `ekf-localizer check` on the bag, and check the picture."
        )
    if np.count_nonzero(mapped) < ENOUGH_LANDMARKS:
        yield (
            f"With fewer than {ENOUGH_LANDMARKS} landmarks, neither the survey nor the localizer "
            "can be sure of them. Put up more."
        )


def jump_notes(problem: Problem, solution: Solution, mapped: Booleans) -> Iterator[str]:
    """Tell where the path is torn, or where all the landmarks in sight changed at once."""
    times = problem.times - problem.times[0]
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


def existing_notes(solution: Solution, anchors: Anchors, missing: Booleans) -> Iterator[str]:
    known = len(anchors.positions)
    seen = solution.counts[:known] > 0
    if known and np.count_nonzero(seen) < LEAST_SHARED:
        yield (
            f"Fewer than {LEAST_SHARED} landmarks of the existing map were recognised, so the new "
            "ones are only as right as --initial-pose. Check it, or drive past more of them."
        )
    if missing.any():
        yield (
            f"Not seen where the existing map has them, and kept: {_listed(anchors.ids[missing])}. "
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
