import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

from benchmarks.linearization import TO_POINT
from ekf_localizer.filtering.kalman import Gaussian
from ekf_localizer.filtering.nonlinear import tangent_fit, transform
from ekf_localizer.tracking.measurements import POSITION, RADAR, along_line_of_sight
from ekf_localizer.tracking.motions import FROM_KINEMATICS, ConstantVelocity, TrackedBicycle
from test.derivatives import numerical_jacobian

POINT, BICYCLE = ConstantVelocity(0.5), TrackedBicycle(0.5, 0.05)
MODELS = {
    "point's motion": (POINT.motion(0.7), 4),
    "point's kinematics": (POINT.kinematics, 4),
    "bicycle's motion": (BICYCLE.motion(0.7), 5),
    "bicycle's kinematics": (BICYCLE.kinematics, 5),
    "bicycle from kinematics": (FROM_KINEMATICS, 4),
    "lidar": (POSITION, 4),
    "radar": (RADAR, 4),
    "radar along a bearing": (along_line_of_sight(2.0), 4),
    "radar on a bicycle": (RADAR.after(BICYCLE.kinematics), 5),
    "range and bearing to a point": (TO_POINT, 2),
}


def predict(model, mean, covariance, steps, duration):
    belief = Gaussian(np.array(mean, float), covariance)
    for _ in range(steps):
        noise = model.noise(belief.mean, duration)
        belief = transform(belief, model.motion(duration), tangent_fit, noise)
    return belief


def bicycle_rates(_, state):
    _, _, speed, heading, turn_rate = state
    return np.array([speed * np.cos(heading), speed * np.sin(heading), 0, turn_rate, 0])


@pytest.mark.parametrize(("model", "size"), MODELS.values(), ids=MODELS)
def test_each_jacobian_equals_the_numerical_one(model, size):
    for state in np.random.default_rng(3).normal(0, 3, (20, size)):
        assert_allclose(model.jacobian(state), numerical_jacobian(model.function, state), atol=1e-6)


@pytest.mark.parametrize("turn_rate", [0, 1e-9, 1e-4, 2e-4])
def test_the_bicycles_jacobian_holds_when_it_goes_straight(turn_rate):
    motion, state = BICYCLE.motion(1.0), np.array([1, 2, 5, 0.4, turn_rate])
    assert_allclose(motion.jacobian(state), numerical_jacobian(motion.function, state), atol=1e-7)


@pytest.mark.parametrize(
    ("model", "start", "rates"),
    [
        (ConstantVelocity(0), [1, 2, 3, -4], lambda _, state: [*state[2:], 0, 0]),
        (TrackedBicycle(0, 0), [1, 2, 5, 0.7, 0.4], bicycle_rates),
        (TrackedBicycle(0, 0), [1, 2, -5, 0.7, 0], bicycle_rates),
    ],
)
def test_prediction_alone_follows_the_integrated_truth(model, start, rates):
    truth = solve_ivp(rates, (0, 60), start, rtol=1e-11, atol=1e-11).y[:, -1]
    belief = predict(model, start, np.zeros((len(start),) * 2), 120, 0.5)
    assert_allclose(belief.mean, truth, atol=1e-6)
    assert not belief.covariance.any()


def test_a_position_variance_stays_constant():
    start = np.diag([25.0, 25, 0, 0])
    assert_allclose(predict(ConstantVelocity(0), [0, 0, 3, 4], start, 1200, 0.1).covariance, start)


def test_an_unsure_speed_spreads_the_position_in_proportion_to_time():
    belief = predict(ConstantVelocity(0), [0, 0, 3, 4], np.diag([0.0, 0, 1, 1]), 1200, 0.1)
    assert 3 * math.sqrt(belief.covariance[0, 0]) == pytest.approx(360)


@pytest.mark.parametrize("seconds", [1, 10, 120])
def test_acceleration_noise_grows_the_speeds_variance_linearly(seconds):
    belief = predict(POINT, [0, 0, 3, 4], np.zeros((4, 4)), 10 * seconds, 0.1)
    assert belief.covariance[2, 2] == pytest.approx(0.5**2 * seconds)


@pytest.mark.parametrize(("model", "start"), [(POINT, [0, 0, 3, 4]), (BICYCLE, [0, 0, 5, 1, 0])])
def test_the_noise_does_not_depend_on_the_step(model, start):
    certain = np.zeros((len(start),) * 2)
    long, short = predict(model, start, certain, 1, 2.0), predict(model, start, certain, 40, 0.05)
    assert_allclose(long.covariance, short.covariance, atol=1e-12)


def test_the_bicycles_noise_matches_a_crowd_of_simulated_riders():
    rng, riders, step = np.random.default_rng(4), 20_000, 0.01
    x, y, speed, heading, turn_rate = np.tile([[0.0], [0], [5], [1], [0]], riders)
    for _ in range(100):
        x, y = x + step * speed * np.cos(heading), y + step * speed * np.sin(heading)
        heading = heading + step * turn_rate
        speed = speed + rng.normal(0, 0.5 * math.sqrt(step), riders)
        turn_rate = turn_rate + rng.normal(0, 0.05 * math.sqrt(step), riders)
    noise = BICYCLE.noise(np.array([0, 0, 5, 1, 0.0]), 1.0)
    scale = np.sqrt(np.outer(noise.diagonal(), noise.diagonal()))
    assert_allclose(np.cov([x, y, speed, heading, turn_rate]) / scale, noise / scale, atol=0.05)


def test_the_radar_sees_only_the_speed_along_its_line_of_sight():
    assert_allclose(RADAR.function(np.array([3.0, 4, 2, 1])), [5, math.atan2(4, 3), 2])
    assert RADAR.function(np.array([3.0, 4, -4, 3]))[2] == 0


def test_the_radar_is_finite_at_the_origin():
    state = np.array([0.0, 0, 1, 1])
    assert np.isfinite(RADAR.function(state)).all()
    assert np.isfinite(RADAR.jacobian(state)).all()
