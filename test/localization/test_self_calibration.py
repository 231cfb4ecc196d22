import math
from dataclasses import replace

import numpy as np
import pytest

from ekf_localizer.geometry import Pose
from ekf_localizer.localization.localizer import Localizer
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.simulation.sensors import Lidar
from test.localization.drives import avenue, feed, scenario, sighted_drive, track


def after(landmark_map, readings):
    localizer = Localizer(landmark_map)
    localizer.set_pose(Pose())
    return feed(localizer, readings)[-1], localizer


def test_range_scale_and_bias_are_learnt():
    result = track(scenario().with_lidar(range_scale=1.01, range_bias=-0.03))
    assert result.learnt("sensors.laser.range_scale") == pytest.approx(1.01, abs=1e-3)
    assert result.learnt("sensors.laser.range_bias") == pytest.approx(-0.03, abs=4e-3)
    assert result.rmse() < 0.005


@pytest.mark.parametrize("latency", [-0.3, 0.3])
def test_each_lidar_has_a_latency_of_its_own(latency):
    rear = Lidar("rear", Pose(-0.3, 0.1, math.pi), rate=7.0, latency=latency)
    result = track(scenario(duration=18.0, lidars=(Lidar(), rear)))
    assert result.learnt("sensors.laser.latency") == pytest.approx(0.0, abs=0.012)
    assert result.learnt("sensors.rear.latency") == pytest.approx(latency, abs=0.012)
    assert result.rmse(since=12.0) < 0.005


def test_the_offset_from_the_rear_axle_is_learnt():
    result = track(scenario(duration=12.0, rear_axle_offset=0.3))
    assert result.learnt("odometry.axle_offset") == pytest.approx(0.3, abs=0.02)


def test_a_long_straight_leaves_alone_what_it_cannot_observe():
    posts = avenue(400)
    _, localizer = after(posts, sighted_drive(posts, lambda _: (1.0, 0.0), 400.0))
    learnt = localizer.learnt()
    for name, start in ("odometry.turn_scale", 1.0), ("sensors.sensor.latency", 0.0):
        assert learnt[name].value == pytest.approx(start, abs=0.05)
        assert not learnt[name].determined


def test_a_slow_change_of_the_speed_scale_is_followed():
    posts = avenue(300)
    readings = sighted_drive(
        posts, lambda t: (1 + math.sin(t / 3) / 2, 0.0), 300.0, scale=lambda t: 1 + t / 6000
    )
    assert after(posts, readings)[1].learnt()["odometry.speed_scale"].value == pytest.approx(
        1.05, abs=0.015
    )


@pytest.mark.parametrize("noise", [0.003, 0.1])
def test_the_noise_adapts_to_a_fine_and_to_a_coarse_sensor(noise):
    posts = avenue(60)
    estimate, localizer = after(
        posts, sighted_drive(posts, lambda t: (1.0, math.cos(t) / 2), 60.0, noise)
    )
    assert localizer.statistics().nis_per_dof == pytest.approx(1.0, abs=0.2)
    assert localizer.statistics().match_rate > 0.98
    assert 0.1 * noise < math.sqrt(np.linalg.eigvalsh(estimate.covariance[:2, :2])[0]) < noise


def test_a_parked_vehicle_grows_no_surer_than_its_map():
    run = scenario("parked", duration=30.0)
    result = track(run)
    limit = run.map_error**2 / len(run.landmark_map)
    assert np.linalg.eigvalsh(result.covariances[-1, :2, :2]).min() > limit
    assert result.coverage() > 0.9


def test_a_stated_map_error_reaches_the_covariance_under_way():
    results = [track(scenario(duration=5.0, seed=seed, map_error=0.03)) for seed in range(5)]
    assert np.mean([result.coverage() for result in results]) > 0.8
    assert min(result.rmse() for result in results) > 0.003


@pytest.mark.parametrize(
    ("name", "limit"),
    [("cone_track", 0.012), ("tape_aisle", 0.005), ("cheap_lidar", 0.008), ("crowd", 0.006)],
)
def test_hard_scenes_are_tracked_with_an_honest_covariance(name, limit):
    result = track(scenario(name))
    assert result.rmse() < limit
    assert result.coverage() > 0.85


def test_the_right_landmarks_are_picked_up_after_twenty_blind_seconds():
    result = track(scenario("crowd", duration=28.0, blind=(5.0, 25.0)))
    assert result.rmse(since=24.0) > 0.02
    assert result.rmse(since=26.0) < 0.006


def test_giving_a_cars_wheelbase_makes_the_estimate_better():
    cars = [scenario(duration=8.0, seed=seed, blind=(3.0, 8.0)) for seed in range(6)]
    given = np.mean([track(car).rmse() for car in cars])
    withheld = np.mean(
        [track(car, parameters=replace(Parameters(), wheelbase=0.0)).rmse() for car in cars]
    )
    assert given < withheld
