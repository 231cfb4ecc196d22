from dataclasses import replace

import numpy as np
import pytest

from benchmarks.survey import from_true_start
from ekf_localizer.errors import InputError
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.parameters.definitions import InitialPose, Parameters
from ekf_localizer.simulation.catalogue import make_scenario
from ekf_localizer.survey.drive import gather
from ekf_localizer.survey.surveyor import survey
from test.survey.drives import everything, sighted, yard, yard_drive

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


def test_a_landmark_that_was_moved_is_named_and_bends_nothing():
    site = everything(yard())
    stale = site.landmarks[2]._replace(x=site.landmarks[2].x + 0.6)
    existing = LandmarkMap([*site.landmarks[:2], stale, *site.landmarks[3:12]])
    result = survey(yard_drive(), from_true_start(yard()), existing)
    assert [f"kept: id {stale.id}." in note for note in result.notes] == [True]
    assert len(result.landmark_map) == len(site) + 1
    assert site.tree.query(result.landmark_map.positions[12:])[0].max() < 0.012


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
    assert result.added > 2
    assert np.max(site.tree.query(result.landmark_map.positions)[0]) < 0.03
