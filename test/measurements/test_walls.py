"""The hashed, compiled geometry against numpy that tries every beam on every segment."""

import numpy as np
import pytest
from scipy.optimize import least_squares

from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import Wall
from ekf_localizer.measurements.segments import Segments
from ekf_localizer.measurements.walls import WallErrors, Walls

SENSOR = np.array([-0.7, 0.4, 2.1, 0.8, -0.3, 0.5])  # The pose and its velocity.
DOUBT = np.array([[4.0, 1.0, 0.3], [1.0, 3.0, -0.2], [0.3, -0.2, 0.5]]) * 1e-4
VARIANCE, SLACK, REACH = 0.03**2, 0.25, 0.3


def clutter(seed, count=300):
    """Return a table of segments strewn round the origin, their pieces, and beams among them."""
    random = np.random.default_rng(seed)
    angles, lengths = random.uniform(0, 2 * np.pi, count), random.uniform(0.02, 0.4, count)
    table = np.column_stack(
        [
            *(random.uniform(-6, 6, (count, 2)), np.cos(angles), np.sin(angles), lengths),
            *(random.integers(1, 3, count), random.uniform(0, 1e-4, count)),
            random.random(count) < 0.8,
        ]
    )
    beams = random.uniform((-6, -6, -0.5), (6, 6, 0.5), (2000, 3))
    return table, np.arange(count) // 2, beams


def in_segment_frames(table, points):
    """Return (points, segments), each with the segment along x from 0 and its left as y."""
    return (np.reshape(points, (-1, 1)) - table[:, :2] @ (1, 1j)) / (table[:, 2:4] @ (1, 1j))


def ends_of(beams, change=(0, 0, 0, 0, 0, 0)):
    """Place the beams, with a change in x, y, yaw, range scale, range bias and sweep time."""
    points, (scale, bias, sweep) = beams[:, :2] @ (1, 1j), change[3:]
    x, y, yaw = (SENSOR[:3] + change[:3] + sweep * beams[:, 2:] * SENSOR[3:]).T
    return x + 1j * y + np.exp(1j * yaw) * points * (1 - bias / abs(points)) / (1 + scale)


def nearest(table, beams):
    """Return each beam's nearest segment of those that face it, and the distance."""
    ends = in_segment_frames(table, ends_of(beams))
    start = in_segment_frames(table, complex(*SENSOR[:2]))
    distances = abs(ends - ends.real.clip(0, table[:, 4]))
    distances[(table[:, 5] == 1) & (ends.imag > start.imag)] = np.inf
    return distances.argmin(axis=1), distances.min(axis=1)


