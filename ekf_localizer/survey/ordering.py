"""The order in which to eliminate the unknowns, so that factorizing stays linear in the drive.

Minimum degree on the whole problem takes quadratic time, since a landmark may be tied to most of
the poses. So the poses inside short stretches go first, and it orders only what is then left.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from ekf_localizer.arrays import Integers
from ekf_localizer.survey.least_squares import factorize
from ekf_localizer.survey.problem import Problem, Solution

STRETCH = 32  # poses


def elimination_order(problem: Problem, solution: Solution) -> Integers:
    poses, values, positions = solution.split(np.arange(solution.size, dtype=float))
    is_joint = np.arange(len(poses)) % STRETCH == 0
    left = [*poses[is_joint], *positions]
    places = factorize(_ties(problem, solution), "MMD_AT_PLUS_A").perm_c
    ordered = (left[node] for node in places.argsort())
    return np.concatenate([poses[~is_joint].ravel(), *ordered, values]).astype(np.int64)


def _ties(problem: Problem, solution: Solution) -> sparse.csc_matrix:
    """Return which joints and landmarks share a stretch, as a positive definite matrix."""
    stretches = np.arange((len(solution.poses) - 1) // STRETCH + 1)
    count, rows = len(stretches), solution.rows
    owners = [stretches, stretches[:-1], problem.drive.sightings.looks[rows] // STRETCH]
    nodes = np.concatenate([stretches, stretches[1:], count + solution.labels[rows]])
    shape = count, count + len(solution.positions)
    members = sparse.csr_matrix((np.ones(len(nodes)), (np.concatenate(owners), nodes)), shape)
    return members.T @ members + sparse.identity(shape[1])
