"""Once the path is known: which sighting is of which thing, and which things are landmarks."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import Landmark, LandmarkMap
from ekf_localizer.measurements.joint import GATE
from ekf_localizer.measurements.visibility import FieldOfView, Visibility
from ekf_localizer.readings import NO_ID, UNMATCHED
from ekf_localizer.survey.batches import group_means, group_quantiles, joined_groups
from ekf_localizer.survey.problem import Anchors, Problem, Solution

TWIN_SCATTERS = 4.0  # Landmarks closer than this many times their sightings' scatter may be one,
SEEN_TOGETHER = 0.1  # unless this share of the rarer one's scans shows both.
LEAST_HALF_SIZE = 0.04  # m
NEIGHBOURS = 3
STRAY_CELL = 0.1  # m
LEAST_SIGHTINGS = 3
BEST_SHARE = 0.25  # Of a look's sightings. These are of landmarks, even in a crowd.

LEAST_FIT = 0.75  # The share of an id's sightings that must fall on one spot.
LEAST_PRESENCE, PLAIN_PRESENCE = 0.2, 2 / 3
"""Of the looks that could show it. Legs and corners pass for plain poles, so those need more."""
REFLECTOR_SIGHTINGS, SIGHTINGS = 4, 10
PLAIN_SHARE, NEAR_REFLECTORS = 0.5, 5  # of the sightings that so many nearest ones have
PLAIN_MISFIT = 6.0  # The median chi-square of a pole is 1.4, and that of a dawdler far more.
MOST_SCATTER = 0.4  # m; however noisy the sensor seems, such a thing has not stood still
ECHO_DISTANCE, ECHO_SHARE = 0.4, 0.2  # m, and of the landmark's sightings
USUAL_RANGE = 0.8  # The quantile of a landmark's ranges up to which a detector should report it.
WITNESS_PERIOD = 0.2  # s; looks closer in time than this tell the same about what is absent


def keep(solution: Solution, kept: Booleans, anchors: Anchors) -> Solution:
    """Drop the other landmarks. An anchor stays in its place, and only loses its sightings."""
    stays = anchors.pad(kept)
    labels = np.append(np.where(kept, stays.cumsum() - 1, UNMATCHED), UNMATCHED)[solution.labels]
    positions, radii = solution.positions[stays], solution.radii[stays]
    return replace(solution, positions=positions, radii=radii, labels=labels)


def ids_of(problem: Problem, solution: Solution) -> Integers:
    """Return the id that each landmark's sightings bear, or `NO_ID`."""
    ids, rows = np.full(len(solution.positions), NO_ID), solution.rows
    np.maximum.at(ids, solution.labels[rows], problem.drive.sightings.ids[rows])
    return ids


def scatters(problem: Problem, solution: Solution) -> Floats:
    """Return how far each landmark's sightings lie from it, at the median."""
    rows = solution.rows
    misses = problem.points(solution)[rows] - solution.positions[solution.labels[rows]]
    return _medians(solution, np.hypot(*misses.T))


def _medians(solution: Solution, values: Floats) -> Floats:
    """Return for each landmark the median of these values of `solution.rows`; 0 if it has none."""
    labels = solution.labels[solution.rows]
    return np.nan_to_num(group_quantiles(labels, values, len(solution.positions), 0.5))


