"""The five states: steady while all is well, and quick to tell and mend when it is not."""

import math
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
from scipy.stats import chi2

from benchmarks.recoveries import estimates, is_near, time_recovery
from benchmarks.search import Restarts
from ekf_localizer.errors import InputError
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import Landmark, LandmarkMap
from ekf_localizer.localization.localizer import Localizer
from ekf_localizer.localization.results import State
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import UNMATCHED, Observations, Odometry, Scan
from ekf_localizer.simulation.catalogue import make_scenario
from ekf_localizer.simulation.scenario import Carry, Move
from ekf_localizer.simulation.sensors import Lidar
from test.shared_data import shared

TRACKING, DEAD_RECKONING, LOST = State.TRACKING, State.DEAD_RECKONING, State.LOST
YARD = replace(make_scenario("yard"), duration=8.0)
CARRIED = replace(YARD, carried=Carry(5.0))


def drive(scenario, guess=Pose(), readings=None, **parameters):
    """Start from the true pose, displaced by `guess`."""
    localizer = Localizer(scenario.landmark_map, Parameters(**parameters))
    localizer.set_pose(scenario.initial_pose.compose(guess))
    return localizer, list(estimates(localizer, readings or scenario.readings()))


def states(run):
    return [state for state, _ in groupby(estimate.state for estimate in run)]


def recovery(scenario, run, since=0.0):
    def is_right(estimate):
        return is_near(estimate.pose, scenario.pose_at(estimate.stamp))

    return time_recovery(run, is_right, scenario.start_stamp + since)


def own_detector(scenario, with_ids):
    """Stand in for the lidar with a detector that reports the landmarks within 8 m."""
    random, known = np.random.default_rng(0), scenario.landmark_map
    for reading in scenario.readings():
        if isinstance(reading, Scan):
            points = scenario.pose_at(reading.stamp).inverse().transform(known.positions)
            near = np.linalg.norm(points, axis=1) < 8
            seen = points[near] + random.normal(0, 0.02, (near.sum(), 2))
            yield Observations.from_points(
                reading.stamp, seen, known.ids[near] if with_ids else None
            )
        else:
            yield reading


def test_it_waits_for_both_inputs_and_then_searches():
    localizer = Localizer(YARD.landmark_map)
    assert localizer.add_odometry(Odometry(0.0, 0.0, 0.0)) is None
    assert localizer.state is State.WAITING
    localizer.add_observations(Observations.from_points(0.0, []))
    assert localizer.state is State.SEARCHING


@pytest.mark.parametrize("name", ["crowd", "lattice", "cheap_lidar", "tape_aisle"])
def test_the_state_does_not_flap_in_a_healthy_run(name):
    localizer, run = drive(replace(make_scenario(name, 1), duration=12.0))
    assert states(run) == [DEAD_RECKONING, TRACKING]
    assert (localizer.statistics().moved, localizer.statistics().missing) == ({}, [])


def test_a_second_lidar_that_sees_only_people_raises_no_doubt():
    low = Lidar(frame="rear", rate=25.0, range_max=1.2)
    scenario = replace(make_scenario("crowd"), duration=6.0, lidars=(Lidar(), low))
    assert states(drive(scenario)[1]) == [DEAD_RECKONING, TRACKING]


@pytest.mark.parametrize("name", ["yard", "lattice"])
def test_a_blind_vehicle_dead_reckons_while_it_is_sure_enough(name):
    scenario = replace(make_scenario(name), duration=24.0, blind=(3.0, 23.0))
    _, run = drive(scenario, max_position_std=100.0)
    assert states(run) == [DEAD_RECKONING, TRACKING, DEAD_RECKONING, TRACKING]
    assert recovery(scenario, run).last_wrong == 0

    _, limited = drive(scenario)
    assert states(limited) == [DEAD_RECKONING, TRACKING, DEAD_RECKONING, LOST, TRACKING]
    is_adrift = False  # From then until it is confirmed again.
    for free, one in zip(run, limited, strict=True):
        is_adrift |= free.covariance.diagonal()[:2].max() > 1.0
        is_adrift &= free.state is DEAD_RECKONING
        assert (one.state is LOST) == is_adrift
        assert one.pose == free.pose


@pytest.mark.parametrize("departure", [1.0, -3.0])
@pytest.mark.parametrize(
    "guess", [Pose(yaw=math.pi), Pose(2.0, 0.0), Pose(1.2, 1.6), Pose(0.0, -2.0)]
)
def test_a_wrong_initial_pose_is_corrected_and_never_confirmed(guess, departure):
    scenario = replace(YARD, duration=2.0, route=replace(YARD.route, departure=departure))
    outcome = recovery(scenario, drive(scenario, guess)[1])
    assert outcome.right < 2
    assert outcome.last_wrong == 0


@pytest.mark.parametrize("sensor", ["lidar", "points", "ids"])
def test_a_carried_vehicle_is_lost_within_a_second_and_right_within_two(sensor):
    readings = None if sensor == "lidar" else own_detector(CARRIED, with_ids=sensor == "ids")
    _, run = drive(CARRIED, readings=readings)
    outcome = recovery(CARRIED, run, since=5.0)
    assert states(run)[-2:] == [LOST, TRACKING]
    assert outcome.last_wrong < outcome.left_tracking < 1
    assert outcome.right < 2


