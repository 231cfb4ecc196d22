"""The shape, size and reflectivity of each landmark, from the scans that show it best."""

from __future__ import annotations

import cmath
import math
from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from ekf_localizer.arrays import Floats, Integers, as_pairs
from ekf_localizer.landmarks.map import Landmark
from ekf_localizer.readings import Outlines
from ekf_localizer.survey.batches import (
    compose,
    group_means,
    group_members,
    group_quantiles,
    project,
)
from ekf_localizer.survey.problem import Anchors, Problem, Solution

BRIGHT_SHARE, LEAST_BRIGHT = 0.1, 3
"""Of its sightings. A reflector may be dull from afar, or from some sides."""
STRIP_VIEWS = 24  # The nearest sightings of a strip from which its wall is fitted.
WALL_REACH = 0.25  # m along the wall, to either side
LEAST_WALL_BEAMS = 5
BY_A_WALL = 0.2  # The share of its sightings that are flat, from which the beams are looked at.
BLUR = 0.04  # m beside the bright part, within which beams may be mixed pixels
STANDOFF = 0.04  # m in front of its wall, from which a bright thing is a pole
LEAST_SPREAD = 1.0  # With ranges less varied than this, glare is taken to be small.
SAMPLING_SLOPE = 0.001  # Even without glare, a lone beam stands for more width the farther it goes.
SMALLEST = 0.005  # m
DECIMALS = 3
SAMPLED_SCANS = 300
CELL, LEAST_HITS = 0.05, 3  # m, and scans: of a surface in the picture


class _Wall(NamedTuple):
    facing: float
    strip_width: float
    apparent_width: float
    standoff: float
    """How far the bright part lies in front of the wall to either side."""


def with_radii(problem: Problem, solution: Solution, anchors: Anchors) -> Solution:
    """Give each landmark its radius: 0 if it lies flat on a wall, NaN if no scan showed it."""
    rows, count = _scanned_rows(problem, solution), len(solution.positions)
    labels, radii = solution.labels[rows], problem.drive.sightings.radii[rows]
    weights = _sharpness(problem, rows)
    flatness = np.minimum(*(group_means(labels, radii == 0, count, by) for by in (None, weights)))
    weights *= radii > 0
    ranges, bright = problem.measured[rows, 0], problem.drive.sightings.reflective[rows]
    radii = radii - bright * ranges * _glare(labels, ranges, radii, weights * bright)
    radii = np.maximum(group_means(labels, radii, count, weights), SMALLEST)
    radii[flatness > 0.5] = 0.0
    # To the detector, a pole close to a wall is flat, or as thick as the edges that it blurs.
    views = _nearest_first(problem, solution)
    for label in np.flatnonzero(flatness > BY_A_WALL):
        wall = _wall(problem, solution, views[label])
        if wall and (radii[label] or wall.standoff > STANDOFF):
            radii[label] = wall.apparent_width / 2
    known = np.flatnonzero(np.isfinite(anchors.radii))
    radii[known] = anchors.radii[known]
    return replace(solution, radii=radii)


def describe(problem: Problem, solution: Solution) -> list[Landmark]:
    """Return the landmarks with what the scans tell of them. Their ids are their indices."""
    rows, count = _scanned_rows(problem, solution), len(solution.positions)
    bright = np.bincount(solution.labels[rows], problem.drive.sightings.reflective[rows], count)
    is_reflector = bright >= np.maximum(BRIGHT_SHARE * solution.counts, LEAST_BRIGHT)
    members = _nearest_first(problem, solution)
    landmarks = []
    for label, ((x, y), radius) in enumerate(
        zip(solution.positions.tolist(), solution.radii, strict=True)
    ):
        landmark = Landmark(label, x, y)
        if len(members[label]):
            landmark = landmark._replace(reflective=bool(is_reflector[label]))
        if radius > 0:
            landmark = landmark._replace(radius=_size(radius))
        elif wall := _wall(problem, solution, members[label]):
            landmark = landmark._replace(width=_size(wall.strip_width), facing=wall.facing)
        landmarks.append(landmark)
    return landmarks


def without_glints(
    problem: Problem, solution: Solution, landmarks: list[Landmark]
) -> list[Landmark]:
    """Call a thing plain if it was bright in few of the scans whose beams met it.

    A reflector may be dull from afar, so scans from beyond the bright ones count for less.
    """
    drive, met, bright = problem.drive, np.zeros(len(landmarks)), np.zeros(len(landmarks) + 1)
    rows = solution.rows[drive.sightings.reflective[solution.rows]]
    farthest = group_quantiles(solution.labels[rows], problem.measured[rows, 0], len(met), 1.0)
    for look, ends in _beam_ends(problem, solution):
        sensor = compose(solution.poses[look], problem.mounts[look])
        is_near = np.hypot(*(solution.positions - sensor[:2]).T) < farthest
        tree = cKDTree(ends, balanced_tree=False, compact_nodes=False)  # Quick to build.
        is_met = tree.query(solution.positions)[0] < solution.radii + BLUR
        met += is_met * np.where(is_near, 1.0, BRIGHT_SHARE)
        bright[solution.labels[drive.rows(look)]] += drive.sightings.reflective[drive.rows(look)]
    return [
        landmark._replace(reflective=landmark.reflective and is_bright)
        for landmark, is_bright in zip(
            landmarks, (bright[:-1] >= BRIGHT_SHARE * met).tolist(), strict=True
        )
    ]