@pytest.mark.parametrize("seed", range(3))
def test_the_sums_are_those_of_brute_force_with_numerical_derivatives(seed):
    table, pieces, beams = clutter(seed)
    chosen, distances = nearest(table, beams)
    start = in_segment_frames(table, complex(*SENSOR[:2]))[0, chosen].imag

    def across(change):
        return in_segment_frames(table, ends_of(beams, change))[np.arange(len(beams)), chosen].imag

    sides = np.sign(start - across(np.zeros(6)))
    misses = sides * across(np.zeros(6))
    slopes = np.transpose([sides * (across(h) - across(-h)) / 2e-6 for h in 1e-6 * np.eye(6)])
    spreads = VARIANCE + table[chosen, 6] + np.sum(slopes[:, :3] @ DOUBT * slopes[:, :3], axis=1)
    weights = (distances < REACH) / (1 + distances**2 / (9 * spreads)) ** 2
    terms = np.column_stack([np.ones(len(beams)), misses, slopes, misses**2, table[chosen, 6]])
    expected = np.zeros((pieces.max() + 1, 10))
    np.add.at(expected, pieces[chosen], weights[:, None] * terms)

    segments = Segments(table, pieces)
    for rows, sensor in ((beams[::-3], SENSOR + 1), (beams, SENSOR)):  # The first leaves no trace.
        sums = segments.sum_up(rows, segments.find(rows, sensor), sensor, DOUBT, VARIANCE)
    sums = sums[sums[:, 10].argsort()]
    assert len(sums) > 100
    assert sums[:, 10].tolist() == np.flatnonzero(expected[:, 0]).tolist()
    np.testing.assert_allclose(sums[:, :10], expected[expected[:, 0] > 0], atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_the_verdicts_are_those_of_brute_force(seed):
    table, pieces, beams = clutter(seed)
    ends = in_segment_frames(table, ends_of(beams))
    start = in_segment_frames(table, complex(*SENSOR[:2]))
    rays = ends - start
    crossings = (start - rays * start.imag / rays.imag).real
    passes = (start.imag * ends.imag < 0) & (abs(ends.imag) > SLACK)
    passes &= (crossings >= 0) & (crossings <= table[:, 4]) & (table[:, 7] == 1)
    passes &= ((table[:, 5] == 2) | (start.imag > 0)) & ((rays.imag / abs(rays)) ** 2 >= 0.05)
    chosen, distances = nearest(table, beams)
    fits = (distances < REACH) / (1 + (distances**2 / (9 * (VARIANCE + table[chosen, 6]))) ** 2)

    verdicts = Segments(table, pieces).judge(beams, SENSOR, VARIANCE, SLACK)
    assert min((verdicts < 0).sum(), (verdicts == 0).sum(), (verdicts > 0.5).sum()) > 20
    np.testing.assert_allclose(verdicts, np.where(passes.any(axis=1), -1, fits), atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_the_fit_ends_where_plain_least_squares_does(seed):
    random, truth = np.random.default_rng(seed), Pose(0.5, -0.3, 0.4)
    corners = np.array([-4 - 3j, 5 - 2.5j, 4 + 3j, -1 + 4j, -4.5 + 2j, -4 - 3j])
    side, shares = random.integers(0, 5, 400), random.uniform(0.02, 0.98, 400)
    points = corners[side] + shares * np.diff(corners)[side]
    seen = truth.inverse().transform(np.column_stack([points.real, points.imag]))
    seen += random.normal(0, 0.01, seen.shape)

    def misses(pose):
        placed, edges = Pose(*pose).transform(seen) @ (1, 1j), np.diff(corners)[side]
        return ((placed - corners[side]) * abs(edges) / edges).imag

    reference = least_squares(misses, truth)
    walls = Walls([Wall(np.column_stack([corners.real, corners.imag]), one_sided=True)])
    beams, guess = np.column_stack([seen, np.zeros(400)]), Pose(0.6, -0.38, 0.43)
    # With no error in the map, every beam counts alike.
    fit = walls.fit(beams, guess, np.diag([0.15, 0.15, 0.07]) ** 2, WallErrors(0.01**2, 0.0))
    information = fit.information[:3, :3]
    pose = fit.sensor + np.linalg.solve(information, fit.pull[:3])
    assert pose[:2] == pytest.approx(reference.x[:2], abs=3e-4)
    assert pose[2] == pytest.approx(reference.x[2], abs=1e-4)
    # The robust weights give up a little of the information, and must never add to it.
    ratios = np.linalg.eigvals(information @ np.linalg.inv(reference.jac.T @ reference.jac / 1e-4))
    assert 0.75 < ratios.min() <= ratios.max() <= 1
    assert fit.share > 0.8


def test_a_wall_on_the_border_between_two_cells_is_found():
    beams = np.array([[1.999, 0.0, 0.0], [2.001, 0.0, 0.0]])
    for x in np.arange(-300, 301) / 10:
        walls = Walls([Wall(np.array([[x, -1.0], [x, 1.0]]))])
        verdict = walls.judge(beams, Pose(x - 2, 0.0, 0.0), WallErrors())
        assert verdict.hits == pytest.approx(2, abs=0.01)
