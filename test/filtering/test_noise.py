import numpy as np
import pytest
from filterpy.kalman import KalmanFilter

from ekf_localizer.filtering import kalman
from ekf_localizer.filtering.blocks import BlockState
from ekf_localizer.filtering.innovation import Innovation
from ekf_localizer.filtering.kalman import Prior
from ekf_localizer.filtering.steps import Growth, Selection, Update, weigh_levels
from test.derivatives import numerical_jacobian
from test.filtering.steps import transition

F = np.array([[1.0, 0.5, 0.2], [0.1, 0.9, 0.0], [0.0, 0.0, 0.7]])
L = np.array([[1.0, 0.2, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]])
KEPT = np.array([0.0, 0.0, 0.7])
GROWN = np.array([[0.4, -0.3, 0.1]])
"""A fourth state comes and goes with each measurement."""
H = np.array([[1.0, 0.3, 0.0, 1.0], [0.0, 1.0, -1.0, 0.5]])
MEASURED = np.random.default_rng(0).normal(size=(30, 2)).cumsum(axis=0)


def filterpys_log_likelihood(log_levels):
    levels, reference, total = np.exp(log_levels), KalmanFilter(3, 2), 0.0
    reference.F, reference.H = F, H[:, :3] + H[:, 3:] @ GROWN
    reference.Q = L @ np.diag(levels[:3]) @ L.T
    reference.R = levels[3] * H[:, 3:] @ H[:, 3:].T + np.diag(levels[4:])
    for value in MEASURED:
        reference.predict()
        reference.update(value)
        total += reference.log_likelihood
    return total


def test_shown_less_expected_is_the_slope_of_the_log_likelihood():
    levels = np.array([0.3, 0.05, 0.6, 0.4, 2.0, 0.7])
    shares, steps = np.diag(levels), []
    mean, covariance, grow = np.zeros(3), np.eye(3), np.vstack([np.eye(3), GROWN])
    for value in MEASURED:
        covariance = kalman.propagate(covariance, F, L * levels[:3] @ L.T)
        covariance = kalman.propagate(covariance, grow, np.diag([0, 0, 0, levels[3]]))
        mean = grow @ F @ mean
        innovation = Innovation(covariance, value - H @ mean, H, np.diag(levels[4:]))
        gain = innovation.correct(mean, covariance)
        mean, covariance = mean[:3], covariance[:3, :3]
        steps += [
            transition(F[:2], KEPT, L[:2, :2], shares[:, :3]),
            Growth(3, 4, GROWN, shares[:, 3:4]),
            Update(innovation, gain, shares[:, 4:]),
            Selection(np.arange(3), 4),
        ]
    shown, expected = weigh_levels(steps[:-1], len(levels))
    slope = numerical_jacobian(filterpys_log_likelihood, np.log(levels))
    assert (shown - expected) / 2 == pytest.approx(slope.ravel(), abs=1e-6)


@pytest.mark.parametrize("stds", [(0.2, 1.0), (5.0, 2.0), (1.0, 8.0)])
def test_the_levels_settle_at_the_noise_of_a_random_walk_and_of_its_measurements(stds):
    walk, noise = np.random.default_rng(0).normal(0, stds, (3000, 2)).T
    state, one = BlockState(), np.ones((1, 1))
    state.add_levels("levels", [None, None])
    state.add("walk", [Prior(0.0, 10.0)])
    for value in walk.cumsum() + noise:
        shares = np.diag(state.noise.factors)
        state.predict(state.mean, transition(one, np.zeros(1), one, shares[:, :1]))
        seen = Innovation(state.covariance, value - state.mean, one, shares[1:, 1:])
        state.correct(seen, shares[:, 1:])
    assert np.sqrt(state.noise.of("levels")) == pytest.approx(stds, rel=0.25)
