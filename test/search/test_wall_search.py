import math
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest

from benchmarks.recoveries import estimates
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.localizer import Localizer
from ekf_localizer.localization.results import State
from ekf_localizer.measurements.walls import Walls
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.search.field import Field
from ekf_localizer.simulation import site
from ekf_localizer.simulation.layout import Area
from ekf_localizer.simulation.site import Site
from test.localization.test_walls import ROOM, among

# Two partitions, so that no other pose sees the same.
LOPSIDED = (*ROOM.walls(), site.Wall(-9, 5, 4, 5), site.Wall(-8, -6, -8, 5))
LOPSIDED += tuple(Area(-1.5, -0.5, 2.0, 0.4).walls())
DRIVE = among(LOPSIDED, duration=5.0)


def drive(run, guess=None, walls=None, **parameters):
    known = LandmarkMap((), walls=walls or run.mapped_walls)
    localizer = Localizer(known, Parameters(**parameters))
    if guess:
        localizer.set_pose(run.initial_pose.compose(guess))
    return localizer, list(estimates(localizer, run.readings()))


def states(found):
    return [state for state, _ in groupby(each.state for each in found)]


def tracking_errors(run, found):
    tracked = [each for each in found if each.state is State.TRACKING]
    truth = run.truth(np.array([each.stamp for each in tracked]))
    return np.hypot(*(np.array([each.pose for each in tracked]) - truth)[:, :2].T)


def test_the_pose_is_found_within_a_second():
    _, found = drive(DRIVE)
    assert found[0].stamp < DRIVE.start_stamp + 1
    assert states(found) == [State.TRACKING]
    assert tracking_errors(DRIVE, found).max() < 0.03


@pytest.mark.parametrize(
    "guess", [Pose(), Pose(2.0, 1.0), Pose(2.0, 0.9), Pose(yaw=math.pi), Pose(0, -1.5, 1.5)]
)
def test_only_the_right_pose_is_confirmed_whatever_is_given(guess):
    _, found = drive(DRIVE, guess)
    assert all(each.state is State.TRACKING for each in found if each.stamp > DRIVE.start_stamp + 2)
    assert tracking_errors(DRIVE, found).max() < 0.05


def test_a_wrong_pose_is_only_given_up_if_it_may_not_be_replaced():
    localizer, found = drive(DRIVE, Pose(2.0, 1.0, 0.8), auto_relocalize=False)
    assert states(found) == [State.DEAD_RECKONING, State.LOST]
    assert "auto_relocalize" in localizer.statistics().notes[0]


def test_a_bare_rectangle_has_twins_between_which_a_given_pose_decides():
    run = among(ROOM.walls(), duration=3.0)
    localizer, found = drive(run)
    assert not found
    assert "Several poses" in localizer.statistics().notes[0]
    assert states(drive(run, Pose())[1]) == [State.DEAD_RECKONING, State.TRACKING]


@pytest.mark.parametrize("guess", [None, Pose()])
def test_nothing_is_tracked_on_the_map_of_another_room(guess):
    other = tuple(Site((), walls=Area(-6.0, -8.0, 5.0, 7.5).walls()).outlines())
    _, found = drive(replace(DRIVE, duration=4.0), guess, other)
    assert State.TRACKING not in states(found)


@pytest.mark.parametrize("seed", range(5))
def test_points_on_the_walls_give_their_frame_from_anywhere(seed):
    random, outlines = np.random.default_rng(seed), DRIVE.mapped_walls
    lines = np.concatenate([np.stack([w.points[:-1], w.points[1:]], axis=1) for w in outlines])
    starts, ends = lines[random.integers(len(lines), size=80)].swapaxes(0, 1)
    frame = Pose(*random.uniform((-7, -4, -3), (7, 4, 3)))
    points = Pose().relative_to(frame).transform(starts + random.random((80, 1)) * (ends - starts))

    def search():
        yield (yield from Field(Walls(outlines)).anywhere(points))

    *_, found = search()
    assert found.is_complete
    assert found.poses[0].relative_to(frame) == pytest.approx((0, 0, 0), abs=0.15)
