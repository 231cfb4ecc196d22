import array
import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ekf_localizer.detection.detector import Detector
from ekf_localizer.geometry import polar_to_points
from ekf_localizer.landmarks.map import Landmark, LandmarkMap
from ekf_localizer.measurements.pieces import beams_of
from ekf_localizer.messages.fields import MAX_BEAMS
from ekf_localizer.motion.bicycle import STILL
from test.messages.build import scan, started_intake

SIGNALLING_NAN = np.array([0x7FA00000], np.uint32).view(np.float32)[0]
RANGE_MAX = 12.7  # Rounds down in 32 bits.


@pytest.mark.parametrize(
    ("no_return", "read"),
    [
        *((free, np.inf) for free in (np.inf, RANGE_MAX, RANGE_MAX + 1)),
        *((invalid, np.nan) for invalid in (0, -1, np.nan, SIGNALLING_NAN)),
        (-np.inf, -np.inf),
    ],
)
def test_only_a_beam_that_met_nothing_is_free_space(no_return, read):
    message = scan(100.0, range_min=0.0, range_max=RANGE_MAX)
    message.ranges[1] = no_return
    np.testing.assert_equal(started_intake().on_scan(message).ranges, [1.0, read, 3.0])


@pytest.mark.parametrize("unset", [0.0, np.nan, -1.0])
def test_range_limits_that_are_not_filled_in_exclude_nothing(unset):
    message = scan(100.0, range_min=unset, range_max=unset)
    assert started_intake().on_scan(message).ranges.tolist() == [1.0, 2.0, 3.0]


def test_the_range_parameters_narrow_the_scans_own_limits():
    reading = started_intake(laser_min_range=1.5, laser_max_range=2.5).on_scan(scan(100.0))
    assert reading.ranges.tolist() == [-np.inf, 2.0, np.inf]
    assert (reading.range_min, reading.range_max) == (1.5, 2.5)


def test_the_array_type_of_rclpy_is_read_and_left_unchanged():
    message = scan(100.0)
    message.ranges = array.array("f", [0.0, 2.0])
    np.testing.assert_equal(started_intake().on_scan(message).ranges, [np.nan, 2.0])
    assert message.ranges.tolist() == [0.0, 2.0]


@pytest.mark.parametrize(
    ("sent", "read"), [([], None), ([1, 2], None), ([1, np.nan, np.inf], [1, 0, 0])]
)
def test_intensities_are_finite_and_one_for_each_beam_or_absent(sent, read):
    intensities = started_intake().on_scan(scan(100.0, intensities=sent)).intensities
    assert (intensities if intensities is None else intensities.tolist()) == read


@pytest.mark.parametrize("time_increment", [np.nan, np.inf, 5.0])
def test_an_impossible_time_increment_makes_the_scan_instantaneous(time_increment):
    assert started_intake().on_scan(scan(100.0, time_increment=time_increment)).time_increment == 0


@pytest.mark.parametrize("angle_increment", [0.1, -0.1])
@pytest.mark.parametrize(
    "rpy",
    [(0, 0, math.pi), (math.pi, 0, 0.4), (0, math.pi, 0), (0.1, -0.2, 1.0), (math.pi, 0.25, -2.0)],
    ids=["backwards", "upside down", "upside down and backwards", "tilted", "tilted upside down"],
)
def test_returns_land_below_their_points_in_space(rpy, angle_increment):
    xyz, ranges = (0.3, -0.2, 0.5), np.full(60, 5.0)
    message = scan(100.0, ranges, angle_min=0.2, angle_increment=angle_increment, angle_max=0.0)
    angles = 0.2 + angle_increment * np.arange(60)
    in_space = Rotation.from_euler("xyz", rpy).apply(
        np.column_stack([5 * np.cos(angles), 5 * np.sin(angles), np.zeros(60)])
    )

    reading = started_intake(xyz, rpy).on_scan(message)

    points = polar_to_points(reading.ranges, reading.bearings(np.arange(60)))
    points = reading.mount.transform(points)
    np.testing.assert_allclose(points, (in_space + xyz)[:, :2], atol=1e-9)
    np.testing.assert_allclose(reading.ranges, np.hypot(*in_space[:, :2].T))


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (scan(100.0, []), "empty scan"),
        (scan(100.0, np.ones(MAX_BEAMS + 1), angle_increment=1e-4), "too many beams"),
        (scan(100.0, angle_increment=0.0), "impossible scan angles"),
        (scan(100.0, angle_min=np.nan), "impossible scan angles"),
        (scan(100.0, np.ones(360), angle_increment=1.0), "impossible scan angles"),
    ],
)
def test_an_unusable_scan_is_counted_by_its_cause(message, cause):
    intake = started_intake()
    assert intake.on_scan(message) is None
    assert intake.dropped == {cause: 1}


def test_a_lidar_that_points_at_the_floor_is_refused_with_its_tilt():
    intake = started_intake(rpy=(0, math.radians(40), 0))
    assert intake.on_scan(scan(100.0)) is None
    assert "40°" in intake.drop_findings["lidar not level"].message


def test_a_tilted_lidar_sees_posts_and_walls_where_they_stand():
    rpy, post, radius = (0.15, -0.2, 0.5), np.array([3.0, 3.0]), 0.2
    angles = np.linspace(-3, 3, 3000)
    in_plane = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(3000)])
    rays = Rotation.from_euler("xyz", rpy).apply(in_plane)[:, :2]
    along, squares = rays @ post, (rays**2).sum(axis=1)
    with np.errstate(invalid="ignore"):
        to_post = (along - np.sqrt(along**2 - squares * (post @ post - radius**2))) / squares
    to_room = 6 / np.abs(rays).max(axis=1)
    ranges = np.where(to_post > 0, to_post, to_room)
    message = scan(100.0, ranges, angle_min=-3.0, angle_increment=angles[1] - angles[0])

    reading = started_intake((0, 0, 0), rpy).on_scan(message)

    seen = Detector(LandmarkMap([Landmark(1, *post, radius)])).detect(reading)
    # The tilt still stretches the post's own outline, by up to 3 %.
    np.testing.assert_allclose(reading.mount.transform(seen.points), [post], atol=0.03 * radius)
    beams = beams_of(reading, 1.0, 0.0, reading.mount, (STILL, STILL))
    points = reading.mount.transform(beams[:, :2])
    on_room = np.linalg.norm(points - post, axis=1) > 2 * radius
    np.testing.assert_allclose(np.abs(points[on_room]).max(axis=1), 6, atol=1e-5)
