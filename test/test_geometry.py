import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ekf_localizer.geometry import Pose, fit_pose, wrap


def matrix(pose):
    homogeneous = Rotation.from_euler("z", pose.yaw).as_matrix()
    homogeneous[:2, 2] = pose.x, pose.y
    return homogeneous


def test_poses_compose_and_invert_as_their_matrices_do():
    a, b = Pose(1.0, -2.0, 2.8), Pose(0.5, 3.0, 1.9)
    assert matrix(a.compose(b)) == pytest.approx(matrix(a) @ matrix(b))
    assert matrix(a.inverse()) == pytest.approx(np.linalg.inv(matrix(a)))
    assert a.compose(b).relative_to(a) == pytest.approx(b)


def test_wrapping_keeps_the_direction():
    angles = np.linspace(-20, 20, 101)
    assert np.exp(1j * wrap(angles)) == pytest.approx(np.exp(1j * angles))
    assert np.abs(wrap(angles)).max() <= math.pi


def test_a_fit_recovers_the_pose_and_ignores_points_of_no_weight():
    pose, points = Pose(4.0, -1.0, -2.5), np.random.default_rng(0).normal(size=(5, 2))
    targets = pose.transform(points)
    targets[0] += 9.0
    assert fit_pose(points, targets, np.array([0.0, 1, 2, 1, 1])) == pytest.approx(pose)
