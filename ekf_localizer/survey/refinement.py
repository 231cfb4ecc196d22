"""Refine poses, landmarks, calibration and noise levels together, with a robust loss."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.localization.noise_levels import HIGHEST, LOWEST
from ekf_localizer.survey.calibration import Calibration
from ekf_localizer.survey.least_squares import Solver, Term
from ekf_localizer.survey.moments import CREEP
from ekf_localizer.survey.ordering import elimination_order
from ekf_localizer.survey.problem import Anchors, Problem, Solution, anchor_term

HUBER_THRESHOLD = 3.0  # standard deviations
TAILS = 5.0  # Student's degrees of freedom
INERTIA = 2.0  # degrees of freedom that vouch for a noise level as it is
SIGHTING_TERM = 1  # Its place among the terms.
REFINING_STEPS, MOST_STEPS = 3, 10
SETTLED = 0.02  # m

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
        solution = _with_learnt_levels(problem, solution.stepped(solver.step()), solver)
    return problem.retimed(solution)


def solver_at(problem: Problem, solution: Solution, anchors: Anchors, loss: Loss) -> Solver:
    measured = problem.motion_term(solution), problem.sighting_term(solution)
    weighted = [_weighted(term, loss) for term in (*measured, anchor_term(solution, anchors))]
    terms = [*weighted, problem.prior_term(solution, anchors)]
    return Solver(terms, elimination_order(problem, solution))


def excess_noise(problem: Problem, learnt: Calibration) -> float:
    """Return how many times the assumed variance the drive shows, where that is most."""
    assumed, sightings = problem.assumptions.calibration, problem.drive.sightings
    motion = problem.steps.variances.sum(axis=0)

    def variances(calibration: Calibration) -> tuple[Floats, Floats]:
        levels = calibration.sensor_levels[problem.sensors, :, None]
        sighted = (levels * sightings.variances).sum(axis=1) + sightings.lasting
        return calibration.odometry_levels @ motion + CREEP**2, sighted

    by_motion, by_sighting = map(np.divide, variances(learnt), variances(assumed))
    return float(max(by_motion.max(), np.median(by_sighting, axis=0).max()))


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
