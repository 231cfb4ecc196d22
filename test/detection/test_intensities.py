import math
from dataclasses import replace

import numpy as np
import pytest

from ekf_localizer.detection.detector import Detector
from ekf_localizer.landmarks.map import Landmark, LandmarkMap
from test.detection.helpers import assert_finds_exactly, detect, nearest
from test.scenes import DULL, SHINY, outline, pole, room, scan_of

WALLS = [*room(), *outline((-1.5, -2.0), (1.0, -2.0))]
REFLECTORS = [pole(2.5, 0.3, 0.04, True), pole(6, 1.5, 0.04, True), pole(11, 3.0, 0.05, True)]
POSTS = [pole(3, 0.9, 0.04), pole(7, 2.2, 0.04)]
TAPE = Landmark(1, 12.0, -1.0, width=0.12, facing=math.pi, reflective=True)

SCALES = {
    "0 to 4": lambda shine, ranges: np.floor(4 * shine),
    "0 or 1 on walls, to 4": lambda shine, ranges: np.round(3 * shine),
    "0 on far walls, to 4": lambda shine, ranges: np.round(4 * shine / (1 + ranges / 20)),
    "0 to 1": lambda shine, ranges: shine,
    "0 to 255": lambda shine, ranges: np.minimum(np.round(255 * shine), 255),
    "thousands": lambda shine, ranges: 20_000 * shine,
    "offset": lambda shine, ranges: 180 + 75 * shine,
    "decibels": lambda shine, ranges: 10 * np.log10(shine + 1e-6) - 10,
    "falling with range": lambda shine, ranges: 1000 * shine / ranges,
    "inverse square": lambda shine, ranges: 1000 * shine / ranges**2,
}


@pytest.mark.parametrize("scale", SCALES)
def test_reflectors_and_tape_are_told_from_posts_on_any_scale(scale):
    landmarks = [*REFLECTORS, TAPE]
    scan = scan_of([*landmarks, *POSTS], WALLS)
    scan = replace(scan, intensities=SCALES[scale](scan.intensities / SHINY, scan.ranges))
    seen = detect(scan, landmarks)
    assert_finds_exactly(seen, landmarks)
    assert seen.outlines.reflective.all()


@pytest.mark.parametrize(
    "intensities",
    [None, np.zeros(720), np.full(720, 47.0), np.random.default_rng(0).uniform(60, 230, 720)],
    ids=["none", "zero", "constant", "random"],
)
def test_with_no_contrast_shape_is_used_and_that_is_said(intensities):
    scan = replace(scan_of(REFLECTORS, WALLS), intensities=intensities)
    detector = Detector(LandmarkMap(REFLECTORS))
    for _ in range(12):
        assert_finds_exactly(detector.detect(scan), REFLECTORS)
    (note,) = detector.notes
    assert "'laser'" in note
    assert "by shape" in note


def test_a_map_of_plain_poles_needs_no_contrast():
    detector = Detector(LandmarkMap(POSTS))
    for _ in range(12):
        assert len(detector.detect(replace(scan_of(POSTS), intensities=None))) == 2
    assert detector.notes == []


def test_posts_are_not_taken_for_reflectors_while_none_is_in_view():
    detector = Detector(LandmarkMap(REFLECTORS))
    for _ in range(20):
        detector.detect(scan_of(REFLECTORS, WALLS))
    assert not any(len(detector.detect(scan_of(POSTS, WALLS))) for _ in range(100))
    assert detector.notes == []


def test_a_reflector_beyond_every_wall_is_found_although_it_is_dim():
    landmarks = [pole(1.5, 0.3, 0.04, True), pole(15, 0.0, 0.04, True)]
    scan = scan_of(landmarks, WALLS[-1:])
    seen = detect(replace(scan, intensities=scan.intensities / scan.ranges**2), landmarks)
    assert_finds_exactly(seen, landmarks)


def test_a_reflector_that_dazzles_some_beams_is_one_detection():
    landmarks = [pole(2, 0.0, 0.03, True)]
    scan = scan_of([pole(2.05, 0.0, 0.08)], WALLS)
    scan.intensities[358:363] = SHINY, SHINY, DULL, DULL, SHINY
    assert_finds_exactly(detect(scan, landmarks), landmarks)


def test_a_blooming_reflector_still_suits_its_radius():
    landmarks = [pole(8, 0.0, 0.03, True)]
    scan = scan_of(landmarks, WALLS)
    scan.ranges[359:362], scan.intensities[359:362] = 7.97, SHINY
    (least, greatest), *_ = detect(scan, landmarks).outlines.radius_limits
    assert least <= 0.03 <= greatest


def test_a_wide_bright_sign_is_no_landmark():
    sign = TAPE._replace(y=3.0, width=0.8)
    assert_finds_exactly(detect(scan_of([TAPE, sign], WALLS), [TAPE]), [TAPE])


@pytest.mark.parametrize("known", ["everything", "sizes", "places", "nothing"])
def test_every_kind_is_found_whatever_the_map_leaves_out(known):
    landmarks = [*REFLECTORS[:2], TAPE, pole(4, 2.2, 0.15, False)]
    in_map = {
        "everything": LandmarkMap(landmarks),
        "sizes": LandmarkMap(mark._replace(reflective=None) for mark in landmarks),
        "places": LandmarkMap(Landmark(*mark[:3]) for mark in landmarks),
        "nothing": None,
    }
    seen = Detector(in_map[known]).detect(scan_of(landmarks, WALLS))
    assert_finds_exactly(seen, landmarks)
    order = np.argsort(nearest(seen, landmarks))
    assert seen.outlines.reflective[order].tolist() == [True, True, True, False]
    assert seen.outlines.radii[order] == pytest.approx([0.04, 0.04, 0.0, 0.15], abs=0.025)
