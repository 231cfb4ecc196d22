import numpy as np
import pytest
from scipy.stats import multivariate_normal

from ekf_localizer.filtering import kalman
from ekf_localizer.filtering.robust import THRESHOLD, jump_evidence, outlier_variances

SPREAD = np.eye(5) + 100.0  # Five looks at one poorly known value.


def test_values_that_agree_are_left_alone_however_far_from_the_prior():
    extra, surprises = outlier_variances(np.array([20.0, 21, 19, 20, 20]), np.linalg.inv(SPREAD))
    assert not surprises
    assert not extra.any()


def test_the_odd_one_out_is_brought_to_the_threshold_and_takes_no_other_with_it():
    values = np.array([0.0, 1, -1, 30, 0])
    extra, surprises = outlier_variances(values, np.linalg.inv(SPREAD))
    others = [0, 1, 2, 4]
    weights = np.linalg.solve(SPREAD[np.ix_(others, others)], SPREAD[others, 3])
    variance = SPREAD[3, 3] - weights @ SPREAD[others, 3] + extra[3]
    assert list(surprises) == [3]
    assert (values[3] - weights @ values[others]) / variance**0.5 == pytest.approx(THRESHOLD)


JUMPS = np.array([[0.01, 0.02], [1.0, 0.5], [30.0, 90.0]])
BY_JUMP = np.random.default_rng(0).normal(size=(8, 2))


def innovation_of(values):
    return kalman.innovate(0.1 * np.eye(2), values, BY_JUMP, np.eye(8))


def evidence_of(values):
    return jump_evidence(values, innovation_of(values).information, BY_JUMP, JUMPS, 2)


def test_the_evidence_for_a_jump_is_the_ratio_of_two_gaussian_densities():
    innovation = innovation_of(BY_JUMP @ (0.9, -0.7) + np.linspace(-1, 1, 8))
    densities = [
        multivariate_normal(cov=innovation.covariance + BY_JUMP * variances @ BY_JUMP.T).logpdf(
            innovation.values
        )
        for variances in (np.zeros(2), *JUMPS)
    ]
    expected = np.subtract(densities[1:], densities[0])
    assert evidence_of(innovation.values) == pytest.approx(expected)


def test_one_wild_value_is_no_jump_but_many_that_agree_are():
    for values in 50 * np.eye(8):
        assert max(evidence_of(values)) < 0
    assert max(evidence_of(BY_JUMP @ (6.0, -6.0))) > 10
