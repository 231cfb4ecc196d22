import math

import numpy as np
import pytest
from filterpy import kalman as filterpy
from numpy.testing import assert_allclose

from benchmarks.linearization import TO_POINT, experiment, radial
from ekf_localizer.filtering.kalman import Gaussian
from ekf_localizer.filtering.nonlinear import Model, correct, tangent_fit, transform, unscented_fit
from ekf_localizer.geometry import wrap
from ekf_localizer.tracking.measurements import RADAR
from ekf_localizer.tracking.motions import ConstantVelocity, TrackedBicycle

RADAR_NOISE = np.diag([0.3, 0.03, 0.3]) ** 2
STEP = 0.5


def radar_readings():
    """An object that passes behind the radar, where bearings go from π to −π."""
    rng = np.random.default_rng(2)
    states = (np.array([-10, 6 - 2 * STEP * step, 0, -2.0]) for step in range(1, 13))
    return [rng.multivariate_normal(RADAR.function(state), RADAR_NOISE) for state in states]


def test_the_unscented_filter_equals_filterpys_through_the_bearings_seam():
    bicycle = TrackedBicycle(0.3, 0.2)
    motion, sensor = bicycle.motion(STEP), RADAR.after(bicycle.kinematics)
    reference = filterpy.UnscentedKalmanFilter(
        5,
        3,
        STEP,
        hx=lambda state: with_seam_ahead(sensor.function(state)),
        fx=lambda state, _: motion.function(state),
        points=filterpy.JulierSigmaPoints(5, kappa=0),
    )
    reference.x, reference.P = belief = Gaussian(np.array([-10, 6, 2, -1.5, 0]), 0.2 * np.eye(5))
    for measured in radar_readings():
        reference.Q = bicycle.noise(belief.mean, STEP)
        reference.predict()
        reference.sigmas_f = reference.points_fn.sigma_points(reference.x, reference.P)
        reference.update(with_seam_ahead(measured), RADAR_NOISE)
        prior = transform(belief, motion, unscented_fit, reference.Q)
        correction = correct(prior, sensor, unscented_fit, measured, RADAR_NOISE)
        belief = correction.posterior
        assert_allclose(belief.mean, reference.x, atol=1e-9)
        assert_allclose(belief.covariance, reference.P, atol=1e-9)
        assert correction.nis == pytest.approx(reference.mahalanobis**2)


def with_seam_ahead(reading):
    """Let bearings run from 0 to 2π, so that the reference needs no care for angles."""
    return np.array([reading[0], reading[1] % math.tau, reading[2]])


def test_the_extended_filter_equals_filterpys_through_the_bearings_seam():
    point = ConstantVelocity(1.0)
    reference = filterpy.ExtendedKalmanFilter(4, 3)
    reference.x, reference.P = belief = Gaussian(np.array([-10.0, 6, 0, 0]), np.eye(4))
    reference.F, reference.Q = np.kron([[1, STEP], [0, 1]], np.eye(2)), point.noise(None, STEP)
    for measured in radar_readings():
        reference.predict()
        reference.update(
            with_seam_ahead(measured),
            RADAR.jacobian,
            lambda state: with_seam_ahead(RADAR.function(state)),
            RADAR_NOISE,
        )
        prior = transform(belief, point.motion(STEP), tangent_fit, reference.Q)
        belief = correct(prior, RADAR, tangent_fit, measured, RADAR_NOISE).posterior
        assert_allclose(belief.mean, reference.x, atol=1e-9)
        assert_allclose(belief.covariance, reference.P, atol=1e-9)


def test_the_transform_of_two_variables_equals_filterpys():
    polar = Gaussian(np.array([10.0, 1.0]), np.array([[1.0, 0.1], [0.1, 0.2]]))
    points = filterpy.JulierSigmaPoints(2, kappa=1)
    outputs = np.array([TO_POINT.function(point) for point in points.sigma_points(*polar)])
    mean, covariance = filterpy.unscented_transform(outputs, points.Wm, points.Wc)
    result = transform(polar, TO_POINT, unscented_fit)
    assert_allclose(result.mean, mean)
    assert_allclose(result.covariance, covariance)


def test_the_transform_is_exact_for_a_linear_model():
    matrix = np.array([[1.0, 2, 3], [0, -1, 4]])
    belief = Gaussian(np.array([1.0, 2, 3]), np.eye(3) + 0.5)
    result = transform(belief, Model.linear(matrix), unscented_fit)
    assert_allclose(result.mean, matrix @ belief.mean)
    assert_allclose(result.covariance, matrix @ belief.covariance @ matrix.T)


def test_angles_on_both_sides_of_the_seam_average_to_the_seam():
    heading = Gaussian(np.array([math.pi - 0.01]), np.array([[0.04]]))
    result = transform(heading, Model(wrap, None, angles=(0,)), unscented_fit)
    assert_allclose(result.mean, heading.mean)
    assert_allclose(result.covariance, heading.covariance)


def test_a_wide_bearing_fools_the_jacobian_but_not_the_sigma_points():
    results = {method: radial(result) for method, result in experiment(25)[1].items()}
    assert results["sampled"] == pytest.approx((90.9, 13.1), abs=0.1)
    assert results["Jacobian"] == pytest.approx((100, 5))
    assert results["unscented"][0] == pytest.approx(results["sampled"][0], abs=0.5)
    assert results["unscented"][1] == pytest.approx(results["sampled"][1], rel=0.1)


def test_all_methods_agree_on_a_narrow_bearing():
    for result in experiment(5)[1].values():
        mean, std = radial(result)
        assert mean == pytest.approx(100, abs=0.5)
        assert std == pytest.approx(5, rel=0.01)
