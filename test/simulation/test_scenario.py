import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import cKDTree

from ekf_localizer.errors import InputError
from ekf_localizer.geometry import Pose, follow_arc, wrap
from ekf_localizer.readings import Odometry, Scan
from ekf_localizer.simulation.catalogue import SCENARIOS, make_scenario
from ekf_localizer.simulation.route import Manoeuvre
from ekf_localizer.simulation.scenario import Carry, Move
from ekf_localizer.simulation.sensors import Lidar, Odometer
from test.scenes import SHINY, cast

YARD = make_scenario()
EXACT = Odometer(50.0, 1.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0)


def odometry(scenario, **errors):
    scenario = replace(scenario, lidars=(), odometer=replace(EXACT, **errors))
    return np.array([reading[:4] for reading in scenario.readings()])


def scans(scenario):
    return [reading for reading in scenario.readings() if isinstance(reading, Scan)]


@pytest.mark.parametrize("clockwise", [False, True])
@pytest.mark.parametrize("name", ["yard", "cone_track", "tape_aisle"])
def test_each_beam_is_cast_from_where_the_lidar_is_at_its_time(name, clockwise):
    scenario = make_scenario(name).with_lidar(
        rate=5.0, range_noise=0.0, dropouts=0.0, latency=0.07, clockwise=clockwise
    )
    scenario = scenario.with_lidar(mount=Pose(0.3, -0.1, 2.0))
    site = replace(scenario.site, people=())
    scenario = replace(scenario, site=site, duration=7.0, rear_axle_offset=0.2)
    for scan in scans(scenario)[::8]:
        beams = np.arange(len(scan.ranges))
        bases = scenario.truth(scan.stamp - 0.07 + scan.time_increment * beams)
        x, y, yaw = np.array([Pose(*base).compose(scan.mount) for base in bases]).T
        angles = yaw + scan.angle_min + scan.angle_increment * beams
        ranges, shine = cast(angles, site.landmarks + site.unmapped, site.walls, x, y)
        is_hit = ranges < scan.range_max
        agrees = np.isclose(scan.ranges, np.where(is_hit, ranges, np.inf), atol=0.005)
        assert agrees.mean() > 0.99  # A beam that grazes an edge may go either way.
        assert np.mean((scan.intensities > 700) == (is_hit & (shine == SHINY))) > 0.998


@pytest.mark.parametrize(
    ("wheelbase", "manoeuvre"),
    [(0.6, Manoeuvre(6.0, 5.0, pace=-0.5)), (0.0, Manoeuvre(6.0, 9.0, spins=1))],
    ids=["reversing", "turning on the spot"],
)
def test_exact_odometry_integrates_to_the_truth(wheelbase, manoeuvre):
    scenario = replace(
        YARD, wheelbase=wheelbase, route=replace(YARD.route, manoeuvres=(manoeuvre,))
    )
    rows, pose = odometry(scenario), scenario.initial_pose
    for _, speed, yaw_rate, _ in rows:
        pose = follow_arc(pose, speed / 50, 0.0, yaw_rate / 50)
    assert pose.relative_to(scenario.pose_at(rows[-1, 0])) == pytest.approx(Pose(), abs=0.002)
    on_the_spot = (np.abs(rows[:, 1]) < 1e-6) & (rows[:, 2] > 1)
    assert on_the_spot.any() if manoeuvre.spins else rows[:, 1].min() < -0.5


def test_biases_are_those_that_the_localizer_learns():
    _, speeds, yaw_rates, _ = odometry(YARD).T
    rows = odometry(YARD, speed_scale=1.05, speed_bias=0.02, turn_scale=0.8, turn_bias=0.01)
    assert 1.05 * rows[:, 1] + 0.02 == pytest.approx(speeds)
    assert 0.8 * rows[:, 2] + 0.01 == pytest.approx(yaw_rates)


def test_a_cars_yaw_error_is_a_steering_error():
    _, speeds, yaw_rates, _ = odometry(YARD).T
    reported = odometry(YARD, steering_bias=0.01)[:, 2]
    moving = speeds > 0.01
    angles = np.arctan(0.6 * np.array([reported, yaw_rates])[:, moving] / speeds[moving])
    assert angles[0] - angles[1] == pytest.approx(0.01)
    assert np.all(reported[:50] == 0)


