"""The shape, size and reflectivity of each landmark, from the scans that show it best."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.geometry import polar_to_points
from ekf_localizer.landmarks.map import Landmark
from ekf_localizer.readings import Outlines
from ekf_localizer.survey import groups
from ekf_localizer.survey.problem import Anchors, Problem, Solution

BRIGHT_SHARE, LEAST_BRIGHT = 0.1, 3
"""Of its sightings. A reflector may be dull from afar, or from some sides."""
STRIP_VIEWS = 24  # The nearest sightings of a strip from which its wall is fitted.
WALL_REACH = 0.25  # m along the wall, to either side
LEAST_WALL_BEAMS = 5
LEAST_SPREAD = 1.0  # With ranges less varied than this, glare is taken to be small.
SAMPLING_SLOPE = 0.001  # Even without glare, a lone beam stands for more width the farther it goes.
SMALLEST = 0.005  # m
DECIMALS = 3


class _Wall(NamedTuple):
    facing: float
    strip_width: float


def with_radii(problem: Problem, solution: Solution, anchors: Anchors) -> Solution:
    """Give each landmark its radius: 0 if it lies flat on a wall, NaN if no scan showed it."""
    rows, count = _scanned_rows(problem, solution), len(solution.positions)
    labels, radii = solution.labels[rows], problem.drive.sightings.radii[rows]
    weights = _sharpness(problem, rows)
    is_flat = groups.means(labels, radii == 0, count, weights) > 0.5
    weights *= radii > 0
    ranges, bright = problem.measured[rows, 0], problem.drive.sightings.reflective[rows]
    radii = radii - bright * ranges * _glare(labels, ranges, radii, weights * bright)
    radii = np.where(
        is_flat, 0.0, np.maximum(groups.means(labels, radii, count, weights), SMALLEST)
    )
    known = np.flatnonzero(np.isfinite(anchors.radii))
    radii[known] = anchors.radii[known]
    return replace(solution, radii=radii)


def describe(problem: Problem, solution: Solution) -> list[Landmark]:
    """Return the landmarks with what the scans tell of them. Their ids are their indices."""
    rows, count = _scanned_rows(problem, solution), len(solution.positions)
    bright = np.bincount(solution.labels[rows], problem.drive.sightings.reflective[rows], count)
    is_reflector = bright >= np.maximum(BRIGHT_SHARE * solution.counts, LEAST_BRIGHT)
    nearest_first = rows[problem.measured[rows, 0].argsort()]
    members = groups.members(solution.labels[nearest_first], count)
    landmarks = []
    for label, ((x, y), radius) in enumerate(
        zip(solution.positions.tolist(), solution.radii, strict=True)
    ):
        landmark = Landmark(label, x, y)
        if len(members[label]):
            landmark = landmark._replace(reflective=bool(is_reflector[label]))
        if radius > 0:
            landmark = landmark._replace(radius=_size(radius))
        elif wall := _wall(problem, solution, nearest_first[members[label]]):
            landmark = landmark._replace(width=_size(wall.strip_width), facing=wall.facing)
        landmarks.append(landmark)
    return landmarks


def _scanned_rows(problem: Problem, solution: Solution) -> Integers:
    rows = solution.rows
    return rows[np.isfinite(problem.drive.sightings.radii[rows])]


def _sharpness(problem: Problem, rows: Integers) -> Floats:
    """Beams lie closer together on what is near, so it tells its size best."""
    weights: Floats = 1 / np.maximum(problem.measured[rows, 0], 1.0) ** 2
    return weights


def _glare(labels: Integers, ranges: Floats, radii: Floats, weights: Floats) -> float:
    """Return by how much the radius of one and the same reflector seems to grow per metre."""
    usual = groups.means(labels, ranges, labels.max(initial=0) + 1, weights)
    farther = np.nan_to_num(ranges - usual[labels])
    slope = (weights * farther) @ radii / ((weights * farther) @ farther + LEAST_SPREAD)
    return max(float(slope) - SAMPLING_SLOPE, 0.0)


def _size(metres: float) -> float:
    return round(max(float(metres), SMALLEST), DECIMALS)


def _wall(problem: Problem, solution: Solution, rows: Integers) -> _Wall | None:
    """Return what these sightings of one strip agree on, if any shows enough of its wall."""
    drive, walls = problem.drive, []
    for row in rows[:STRIP_VIEWS]:
        look = drive.sightings.looks[row]
        outlines = drive.looks[look].outlines
        if outlines and (wall := _wall_in_scan(outlines, row - drive.starts[look])):
            heading = solution.poses[look, 2] + problem.mounts[look, 2]
            walls.append((wall.facing + heading, wall.strip_width))
    if not walls:
        return None
    facings, widths = np.transpose(walls)
    facing = math.atan2(np.median(np.sin(facings)), np.median(np.cos(facings)))
    return _Wall(facing, float(widths.mean()))


def _wall_in_scan(outlines: Outlines, index: int) -> _Wall | None:
    """Fit a line to the beams about one observation, and measure its bright part."""
    scan = outlines.scan
    if scan.intensities is None:
        return None
    middle = round(outlines.sweep_fractions[index] * (len(scan.ranges) - 1))
    distance, spacing = float(scan.ranges[middle]), abs(scan.angle_increment)
    reach = max(int(WALL_REACH / (distance * spacing)), LEAST_WALL_BEAMS // 2 + 1)
    beams = np.arange(max(middle - reach, 0), min(middle + reach + 1, len(scan.ranges)))
    beams = beams[np.isfinite(scan.ranges[beams])]
    beams = beams[np.abs(scan.ranges[beams] - distance) < 2 * reach * spacing * distance]
    if len(beams) < LEAST_WALL_BEAMS:
        return None
    points = polar_to_points(scan.ranges[beams], scan.angle_min + scan.angle_increment * beams)
    centre = points.mean(axis=0)
    normal = np.linalg.eigh(np.cov(points.T))[1][:, 0]
    depth = normal @ centre  # The wall's distance from the lidar, signed.
    intensities = scan.intensities[beams]
    bright = np.count_nonzero(intensities > (intensities.min() + intensities.max()) / 2)
    x, y = -np.sign(depth) * normal
    return _Wall(math.atan2(y, x), bright * spacing * distance**2 / max(abs(depth), distance / 3))
