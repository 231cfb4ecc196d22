import math

import numpy as np
import pytest

from ekf_localizer.filtering.kalman import propagate
from ekf_localizer.geometry import Pose, follow_arc, wrap
from ekf_localizer.measurements.range_bearing import compare, deskew
from test.derivatives import numerical_jacobian

PERFECT = np.eye(7)[0]
BASE, MOUNT, VELOCITY = Pose(1.0, -2.0, 0.4), Pose(0.8, -0.3, 2.0), np.array([1.5, 0.3, -0.6])
LANDMARKS = np.array([[5.0, 1.0], [-2.0, 4.0], [0.0, -7.0], [9.0, -3.0]])
OFFSETS = np.array([-0.5, 0.5, 0.2, -0.3])


def observe(base, mount, points, values=PERFECT):
    """Return the expected ranges and bearings, and their Jacobian."""
    count, viewpoint = len(points), np.r_[base, VELOCITY, mount, values][None]
    looks = np.zeros(count, np.int64)
    residuals, jacobian = compare(np.zeros((count, 2)), OFFSETS[:count], points, looks, viewpoint)
    return -residuals, jacobian


def sightings(bases, mount=MOUNT):
    """Return the range and bearing of each landmark from a base of its own, by plain geometry."""
    pairs = zip(bases, LANDMARKS, strict=True)
    x, y = np.transpose([base.compose(mount).inverse().transform(point) for base, point in pairs])
    return np.column_stack([np.hypot(x, y), np.arctan2(y, x)])


def exact(state):
    """The model with no linearization, by the pose and the sensor's values."""
    scale, bias, latency, sweep_error = state[3:7]
    bases = [follow_arc(state[:3], *VELOCITY * (sweep_error * at - latency)) for at in OFFSETS]
    return (sightings(bases, Pose(*(state[7:] + MOUNT))) * (scale, 1) + (bias, 0)).ravel()


def test_the_worked_example():
    (sighting,), (jacobian,) = observe(Pose(10.0, -5.0, 0.7), Pose(), np.array([[12.0, 2.0]]))
    spread = propagate(np.diag([2.0, 2.0, 0.1]), jacobian[:, :3], np.diag([10.0, 0.1]))
    assert sighting == pytest.approx([7.2801, 0.5925], abs=5e-5)
    assert spread == pytest.approx(np.diag([12.0, 0.23774]), abs=5e-6)


def test_a_sighting_is_taken_from_the_mount():
    facing_north, looking_left = Pose(1.0, 1.0, math.pi / 2), Pose(2.0, 0.0, math.pi / 2)
    (sighting,), _ = observe(facing_north, looking_left, np.array([[-3.0, 3.0]]))
    assert (sighting[0], math.sin(sighting[1]), math.cos(sighting[1])) == pytest.approx((4, 0, 1))


def test_the_values_and_the_jacobian_are_those_of_the_exact_model():
    state = np.r_[BASE, 1.02, 0.05, 0.0, 0.0, 0.03, -0.02, 0.04]
    expected, jacobian = observe(BASE, MOUNT, LANDMARKS, state[3:])
    assert expected.ravel() == pytest.approx(exact(state), abs=1e-12)
    assert jacobian.reshape(-1, 10) == pytest.approx(numerical_jacobian(exact, state), abs=1e-7)


def test_a_change_of_timing_is_followed_to_first_order():
    state = np.r_[BASE, 1.0, 0.0, 1e-3, -2e-3, 0.0, 0.0, 0.0]
    expected, _ = observe(BASE, MOUNT, LANDMARKS, state[3:])
    assert expected.ravel() == pytest.approx(exact(state), abs=1e-5)


@pytest.mark.parametrize("acceleration", [(0.0, 0.0, 0.0), (3.0, -1.0, 2.0)])
def test_deskewed_sightings_are_those_from_the_middle_of_the_sweep(acceleration):
    def motion(offset):
        return VELOCITY * 0.1 * offset + np.multiply(acceleration, (0.1 * offset) ** 2 / 2)

    ranges, bearings = sightings([follow_arc(BASE, *motion(at)) for at in OFFSETS]).T.copy()
    ends = tuple(motion(-0.5)), tuple(motion(0.5))
    ranges, bearings = deskew(ranges, bearings, OFFSETS, MOUNT, ends)
    # It takes an arc's chord to be as long as the arc: s θ² / 24 is 3 µm here.
    assert np.column_stack([ranges, wrap(bearings)]) == pytest.approx(
        sightings([BASE] * 4), abs=1e-5
    )