@pytest.mark.parametrize("rate", [10.0, 200.0])
def test_noise_is_a_density(rate):
    scenario = replace(YARD, wheelbase=0.0, duration=200.0)
    noisy = odometry(scenario, rate=rate, speed_noise=0.01, turn_noise=0.003)
    errors = (noisy - odometry(scenario, rate=rate))[:, 1:3]
    assert errors.std(0) / math.sqrt(rate) == pytest.approx([0.01, 0.003], rel=0.05)


def test_a_seed_fixes_the_run_and_another_changes_it():
    first, again, other = (
        scans(replace(make_scenario("crowd", seed), duration=0.3))[-1].ranges for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_readings_arrive_in_order_and_scans_only_after_their_sweep():
    lidars = (Lidar(), Lidar("rear", rate=15.0, delay=0.2))
    arrivals = list(replace(YARD, duration=2.0, lidars=lidars).arrivals())
    assert all(a[0] <= b[0] for a, b in itertools.pairwise(arrivals))
    rear = [time - each.stamp for time, each in arrivals if getattr(each, "sensor", "") == "rear"]
    assert rear == pytest.approx([0.2 + 1 / 15] * 30, abs=0.001)


def test_a_day_long_run_is_streamed():
    assert isinstance(next(replace(YARD, duration=86_400.0).readings()), Odometry)


def test_a_blind_lidar_has_no_returns():
    seeing = [
        np.isfinite(scan.ranges).any()
        for scan in scans(replace(YARD, duration=0.5, blind=(0.15, 0.35)))
    ]
    assert seeing == [True, True, False, False, True]


def test_being_carried_moves_the_truth_but_not_the_odometry():
    scenario = replace(YARD, carried=Carry(10.0))
    before, after = scenario.truth([1009.999, 1010.0])
    assert math.dist(before[:2], after[:2]) > 5
    assert odometry(scenario)[:, 1].max() <= YARD.route.top_speed * 1.001


def test_moves_and_map_error_part_the_world_from_the_map():
    scenario = replace(YARD, duration=0.1)
    moved = replace(scenario, moved=tuple(Move(number, 0.4, 0.0) for number in range(1, 9)))
    assert moved.landmark_map.landmarks == scenario.landmark_map.landmarks
    assert not np.array_equal(scans(moved)[0].ranges, scans(scenario)[0].ranges)

    surveyed = replace(scenario, map_error=0.05)
    errors = surveyed.landmark_map.positions - scenario.landmark_map.positions
    assert errors.std() == pytest.approx(0.05, rel=0.3)
    assert np.array_equal(scans(surveyed)[0].ranges, scans(scenario)[0].ranges)


@pytest.mark.parametrize("name", SCENARIOS)
def test_each_scenario_starts_at_rest_and_both_its_routes_keep_clear(name):
    scenario = make_scenario(name, seed=3)
    assert scenario.pose_at(1000.9) == scenario.initial_pose
    site = scenario.site
    places = [mark[1:3] for mark in site.landmarks + site.unmapped]
    poles = cKDTree(places + [corner for wall in scenario.mapped_walls for corner in wall.points])
    for route in (scenario.route, scenario.route.another()):
        assert poles.query(route.outline[:, :2])[0].min() > 0.6
        steps = np.diff(route.outline, axis=0)
        curvatures = wrap(steps[:, 2]) / np.hypot(steps[:, 0], steps[:, 1])
        assert np.arctan(scenario.wheelbase * np.abs(curvatures)).max() < 0.7


def test_the_cone_track_reaches_20_metres_a_second():
    assert odometry(make_scenario("cone_track"))[:, 1].max() == pytest.approx(20, abs=1)


@pytest.mark.parametrize(("name", "seed", "said"), [("yrad", 0, "yard"), ("yard", -1, "0 or more")])
def test_a_bad_name_or_seed_is_refused_with_the_remedy(name, seed, said):
    with pytest.raises(InputError, match=said):
        make_scenario(name, seed)
