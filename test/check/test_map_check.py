import math

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from ekf_localizer.check.map_check import check_map, close_pairs
from ekf_localizer.landmarks.map import Landmark, LandmarkMap, Wall
from ekf_localizer.messages.findings import Level
from ekf_localizer.simulation.catalogue import make_scenario

YARD = make_scenario("yard").landmark_map


def map_of(places):
    return LandmarkMap(Landmark(id_, x, y) for id_, (x, y) in enumerate(places, 1))


def findings(landmark_map, **options):
    return {finding.cause: finding for finding in check_map(landmark_map, **options).findings}


@pytest.mark.parametrize("name", ["yard", "warehouse", "cheap_lidar"])
def test_an_irregular_layout_has_no_finding(name):
    assert findings(make_scenario(name).landmark_map) == {}


def test_close_pairs_are_those_of_a_comparison_of_all_with_all():
    places = np.random.default_rng(0).uniform(0, 30, (400, 2))
    expected = np.transpose(np.triu_indices(400, 1))[pdist(places) < 0.3]
    assert len(expected) > 10
    np.testing.assert_array_equal(close_pairs(map_of(places)), expected)


def test_a_landmark_listed_twice_is_named():
    twice = LandmarkMap([*YARD.landmarks, YARD.landmarks[4]._replace(id=77)])
    assert "5 and 77 (0.00 m)" in findings(twice)["landmarks too close"].message


def test_many_landmarks_in_one_place_get_one_short_finding():
    message = findings(map_of([(1.0, 2.0)] * 2000))["landmarks too close"].message
    assert "and 1,994 more pairs" in message


@pytest.mark.parametrize(
    ("one", "other", "close"),
    [
        ({}, {}, False),
        ({"radius": 0.3}, {"radius": 0.3}, True),
        ({"std": 0.2}, {}, True),
        ({"width": 0.6, "facing": 0.0}, {"width": 0.6, "facing": 0.0}, True),
        ({"width": 0.6, "facing": 0.0}, {"width": 0.6, "facing": math.pi}, False),
    ],
)
def test_size_doubt_and_facing_decide_at_half_a_metre(one, other, close):
    pair = LandmarkMap([Landmark(1, 0.0, 0.0, **one), Landmark(2, 0.5, 0.0, **other)])
    assert len(close_pairs(pair)) == close


@pytest.mark.parametrize("per_metre", [100, 1000])
def test_a_map_in_centimetres_or_millimetres_is_noticed_even_with_ids(per_metre):
    found = findings(map_of((YARD.positions * per_metre).tolist()), has_ids=True)
    assert found["landmarks too far apart"].level is Level.WARN


def test_a_lattice_is_ambiguous_unless_sightings_have_ids():
    lattice = map_of([(4.0 * x, 4.0 * y) for x in range(5) for y in range(4)])
    assert findings(lattice)["ambiguous layout"].level is Level.WARN
    assert findings(lattice, has_ids=True)["ambiguous layout"].level is Level.OK


def test_one_landmark_is_too_few_even_with_its_id():
    assert findings(map_of([(0.0, 0.0)]), has_ids=True)["too few landmarks"].level is Level.WARN


def walled(*lines, landmarks=()):
    return LandmarkMap(landmarks, walls=[Wall(np.array(line, float)) for line in lines])


ROOM = [(0, 0), (8, 0), (8, 5), (0, 5), (0, 0)]


@pytest.mark.parametrize(
    ("landmark_map", "causes"),
    [
        (walled(ROOM), ["ambiguous layout"]),
        (walled([(0, 0), (10, 0), (5, 8.66), (0, 0)]), ["ambiguous layout"]),
        (walled(ROOM, [(2, 0), (2, 1.5)]), []),
        (walled(ROOM, landmarks=[Landmark(1, 2.0, 1.0)]), []),
        (walled([(0, 0), (30, 10)], [(15, 8), (0, 3)]), ["parallel walls"]),
        (walled([(0, 0), (8000, 0), (8000, 5000)]), ["walls too long"]),
    ],
)
def test_walls_that_cannot_give_the_pose_are_noticed(landmark_map, causes):
    assert list(findings(landmark_map)) == causes


def test_the_facts_count_landmarks_and_walls():
    facts = check_map(walled(ROOM, landmarks=[Landmark(1, 9.0, 1.0)])).facts
    assert "1 walls over 9.0 × 5.0 m" in facts[0]
    assert facts[-1].startswith("26.0 m of wall in 4 segments")
