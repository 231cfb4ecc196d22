"""Building blocks for sites and routes."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from ekf_localizer.landmarks.map import Landmark
from ekf_localizer.simulation.route import Route
from ekf_localizer.simulation.site import Person, Wall

Point = tuple[float, float]

CLEARANCE = 1.3
"""Metres kept free on either side of a route, and along the edge of an area."""
TRIES_PER_PLACE = 100


class Area(NamedTuple):
    """A rectangle along the axes."""

    west: float
    south: float
    east: float
    north: float

    @classmethod
    def around(cls, centre: Point, half_side: float) -> Area:
        x, y = centre
        return cls(x - half_side, y - half_side, x + half_side, y + half_side)

    def walls(self) -> tuple[Wall, ...]:
        """Return its sides, counter-clockwise, so that the inside is on their left."""
        west, south, east, north = self
        corners = [(west, south), (east, south), (east, north), (west, north)]
        return tuple(Wall(*corners[side - 1], *corners[side]) for side in range(4))

    def inside_out(self) -> tuple[Wall, ...]:
        """Return its sides with the outside on their left."""
        return tuple(Wall(x2, y2, x1, y1) for x1, y1, x2, y2 in self.walls())

    def sample(self, count: int, random: np.random.Generator) -> list[Point]:
        low, high = np.add(self[:2], CLEARANCE), np.subtract(self[2:], CLEARANCE)
        return [(x, y) for x, y in random.uniform(low, high, (count, 2)).round(3).tolist()]


def winding_loop(
    half_length: float, half_width: float, winding: float, random: np.random.Generator
) -> tuple[Point, ...]:
    """Return waypoints round an ellipse whose radius swells and shrinks by the share `winding`."""
    angles = np.linspace(0, math.tau, 24, endpoint=False)
    scale = 1 + winding * np.sin(3 * angles + random.uniform(0, math.tau))
    x, y = half_length * scale * np.sin(angles), -half_width * scale * np.cos(angles)
    return tuple(zip(x.tolist(), y.tolist(), strict=True))


def scatter(
    area: Area, route: Route, count: int, spacing: float, random: np.random.Generator
) -> list[Point]:
    """Return up to `count` places, `spacing` apart and clear of the route."""
    tries = area.sample(TRIES_PER_PLACE * count, random)
    road = cKDTree(route.outline[:, :2])
    places: list[Point] = []
    for place in tries:
        is_apart = all(math.dist(place, other) >= spacing for other in places)
        if is_apart and road.query(place)[0] >= CLEARANCE:
            places.append(place)
        if len(places) == count:
            break
    return places


def beside(route: Route, left: float, spacing: float, random: np.random.Generator) -> list[Point]:
    """Return places roughly `spacing` apart along a line `left` of the route."""
    x, y, yaw = route.outline.T
    x, y = x - left * np.sin(yaw), y + left * np.cos(yaw)
    lengths = np.r_[0, np.hypot(np.diff(x), np.diff(y)).cumsum()]
    marks = _uneven_marks(lengths[-1], spacing, random)
    places = np.column_stack((np.interp(marks, lengths, x), np.interp(marks, lengths, y)))
    return [(x, y) for x, y in places.round(3).tolist()]


def tape(wall: Wall, width: float, spacing: float, random: np.random.Generator) -> list[Landmark]:
    """Return reflective strips roughly `spacing` apart on the wall's left face."""
    x1, y1, x2, y2 = wall
    length, facing = math.hypot(x2 - x1, y2 - y1), math.atan2(x2 - x1, y1 - y2)
    shares = [mark / length for mark in _uneven_marks(length, spacing, random)]
    return [
        Landmark(0, x1 + share * (x2 - x1), y1 + share * (y2 - y1), None, width, facing, True)
        for share in shares
    ]


def poles(places: Iterable[Point], radius: float, reflective: bool) -> list[Landmark]:
    return [Landmark(0, x, y, radius, reflective=reflective) for x, y in places]


def numbered(landmarks: Iterable[Landmark]) -> tuple[Landmark, ...]:
    return tuple(landmark._replace(id=number) for number, landmark in enumerate(landmarks, 1))


def crowd(area: Area, count: int, random: np.random.Generator) -> tuple[Person, ...]:
    walks = zip(area.sample(count, random), area.sample(count, random), strict=True)
    return tuple(
        Person(*start, *end, random.uniform(0.6, 1.6), random.uniform(0, math.tau))
        for start, end in walks
    )


def _uneven_marks(length: float, spacing: float, random: np.random.Generator) -> list[float]:
    count = max(round(length / spacing), 1)
    marks = (np.arange(count) + random.uniform(0.2, 0.8, count)) * length / count
    return [round(mark, 3) for mark in marks.tolist()]