def adopt_strays(problem: Problem, solution: Solution) -> Solution:
    """Make landmarks where bright sightings with none gather. Not all of them are followed."""
    is_bright = problem.drive.sightings.reflective & ~problem.drive.skipped_sightings
    rows = np.flatnonzero((solution.labels == UNMATCHED) & is_bright)
    points = problem.points(solution)[rows]
    is_clear = cKDTree(solution.positions).query(points)[0] > ECHO_DISTANCE
    rows, points = rows[is_clear], points[is_clear]
    cells = np.unique(points // STRAY_CELL @ (1, 1j), return_inverse=True)[1]
    is_dense = np.bincount(cells)[cells] >= REFLECTOR_SIGHTINGS
    spots, members = np.unique(cells[is_dense], return_inverse=True)
    labels = solution.labels.copy()
    labels[rows[is_dense]] = len(solution.positions) + members
    positions = np.vstack([solution.positions, group_means(members, points[is_dense], len(spots))])
    radii = np.append(solution.radii, np.full(len(spots), np.nan))
    return replace(solution, positions=positions, radii=radii, labels=labels)


def merge_twins(problem: Problem, solution: Solution, anchors: Anchors) -> Solution:
    """Make one landmark of those that stand on one spot and are hardly ever seen together."""
    count, rows = len(solution.positions), solution.rows
    labels, looks = solution.labels[rows], problem.drive.sightings.looks[rows]
    half_sizes = np.fmax(solution.radii, LEAST_HALF_SIZE)
    reach = TWIN_SCATTERS / 2 * scatters(problem, solution) + half_sizes
    reach[: len(anchors.variances)] += 2 * np.sqrt(anchors.variances)

    gaps, nearest = cKDTree(solution.positions).query(solution.positions, NEIGHBOURS + 1)
    one, place = np.nonzero(gaps < reach[:, None] + np.append(reach, 0)[nearest])
    other = nearest[one, place]
    seen = sparse.csr_matrix((np.ones(len(rows)), (labels, looks)), (count, len(solution.poses)))
    together = seen[one].multiply(seen[other]) @ np.ones(len(solution.poses))
    counts, ids = solution.counts, ids_of(problem, solution)
    twins = together <= SEEN_TOGETHER * np.minimum(counts[one], counts[other])
    twins |= gaps[one, place] < half_sizes[one] + half_sizes[other]  # One, split by the detector.
    twins &= (ids[one] == NO_ID) | (ids[other] == NO_ID)

    # Each joins only its nearest better, or a stray track between two landmarks would unite them.
    is_anchor = np.arange(count) < len(anchors.positions)
    ranks = np.lexsort((counts, is_anchor)).argsort()
    pairs = np.column_stack([one, other])[twins][gaps[one, place][twins].argsort()]
    pairs = np.take_along_axis(pairs, ranks[pairs].argsort(axis=1), axis=1)
    pairs = pairs[(pairs[:, 0] != pairs[:, 1]) & ~is_anchor[pairs[:, 0]]]
    merged = joined_groups(pairs[np.unique(pairs[:, 0], return_index=True)[1]], count)
    # A mean would lie off the landmark, once the tracks of legs beside it have joined.
    order, positions = counts.argsort(), solution.positions.copy()
    positions[merged[order]] = solution.positions[order]
    labels = np.append(merged, UNMATCHED)[solution.labels]
    solution = replace(solution, positions=positions, labels=labels)
    return keep(solution, solution.counts > 0, anchors)


def relabel(problem: Problem, solution: Solution, anchors: Anchors) -> Solution:
    """Give each sighting the nearest landmark, if none in its scan fits better and ids allow."""
    if not len(solution.positions):
        return solution
    sightings = problem.drive.sightings
    rows = np.flatnonzero((sightings.ids == NO_ID) | problem.drive.skipped_sightings)
    nearest = cKDTree(solution.positions).query(problem.points(solution)[rows])[1]
    squares, ids = misfits(problem, solution, rows, nearest), sightings.ids[rows]
    squares[(ids != NO_ID) & (ids != ids_of(problem, solution)[nearest])] = np.inf
    looks = sightings.looks[rows]
    squares /= _pose_misfits(problem, solution, looks, squares)[looks]
    order = squares.argsort()[: np.count_nonzero(squares < 2 * GATE)]
    pairs = looks[order] * len(solution.positions) + nearest[order]
    best = order[np.unique(pairs, return_index=True)[1]]
    labels = solution.labels.copy()
    labels[rows] = UNMATCHED
    labels[rows[best]] = nearest[best]
    solution = replace(solution, labels=labels)
    return keep(solution, solution.counts >= LEAST_SIGHTINGS, anchors)


def _pose_misfits(problem: Problem, solution: Solution, looks: Integers, squares: Floats) -> Floats:
    """Return by how much each look's gate must widen, if odometry alone has placed it so far."""
    is_loose = problem.drive.followed.is_skipped.copy()
    is_loose[problem.drive.sightings.looks[solution.rows]] = False
    best = group_quantiles(looks, np.nan_to_num(squares), len(is_loose), BEST_SHARE)
    return np.where(is_loose, best.clip(1.0, GATE**2), 1.0)


def misfits(problem: Problem, solution: Solution, rows: Integers, labels: Integers) -> Floats:
    """Return the squared Mahalanobis distances of these sightings from these landmarks."""
    variances = problem.noise(solution, rows) + problem.drive.sightings.lasting[rows]
    squares: Floats = (problem.compare(solution, rows, labels)[0] ** 2 / variances).sum(axis=1)
    return squares


def roaming_ids(problem: Problem, solution: Solution) -> set[int]:
    """Return the ids that turn up in different places, as those of other vehicles do."""
    sighted = problem.drive.sightings.ids
    rows = np.flatnonzero((sighted != NO_ID) & ~problem.drive.skipped_sightings)
    ids, labels = np.unique(sighted[rows], return_inverse=True)
    points = problem.points(solution)[rows]
    middles = np.column_stack([group_quantiles(labels, axis, len(ids), 0.5) for axis in points.T])
    by_id = replace(solution, positions=middles, radii=np.full(len(ids), np.nan))
    fits = misfits(problem, by_id, rows, labels) < GATE
    return set(ids[group_means(labels, fits, len(ids)) < LEAST_FIT].tolist())


def presence(
    problem: Problem, solution: Solution, landmarks: list[Landmark], known: Sequence[Landmark]
) -> Floats:
    """Return the share of the looks that showed each thing, of those with a clear view of it.

    The first are `known` from a map. Only beams that pass through such a pole count against it.
    """
    drive, count, rows = problem.drive, len(landmarks), solution.rows
    ranges = problem.measured[rows, 0]
    reaches = group_quantiles(solution.labels[rows], ranges, count, USUAL_RANGE)
    reaches = np.nan_to_num(reaches, nan=np.median(ranges) if len(rows) else 0.0)
    suspects = LandmarkMap([*known, *map(_as_suspect, landmarks[len(known) :])])
    reflectors = {label for label, landmark in enumerate(landmarks) if landmark.reflective}
    views: dict[str, FieldOfView] = defaultdict(FieldOfView)
    for look in drive.looks:
        views[look.sensor].learn(look)
    shown, chances, certain = list[int](), list[int](), np.zeros((3, 3))
    for index, periods in _witnesses(problem).items():
        look, pose = drive.looks[index], Pose(*solution.poses[index].tolist())
        # What is absent from a look that shows nothing is all that it has in view.
        blank = look.revised(look.mount, look.ranges[:0], look.bearings[:0])
        visibility = Visibility(blank, problem.velocities[index].tolist(), views[look.sensor])
        in_view = visibility.absent(suspects, pose, certain)
        if look.outlines is None:
            sensor = pose.compose(look.mount)[:2]
            in_view = {n for n in in_view if math.dist(landmarks[n][1:3], sensor) < reaches[n]}
        seen = set(solution.labels[drive.rows(index)].tolist())
        in_view |= seen & reflectors
        chances += periods * list(in_view)
        shown += periods * list(in_view & seen)
    shows, looks = (1 + np.bincount(np.array(n, int), None, count) for n in (shown, chances))
    return np.where(ids_of(problem, solution) == NO_ID, shows / looks, 1.0)


def worth_mapping(
    problem: Problem, solution: Solution, landmarks: list[Landmark], presences: Floats
) -> Booleans:
    is_plain = np.array([landmark.reflective is False for landmark in landmarks], bool)
    is_reflector = np.array([bool(landmark.reflective) for landmark in landmarks], bool)
    worthy: Booleans = solution.counts >= np.where(is_reflector, REFLECTOR_SIGHTINGS, SIGHTINGS)
    worthy &= presences >= np.where(is_plain, PLAIN_PRESENCE, LEAST_PRESENCE)
    worthy &= ~is_plain | _rivals_reflectors(problem, solution, worthy & is_reflector)
    worthy &= scatters(problem, solution) < MOST_SCATTER
    squares = misfits(problem, solution, solution.rows, solution.labels[solution.rows])
    worthy &= ~is_plain | (_medians(solution, squares) < PLAIN_MISFIT)
    worthy[_echoes(solution)] = False
    return worthy


def _rivals_reflectors(problem: Problem, solution: Solution, reflectors: Booleans) -> Booleans:
    """Where reflectors mark the site, a plain thing has to be a clear pole that adds to them."""
    counts, positions, rows = solution.counts, solution.positions, solution.rows
    if np.count_nonzero(reflectors) < NEAR_REFLECTORS:
        return np.ones(len(counts), bool)
    nearest = cKDTree(positions[reflectors]).query(positions, NEAR_REFLECTORS)[1]
    usual = np.percentile(counts[reflectors][nearest], 75, axis=1)
    resolved = np.bincount(
        solution.labels[rows], problem.drive.sightings.resolved[rows], len(counts)
    )
    rivals: Booleans = (counts >= PLAIN_SHARE * usual) & (resolved >= SIGHTINGS)
    return rivals


def _echoes(solution: Solution) -> Integers:
    """Return what is seen beside a landmark now and then: its stray returns, or passers-by."""
    pairs = cKDTree(solution.positions).query_pairs(ECHO_DISTANCE, output_type="ndarray")
    counts = solution.counts[pairs]
    echoes: Integers = pairs[counts < ECHO_SHARE * counts[:, ::-1]]
    return echoes


def _as_suspect(landmark: Landmark) -> Landmark:
    """Give a plain thing a width, so that beams which stop at it, as at a corner, count too."""
    return landmark if landmark.reflective else landmark._replace(width=0.0)


def _witnesses(problem: Problem) -> Counter[int]:
    """Return a few looks a second from each sensor, each with the periods that it stands for.

    Blind looks are left out, and a filtered one stands for those that were skipped after it.
    """
    drive, latest, spread = problem.drive, dict[str, int](), {}
    for index, look in enumerate(drive.looks):
        if len(look) or (look.outlines and np.isfinite(look.outlines.scan.ranges).any()):
            if not drive.followed.is_skipped[index]:
                latest[look.sensor] = index
            spread[look.sensor, look.stamp // WITNESS_PERIOD] = latest[look.sensor]
    return Counter(spread.values())
