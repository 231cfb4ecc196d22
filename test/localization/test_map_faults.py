from dataclasses import replace

import numpy as np
import pytest

from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import Landmark, LandmarkMap
from ekf_localizer.localization.localizer import Localizer
from ekf_localizer.localization.results import State
from ekf_localizer.readings import Observations, Odometry, Scan
from test.localization.drives import scenario, track

PLACES = np.array([(4, 2), (7, -3), (9, 1), (3, -2), (6, 4), (-2, 3), (-1, -4), (5, 0)], float)


@pytest.mark.parametrize(("shift", "moved"), [(0.0, []), (0.4, [3]), (1.0, [3]), (3.0, [3])])
def test_a_moved_landmark_with_an_id_is_named_and_never_pulls_the_pose(shift, moved):
    landmark_map = LandmarkMap(Landmark(id_, x, y) for id_, (x, y) in enumerate(PLACES.tolist(), 1))
    localizer = Localizer(landmark_map)
    localizer.set_pose(Pose())
    places = PLACES.copy()
    places[2, 1] += shift
    for time in np.arange(1.0, 9.0, 0.1).tolist():
        estimate = localizer.add_odometry(Odometry(stamp=time, speed=0.2, yaw_rate=0.0))
        assert estimate.pose == pytest.approx((0.2 * (time - 1), 0, 0), abs=0.002)
        points = places - (0.2 * (time - 1), 0.0)
        localizer.add_observations(Observations.from_points(time, points, ids=landmark_map.ids))
    assert list(localizer.statistics().moved) == moved
    assert len(localizer.take_results()[-1].landmarks) == len(PLACES) - len(moved)


def drive_past(places, misread=False, skid=0.0):
    """Return the errors along a straight, on which a skid at 5 s escapes the odometry."""
    known = LandmarkMap(Landmark(id_, x, y) for id_, (x, y) in enumerate(PLACES.tolist(), 1))
    localizer, random, pose, errors = Localizer(known), np.random.default_rng(0), Pose(), []
    localizer.set_pose(pose)
    for step in range(100):
        estimate = localizer.add_odometry(Odometry(step / 10, speed=0.2, yaw_rate=0.0))
        errors.append(np.subtract(estimate.pose, pose) if estimate.state is not State.LOST else 9)
        ids = known.ids[places]
        if misread and step > 20 and not step % 5:
            ids[0] = random.choice(known.ids)
        points = pose.inverse().transform(PLACES[places])
        localizer.add_observations(Observations.from_points(step / 10, points, ids))
        pose = pose.compose(Pose(0.02, 0.0, skid * (step == 50)))
    return np.abs(errors)


@pytest.mark.parametrize("places", [[0], [0, 3], [0, 3, 5]])
def test_a_misread_id_does_not_move_the_pose_however_few_are_in_view(places):
    assert drive_past(places, misread=True).max() < 0.002


def test_two_ids_that_agree_are_followed_through_a_wide_skid():
    assert drive_past([0, 3], skid=0.4)[60:].max() < 0.05


def test_landmarks_in_a_sector_that_is_blanked_as_free_space_are_not_missing():
    def blanked(scan):
        ranges = scan.ranges.copy()
        ranges[: len(ranges) // 3] = np.inf
        return replace(scan, ranges=ranges)

    run = scenario("warehouse", 10.0)
    readings = [blanked(each) if isinstance(each, Scan) else each for each in run.readings()]
    localizer = track(run, readings).localizer
    assert localizer.state is State.TRACKING
    assert localizer.statistics().missing == []
