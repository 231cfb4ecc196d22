"""How far off the survey may be, from the spread of many simulated errors.

Exact covariances would cost the square of the number of landmarks; each sample costs one solve.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Booleans, Floats
from ekf_localizer.geometry import fit_pose
from ekf_localizer.survey.problem import Anchors, Problem, Solution
from ekf_localizer.survey.refinement import SIGHTING_TERM, solver_at, student

SAMPLES = 64
STRETCH = 4.0  # m driven plus rad turned, over which the errors in one landmark's sightings last
LEAST_STD = 0.001  # m
LEAST_POSE_VARIANCE = 1e-10


class Uncertainty(NamedTuple):
    landmark_stds: Floats
    """In each coordinate, against the map as a whole."""
    pose_covariances: Floats
    """(looks, 3, 3), against whatever fixes the frame."""


def uncertainty(
    problem: Problem, solution: Solution, anchors: Anchors, mapped: Booleans
) -> Uncertainty:
    solver, rows = solver_at(problem, solution, anchors, student), solution.rows
    stretches = np.cumsum(np.abs(np.diff(solution.poses, axis=0, prepend=0)).sum(axis=1)) // STRETCH
    keys = stretches[problem.drive.sightings.looks[rows]] * len(mapped) + solution.labels[rows]
    clusters = np.unique(keys, return_inverse=True)[1]
    positions = solution.positions[mapped]
    squares, moments = np.zeros(len(positions)), np.zeros((len(solution.poses), 3, 3))
    for _ in range(SAMPLES):
        poses, _, shifts = solution.split(solver.sample_error(SIGHTING_TERM, clusters))
        moments += poses[:, :, None] * poses[:, None, :]
        moved = positions + shifts[mapped]
        if len(positions) > 2 and not len(anchors.positions):
            moved = fit_pose(moved, positions).transform(moved)
        squares += ((moved - positions) ** 2).mean(axis=1)
    covariances = moments / SAMPLES + LEAST_POSE_VARIANCE * np.eye(3)
    return Uncertainty(np.sqrt(squares / SAMPLES + LEAST_STD**2), covariances)
