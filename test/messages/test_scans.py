import array
import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ekf_localizer.geometry import polar_to_points
from ekf_localizer.messages.fields import MAX_BEAMS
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
    ("rpy", "tolerance"),
    [
        ((0, 0, math.pi), 1e-9),
        ((math.pi, 0, 0.4), 1e-9),
        ((0, math.pi, 0), 1e-9),
        ((0.03, -0.06, 1.0), 0.006),
        ((math.pi, 0.06, -2.0), 0.006),
    ],
    ids=["backwards", "upside down", "upside down and backwards", "tilted", "tilted upside down"],
)
def test_returns_land_below_their_points_in_space(rpy, tolerance, angle_increment):
    xyz, ranges = (0.3, -0.2, 0.5), np.full(60, 5.0)
    message = scan(100.0, ranges, angle_min=0.2, angle_increment=angle_increment, angle_max=0.0)
    angles = 0.2 + angle_increment * np.arange(60)
    in_space = Rotation.from_euler("xyz", rpy).apply(
        np.column_stack([5 * np.cos(angles), 5 * np.sin(angles), np.zeros(60)])
    )

    reading = started_intake(xyz, rpy).on_scan(message)

    bearings = reading.angle_min + reading.angle_increment * np.arange(60)
    points = reading.mount.transform(polar_to_points(reading.ranges, bearings))
    np.testing.assert_allclose(points, (in_space + xyz)[:, :2], atol=tolerance)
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
