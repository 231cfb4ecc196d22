from dataclasses import replace

import numpy as np
import pytest

from ekf_localizer.survey.least_squares import Solver, Term
from ekf_localizer.survey.problem import Calibration, Problem, Solution
from test.survey.drives import gather, yard

SIZE = 12
ORDER = np.random.default_rng(1).permutation(SIZE)


def dense(term, size):
    rows = np.zeros((*term.residuals.shape, size))
    for row, jacobian, columns in zip(rows, term.jacobians, term.columns, strict=True):
        row[:, columns] = jacobian
    return rows.reshape(-1, size)


@pytest.fixture
def term():
    random = np.random.default_rng(0)
    columns = np.array([random.choice(SIZE, 3, replace=False) for _ in range(300)])
    residuals, jacobians = random.normal(size=(300, 2)), random.normal(size=(300, 2, 3))
    return Term(residuals, jacobians, columns, random.uniform(0.5, 2, (300, 2)))


def test_the_step_is_that_of_dense_weighted_least_squares(term):
    stds = np.sqrt(term.variances).reshape(-1, 1)
    expected = np.linalg.lstsq(dense(term, SIZE) / stds, term.residuals.reshape(-1, 1) / stds, None)
    assert Solver([term], ORDER).step() == pytest.approx(expected[0].ravel())


def test_sampled_errors_have_the_covariance_of_the_normal_equations(term):
    whitened = dense(term, SIZE) / np.sqrt(term.variances).reshape(-1, 1)
    solver = Solver([term._replace(residuals=0 * term.residuals)], ORDER)
    samples = np.array(list(solver.sample_errors(0, np.arange(300), 1000)))
    expected = np.linalg.inv(whitened.T @ whitened).diagonal()
    assert samples.var(axis=0) == pytest.approx(expected, rel=0.2)


def test_the_redundancies_add_up_to_the_degrees_of_freedom(term):
    (left,) = Solver([term], ORDER).redundancies()
    assert left.sum() == pytest.approx(term.residuals.size - SIZE, abs=6)


@pytest.mark.parametrize("name", ["motion_term", "sighting_term"])
def test_the_jacobians_agree_with_finite_differences(name):
    scenario = yard(duration=1.0)
    drive = gather(replace(scenario, route=replace(scenario.route, departure=-3.0)).readings())
    assumed, random = drive.followed.assumed, np.random.default_rng(0)
    calibration = Calibration.of(assumed, drive)
    problem = Problem(drive, 0.0, calibration.values)
    poses, positions = random.normal(size=(len(drive.looks), 3)), random.normal(0, 9, (4, 2))
    labels = random.integers(4, size=len(drive.sightings.ids))
    solution = Solution(poses, calibration, positions, np.full(4, 0.1), labels)
    term_of, step = getattr(problem, name), 1e-7 * random.normal(size=solution.size)
    change = term_of(solution).residuals - term_of(solution.stepped(step)).residuals
    assert dense(term_of(solution), solution.size) @ step == pytest.approx(
        change.ravel(), abs=1e-10
    )