def surfaces(problem: Problem, solution: Solution) -> Floats:
    """Return the places where beams ended in several scans, which leaves out who passed by."""
    cells = [np.unique(np.rint(ends / CELL) @ (1, 1j)) for _, ends in _beam_ends(problem, solution)]
    places, counts = np.unique(np.concatenate([np.zeros(0, complex), *cells]), return_counts=True)
    return as_pairs(CELL * places[counts >= LEAST_HITS])


def _beam_ends(problem: Problem, solution: Solution) -> Iterator[tuple[int, Floats]]:
    """Yield a sample of the looks, each with where its beams ended."""
    looks = problem.drive.looks
    scanned = [(index, look.outlines.scan) for index, look in enumerate(looks) if look.outlines]
    for index, scan in scanned[:: len(scanned) // SAMPLED_SCANS + 1]:
        (beams,) = np.isfinite(scan.ranges).nonzero()
        times = scan.time_increment * (beams - len(scan.ranges) / 2)
        bases = compose(solution.poses[index], problem.velocities[index] * times[:, None])
        measured = scan.ranges[beams], scan.bearings(beams)
        if len(beams):
            yield index, project(compose(bases, problem.mounts[index]), np.column_stack(measured))


def _scanned_rows(problem: Problem, solution: Solution) -> Integers:
    rows = solution.rows
    return rows[np.isfinite(problem.drive.sightings.radii[rows])]


def _nearest_first(problem: Problem, solution: Solution) -> list[Integers]:
    """Return each landmark's sightings in scans."""
    rows = _scanned_rows(problem, solution)
    rows = rows[problem.measured[rows, 0].argsort()]
    return [rows[each] for each in group_members(solution.labels[rows], len(solution.positions))]


def _sharpness(problem: Problem, rows: Integers) -> Floats:
    """Beams lie closer together on what is near, so it tells its size best."""
    weights: Floats = 1 / np.maximum(problem.measured[rows, 0], 1.0) ** 2
    return weights


def _glare(labels: Integers, ranges: Floats, radii: Floats, weights: Floats) -> float:
    """Return by how much the radius of one and the same reflector seems to grow per metre."""
    usual = group_means(labels, ranges, labels.max(initial=0) + 1, weights)
    farther = np.nan_to_num(ranges - usual[labels])
    slope = (weights * farther) @ radii / ((weights * farther) @ farther + LEAST_SPREAD)
    return max(float(slope) - SAMPLING_SLOPE, 0.0)


def _size(metres: float) -> float:
    return round(max(float(metres), SMALLEST), DECIMALS)


def _wall(problem: Problem, solution: Solution, rows: Integers) -> _Wall | None:
    """Return what these sightings of one strip agree on, if any shows enough of its wall."""
    drive, walls = problem.drive, []
    for row in rows[drive.sightings.reflective[rows]][:STRIP_VIEWS]:
        look = drive.sightings.looks[row]
        outlines = drive.looks[look].outlines
        if outlines and (wall := _wall_in_scan(outlines, row - drive.starts[look])):
            heading = solution.poses[look, 2] + problem.mounts[look, 2]
            walls.append(wall._replace(facing=wall.facing + heading))
    if not walls:
        return None
    facings, widths, apparent_widths, standoffs = np.transpose(walls)
    facing = math.atan2(np.median(np.sin(facings)), np.median(np.cos(facings)))
    return _Wall(facing, widths.mean(), apparent_widths.mean(), float(np.median(standoffs)))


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
    points = scan.ranges[beams] * np.exp(1j * scan.bearings(beams))
    centre = points.sum() / len(beams)
    along = cmath.exp(0.5j * cmath.phase(((points - centre) ** 2).sum()))
    depth = (centre / along).imag  # The wall's distance from the lidar, signed.
    intensities, outwards = scan.intensities[beams], along * (-1j if depth > 0 else 1j)
    (bright,) = np.nonzero(intensities > (intensities.min() + intensities.max()) / 2)
    if not len(bright):
        return None
    heights = (points / outwards).real.tolist()
    blur = math.ceil(BLUR / (spacing * distance))
    before, after = heights[: max(bright[0] - blur, 0)], heights[bright[-1] + blur + 1 :]
    sides = before[-blur - 1 :], after[: blur + 1]
    front = fmean(heights[beam] for beam in bright)
    wall = max(map(fmean, filter(None, sides)), default=front)
    apparent = len(bright) * spacing * distance
    width = apparent * distance / max(abs(depth), distance / 3)
    return _Wall(cmath.phase(outwards), width, apparent, front - wall)
