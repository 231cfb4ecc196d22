"""With no initial pose, the right one is claimed or none is."""

import math
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import starts
from benchmarks.recoveries import estimates, is_near
from ekf_localizer.geometry import Pose, follow_arc
from ekf_localizer.landmarks.map import Landmark, LandmarkMap
from ekf_localizer.localization.localizer import Localizer
from ekf_localizer.localization.results import State
from ekf_localizer.readings import Observations, Odometry
from ekf_localizer.simulation.catalogue import make_scenario
from ekf_localizer.simulation.layout import numbered, poles
from ekf_localizer.simulation.site import Site

SQUARE = [(4.0, 4.0), (-4.0, 4.0), (-4.0, -4.0), (4.0, -4.0)]
HERE = Pose(0.7, -1.1, 2.0)


def first_estimate(landmark_map, readings):
    localizer = Localizer(landmark_map)
    return next(estimates(localizer, readings), None), localizer


def map_of(points):
    return LandmarkMap(Landmark(id_, x, y) for id_, (x, y) in enumerate(points, 1))


def parked(points, ids=None, pose=HERE, scans=10):
    """What a user's own detector reports of these map points, with 1 cm of noise."""
    random = np.random.default_rng(0)
    for stamp in np.arange(scans) / 10:
        yield Odometry(stamp, 0.0, 0.0)
        seen = pose.inverse().transform(np.array(points)) + random.normal(0, 0.01, (len(points), 2))
        yield Observations.from_points(stamp, seen, ids)


@pytest.mark.parametrize("name", ["yard", "warehouse", "tape_aisle", "cheap_lidar", "crowd"])
def test_the_pose_is_found_within_a_second_and_its_covariance_covers_the_error(name):
    scenario = replace(make_scenario(name, 3), duration=1.0)
    found, _ = first_estimate(scenario.landmark_map, scenario.readings())
    error = np.subtract(found.pose, scenario.pose_at(found.stamp))
    assert found.state is State.TRACKING
    assert math.hypot(*error[:2]) < 0.05
    assert error @ np.linalg.solve(found.covariance, error) < 12


@pytest.mark.parametrize("kind", starts.UNAMBIGUOUS)
@pytest.mark.parametrize("seed", range(5))
def test_the_pose_is_found_under_way_with_nothing_calibrated(kind, seed):
    scenario, landmark_map = kind(np.random.default_rng(seed))
    found, _ = first_estimate(landmark_map, scenario.readings())
    assert is_near(found.pose, scenario.pose_at(found.stamp))


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        (starts.lattice, "repeats itself"),
        (starts.another_site, "of this site"),
        (starts.bare_room, "Several poses"),
        (starts.another_room, "give an initial pose"),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_no_pose_is_claimed_where_none_can_be_told_and_the_reason_is_given(kind, reason, seed):
    scenario, landmark_map = kind(np.random.default_rng(seed))
    found, localizer = first_estimate(landmark_map, replace(scenario, duration=1.5).readings())
    assert found is None
    assert localizer.state is State.SEARCHING
    assert reason in localizer.statistics().notes[0]


def test_a_map_of_twelve_thousand_landmarks_is_searched_over_several_scans():
    scenario, landmark_map = starts.large_site(np.random.default_rng(0), 12_000)
    found, localizer = first_estimate(landmark_map, scenario.readings())
    assert is_near(found.pose, scenario.pose_at(found.stamp))
    assert 2 < len(localizer.take_results()) < 20


def test_the_same_readings_give_the_same_fix():
    scenario, landmark_map = starts.clutter(np.random.default_rng(7))
    one, other = (first_estimate(landmark_map, scenario.readings())[0] for _ in range(2))
    assert (one.stamp, one.pose) == (other.stamp, other.pose)


def test_a_square_is_ambiguous_until_ids_or_one_more_landmark_tell_its_corners_apart():
    assert first_estimate(map_of(SQUARE), parked(SQUARE))[0] is None
    by_id, _ = first_estimate(map_of(SQUARE), parked(SQUARE, ids=[1, 2, 3, 4]))
    broken = [*SQUARE, (1.0, 6.0)]
    by_layout, _ = first_estimate(map_of(broken), parked(broken))
    assert by_id.pose == pytest.approx(HERE, abs=0.03)
    assert by_layout.pose == pytest.approx(HERE, abs=0.03)


