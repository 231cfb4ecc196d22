from dataclasses import replace

import numpy as np
import pytest

from benchmarks.survey import (
    from_true_start,
    localization_error,
    map_error,
    rms,
    second_drive,
    survey_scenario,
)
from ekf_localizer.geometry import Pose, wrap
from ekf_localizer.landmarks.map import Landmark, LandmarkMap
from ekf_localizer.landmarks.polylines import Stretches
from ekf_localizer.parameters.definitions import Parameters, SensorErrors
from ekf_localizer.readings import Observations, Odometry, Scan
from ekf_localizer.simulation import layout
from ekf_localizer.simulation.catalogue import make_scenario
from ekf_localizer.simulation.route import Route
from ekf_localizer.simulation.scenario import Carry, Scenario
from ekf_localizer.simulation.sensors import Odometer
from ekf_localizer.simulation.site import Site, Wall
from ekf_localizer.survey import drive
from ekf_localizer.survey.drive import NoLandmarksError
from ekf_localizer.survey.surveyor import survey, survey_readings
from test.survey.drives import everything, gather, sighted, yard, yard_drive


@pytest.fixture(scope="module")
def result():
    return survey(yard_drive(), from_true_start(yard()))


def test_poles_and_tape_are_mapped_but_not_people_crates_or_walls(result):
    error = map_error(result.landmark_map, everything(yard()))
    assert error.rmse < 0.005
    assert (error.missed, error.extra, result.notes) == (0, 0, [])


def test_shapes_sizes_and_reflectivity_are_those_of_the_site(result):
    found, site = result.landmark_map, everything(yard())
    same = site.tree.query(found.positions)[1]
    assert found.reflective.tolist() == site.reflective[same].tolist()
    assert found.radii == pytest.approx(site.radii[same], abs=0.012, nan_ok=True)
    assert found.widths == pytest.approx(site.widths[same], abs=0.035, nan_ok=True)
    turns = (found.facings - site.facings[same])[np.isfinite(found.widths)]
    assert np.abs(wrap(turns)).max() < 0.1


def test_the_stated_stds_are_about_the_true_errors(result):
    stated = np.sqrt(2 * result.landmark_map.variances.mean())
    assert 0.5 < map_error(result.landmark_map, everything(yard())).rmse / stated < 2


def test_the_stds_hold_the_scale_that_a_detector_may_be_off_by():
    stretched = gather(
        replace(each, ranges=1.025 * each.ranges) if isinstance(each, Observations) else each
        for each in sighted(yard())
    )
    error = map_error(survey(stretched, from_true_start(yard())).landmark_map, yard().landmark_map)
    assert error.rmse > 0.1
    assert error.held == 1


def test_a_pole_just_in_front_of_a_wall_is_no_strip():
    scenario = yard()
    strips = [each for each in scenario.site.landmarks if each.width]
    poles = LandmarkMap(
        Landmark(
            0, *Pose(each.x, each.y, each.facing).compose(Pose(0.08))[:2], 0.04, reflective=True
        )
        for each in strips
    )
    others = tuple(each for each in scenario.site.landmarks if not each.width)
    site = replace(scenario.site, landmarks=others, unmapped=poles.landmarks)
    found = survey_scenario(replace(scenario, site=site)).landmark_map
    gaps, nearest = found.tree.query(poles.positions)
    assert gaps.max() < 0.02
    assert found.radii[nearest] == pytest.approx(0.04, abs=0.02)


