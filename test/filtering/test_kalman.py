import numpy as np
import pytest
from filterpy.kalman import ExtendedKalmanFilter, KalmanFilter
from filterpy.kalman import update as filterpys_update
from numpy.testing import assert_allclose

from ekf_localizer.filtering.kalman import Gaussian, propagate, update

BEACONS = np.array([[0.0, 0.0], [6.0, 1.0]])


def ranges(position):
    return np.linalg.norm(position - BEACONS, axis=1)


def ranges_jacobian(position):
    return (position - BEACONS) / ranges(position)[:, None]


def random_covariance(rng, size):
    root = rng.normal(size=(size, size))
    return root @ root.T + 0.1 * np.eye(size)


def test_the_linear_filter_equals_filterpys():
    rng = np.random.default_rng(1)
    reference = KalmanFilter(4, 2)
    reference.x, reference.P = belief = Gaussian(rng.normal(size=4), random_covariance(rng, 4))
    reference.F, reference.Q = 0.5 * rng.normal(size=(4, 4)), random_covariance(rng, 4)
    reference.H, reference.R = rng.normal(size=(2, 4)), random_covariance(rng, 2)
    motion, sensor = reference.F, reference.H
    for measured in rng.normal(size=(30, 2)):
        reference.predict()
        reference.update(measured)
        prior = Gaussian(motion @ belief.mean, propagate(belief.covariance, motion, reference.Q))
        correction = update(prior, measured - sensor @ prior.mean, sensor, reference.R)
        belief = correction.posterior
        assert_allclose(belief.mean, reference.x, atol=1e-10)
        assert_allclose(belief.covariance, reference.P, atol=1e-10)
        assert correction.nis == pytest.approx(reference.mahalanobis**2)


def test_an_update_large_enough_for_blas_equals_filterpys():
    rng = np.random.default_rng(2)
    prior = Gaussian(rng.normal(size=90), random_covariance(rng, 90))
    sensor, measured = rng.normal(size=(40, 90)), rng.normal(size=40)
    mean, covariance = filterpys_update(*prior, measured, np.eye(40), sensor)
    posterior = update(prior, measured - sensor @ prior.mean, sensor, np.eye(40)).posterior
    assert_allclose(posterior.mean, mean, atol=1e-9)
    assert_allclose(posterior.covariance, covariance, atol=1e-9)


def test_the_extended_update_equals_filterpys():
    prior, measured = Gaussian(np.array([3.0, 4.0]), np.diag([1.0, 2.0])), np.array([5.5, 4.0])
    reference = ExtendedKalmanFilter(2, 2)
    reference.x, reference.P = prior
    reference.update(measured, ranges_jacobian, ranges, 0.1 * np.eye(2))
    residual, jacobian = measured - ranges(prior.mean), ranges_jacobian(prior.mean)
    posterior = update(prior, residual, jacobian, 0.1 * np.eye(2)).posterior
    assert_allclose(posterior.mean, reference.x)
    assert_allclose(posterior.covariance, reference.P, atol=1e-12)


@pytest.mark.parametrize(("estimate", "error_grows"), [(-0.5, True), (0.5, False)])
def test_a_jacobian_of_the_wrong_sign_drives_the_estimate_away(estimate, error_grows):
    """A perfect measurement of x², whose slope on the wrong side of 0 points from the truth."""
    truth = 2.0
    prior = Gaussian(np.array([estimate]), np.eye(1))
    posterior = update(
        prior, truth**2 - prior.mean**2, np.diag(2 * prior.mean), np.eye(1)
    ).posterior
    assert (abs(posterior.mean[0] - truth) > abs(estimate - truth)) == error_grows
    assert posterior.covariance[0, 0] < 1  # It grows surer either way.


def test_the_covariance_stays_positive_under_a_nearly_perfect_sensor():
    belief, sensor = Gaussian(np.zeros(2), 1e6 * np.eye(2)), np.array([[1.0, 1e-3]])
    for _ in range(100):
        belief = update(belief, -sensor @ belief.mean, sensor, np.array([[1e-10]])).posterior
    assert np.linalg.eigvalsh(belief.covariance).min() > 0