def test_radii_tell_the_corners_of_a_square_apart():
    radii = (0.05, 0.12, 0.2, 0.3)
    posts = numbered(
        Landmark(0, x, y, radius) for (x, y), radius in zip(SQUARE, radii, strict=True)
    )
    scenario = replace(make_scenario("cheap_lidar"), site=Site(posts), duration=1.0)
    scenario = scenario.with_lidar(beams=1440, range_noise=0.005, mixed_pixels=0.0)
    found, _ = first_estimate(scenario.landmark_map, scenario.readings())
    assert is_near(found.pose, scenario.pose_at(found.stamp))


def test_a_twin_is_ruled_out_by_the_landmarks_that_it_would_have_seen():
    group = np.array([(4.0, 1.0), (-5.0, 0.5), (1.0, 5.0), (-1.0, -7.0), (7.0, -4.0)])
    extra = np.array([(2.0, 0.0), (-2.0, -1.0), (0.0, 1.0), (2.5, -5.0), (-3.0, -5.0)])
    far = np.array([100.0, 0.0])
    twin = group + far

    def start_among(places):
        site = Site(numbered(poles(np.vstack(places).tolist(), 0.12, False)))
        scenario = replace(make_scenario("cheap_lidar"), site=site, duration=1.0)
        return first_estimate(scenario.landmark_map, scenario.with_lidar(beams=1440).readings())[0]

    assert start_among([group, twin]) is None
    assert abs(start_among([group, twin, extra + far]).pose.x) < 5


@pytest.mark.parametrize(("speed_error", "turn_error"), [(1.05, 0.8), (0.95, 1.2)])
def test_landmarks_seen_one_at_a_time_are_gathered_despite_poor_odometry(speed_error, turn_error):
    random = np.random.default_rng(1)
    angles = np.arange(14) * 0.45 + random.uniform(-0.12, 0.12, 14)
    radii = 12 + random.choice([-1, 1], 14) * random.uniform(1.5, 4, 14)
    points = np.column_stack([radii * np.sin(angles), 12 - radii * np.cos(angles)])

    def truth(stamp):
        return follow_arc(Pose(), 2 * stamp, 0.0, 2 * stamp / 12)

    def readings():
        for stamp in np.arange(200) / 10:
            yield Odometry(stamp, 2 * speed_error, 2 / 12 * turn_error)
            seen = truth(stamp).inverse().transform(points)
            nearest = seen[np.linalg.norm(seen, axis=1).argmin()]
            yield Observations.from_points(stamp, nearest + random.normal(0, 0.01, 2))

    found, _ = first_estimate(map_of(points), readings())
    assert is_near(found.pose, truth(found.stamp))


def test_one_landmark_gives_no_pose_and_says_so():
    found, localizer = first_estimate(map_of(SQUARE), parked(SQUARE[:1], ids=[1]))
    assert found is None
    assert "too few" in localizer.statistics().notes[0]


@pytest.mark.parametrize("seed", range(12))
def test_degenerate_maps_and_sightings_raise_nothing(seed):
    random = np.random.default_rng(seed)
    places = [(0.0, 0.0), (0.0, 0.0), (1e-9, 0.0), (3.0, 0.0), (6.0, 0.0), (900.0, 1.0)]
    landmark_map = map_of(random.choice(places, random.integers(1, 7)))

    def readings():
        for stamp in np.cumsum(random.choice([0.01, 0.1, 5.0], 25)):
            yield Odometry(stamp, *random.choice([0.0, 1.0, -20.0], 2))
            count = random.integers(6)
            yield Observations.from_points(
                stamp, random.choice(places, count), random.choice([-1, -1, 1, 2], count)
            )

    localizer = Localizer(landmark_map)
    assert all(np.isfinite(one.pose).all() for one in estimates(localizer, readings()))
    assert localizer.state is not State.WAITING
