import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from ekf_localizer.arcs import arc_between
from ekf_localizer.geometry import follow_arc
from ekf_localizer.motion import bicycle
from test.derivatives import numerical_jacobian

PERFECT = [float(name.endswith("scale")) for name in bicycle.CALIBRATION]


def travel(speed, yaw_rate, duration, lateral_speed=0.0):
    ahead, turn = speed * duration, yaw_rate * duration
    motion = ahead, lateral_speed * duration, turn
    return bicycle.Travel(motion, duration, motion, ahead * abs(yaw_rate))


def true_motion(state, step):
    return bicycle.true_motion(tuple(state[3:]), step, bicycle.STILL)


def moved(state, step):
    return bicycle.move(tuple(state[:3]), true_motion(state, step))


@pytest.mark.parametrize("steering", [0.0, 1e-9, 0.3, -0.5])
@pytest.mark.parametrize("speed", [3.0, -1.0])
def test_a_point_ahead_of_the_rear_axle_follows_the_bicycles_differential_equation(speed, steering):
    wheelbase, offset = 2.5, 1.1
    slip = math.atan(offset / wheelbase * math.tan(steering))
    yaw_rate = speed * math.tan(steering) / wheelbase

    def rates(_, pose):
        ground_speed, course = speed / math.cos(slip), pose[2] + slip
        return ground_speed * math.cos(course), ground_speed * math.sin(course), yaw_rate

    expected = solve_ivp(rates, (0, 2), [1.0, -2.0, 0.7], rtol=1e-11, atol=1e-11).y[:, -1]
    calibration = dict(zip(bicycle.CALIBRATION, PERFECT, strict=True)) | {"axle_offset": offset}
    pose, _, _ = moved([1.0, -2.0, 0.7, *calibration.values()], travel(speed, yaw_rate, 2.0))
    assert pose == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("yaw_rate", [0.0, 1e-5, 0.8, -2.0])
def test_both_jacobians_equal_the_numerical_ones(yaw_rate):
    state = np.array([1.0, -2.0, 2.5, *PERFECT])
    state[3:] += np.random.default_rng(0).normal(0, 0.05, len(PERFECT)) * (abs(yaw_rate) > 0.1)
    step = travel(1.5, yaw_rate, 0.4, lateral_speed=0.2)
    _, by_pose, by_motion = moved(state, step)
    by_state = np.hstack([by_pose, by_motion @ bicycle.motion_jacobian(tuple(state[3:]), step)])
    motion = np.array(true_motion(state, step))
    assert by_state == pytest.approx(
        numerical_jacobian(lambda s: moved(s, step)[0], state), abs=1e-7
    )
    assert by_motion == pytest.approx(
        numerical_jacobian(lambda m: follow_arc(state[:3], *m), motion), abs=1e-7
    )


def test_the_arc_between_two_poses_leads_from_one_to_the_other():
    start, motion = (3.0, 1.0, -2.0), (1.2, -0.3, 2.9)
    assert arc_between(start, follow_arc(start, *motion)) == pytest.approx(motion)


def test_a_cars_yaw_noise_grows_with_speed_from_a_gyros_at_rest():
    def turn_noise(speed, wheelbase):
        variances = bicycle.noise_variances(travel(speed, 0.0, 1.0), wheelbase)
        return variances[bicycle.NOISES.index("turn_noise")]

    gyro = turn_noise(0.0, 2.0)
    assert gyro == pytest.approx(bicycle.GYRO_SHARE * turn_noise(0.0, 0.0))
    assert turn_noise(4.0, 2.0) - gyro == pytest.approx(4 * (turn_noise(2.0, 2.0) - gyro))
    assert turn_noise(2.0, 2.0) > gyro
    assert turn_noise(0.0, 0.0) == turn_noise(4.0, 0.0) > 0
