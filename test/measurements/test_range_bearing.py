import math

import numpy as np
import pytest

from ekf_localizer.filtering.kalman import propagate
from ekf_localizer.geometry import Pose
from ekf_localizer.measurements.range_bearing import observe
from test.derivatives import numerical_jacobian


def test_the_worked_example():
    (sighting,), (jacobian,) = observe(Pose(10.0, -5.0, 0.7), Pose(), np.array([[12.0, 2.0]]))
    spread = propagate(np.diag([2.0, 2.0, 0.1]), jacobian, np.diag([10.0, 0.1]))
    assert sighting == pytest.approx([7.2801, 0.5925], abs=5e-5)
    assert spread == pytest.approx(np.diag([12.0, 0.23774]), abs=5e-6)


def test_a_sighting_is_taken_from_the_mount():
    facing_north, looking_left = Pose(1.0, 1.0, math.pi / 2), Pose(2.0, 0.0, math.pi / 2)
    (sighting,), _ = observe(facing_north, looking_left, np.array([[-3.0, 3.0]]))
    assert (sighting[0], math.sin(sighting[1]), math.cos(sighting[1])) == pytest.approx((4, 0, 1))


def test_the_jacobian_equals_the_numerical_one():
    base, mount = np.array([1.0, -2.0, 0.4]), Pose(0.8, -0.3, 2.0)
    landmarks = np.array([[5.0, 1.0], [-2.0, 4.0], [0.0, -7.0]])
    numerical = numerical_jacobian(
        lambda pose: observe(Pose(*pose), mount, landmarks)[0].ravel(), base
    )
    assert observe(Pose(*base), mount, landmarks)[1].reshape(-1, 3) == pytest.approx(
        numerical, abs=1e-7
    )