def test_the_covariance_of_a_lost_vehicle_covers_where_it_really_is():
    lost = [estimate for estimate in drive(CARRIED)[1] if estimate.state is LOST]
    error = np.subtract(lost[0].pose, CARRIED.pose_at(lost[0].stamp))[:2]
    assert np.linalg.norm(error) > 5
    assert error @ np.linalg.solve(lost[0].covariance[:2, :2], error) < 6


def test_the_calibration_outlasts_being_carried():
    learnt = drive(replace(CARRIED, duration=10.6, carried=Carry(10.0)))[0].learnt()
    speed_scale = learnt["odometry.speed_scale"]
    assert speed_scale.determined
    assert speed_scale.value == pytest.approx(YARD.odometer.speed_scale, abs=3 * speed_scale.std)


def test_without_auto_relocalize_a_lost_vehicle_waits_to_be_told():
    readings = list(replace(CARRIED, duration=9.0).readings())
    told = next(index for index, reading in enumerate(readings) if reading.stamp > 1008)
    localizer, run = drive(CARRIED, readings=readings[:told], auto_relocalize=False)
    assert states(run)[-1] is LOST
    assert "auto_relocalize" in localizer.statistics().notes[0]
    localizer.forget_pose()
    assert localizer.state is State.SEARCHING
    assert recovery(CARRIED, estimates(localizer, readings[told:]), since=8.0).right < 1


def test_a_skid_that_the_filter_cannot_take_up_is_mended_by_the_search():
    scenario = replace(YARD, carried=Carry(5.0, laps=0.02))
    assert recovery(scenario, drive(scenario)[1], since=5.1).right < 1


def test_a_moved_landmark_is_named_and_not_fused_and_a_missing_one_is_named():
    scenario = replace(make_scenario("warehouse"), duration=12.0)
    known = scenario.landmark_map
    moved, missing = known.tree.query(scenario.pose_at(1005.0)[:2], 2)[1].tolist()
    moves = Move(known.ids[moved], 0.0, 0.4), Move(known.ids[missing], 500.0, 0.0)
    localizer, run = drive(replace(scenario, moved=moves))
    statistics = localizer.statistics()
    assert statistics.moved == {known.ids[moved]: pytest.approx(0.4, abs=0.03)}
    assert statistics.missing == [known.ids[missing]]
    assert not any(moved in result.landmarks for result in localizer.take_results()[1:])
    assert states(run) == [DEAD_RECKONING, TRACKING]


def test_a_lone_landmark_confirms_a_guess_that_began_among_strays():
    localizer = Localizer(LandmarkMap([Landmark(1, 4.0, 0.0)]))
    localizer.set_pose(Pose())
    for scan in range(30):
        localizer.add_odometry(Odometry(scan / 10, 0.0, 0.0))
        point = (4.0, 0.0) if scan > 2 else (1.0, 3.0)
        localizer.add_observations(Observations.from_points(scan / 10, point))
    assert localizer.state is TRACKING


def test_sightings_of_unknown_ids_are_dropped_and_counted():
    localizer = Localizer(YARD.landmark_map)
    localizer.add_odometry(Odometry(0.0, 0.0, 0.0))
    localizer.add_observations(Observations.from_points(0.0, [(1, 0), (2, 0)], [777, 1]))
    assert localizer.dropped == {"unknown landmark id": 1}
    assert localizer.take_results()[0].landmarks.tolist() == [UNMATCHED]


@pytest.mark.parametrize("fill", [0.0, -1.0, 1.0, 1e308, math.nan])
def test_any_covariance_of_an_initial_pose_is_made_usable(fill):
    localizer = Localizer(YARD.landmark_map)
    localizer.set_pose(Pose(), np.full((3, 3), fill))
    covariance = localizer.add_odometry(Odometry(0.0, 0.0, 0.0)).covariance
    assert np.linalg.eigvalsh(covariance).min() > 1e-3


def test_an_initial_pose_that_is_not_finite_is_refused():
    with pytest.raises(InputError, match="not finite"):
        Localizer(YARD.landmark_map).set_pose(Pose(math.nan))


@pytest.mark.parametrize(
    ("name", "seconds"),
    [("gazebo_poles", 1), ("warehouse_reflectors", 1), ("woods", 2), ("car_park", 10)],
)
def test_recordings_are_localized_with_no_pose_and_from_a_reversed_one(name, seconds):
    recording = Restarts(shared(f"recordings/{name}"))
    reversed_pose = recording.initial_pose.compose(Pose(yaw=math.pi))
    for guess in (None, reversed_pose):
        outcome = recording.start(recording.first, guess)
        assert outcome.right < seconds
        assert outcome.last_wrong == 0


def test_a_fix_from_sightings_gathered_over_a_long_way_owns_to_the_odometrys_drift():
    recording = Restarts(shared("recordings/mrclam6_robot3"))
    for start in (172.1, 321.3):
        run = estimates(Localizer(recording.map), recording.between(recording.first + start))
        fix = next(estimate for estimate in run if estimate.state is TRACKING)
        error = np.subtract(fix.pose, recording.pose_at(fix.stamp))[:2]
        assert error @ np.linalg.solve(fix.covariance[:2, :2], error) < chi2.ppf(0.999, 2)
