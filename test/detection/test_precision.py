import math

import numpy as np
import pytest

from ekf_localizer.detection.detector import Detector
from ekf_localizer.landmarks.map import Landmark, LandmarkMap
from test.detection.helpers import errors
from test.scenes import pole, room, scan_of

WALLS = room(22, 20)


def sightings(landmark, in_map, walls=WALLS, change=lambda scan, random: scan, **lidar):
    """Return errors, stated noise and limits over many scans, whose beams fall at random."""
    detector, random = Detector(in_map and LandmarkMap(in_map)), np.random.default_rng(1)
    rows = []
    for seed in range(200):
        scan = scan_of([landmark], walls, start=random.uniform(-3, -2), seed=seed, **lidar)
        seen = detector.detect(change(scan, random))
        table = np.hstack(
            (errors(seen, [landmark]), seen.outlines.noise, seen.outlines.radius_limits)
        )
        rows.extend(table[np.hypot(*(seen.points - landmark[1:3]).T) < 0.5])
    return np.hsplit(np.array(rows)[20:], 3)


def assert_unbiased_and_honest(found, noise):
    scores = found / noise
    assert np.all(np.abs(scores.mean(0)) < 0.35)
    assert np.all((scores.std(0) > 0.55) & (scores.std(0) < 1.35))


@pytest.mark.parametrize(
    ("distance", "radius", "reflective"),
    [(1, 0.15, False), (4, 0.1, False), (9, 0.06, False), (3, 0.04, True), (16, 0.04, True)],
)
def test_centres_of_poles_are_unbiased_and_as_noisy_as_stated(distance, radius, reflective):
    landmark = pole(distance, 0.7, radius, reflective)
    found, noise, limits = sightings(landmark, [landmark])
    assert_unbiased_and_honest(found, noise)
    assert abs(found[:, 0].mean()) < 0.003
    assert np.all((limits[:, 0] <= radius) & (radius <= limits[:, 1]))


@pytest.mark.parametrize("ahead", [0.0, 3.0, 8.0])
def test_tape_is_unbiased_and_as_noisy_as_stated_however_its_wall_slants(ahead):
    tape = Landmark(1, ahead, 2.0, width=0.05, facing=-math.pi / 2, reflective=True)
    found, noise, limits = sightings(tape, [tape], room(12, 2), beams=1440)
    assert_unbiased_and_honest(found, noise)
    assert np.all((limits[:, 0] <= 0.025) & (limits[:, 1] >= 0.025))


@pytest.mark.parametrize("range_noise", [0.004, 0.04])
@pytest.mark.parametrize("walls", [WALLS, ()], ids=["from walls", "from the pole"])
def test_range_noise_is_learnt_from_the_scans(range_noise, walls):
    landmark = pole(2, 0.7, 0.12)
    found, noise, _ = sightings(landmark, [landmark], walls, noise=range_noise)
    assert len(found) > 150
    assert (found / noise)[-100:, 0].std() == pytest.approx(1, abs=0.35)


@pytest.mark.parametrize(
    "in_map",
    [None, [Landmark(1, 0, 0)], [pole(1, 0, radius) for radius in (0.07, 0.09, 0.1, 0.11)]],
    ids=["no map", "no size", "several sizes"],
)
def test_a_doubtful_radius_is_made_good_by_range_per_radius(in_map):
    found, _, _ = sightings(pole(6, 0.7, 0.1), in_map)
    assert abs(found[:, 0].mean()) < 0.003
    assert found[:, 0].std() < 0.009


@pytest.mark.parametrize("reflective", [False, True])
def test_mixed_pixels_behind_an_edge_add_no_bias(reflective):
    def smear(scan, random):
        last = np.flatnonzero(scan.ranges < 5)[-1]
        scan.ranges[last + 1] = scan.ranges[last] + random.uniform(0.1, 2.0)
        scan.intensities[last + 1] = 0.7 * scan.intensities[last]
        return scan

    landmark = pole(4, 0.7, 0.08, reflective)
    found, _, _ = sightings(landmark, [landmark], change=smear)
    assert len(found) == 180
    assert abs(found[:, 0].mean()) < 0.002
    assert abs(found[:, 1].mean()) < 0.0003
