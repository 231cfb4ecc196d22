"""A pose is confirmed only once it has been set against its rivals."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks import starts
from benchmarks.recording import Recording
from benchmarks.recoveries import estimates, is_near
from ekf_localizer.bags.bag import open_bag, read_readings
from ekf_localizer.bags.topics import TopicChoice, choose_topics
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import Landmark, LandmarkMap
from ekf_localizer.landmarks.map_file import load_map
from ekf_localizer.localization.localizer import Localizer
from ekf_localizer.messages.intake import Intake
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import Observations, Odometry
from ekf_localizer.simulation.layout import Area, numbered, poles, scatter
from ekf_localizer.simulation.sensors import Lidar
from ekf_localizer.simulation.site import Site
from test.localization.drives import feed
from test.localization.test_recovery import (
    DEAD_RECKONING,
    LOST,
    TRACKING,
    YARD,
    drive,
    recovery,
    states,
)
from test.localization.test_walls import HALL, ROOM, STRAIGHT
from test.shared_data import shared

BAY = 2.7  # m


def racks(jitter, duration=4.0, **changes):
    """An aisle between uprights that stand `jitter` off a lattice."""
    places = np.mgrid[-20:40, -2:2].reshape(2, -1).T * (BAY, 4.0) + (0.0, 2.0)
    places += np.random.default_rng(0).normal(0, jitter, places.shape)
    site = Site(numbered(poles(places.tolist(), 0.05, True)))
    scenario = replace(YARD, site=site, route=STRAIGHT, duration=duration, **changes)
    return scenario.with_lidar(range_max=12.0)


def given_at(scenario, time, pose):
    """Track from the true pose, and be given `pose` in the base frame at that time."""
    readings = list(scenario.readings())
    stamp = scenario.start_stamp + time
    split = next(index for index, reading in enumerate(readings) if reading.stamp > stamp)
    localizer, _ = drive(scenario, readings=readings[:split])
    localizer.set_pose(scenario.pose_at(stamp).compose(pose))
    return feed(localizer, readings[split:])


@pytest.mark.parametrize("bays", [-1, 1, 3])
def test_a_guess_some_bays_off_is_never_confirmed_where_the_bays_differ_by_centimetres(bays):
    scenario = racks(0.03)
    outcome = recovery(scenario, drive(scenario, Pose(bays * BAY))[1])
    assert outcome.last_wrong == 0
    assert outcome.right < 2


@pytest.mark.parametrize("map_error", [0.0, 0.01, 0.02])
def test_between_twins_the_given_pose_wins_whichever_the_maps_errors_favour(map_error):
    scenario = racks(0.0, map_error=map_error)
    run = given_at(scenario, 1.5, Pose(BAY))
    assert states(run) == [DEAD_RECKONING, TRACKING]
    assert is_near(run[-1].pose, scenario.pose_at(run[-1].stamp).compose(Pose(BAY)))


def test_wheels_that_slip_by_a_bay_while_it_is_blind_are_found_out():
    scenario = racks(0.03, duration=9.0, blind=(3.0, 6.0))
    slipping = (
        reading._replace(speed=reading.speed + BAY / 3)
        if isinstance(reading, Odometry) and 3 < reading.stamp - scenario.start_stamp < 6
        else reading
        for reading in scenario.readings()
    )
    outcome = recovery(scenario, drive(scenario, readings=slipping)[1], since=5.1)
    assert outcome.last_wrong == 0
    assert outcome.right < 3


@pytest.mark.parametrize("pose", [Pose(2.0, 1.0), Pose(500.0), Pose(yaw=2.0)])
def test_a_good_pose_outlasts_a_wrong_one_that_is_given_even_among_twins(pose):
    scenario = racks(0.0)
    run = given_at(scenario, 1.5, pose)
    outcome = recovery(scenario, run, since=1.5)
    assert LOST not in states(run)
    assert outcome.last_wrong == 0
    assert outcome.right < 1


def test_a_pose_that_was_lost_for_a_while_wins_between_twins():
    scenario = racks(0.0, duration=8.0)
    elsewhere = replace(scenario, site=YARD.site).readings()
    readings = (
        other if 6 < reading.stamp - scenario.start_stamp < 7 else reading
        for reading, other in zip(scenario.readings(), elsewhere, strict=True)
    )
    _, run = drive(scenario, readings=readings)
    assert states(run)[-3:] == [LOST, DEAD_RECKONING, TRACKING]
    assert recovery(scenario, run).last_wrong == 0


def test_one_landmark_that_was_taken_away_is_no_reason_to_be_lost():
    known = LandmarkMap([Landmark(1, 4.0, 0.0), Landmark(2, 5.0, 3.0), Landmark(3, 3.0, -3.0)])
    localizer, run = Localizer(known), []
    localizer.set_pose(Pose())
    for time in np.arange(0.0, 30.0, 0.1).tolist():
        points = known.positions if time < 5 else [(2.0, 1.0), *known.positions[1:]]
        run += feed(localizer, [Odometry(time, 0, 0), Observations.from_points(time, points)])
    assert states(run) == [DEAD_RECKONING, TRACKING]


@pytest.mark.parametrize("seed", [23, 95, 343, 743])
def test_a_corner_that_fits_is_not_enough_on_the_map_of_a_like_room(seed):
    scenario, other = starts.another_room(np.random.default_rng(seed))
    assert not feed(Localizer(other), scenario.readings())


def test_unmapped_poles_along_a_street_mean_dead_reckoning_and_no_more():
    recording = Recording(shared("reports/city_poles"))
    run = feed(Localizer(recording.map, recording.parameters), recording.readings())
    assert LOST not in states(run)
    assert {each.state for each in run if 36 < each.stamp - run[0].stamp < 50} == {TRACKING}


def test_a_hallway_of_furniture_is_never_lost():
    recording = Recording(shared("reports/furniture"))
    run = feed(Localizer(recording.map, recording.parameters), recording.readings())
    assert LOST not in states(run)
    assert states(run)[-1] is TRACKING


def turtlebot():
    with open_bag(shared("bags/turtlebot3_gazebo")) as bag:
        roles = choose_topics(bag.topics, TopicChoice(), "scan", bag.notes)
        readings = list(read_readings(bag, roles, Intake(Parameters())))
    return Localizer(load_map(shared("bags/turtlebot3_world.yaml"))), readings


def test_the_origin_is_not_served_for_long_in_the_turtlebots_world():
    localizer, readings = turtlebot()
    localizer.set_pose(Pose())
    run = list(estimates(localizer, readings))
    assert states(run) == [DEAD_RECKONING, LOST]
    assert all(each.state is LOST for each in run if each.stamp > run[0].stamp + 1)


@pytest.mark.parametrize("share", [0.1, 0.4, 0.7])
def test_nor_does_it_displace_the_right_pose_there(share):
    localizer, readings = turtlebot()
    split, start = int(share * len(readings)), Pose(-2.0, -0.5)
    localizer.set_pose(start)
    feed(localizer, readings[:split])
    localizer.set_pose(Pose())
    run = feed(localizer, readings[split:])
    assert states(run) == [DEAD_RECKONING, TRACKING]
    assert is_near(run[-1].pose, Pose(-1.73, 0.89, 2.19))


def test_a_second_lidar_that_looks_under_the_reflectors_raises_no_doubt():
    scenario = replace(
        YARD,
        lidars=(Lidar(), Lidar("low", rate=15.0)),
        site=replace(YARD.site, walls=Area(-20, -20, 20, 20).walls()),
    )
    bare = replace(scenario, site=replace(scenario.site, landmarks=()))
    readings = (
        other if getattr(reading, "sensor", "") == "low" else reading
        for reading, other in zip(scenario.readings(), bare.readings(), strict=True)
    )
    assert states(drive(scenario, readings=readings)[1]) == [DEAD_RECKONING, TRACKING]


def test_walls_that_fit_outweigh_posts_that_are_all_gone():
    places = scatter(ROOM, HALL.route, 20, 1.0, np.random.default_rng(0))
    scenario = replace(HALL, site=replace(HALL.site, landmarks=numbered(poles(places, 0.05, True))))
    readings = (
        other if reading.stamp > HALL.start_stamp + 3 else reading
        for reading, other in zip(scenario.readings(), HALL.readings(), strict=True)
    )
    assert states(drive(scenario, readings=readings)[1]) == [DEAD_RECKONING, TRACKING]


def test_a_pose_that_is_given_before_there_is_a_map_is_dead_reckoned():
    localizer = Localizer(LandmarkMap([]))
    localizer.set_pose(YARD.initial_pose)
    assert states(feed(localizer, replace(YARD, duration=1.0).readings())) == [DEAD_RECKONING]
