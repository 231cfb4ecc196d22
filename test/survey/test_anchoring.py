from dataclasses import replace

import numpy as np
import pytest

from benchmarks.survey import from_true_start
from ekf_localizer.errors import InputError
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import Landmark, LandmarkMap
from ekf_localizer.parameters.definitions import InitialPose, Parameters
from ekf_localizer.simulation.catalogue import make_scenario
from ekf_localizer.simulation.sensors import Odometer
from ekf_localizer.survey.surveyor import survey, survey_readings
from test.survey.drives import everything, gather, sighted, yard, yard_drive

UTM = Pose(500_000.0, 5_400_000.0, 2.0)


def in_utm(landmark):
    x, y, facing = UTM.compose(Pose(landmark.x, landmark.y, landmark.facing or 0.0))
    return landmark._replace(x=x, y=y, facing=facing if landmark.width else None)


@pytest.mark.parametrize(
    "start_error",
    [None, Pose(0.2, -0.1, 0.05), Pose(2.0, 0.0, 3.0)],
    ids=["none", "rough", "wrong"],
)
def test_a_map_is_extended_in_its_own_frame_whatever_the_initial_pose(start_error):
    site = LandmarkMap(map(in_utm, everything(yard()).landmarks))
    kept = [each._replace(id=10 * each.id, name="old") for each in site.landmarks[:-1:2]]
    parameters = Parameters()
    if start_error:
        start = UTM.compose(yard().initial_pose).compose(start_error)
        parameters = Parameters(set_initial_pose=True, initial_pose=InitialPose(*start))
    result = survey(yard_drive(), parameters, LandmarkMap(kept, "utm"))
    extended = result.landmark_map
    assert extended.landmarks[: len(kept)] == tuple(kept)
    assert (extended.frame_id, len(extended), result.notes) == ("utm", len(site), [])
    assert extended.ids[len(kept) :].min() == kept[-1].id + 1
    assert site.tree.query(extended.positions)[0].max() < 0.012


def test_sighted_ids_place_the_drive_and_name_the_new_landmarks():
    site = yard().landmark_map
    drive = gather(sighted(yard(), with_ids=True))
    extended = survey(drive, Parameters(), LandmarkMap(site.landmarks[:4])).landmark_map
    assert extended.ids.tolist() == site.ids.tolist()
    assert extended.positions == pytest.approx(site.positions, abs=0.03)


@pytest.mark.parametrize("parameters", [Parameters(), from_true_start(yard())])
def test_the_map_of_another_site_is_refused(parameters):
    drive = gather(yard(duration=5.0).readings())
    with pytest.raises(InputError, match="Check that the map is of this site"):
        survey(drive, parameters, make_scenario("yard", 7).landmark_map)


def test_a_layout_that_repeats_needs_an_initial_pose():
    scenario = replace(make_scenario("lattice"), duration=8.0)
    drive, site = gather(sighted(scenario, reach=9.0)), scenario.landmark_map
    existing = LandmarkMap(each for each in site.landmarks if each.id % 5)
    half = LandmarkMap(each for each in site.landmarks if each.x < scenario.initial_pose.x)
    with pytest.raises(InputError, match="with --initial-pose"):
        survey(drive, Parameters(), half)
    result = survey(drive, from_true_start(scenario), existing)
    assert len(result.changes) > 2
    assert np.max(site.tree.query(result.landmark_map.positions)[0]) < 0.03


def two_far_posts(seed):
    """Return them, the hall that they stand in, and its survey."""
    posts = tuple(Landmark(0, x, y, 0.04, reflective=True) for x, y in ((7.3, -1.6), (-7.5, 0.5)))
    hall = make_scenario("hall", seed)
    hall = replace(hall, site=replace(hall.site, unmapped=posts), duration=28.0)
    poor = Odometer(rate=20.0, speed_noise=0.03, steering_noise=0.01)
    scenario = replace(hall, odometer=poor).with_lidar(rate=5.0, range_max=6.0)
    result = survey_readings(scenario.readings(), from_true_start(hall), hall.landmark_map, True)
    return posts, hall, result


def test_people_who_dawdle_neither_bend_the_map_nor_pass_for_noise():
    posts, _, result = two_far_posts(5)
    assert LandmarkMap(posts).tree.query(result.landmark_map.positions)[0].max() < 0.02
    assert not result.notes


def test_a_reflector_that_is_seen_too_fitfully_to_be_followed_is_mapped():
    posts, _, result = two_far_posts(3)
    assert result.landmark_map.tree.query(LandmarkMap(posts).positions)[0].max() < 0.04


def test_reflectors_too_far_apart_to_be_seen_together_are_placed_by_the_walls():
    posts, hall, result = two_far_posts(1)
    errors = LandmarkMap(posts).tree.query(result.landmark_map.positions)[0]
    assert errors == pytest.approx([0, 0], abs=0.02)
    assert (result.landmark_map.walls, result.notes) == (hall.landmark_map.walls, [])
