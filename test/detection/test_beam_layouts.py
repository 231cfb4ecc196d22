import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ekf_localizer.detection.detector import MAX_DETECTIONS, Detector
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import Landmark, LandmarkMap
from ekf_localizer.readings import Scan
from test.detection.helpers import assert_finds_exactly, detect, errors
from test.scenes import pole, room, scan_of

POLES = [pole(3, 0.01), pole(5, 2.0), pole(4, math.pi), pole(6, -1.2)]
DEGREE = math.radians(1)


@pytest.mark.parametrize("walls", [room(), ()], ids=["indoors", "outdoors"])
@pytest.mark.parametrize(
    ("beams", "start", "step"),
    [
        (360, 0.0, DEGREE),
        (361, 0.0, DEGREE),
        (361, -math.pi, DEGREE),
        (360, 0.0, 6.28 / 359),
        (400, 0.0, DEGREE),
        (720, math.pi, -DEGREE / 2),
        (721, math.tau, -DEGREE / 2),
    ],
)
def test_a_pole_on_the_seam_is_one_detection_in_any_layout(beams, start, step, walls):
    assert_finds_exactly(detect(scan_of(POLES, walls, beams, start, step), POLES), POLES)


def test_the_beam_count_may_change_from_scan_to_scan():
    detector = Detector(LandmarkMap(POLES))
    for beams in (400, 223, 1080, 301, 5000, 399):
        assert_finds_exactly(detector.detect(scan_of(POLES, room(), beams)), POLES)


def test_sweep_fractions_follow_the_beam_array():
    landmarks = [pole(4, math.pi / 2)]
    forwards = detect(scan_of(landmarks, start=0.0), landmarks)
    backwards = detect(scan_of(landmarks, start=0.0, step=-DEGREE / 2), landmarks)
    assert forwards.outlines.sweep_fractions == pytest.approx([0.25], abs=0.002)
    assert backwards.outlines.sweep_fractions == pytest.approx([0.75], abs=0.002)


@pytest.mark.parametrize("turn", [-0.015, 0.015])
def test_a_pole_torn_by_a_turning_sweep_holds_at_mid_sweep_and_is_trusted_less(turn):
    at_start, at_end = (scan_of([pole(3, side * turn / 2)], start=0.0) for side in (1, -1))
    ranges = np.r_[at_start.ranges[:360], at_end.ranges[360:]]
    landmarks = [pole(3, 0.0)]
    torn = detect(replace(at_start, ranges=ranges, time_increment=1e-4), landmarks)
    whole = detect(scan_of(landmarks), landmarks)
    assert torn.outlines.sweep_fractions == pytest.approx([0.5], abs=0.01)
    assert abs(errors(torn, landmarks)[0, 1]) < 0.005
    assert torn.outlines.noise[0, 1] > 5 * whole.outlines.noise[0, 1]


def test_a_pole_cut_by_the_edge_of_the_view_is_left_out():
    landmarks = [pole(3, -math.pi / 2), pole(3, 0.2), pole(3, math.pi / 2)]
    scan = scan_of(landmarks, beams=361, start=-math.pi / 2, step=DEGREE / 2)
    assert_finds_exactly(detect(scan, landmarks), landmarks[1:2])


@pytest.mark.parametrize("reflective", [False, True])
def test_a_lost_beam_does_not_split_a_pole(reflective):
    landmarks = [pole(3, 0.0, reflective=reflective)]
    scan = scan_of(landmarks, room())
    scan.ranges[361], scan.intensities[361] = np.inf, 0.0
    assert_finds_exactly(detect(scan, landmarks), landmarks)
    assert scan.ranges[361] == np.inf


@pytest.mark.parametrize("beams", [0, 1, 2, 3, 720])
def test_a_scan_with_no_returns_gives_nothing(beams):
    scan = Scan(1.0, "laser", Pose(), 0.0, DEGREE / 2, np.full(beams, np.inf), np.zeros(beams))
    seen = detect(scan, POLES)
    assert len(seen) == 0
    assert seen.outlines.noise.shape == (0, 2)


def test_past_the_cap_the_nearest_are_kept_and_that_is_said():
    landmarks = [pole(5 + index / 100, index * math.tau / 200, 0.03) for index in range(200)]
    detector = Detector(LandmarkMap(landmarks))
    seen = detector.detect(scan_of(landmarks, beams=5000, noise=0.0))
    assert_finds_exactly(seen, landmarks[:MAX_DETECTIONS])
    assert f"more than {MAX_DETECTIONS}" in detector.notes[0]


BEAM_RUNS = st.tuples(
    st.sampled_from([np.inf, 0.001, 2.0, 2.05]) | st.floats(0.001, 1e4),
    st.sampled_from([0.0, 1.0, 500.0]) | st.floats(-3e38, 3e38),
    st.integers(1, 30),
)
MAPS = [None, POLES, [Landmark(1, 0, 0, width=0.05), pole(1, 0, 0.04, True), pole(2, 0)]]


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    st.lists(st.lists(BEAM_RUNS, min_size=1, max_size=12), min_size=1, max_size=3),
    st.sampled_from([None, 1e-6, -0.01, 0.3, 7.0]),
    st.sampled_from(MAPS),
)
def test_whatever_the_scans_hold_the_observations_are_finite(scans, step, landmarks):
    detector = Detector(landmarks and LandmarkMap(landmarks))
    for runs in scans:
        ranges, intensities, counts = zip(*runs, strict=True)
        ranges, intensities = np.repeat(ranges, counts), np.repeat(intensities, counts)
        increment = step or math.tau / len(ranges)
        seen = detector.detect(Scan(1.0, "laser", Pose(), 0, increment, ranges, intensities, 1e-4))
        outlines = seen.outlines
        assert np.isfinite([seen.ranges, seen.bearings, outlines.range_per_radius]).all()
        assert np.all(seen.ranges > 0)
        assert np.all(np.isfinite(outlines.noise) & (outlines.noise > 0))
        assert np.all(outlines.radius_limits[:, 0] <= outlines.radius_limits[:, 1])