def test_a_thing_that_glints_now_and_then_is_no_reflector():
    glint = Landmark(0, 0.3, 0.2, 0.05, reflective=True)
    behind = Wall(-1.0, glint.y + 0.06, 1.5, glint.y + 0.06)  # So it shows only while it shines.
    scenario = yard(site=replace(yard().site, walls=(*yard().site.walls, behind)))
    shining = replace(scenario, site=replace(scenario.site, unmapped=(glint,)))
    dull = replace(
        scenario, site=replace(scenario.site, unmapped=(glint._replace(reflective=False),))
    )
    below = [t for t in np.arange(1002, 1020, 0.2) if scenario.pose_at(t).y < glint.y - 1]
    readings = (
        bright if 0 < bright.stamp - below[len(below) // 2] < 0.8 else plain
        for bright, plain in zip(shining.readings(), dull.readings(), strict=True)
    )
    found = survey(gather(readings), from_true_start(scenario)).landmark_map
    assert not found.reflective[found.near(glint.x, glint.y, 0.3)].any()


def test_the_picture_has_the_walls_that_the_scans_show(result):
    walls = Stretches.of(yard().site.outlines(), 0.1).middles
    gaps = np.abs(walls[:, None] - result.surfaces @ (1, 1j))
    assert np.mean(gaps.min(axis=1) < 0.1) > 0.7
    assert np.mean(gaps.min(axis=0) < 0.1) > 0.8


def test_the_path_is_the_true_one_within_its_covariance(result):
    errors = result.path.poses[:, :2] - yard().truth(result.path.times)[:, :2]
    assert rms(errors) < 0.02
    assert rms(errors) < 4 * np.sqrt(result.path.covariances[:, [0, 1], [0, 1]].sum(axis=1).mean())
    assert np.linalg.eigvalsh(result.path.covariances).min() > 0


def test_a_second_drive_localizes_within_twice_the_error_on_the_true_map(result):
    again = second_drive(yard())
    on_true_map = localization_error(again, again.landmark_map)
    assert localization_error(again, result.landmark_map) < 2 * on_true_map


def test_with_no_initial_pose_the_frame_is_the_start():
    scenario = yard()
    result = survey(gather(sighted(scenario)), Parameters(global_frame_id="site"))
    points = scenario.initial_pose.transform(result.landmark_map.positions)
    assert scenario.landmark_map.tree.query(points)[0].max() < 0.06
    assert result.path.poses[0] == pytest.approx(0, abs=1e-4)
    assert result.landmark_map.frame_id == "site"
    assert result.landmark_map.ids.tolist() == list(range(1, len(points) + 1))


def backwards(reading):
    if not isinstance(reading, Scan):
        return reading
    last_angle = reading.angle_min + reading.angle_increment * (len(reading.ranges) - 1)
    beams = {"ranges": reading.ranges[::-1], "intensities": reading.intensities[::-1]}
    return replace(reading, angle_min=last_angle, angle_increment=-reading.angle_increment, **beams)


def skidding(reading):
    slips = isinstance(reading, Odometry) and 1010 < reading.stamp < 1010.1
    return reading._replace(yaw_rate=reading.yaw_rate + 1.2) if slips else reading


def silent(reading):
    return None if isinstance(reading, Odometry) and 1010 < reading.stamp < 1012 else reading


@pytest.mark.parametrize(
    ("scenario", "fault"),
    [
        (yard().with_lidar(latency=0.2), None),
        (yard(odometer=Odometer(speed_scale=1.05, turn_scale=1.2, speed_bias=0.02)), None),
        (yard(), backwards),
        (yard(), skidding),
        (yard(), silent),
    ],
    ids=["late stamps", "poor odometry", "beams in reverse", "a skid", "a gap in odometry"],
)
def test_faults_of_the_robot_do_not_reach_the_map(scenario, fault):
    readings = filter(None, map(fault, scenario.readings())) if fault else scenario.readings()
    found = survey(gather(readings), from_true_start(scenario)).landmark_map
    error = map_error(found, everything(scenario))
    assert error.rmse < 0.005
    assert error.missed <= 1
    assert error.extra == 0


def test_a_stray_track_between_two_landmarks_does_not_unite_them():
    odometer = Odometer(speed_scale=1.05, turn_scale=1.2, speed_bias=0.02, steering_noise=0.03)
    scenario = replace(make_scenario("yard", 1), duration=70.0, odometer=odometer)
    error = map_error(survey_scenario(scenario).landmark_map, everything(scenario))
    assert (error.missed, error.extra) == (0, 0)


def test_far_tape_is_mapped_in_a_crowd_that_leaves_no_room_to_follow_it():
    scenario = make_scenario("crowd", 1)
    assert map_error(survey_scenario(scenario).landmark_map, scenario.landmark_map).missed == 0


def test_a_cheap_lidar_without_intensities_maps_plain_poles():
    scenario = make_scenario("cheap_lidar")
    error = map_error(survey_scenario(scenario).landmark_map, scenario.landmark_map)
    assert error.rmse < 0.006
    assert (error.missed, error.extra) == (0, 0)


def test_readings_that_come_twice_or_out_of_order_give_the_same_map():
    readings = sighted(yard())
    muddled = readings[:10]
    for first, second in zip(readings[10::2], readings[11::2], strict=False):
        muddled += [second, first, first]
    maps = [survey(gather(each), Parameters()).landmark_map for each in (readings, muddled)]
    assert maps[1].positions == pytest.approx(maps[0].positions, abs=0.005)


def test_ids_are_kept_and_another_vehicle_is_left_out():
    scenario = yard()
    readings = sighted(scenario, with_ids=True, other=lambda time: (0.15 * time, 1.0))
    found = survey(gather(readings), from_true_start(scenario)).landmark_map
    assert found.ids.tolist() == scenario.landmark_map.ids.tolist()
    assert found.positions == pytest.approx(scenario.landmark_map.positions, abs=0.06)


def test_the_ranges_set_the_scale_unless_their_own_is_given():
    scenario = yard()
    stretched = [
        replace(each, ranges=1.02 * each.ranges) if isinstance(each, Observations) else each
        for each in sighted(scenario)
    ]
    given = Parameters(sensors={"sensor": SensorErrors(range_scale=1.02)})
    maps = [survey_readings(stretched, each).landmark_map for each in (Parameters(), given)]
    sizes = [rms(each.positions - each.positions.mean(axis=0)) for each in maps]
    true = scenario.landmark_map.positions
    assert np.divide(sizes, rms(true - true.mean(axis=0))) == pytest.approx([1.02, 1], abs=0.002)


def test_a_long_loop_is_closed_though_following_alone_drifts():
    random = np.random.default_rng(3)
    route = Route(layout.winding_loop(70.0, 45.0, 0.15, random), top_speed=6.0, acceleration=2.0)
    places = layout.beside(route, 3.0, 7.0, random) + layout.beside(route, -4.0, 8.0, random)
    site = Site(layout.numbered(layout.poles(places, 0.1, False)))
    odometer = Odometer(rate=20.0, steering_noise=0.004)
    scenario = Scenario(site, route, duration=95.0, odometer=odometer)
    loop = gather(sighted(scenario, reach=10.0, noise=0.05))

    alone = loop.followed.poses[-1, :2]
    end = scenario.truth([loop.looks[-1].stamp])[0, :2]
    assert np.hypot(*(scenario.initial_pose.transform(alone) - end)) > 1.0
    result = survey(loop, from_true_start(scenario))
    assert len(result.landmark_map) == len(places)
    laps = result.path.poses[:, :2] - scenario.truth(result.path.times)[:, :2]
    distances = np.hypot(*(result.path.poses[:, :2] - result.path.poses[0, :2]).T)
    assert rms(laps[(distances < 5) & (result.path.times > result.path.times[0] + 30)]) < 0.15


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        (yard(carried=Carry(10.0), duration=14.0), "seems to jump 10 s into the drive"),
        (yard(blind=(5.0, 15.0), duration=18.0), "No landmark was in sight for"),
        (replace(make_scenario("parked"), duration=8.0), "hardly moved"),
        (yard(site=Site(yard().site.landmarks[:2]), duration=8.0), "fewer than 3 landmarks"),
    ],
    ids=["carried", "blind", "parked", "two poles"],
)
def test_a_drive_that_makes_a_doubtful_map_is_pointed_out(scenario, words):
    assert any(words in note for note in survey_scenario(scenario).notes)


@pytest.mark.parametrize("pace", [None, 3.0], ids=["nothing", "a passer-by"])
def test_a_drive_with_no_landmarks_gives_no_map(pace):
    scenario = yard(site=Site(()), duration=5.0)
    readings = sighted(scenario, other=pace and (lambda time: (pace * time, 0.0)))
    with pytest.raises(NoLandmarksError, match="so there is no map"):
        survey(gather(readings), Parameters())


def test_a_drive_beyond_the_limit_is_refused_while_it_is_read(monkeypatch):
    monkeypatch.setattr(drive, "MOST_BYTES", 5e5)
    readings = iter(sighted(yard()))
    with pytest.raises(drive.InputError, match="too long to survey at once"):
        gather(readings)
    assert next(readings).stamp < 1005
