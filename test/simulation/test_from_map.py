from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import cKDTree

from ekf_localizer.errors import InputError
from ekf_localizer.geometry import polar_to_points
from ekf_localizer.landmarks.grid import trace_walls
from ekf_localizer.landmarks.map import Landmark, LandmarkMap, Wall
from ekf_localizer.readings import Scan
from ekf_localizer.simulation.catalogue import make_scenario, scenario_in
from test.landmarks import grids

L_SHAPE = np.array([[0, 0], [20, 0], [20, 4], [4, 4], [4, 20], [0, 20], [0, 0]]) + 100.0


def test_landmarks_alone_stand_in_the_yard():
    pole, yard = Landmark(1, 2.0, 1.0, 0.1), make_scenario()
    scenario = scenario_in(LandmarkMap([pole]))
    assert (scenario.site, scenario.route) == (replace(yard.site, landmarks=(pole,)), yard.route)


def test_every_beam_ends_on_a_wall_of_a_grid():
    outlines = [grids.room(6 + 6j, 10 + 9j, 0.03), grids.block(4 + 6j, 1 + 0.6j, 0.5)]
    scenario = scenario_in(LandmarkMap([], walls=trace_walls(grids.drawn(outlines))))
    scan = next(reading for reading in scenario.readings() if isinstance(reading, Scan))
    (beams,) = np.isfinite(scan.ranges).nonzero()
    seen = polar_to_points(scan.ranges[beams], scan.angle_min + scan.angle_increment * beams)
    ends = scenario.initial_pose.compose(scan.mount).transform(seen)
    assert len(beams) > 0.98 * len(scan.ranges)
    assert cKDTree(grids.xy(grids.samples(outlines)[0])).query(ends)[0].max() < 0.06


@pytest.mark.parametrize("one_sided", [False, True])
def test_the_route_stays_indoors_though_there_is_more_room_outside(one_sided):
    route = scenario_in(LandmarkMap([], walls=[Wall(L_SHAPE, one_sided=one_sided)])).route
    path = route.outline[:, :2]
    assert path.min() > 100.4
    assert path.min(axis=1).max() < 103.7


def test_a_map_with_no_room_to_drive_is_refused():
    with pytest.raises(InputError, match="open floor"):
        scenario_in(LandmarkMap([], walls=[Wall(L_SHAPE / 20)]))
