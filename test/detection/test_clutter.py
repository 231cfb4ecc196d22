import math
from dataclasses import replace

import numpy as np
import pytest

from ekf_localizer.landmarks.map import Landmark
from test.detection.helpers import assert_finds_exactly, detect
from test.scenes import outline, pole, room, scan_of

POLE = pole(4, 2.0, 0.15)
CLUTTER = {
    "the end of a wall": outline((3.0, 1.0), (3.0, 4.0)),
    "a wall seen almost end on": outline((3.0, 0.6), (11.0, 0.6)),
    "the corner of a crate": outline((3.7, 0.7), (3.0, 0.0), (3.7, -0.7)),
    "a board as wide as a pole": outline((2.0, -0.15), (2.0, 0.15)),
    "a hollow corner as wide as a pole": outline((2.0, -0.15), (2.15, 0.0), (2.0, 0.15)),
    "a slanting board": outline((2.0, -0.15), (2.3, 0.15)),
    "a wall seen through a gap": [(3.0, -2.0, 3.0, -0.04), (3.0, 0.04, 3.0, 2.0)],
}


@pytest.mark.parametrize("clutter", CLUTTER)
def test_is_not_taken_for_a_pole(clutter):
    for seed, start in enumerate(np.linspace(-3.1, -3.0, 10)):
        scan = scan_of([POLE], room() + CLUTTER[clutter], start=start, seed=seed)
        assert_finds_exactly(detect(scan, [POLE]), [POLE])


@pytest.mark.parametrize("landmark", [POLE, pole(4, 2.0, 0.05, True)], ids=["plain", "reflective"])
def test_legs_are_told_from_landmarks_by_size_or_by_brightness(landmark):
    legs = [pole(3, 0.0, 0.06), pole(3.2, 0.08, 0.06)]
    assert_finds_exactly(detect(scan_of([landmark, *legs], room()), [landmark]), [landmark])


@pytest.mark.parametrize("reflective", [False, True])
def test_a_half_hidden_pole_is_left_out(reflective):
    landmarks = [pole(5, 0.0, 0.1, reflective), pole(5, 2.0, 0.1, reflective)]
    scan = scan_of(landmarks, room() + outline((3.0, 0.0), (3.0, 1.0)))
    assert_finds_exactly(detect(scan, landmarks), landmarks[1:])


def test_half_hidden_tape_is_left_out():
    strips = [Landmark(1, 4.0, y, width=0.2, facing=math.pi, reflective=True) for y in (0, -2)]
    scan = scan_of(strips, room(4, 9) + outline((3.0, 0.0), (3.0, 1.0)))
    assert_finds_exactly(detect(scan, strips), strips[1:])


def test_a_scrap_of_wall_at_the_limit_of_range_is_no_pole():
    scan = scan_of([POLE], outline((9.9995, -5.0), (9.9995, 5.0)), noise=0.0)
    scan.ranges[scan.ranges > 10] = np.inf
    assert_finds_exactly(detect(replace(scan, range_max=10.0), [POLE]), [POLE])


def test_a_pole_close_before_a_wall_is_found():
    landmarks = [pole(3.7, 0.0, 0.05)]
    assert_finds_exactly(detect(scan_of(landmarks, room(4, 9)), landmarks), landmarks)


def test_a_reflector_that_touches_a_wall_is_found():
    landmarks = [pole(3.96, 0.0, 0.04, True)]
    assert_finds_exactly(detect(scan_of(landmarks, room(4, 9)), landmarks), landmarks)
