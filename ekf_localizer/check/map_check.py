"""Landmarks too close to tell apart, and layouts that cannot give the pose."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial import cKDTree

from ekf_localizer.arrays import Integers
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap, Wall
from ekf_localizer.messages.findings import Finding, Level, Section
from ekf_localizer.search.layouts import unresolved_places

NEIGHBOURS = 4  # The landmark itself, and enough others to see past a strip on its back.
SURVEY_SIGMAS = 3.0
BACK_TO_BACK = -0.9  # cosine between the facings of two strips that are never seen together
WIDEST_SPACING = 100.0  # m between neighbours; beyond it, few sensors see even two at once
LONGEST_SEGMENT = 500.0  # m; a typical one that is longer was typed in other units
SAME_WALL = 0.1  # m
WALL_SAMPLES = 50_000
NEGLIGIBLE = 0.01  # share of the walls' length
MOST_NAMED = 5
NO_MATTER_WITH_IDS = "That does no harm if a detector of your own gives their ids."
TOO_CLOSE = 0.3  # m


def check_map(landmark_map: LandmarkMap, has_ids: bool = False) -> Section:
    """With `has_ids`, sightings name their landmarks, and what looks alike is only a note."""
    walls, count = landmark_map.walls, len(landmark_map)
    width, height = np.ptp(landmark_map.extent, axis=0).tolist()
    contents = [f"{n:,} {kind}" for n, kind in ((count, "landmarks"), (len(walls), "walls")) if n]
    facts = [
        f"{' and '.join(contents)} over {width:,.1f} × {height:,.1f} m, "
        f"in frame {landmark_map.frame_id!r}"
    ]
    findings: list[Finding] = []
    lookalikes: list[Finding] = []
    if count:
        strips = np.count_nonzero(~np.isnan(landmark_map.widths))
        poles = np.count_nonzero(~np.isnan(landmark_map.radii))
        facts.append(
            f"{poles:,} cylinders, {strips:,} strips, {count - poles - strips:,} of no "
            f"stated size; {np.count_nonzero(landmark_map.reflective == 1):,} reflective"
        )
        lookalikes += _too_close(landmark_map)
    if walls:
        facts.append(
            f"{sum(wall.length for wall in walls):,.1f} m of wall in "
            f"{sum(len(wall.points) - 1 for wall in walls):,} segments; "
            f"{sum(wall.one_sided for wall in walls):,} of the walls are one-sided"
        )
        findings += _too_long(walls)
    # Landmarks and walls make up for each other's gaps, so a layout is judged only on its own.
    if not walls:
        findings += _too_far(landmark_map)
        lookalikes += _unresolved(landmark_map)
    elif not count:
        findings += _featureless(walls)
    level = Level.OK if has_ids and count > 1 else Level.WARN
    return Section("Map", facts, findings + [each._replace(level=level) for each in lookalikes])


def close_pairs(landmark_map: LandmarkMap) -> Integers:
    """Return (n, 2) indices of landmarks that one sighting could be either of."""
    positions = landmark_map.positions
    # A tree cannot split equal points, and would be slow on many. It gets the first of each.
    _, firsts = np.unique(positions, axis=0, return_index=True)
    count = min(NEIGHBOURS, len(firsts))
    _, nearest = cKDTree(positions[firsts]).query(positions, range(1, count + 1))
    one, other = np.repeat(np.arange(len(positions)), count), firsts[nearest].ravel()
    sizes, variances = np.nan_to_num(landmark_map.half_sizes), landmark_map.variances
    least = np.maximum(
        np.maximum(sizes[one] + sizes[other], TOO_CLOSE),
        SURVEY_SIGMAS * np.sqrt(variances[one] + variances[other]),
    )
    close = (one != other) & (np.hypot(*(positions[one] - positions[other]).T) < least)
    close &= ~(np.cos(landmark_map.facings[one] - landmark_map.facings[other]) < BACK_TO_BACK)
    return np.unique(np.sort(np.column_stack([one, other])[close]), axis=0)


def _too_close(landmark_map: LandmarkMap) -> Iterator[Finding]:
    pairs = close_pairs(landmark_map)
    if not len(pairs):
        return
    distances = np.hypot(*np.diff(landmark_map.positions[pairs], axis=1)[:, 0].T)
    closest = np.argsort(distances, kind="stable")[:MOST_NAMED]
    named = [
        f"{one} and {other} ({distance:.2f} m)"
        for (one, other), distance in zip(
            landmark_map.ids[pairs[closest]].tolist(), distances[closest].tolist(), strict=True
        )
    ]
    rest = f" and {len(pairs) - len(named):,} more pairs" if len(pairs) > len(named) else ""
    yield Finding(
        "landmarks too close",
        f"These landmarks are too close to tell apart: {', '.join(named)}{rest}. If a pair is one "
        "thing listed twice, delete an entry. Otherwise move one away, and measure it again. "
        + NO_MATTER_WITH_IDS,
    )


def _too_far(landmark_map: LandmarkMap) -> Iterator[Finding]:
    places = np.unique(landmark_map.positions, axis=0)
    if len(places) < 2:
        return
    spacing = np.median(cKDTree(places).query(places, [2])[0])
    if spacing > WIDEST_SPACING:
        yield Finding(
            "landmarks too far apart",
            f"A typical landmark is {spacing:,.0f} m from its nearest neighbour. Write x and y in "
            "metres, or add landmarks in between.",
        )


def _unresolved(landmark_map: LandmarkMap) -> Iterator[Finding]:
    places = unresolved_places(landmark_map)
    twins = [f"{_pose_text(pose)} and {_pose_text(twin)}" for pose, twin in places if twin]
    if twins:
        yield Finding(
            "ambiguous layout",
            f"The layout is symmetric or repeats, so global localization cannot tell the poses "
            f"{twins[0]} apart. Add or move a landmark off the pattern wherever it repeats, or "
            f"always give an initial pose. {NO_MATTER_WITH_IDS}",
        )
    if sparse := sorted({f"({pose.x:.1f}, {pose.y:.1f})" for pose, twin in places if not twin}):
        yield Finding(
            "too few landmarks",
            f"Too few landmarks can be seen from {', '.join(sparse)} for global localization. "
            "Add some there, unevenly spaced, or always give an initial pose.",
        )


def _too_long(walls: Sequence[Wall]) -> Iterator[Finding]:
    typical = np.median(np.concatenate([np.hypot(*np.diff(w.points, axis=0).T) for w in walls]))
    if typical > LONGEST_SEGMENT:
        yield Finding(
            "walls too long",
            f"A typical wall runs straight for {typical:,.0f} m. Write its points in metres.",
        )


def _featureless(walls: Sequence[Wall]) -> Iterator[Finding]:
    """Look for a slide or a turn that takes all walls onto themselves."""
    starts = np.concatenate([wall.points[:-1] for wall in walls]) @ (1, 1j)
    steps = np.concatenate([np.diff(wall.points, axis=0) for wall in walls]) @ (1, 1j)
    lengths = abs(steps)
    axis = np.exp(0.5j * np.angle((steps**2 / lengths).sum()))
    if abs((steps / axis).imag).sum() < SAME_WALL:
        yield Finding(
            "parallel walls",
            "All walls are parallel, so nothing shows how far along them the vehicle is. "
            "Add the walls across them, door frames or landmarks.",
        )
        return
    ends = np.cumsum(lengths)
    marks, spacing = np.linspace(0, ends[-1], WALL_SAMPLES, endpoint=False, retstep=True)
    owner = np.searchsorted(ends, marks)
    points = starts[owner] + steps[owner] * (1 - (ends[owner] - marks) / lengths[owner])
    centre = points.mean()
    offsets = (points - centre).view(float).reshape(-1, 2)
    tree = cKDTree(offsets)
    for degrees in (180, 120):
        turned = Pose(yaw=math.radians(degrees)).transform(offsets)
        distances = tree.query(turned, distance_upper_bound=SAME_WALL + spacing)[0]
        if np.isinf(distances).mean() < NEGLIGIBLE:
            yield Finding(
                "ambiguous layout",
                f"The walls look the same after a turn of {degrees}° about ({centre.real:.1f}, "
                f"{centre.imag:.1f}), so global localization cannot tell which pose is right. "
                "Map something that breaks the symmetry, or always give an initial pose.",
            )
            return


def _pose_text(pose: Pose) -> str:
    return f"({pose.x:.1f}, {pose.y:.1f}, {math.degrees(pose.yaw):.0f}°)"
