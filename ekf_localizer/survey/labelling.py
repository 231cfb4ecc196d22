"""Revise which sighting belongs to which landmark, once the path is known."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.measurements.joint import GATE
from ekf_localizer.readings import NO_ID, UNMATCHED
from ekf_localizer.survey import groups
from ekf_localizer.survey.problem import Anchors, Problem, Solution

TWIN_SCATTERS = 4.0  # Landmarks closer than this many times their sightings' scatter may be one,
SEEN_TOGETHER = 0.1  # unless this share of the rarer one's scans shows both.
LEAST_HALF_SIZE = 0.04  # m
NEIGHBOURS = 3
LEAST_SIGHTINGS = 3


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
    labels = solution.labels[solution.rows]
    misses = np.hypot(*(problem.points(solution)[solution.rows] - solution.positions[labels]).T)
    return np.nan_to_num(groups.quantiles(labels, misses, len(solution.positions), 0.5))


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
    twins &= np.maximum(one, other) >= len(anchors.positions)

    merged = groups.joined(np.column_stack([one, other])[twins], count)
    positions = groups.means(merged, solution.positions, count, counts + 1)
    positions = np.where(np.isnan(positions), solution.positions, positions)
    labels = np.append(merged, UNMATCHED)[solution.labels]
    solution = replace(solution, positions=positions, labels=labels)
    return keep(solution, solution.counts > 0, anchors)


def relabel(problem: Problem, solution: Solution, anchors: Anchors) -> Solution:
    """Give each sighting without an id the nearest landmark, if none in its scan fits better."""
    if not len(solution.positions):
        return solution
    sightings = problem.drive.sightings
    rows = np.flatnonzero(sightings.ids == NO_ID)
    nearest = cKDTree(solution.positions).query(problem.points(solution)[rows])[1]
    squares = misfits(problem, solution, rows, nearest)
    order = squares.argsort()[: np.count_nonzero(squares < 2 * GATE)]
    pairs = sightings.looks[rows[order]] * len(solution.positions) + nearest[order]
    best = order[np.unique(pairs, return_index=True)[1]]
    labels = solution.labels.copy()
    labels[rows] = UNMATCHED
    labels[rows[best]] = nearest[best]
    solution = replace(solution, labels=labels)
    return keep(solution, solution.counts >= LEAST_SIGHTINGS, anchors)


def misfits(problem: Problem, solution: Solution, rows: Integers, labels: Integers) -> Floats:
    """Return the squared Mahalanobis distances of these sightings from these landmarks."""
    variances = problem.noise_shares(solution, rows).sum(axis=1)
    variances += problem.drive.sightings.lasting[rows]
    squares: Floats = (problem.compare(solution, rows, labels)[0] ** 2 / variances).sum(axis=1)
    return squares
