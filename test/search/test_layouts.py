import math

import numpy as np

from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.search.layouts import unresolved_places
from ekf_localizer.simulation.catalogue import make_scenario
from ekf_localizer.simulation.layout import numbered, poles

GRID = [(3.0 * x, 3.0 * y) for x in range(3) for y in range(3)]


def map_of(points):
    return LandmarkMap(numbered(poles(points, 0.1, False)))


def test_a_grid_is_reported_with_a_twin_that_sees_the_same():
    pose, twin = unresolved_places(map_of(GRID))[0]
    from_pose, from_twin = (one.inverse().transform(np.array(GRID)) for one in (pose, twin))
    assert math.dist(pose, twin) > 1
    assert np.linalg.norm(from_pose[:, None] - from_twin, axis=2).min(axis=1).max() < 1e-6


def test_one_landmark_off_the_pattern_mends_a_small_grid():
    assert unresolved_places(map_of([*GRID, (1.0, 2.2)])) == []


def test_irregular_sites_are_not_reported():
    for name in ("yard", "warehouse", "tape_aisle"):
        assert unresolved_places(make_scenario(name).landmark_map) == []


def test_too_few_landmarks_are_reported_without_a_twin():
    assert [place.twin for place in unresolved_places(map_of(GRID[:1]))] == [None]
