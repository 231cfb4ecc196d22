import numpy as np
import pytest
from scipy.stats import multivariate_normal

from ekf_localizer.filtering.innovation import THRESHOLD, Innovation

SPREAD = np.eye(5) + 100.0  # Five looks at one poorly known value.


def tempered(values):
    innovation = Innovation(np.array([[100.0]]), values, np.ones((5, 1)), np.eye(5))
    surprises = innovation.temper_outliers()
    extra = np.asarray(innovation.extra)
    assert np.asarray(innovation.information) == pytest.approx(
        np.linalg.inv(SPREAD + np.diag(extra))
    )
    return extra, surprises


def test_values_that_agree_are_left_alone_however_far_from_the_prior():
    extra, surprises = tempered(np.array([20.0, 21, 19, 20, 20]))
    assert not surprises
    assert not extra.any()


def test_the_odd_one_out_is_brought_to_the_threshold_and_takes_no_other_with_it():
    values = np.array([0.0, 1, -1, 30, 0])
    extra, surprises = tempered(values)
    others = [0, 1, 2, 4]
    weights = np.linalg.solve(SPREAD[np.ix_(others, others)], SPREAD[others, 3])
    variance = SPREAD[3, 3] - weights @ SPREAD[others, 3] + extra[3]
    assert list(surprises) == [3]
    assert (values[3] - weights @ values[others]) / variance**0.5 == pytest.approx(THRESHOLD)


JUMPS = np.array([[0.01, 0.02], [1.0, 0.5], [30.0, 90.0]])
BY_JUMP = np.random.default_rng(0).normal(size=(8, 2))


def evidence_of(values):
    return Innovation(0.1 * np.eye(2), values, BY_JUMP, np.eye(8)).jump_evidence(JUMPS, 2)


def test_the_evidence_for_a_jump_is_the_ratio_of_two_gaussian_densities():
    values = BY_JUMP @ (0.9, -0.7) + np.linspace(-1, 1, 8)
    densities = [
        multivariate_normal(cov=np.eye(8) + BY_JUMP * (0.1 + variances) @ BY_JUMP.T).logpdf(values)
        for variances in (np.zeros(2), *JUMPS)
    ]
    expected = np.subtract(densities[1:], densities[0])
    assert evidence_of(values) == pytest.approx(expected)


def test_one_wild_value_is_no_jump_but_many_that_agree_are():
    for values in 50 * np.eye(8):
        assert max(evidence_of(values)) < 0
    assert max(evidence_of(BY_JUMP @ (6.0, -6.0))) > 10
