"""What stands and walks in the simulated world."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from ekf_localizer.arrays import Complexes
from ekf_localizer.landmarks import map as mapped
from ekf_localizer.landmarks.map import Landmark
from ekf_localizer.simulation.rays import Circles, Segments

PLAIN, RETROREFLECTIVE = 400.0, 2500.0
"""Intensities at close range."""
TAPE_THICKNESS = 1e-4
LEG_RADIUS, HALF_STANCE, HALF_STRIDE = 0.06, 0.11, 0.25
PERSONAL_SPACE = 0.6
"""Metres. People step out of the lidar's way, rather than walk through it."""


class Wall(NamedTuple):
    x1: float
    y1: float
    x2: float
    y2: float


class Person(NamedTuple):
    """Two legs that walk to and fro between two points."""

    x1: float
    y1: float
    x2: float
    y2: float
    top_speed: float = 1.2
    phase: float = 0.0


@dataclass(frozen=True)
class Site:
    landmarks: tuple[Landmark, ...]
    """Each has a `radius`, or a `width` and a `facing`."""
    unmapped: tuple[Landmark, ...] = ()
    """The same kinds of thing, but left out of the map."""
    walls: tuple[Wall, ...] = ()
    people: tuple[Person, ...] = ()

    def outlines(self) -> list[mapped.Wall]:
        """Return the walls as a map holds them: one polyline for each run that joins end to end."""
        runs: list[list[tuple[float, float]]] = []
        for x1, y1, x2, y2 in self.walls:
            if not runs or runs[-1][-1] != (x1, y1):
                runs.append([(x1, y1)])
            runs[-1].append((x2, y2))
        return [mapped.Wall(np.array(run, float)) for run in runs]


class Scenery:
    """A site as the shapes that beams can hit."""

    def __init__(self, site: Site) -> None:
        things = site.landmarks + site.unmapped
        poles = [thing for thing in things if thing.radius]
        rows = [(pole.x, pole.y, pole.radius, _brightness(pole)) for pole in poles]
        self._poles = np.array(rows, float).reshape(-1, 4)
        self._tree = cKDTree(self._poles[:, :2])
        faces: list[tuple[float, ...]] = [(*wall, PLAIN) for wall in site.walls]
        faces += [face for thing in things if thing.width for face in _faces(thing)]
        x1, y1, x2, y2, brightness = np.array(faces, float).reshape(-1, 5).T
        self.segments = Segments(x1 + 1j * y1, x2 + 1j * y2, brightness)
        self._people = np.array(site.people, float).reshape(-1, 6).T

    def circles(self, time: float, viewer: complex, reach: float) -> Circles:
        """Return the poles within `reach` of the viewer, and everyone's legs."""
        near = self._tree.query_ball_point((viewer.real, viewer.imag), reach)
        x, y, radii, brightness = self._poles[near].T
        if not self._people.size:
            return Circles(x + 1j * y, radii, brightness)
        legs = self._legs(time)
        legs = legs[np.abs(legs - viewer) > PERSONAL_SPACE]
        return Circles(
            np.concatenate((x + 1j * y, legs)),
            np.concatenate((radii, np.full(len(legs), LEG_RADIUS))),
            np.concatenate((brightness, np.full(len(legs), PLAIN))),
        )

    def _legs(self, time: float) -> Complexes:
        x1, y1, x2, y2, top_speed, phase = self._people
        half_walk = (x2 - x1 + 1j * (y2 - y1)) / 2
        length = np.abs(half_walk)
        share = 1 + np.sin(phase + time * top_speed / length)
        bodies = x1 + 1j * y1 + share * half_walk
        swing = HALF_STRIDE * np.sin(share * length / HALF_STRIDE)
        leg = (swing + 1j * HALF_STANCE) * half_walk / length
        return np.concatenate((bodies + leg, bodies - leg))


def _brightness(thing: Landmark) -> float:
    return RETROREFLECTIVE if thing.reflective else PLAIN


def _faces(strip: Landmark) -> list[tuple[float, ...]]:
    """Return a strip's front, which stands just proud of any wall, and its plain back."""
    facing, width = strip.facing or 0.0, strip.width or 0.0
    normal = complex(math.cos(facing), math.sin(facing))
    faces: list[tuple[float, ...]] = []
    for lift, brightness in ((TAPE_THICKNESS, _brightness(strip)), (0.0, PLAIN)):
        middle = complex(strip.x, strip.y) + lift * normal
        start, end = middle - 0.5j * width * normal, middle + 0.5j * width * normal
        faces.append((start.real, start.imag, end.real, end.imag, brightness))
    return faces
