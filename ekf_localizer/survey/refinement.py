"""Refine poses, landmarks, calibration and noise levels together, with a robust loss."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.filtering.noise import HIGHEST, LOWEST
from ekf_localizer.geometry import fit_pose
from ekf_localizer.survey.batches import group_means, travelled
from ekf_localizer.survey.least_squares import Solver, Term, factorize
from ekf_localizer.survey.problem import (
    WALL_ERRORS,
    Anchors,
    Problem,
    Solution,
    anchor_term,
    fix_term,
)

HUBER_THRESHOLD = 3.0  # standard deviations
TAILS = 5.0  # Student's degrees of freedom
INERTIA = 2.0  # degrees of freedom that vouch for a noise level as it is
SIGHTING_TERM = 1  # Its place among the terms.
REFINING_STEPS, MOST_STEPS = 3, 10
SETTLED, SETTLED_LEVEL = 0.02, 0.25  # m, and the share by which a variance still changes
STRETCH = 32  # poses that are eliminated together

SAMPLES = 64
LASTING = 4.0  # m driven plus rad turned, over which the errors in one landmark's sightings last
LEAST_STD = 0.001  # m
LEAST_POSE_VARIANCE = 1e-10
LIDAR_SCALE, DETECTOR_SCALE = 0.0002, 0.011  # by which ranges may be off, however well they agree

Loss = Callable[[Term], Floats]
"""From a term to the weight of each of its measurements."""


def huber(term: Term) -> Floats:
    """Never lets go of a measurement, so a loop that starts metres apart is still pulled shut."""
    weights: Floats = HUBER_THRESHOLD / np.maximum(np.sqrt(term.squares), HUBER_THRESHOLD)
    return weights


def student(term: Term) -> Floats:
    """Lets go of what lies far out, such as a wrong match or a skid."""
    weights: Floats = (TAILS + term.residuals.shape[1]) / (TAILS + term.squares)
    return weights


def pull_together(problem: Problem, solution: Solution, anchors: Anchors) -> Solution:
    """Bend the path until the loops are shut."""
    for _ in range(MOST_STEPS):
        change = solver_at(problem, solution, anchors, huber).step()
        solution = solution.stepped(change)
        if np.median(np.abs(solution.split(change)[0][:, :2])) < SETTLED:
            break
    return solution


def refine(problem: Problem, solution: Solution, anchors: Anchors) -> tuple[Problem, Solution]:
    """Take Gauss-Newton steps, and after each fit the noise levels to what is left over."""
    for _ in range(REFINING_STEPS):
        solver = solver_at(problem, solution, anchors, student)
        earlier, solution = solution, solution.stepped(solver.step())
        solution = _with_learnt_levels(problem, solution, solver)
        if _has_converged(earlier, solution):
            break
    return problem.retimed(solution)


def _has_converged(earlier: Solution, later: Solution) -> bool:
    moves = np.abs(later.positions - earlier.positions)
    ratios = later.calibration.sensor_levels / earlier.calibration.sensor_levels
    return bool((moves < LEAST_STD).all() and (np.abs(np.log(ratios)) < SETTLED_LEVEL).all())


def solver_at(problem: Problem, solution: Solution, anchors: Anchors, loss: Loss) -> Solver:
    measured = problem.motion_term(solution), problem.sighting_term(solution)
    held = anchor_term(solution, anchors), fix_term(solution, anchors)
    weighted = [_weighted(term, loss) for term in (*measured, *held)]
    terms = [*weighted, problem.prior_term(solution, anchors)]
    return Solver(terms, elimination_order(problem, solution))


def _weighted(term: Term, loss: Loss) -> Term:
    return term._replace(variances=term.variances / loss(term)[:, None])


def _with_learnt_levels(problem: Problem, solution: Solution, solver: Solver) -> Solution:
    """Scale each level by the noise that its residuals show over the noise that it predicts."""
    calibration, rows = solution.calibration, solution.rows
    motion_left, sighting_left, *_ = solver.redundancies()
    shares = problem.steps.variances * calibration.odometry_levels[:, None]
    evidence = _evidence(problem.motion_term(solution), shares, motion_left).sum(axis=0)
    odometry_levels = _rescaled(calibration.odometry_levels, evidence)

    shares = problem.noise_shares(solution, rows)
    evidence = np.zeros((*calibration.sensor_levels.shape, 2))
    each = _evidence(problem.sighting_term(solution), shares, sighting_left)
    np.add.at(evidence, problem.sensors[rows], each)
    sensor_levels = _rescaled(calibration.sensor_levels, evidence)
    calibration = calibration._replace(odometry_levels=odometry_levels, sensor_levels=sensor_levels)
    return replace(solution, calibration=calibration)


def _evidence(term: Term, shares: Floats, redundancies: Floats) -> Floats:
    """Return, for each measurement and level, the degrees of freedom shown and expected."""
    shown = term.residuals**2 / _weighted(term, student).variances
    evidence: Floats = (shares / term.variances[:, None]) @ np.stack([shown, redundancies], axis=2)
    return evidence


def _rescaled(levels: Floats, evidence: Floats) -> Floats:
    shown, expected = np.moveaxis(evidence + INERTIA, -1, 0)
    rescaled: Floats = np.clip(levels * shown / expected, LOWEST**2, HIGHEST**2)
    return rescaled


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


class Uncertainty(NamedTuple):
    landmark_stds: Floats
    """In its worst direction, against the map as a whole."""
    pose_covariances: Floats
    """(looks, 3, 3), against whatever fixes the frame."""


def uncertainty(
    problem: Problem, solution: Solution, anchors: Anchors, mapped: Booleans, is_scaled: bool
) -> Uncertainty:
    """Add to what the residuals show the errors that no drive can, as large as those that it does.

    These are the scale of the ranges, and whatever all the sightings of one landmark share. With
    `is_scaled`, the user has measured that scale.
    """
    solver, rows = solver_at(problem, solution, anchors, student), solution.rows
    stretches = travelled(solution.poses) // LASTING
    keys = stretches[problem.drive.sightings.looks[rows]] * len(mapped) + solution.labels[rows]
    clusters = np.unique(keys, return_inverse=True)[1]
    positions = solution.positions[mapped]
    is_free = len(positions) > 2 and not len(anchors.positions) + len(anchors.fixes)

    def squares_of(shifts: Floats) -> Floats:
        moved = positions + shifts[mapped]
        moved = fit_pose(moved, positions).transform(moved) if is_free else moved
        squares: Floats = ((moved - positions) ** 2).sum(axis=1)
        return squares

    variances, moments = np.zeros(len(positions)), np.zeros((len(solution.poses), 3, 3))
    for error in solver.sample_errors(SIGHTING_TERM, clusters, SAMPLES):
        poses, _, shifts = solution.split(error)
        moments += poses[:, :, None] * poses[:, None, :] / SAMPLES
        variances += squares_of(shifts) / SAMPLES

    ranges = problem.measured[rows, 0]
    shared, scale = _lasting_errors(problem, solution, clusters, mapped[solution.labels[rows]])
    if np.isnan(problem.drive.sightings.radii[rows]).all() and not is_scaled:
        shared, scale = 0.0, max(scale, DETECTOR_SCALE)  # Its distortions are mostly of that kind.
    stretched = np.column_stack([max(scale, LIDAR_SCALE) * ranges, 0 * ranges])
    by_scale = squares_of(solution.split(solver.response(SIGHTING_TERM, stretched))[2])
    variances += by_scale + shared**2 + LEAST_STD**2
    variances += bool(len(anchors.fixes)) * WALL_ERRORS[0] ** 2
    return Uncertainty(np.sqrt(variances), moments + LEAST_POSE_VARIANCE * np.eye(3))


def _lasting_errors(
    problem: Problem, solution: Solution, clusters: Integers, counted: Booleans
) -> tuple[float, float]:
    """Return the error that a cluster's sightings share, in metres and as a share of the range."""
    term, ranges = problem.sighting_term(solution), problem.measured[solution.rows, 0]
    misses = term.residuals * np.column_stack([np.ones(len(ranges)), ranges])
    weights, count = counted * student(term).clip(max=1.0), clusters.max(initial=0) + 1
    # The products of different sightings' misses hold what they share, and none of their noise.
    totals, own = (np.bincount(clusters, weights**power, count) for power in (1, 2))
    means = group_means(clusters, misses, count, weights)
    squares = group_means(clusters, (misses**2).sum(axis=1), count, weights**2)
    usable = totals**2 > 2 * own
    if not usable.any():
        return 0.0, 0.0
    products = (totals**2 * (means**2).sum(axis=1) - own * squares)[usable]
    shared = math.sqrt(max(np.mean(products / (totals**2 - own)[usable]), 0.0))
    return shared, shared / float(np.median(ranges[counted]))
