import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ekf_localizer.messages.fields import MAX_OBSERVATIONS
from ekf_localizer.readings import NO_ID
from test.messages.build import OPTICAL, cloud, started_intake

POINTS = np.array([[3.0, 4.0, 0.5], [-1.0, 0.5, 2.0]])


@pytest.mark.parametrize(
    ("real", "integer"), [("<f4", "<i4"), ("<f8", "<u2"), (">f4", ">i2"), ("<f4", "<f4")]
)
def test_any_field_types_give_the_same_observations(real, integer):
    message = cloud(100.0, POINTS, [7, 9], real=real, integer=integer)
    observations = started_intake().on_observations(message)
    np.testing.assert_allclose(observations.points, POINTS[:, :2])
    assert observations.ids.tolist() == [7, 9]


@pytest.mark.parametrize("rpy", [OPTICAL, (-2.0, 0.1, 1.0), (math.pi, 0, 0), (0, math.pi / 2, 0)])
def test_points_in_any_frame_land_below_their_places(rpy):
    xyz = (0.3, 0.1, 1.0)
    observations = started_intake(xyz, rpy).on_observations(cloud(100.0, POINTS))
    expected = Rotation.from_euler("xyz", rpy).apply(POINTS) + xyz
    np.testing.assert_allclose(observations.mount.transform(observations.points), expected[:, :2])
    assert observations.ids.tolist() == [NO_ID, NO_ID]


def test_a_camera_sees_its_optical_axis_at_bearing_zero():
    observations = started_intake(rpy=OPTICAL).on_observations(cloud(100.0, [0, 0, 4]))
    assert (observations.ranges[0], observations.bearings[0]) == pytest.approx((4, 0))


def test_points_that_are_not_finite_or_at_the_sensor_go_with_their_ids():
    points = [[np.nan, 0, 0], [1, 0, 0], [np.inf, 1, 0], [0, 0, 0]]
    assert started_intake().on_observations(cloud(100.0, points, [1, 2, 3, 4])).ids.tolist() == [2]


def test_an_empty_cloud_says_that_nothing_was_seen():
    message = cloud(100.0, [])
    message.fields = []
    assert len(started_intake().on_observations(message)) == 0


def test_the_padding_of_rows_is_skipped():
    message = cloud(100.0, [POINTS[0], [9, 9, 9], POINTS[1], [9, 9, 9]])
    message.height, message.width, message.row_step = 2, 1, 2 * message.point_step
    np.testing.assert_allclose(started_intake().on_observations(message).points, POINTS[:, :2])


@pytest.mark.parametrize(
    "fault", [{"width": 3}, {"fields": []}, {"point_step": 4}, {"point_step": 0}, {"data": b""}]
)
def test_a_cloud_that_contradicts_itself_is_counted(fault):
    intake, message = started_intake(), cloud(100.0, POINTS)
    vars(message).update(fault)
    assert intake.on_observations(message) is None
    assert intake.dropped == {"malformed cloud": 1}


def test_a_field_far_outside_its_point_is_counted():
    intake, message = started_intake(), cloud(100.0, POINTS)
    message.fields[0].offset = 2**31 - 1
    assert intake.on_observations(message) is None
    assert intake.dropped == {"malformed cloud": 1}


def test_a_raw_cloud_is_refused_with_the_limit():
    intake = started_intake()
    assert intake.on_observations(cloud(100.0, np.ones((MAX_OBSERVATIONS + 1, 3)))) is None
    assert "1,000" in intake.drop_findings["too many observations"].message
