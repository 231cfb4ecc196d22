import math

import numpy as np
import pytest

from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import Landmark, LandmarkMap
from ekf_localizer.localization.results import Estimate, ScanResult, State
from ekf_localizer.readings import UNMATCHED, Observations, Odometry
from ekf_localizer.replay.evaluation import compare, score
from ekf_localizer.replay.run import Recorder, Truth

MAP = LandmarkMap([Landmark(5, 1.0, 0.0), Landmark(9, 0.0, 2.0)])
SMALL = np.eye(3) * 1e-4


def recorded(stamps, poses, truth, covariance=SMALL, speed=0.0):
    recorder = Recorder(MAP)
    for stamp, pose in zip(stamps, poses, strict=True):
        estimate = Estimate(stamp, Pose(*pose), covariance, State.TRACKING)
        recorder.add_odometry(Odometry(stamp, speed, 0.0), State.TRACKING, estimate)
    return recorder.finish(truth)


def test_errors_are_taken_between_poses_and_beside_dead_reckoning():
    truth = Truth(np.array([0.5, 1.5]), np.array([[0.5, 0.3, 0.1], [1.5, -0.4, -0.1]]))
    poses = [(0, 0, 0), (1, 0, 0), (2, 0, 0)]
    accuracy = score(compare(recorded([0.0, 1.0, 2.0], poses, truth, speed=3.0)))
    assert accuracy[:3] == pytest.approx((math.sqrt(0.125), 0.4, 0.1))
    assert accuracy.dead_reckoning_position_rmse == pytest.approx(math.sqrt((1.09 + 9.16) / 2))


def test_the_yaw_is_interpolated_the_short_way_round():
    truth = Truth(np.array([0.5]), np.array([[0, 0, math.pi]]))
    run = recorded([0.0, 1.0], [(0, 0, 3.1), (0, 0, -3.1)], truth)
    assert score(compare(run)).yaw_rmse == pytest.approx(0)


def test_an_honest_covariance_holds_95_percent_at_an_antenna_with_its_own_error():
    stamps, random = np.arange(4000.0), np.random.default_rng(0)
    covariance = np.array([[4, 1, 0.5], [1, 1, 0.3], [0.5, 0.3, 1]]) * 1e-4
    poses = random.multivariate_normal((0, 0, 1.0), covariance, len(stamps))
    antenna = np.tile(Pose(0, 0, 1.0).compose(Pose(3.0, 0.5)), (len(stamps), 1))
    antenna += random.normal(0, 0.02, antenna.shape) * (1, 1, np.nan)
    run = recorded(stamps, poses, Truth(stamps, antenna, (3.0, 0.5), 0.02), covariance)
    accuracy = score(compare(run))
    assert accuracy.coverage == pytest.approx(0.95, abs=0.01)
    assert accuracy.yaw_rmse is None


def test_truth_within_a_gap_is_not_scored_and_lowers_the_availability():
    truth = Truth(np.arange(0.5, 20), np.zeros((20, 3)))
    errors = compare(recorded([0.0, 1.0, 2.0, 9.0, 10.0], np.zeros((5, 3)), truth))
    assert errors.stamps.tolist() == [0.5, 1.5, 9.5]
    assert errors.available == pytest.approx(0.3)


def test_truth_from_another_time_gives_no_score():
    assert compare(recorded([0.0, 1.0], np.zeros((2, 3)), Truth(np.ones(1) * 9, SMALL[:1]))) is None


def test_each_match_leaves_its_residual_and_each_scan_its_counts():
    recorder = Recorder(MAP)
    points = np.array([[7.0, 7.0], [0.1, 2.0]])
    for stamp, placed in ((1.0, None), (2.0, points)):
        landmarks = np.array([UNMATCHED, UNMATCHED if placed is None else 1])
        seen = Observations.from_points(stamp, points)
        recorder.add_scan(ScanResult(seen, seen, landmarks, placed))
    run = recorder.finish()
    assert (run.scans.observed.tolist(), run.scans.matched.tolist()) == ([2, 2], [0, 1])
    assert [column.tolist() for column in run.residuals] == [[2.0], [1], [[0.1, 0.0]]]
    assert run.unmatched.tolist() == [[7.0, 7.0]]
