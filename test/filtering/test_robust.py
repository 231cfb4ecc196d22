import numpy as np
import pytest

from ekf_localizer.filtering.robust import THRESHOLD, outlier_variances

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
