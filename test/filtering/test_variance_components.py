import numpy as np
import pytest
from ekf_localizer.filtering.variance_components import Measurement, Transition, weigh_levels
from filterpy.kalman import KalmanFilter

from ekf_localizer.filtering import kalman
from test.derivatives import numerical_jacobian

F, L, H = (
    np.array([[1.0, 0.5], [0.0, 0.9]]),
    np.array([[1.0, 0.2], [0.0, 1.0]]),
    np.array([[1.0, 0.3]]),
)
MEASURED = np.random.default_rng(0).normal(size=(30, 1)).cumsum(axis=0)


def filterpys_log_likelihood(log_levels):
    levels, reference, total = np.exp(log_levels), KalmanFilter(2, 1), 0.0
    reference.F, reference.H = F, H
    reference.Q, reference.R = L @ np.diag(levels[:2]) @ L.T, np.diag(levels[2:])
    for value in MEASURED:
        reference.predict()
        reference.update(value)
        total += reference.log_likelihood
    return total


def test_shown_less_expected_is_the_slope_of_the_log_likelihood():
    levels = np.array([0.3, 0.05, 2.0])
    mean, covariance, steps = np.zeros(2), np.eye(2), []
    for value in MEASURED:
        prior = kalman.Gaussian(F @ mean, kalman.propagate(covariance, F, L * levels[:2] @ L.T))
        correction = kalman.update(prior, lambda x, z=value: (z - H @ x, H), np.diag(levels[2:]))
        mean, covariance = correction.posterior
        steps += [
            Transition(F, L, np.diag(levels[:2])),
            Measurement(correction, levels[2:, None], 2),
        ]
    shown, expected = weigh_levels(steps, 3)
    slope = numerical_jacobian(filterpys_log_likelihood, np.log(levels))
    assert (shown - expected) / 2 == pytest.approx(slope.ravel(), abs=1e-6)
