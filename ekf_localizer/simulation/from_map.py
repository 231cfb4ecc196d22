"""A scenario in a user's own map."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.spatial import cKDTree

from ekf_localizer.errors import InputError
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.landmarks.stretches import Stretches
from ekf_localizer.simulation.catalogue import make_scenario
from ekf_localizer.simulation.rays import Circles, Rays, Segments
from ekf_localizer.simulation.route import Route
from ekf_localizer.simulation.scenario import Scenario
from ekf_localizer.simulation.site import Site, Wall

STRETCH = 0.2  # m
PLACES = 60  # along each side of the map, at which a circle is tried
BERTH = 0.5  # m between the circle and anything mapped
TIGHTEST, WIDEST = 0.75, 5.0  # m of radius
LOOKOUTS = np.linspace(-math.pi, math.pi, 36, endpoint=False)
LEAST_FRONTS = 0.75  # of those directions, in which the inside of a room shows the face of a wall


def scenario_in(landmark_map: LandmarkMap, random: np.random.Generator | None = None) -> Scenario:
    """Put a map's landmarks in the yard. One that has walls replaces the yard altogether."""
    yard = make_scenario()
    if not landmark_map.walls:
        return replace(yard, site=replace(yard.site, landmarks=landmark_map.landmarks))
    walls = tuple(
        Wall(*start, *end)
        for wall in landmark_map.walls
        for start, end in pairwise(wall.points.tolist())
        if start != end
    )
    site = Site(landmark_map.landmarks, walls=walls)
    return replace(
        yard, site=site, route=_circle(landmark_map, random), mapped_walls=landmark_map.walls
    )


def _circle(landmark_map: LandmarkMap, random: np.random.Generator | None) -> Route:
    """Return a round indoors if there is room, in the most open place or else a `random` one."""
    stretches = Stretches.of(landmark_map.walls, STRETCH)
    things = np.concatenate([stretches.middles.view(float).reshape(-1, 2), landmark_map.positions])
    low, high = landmark_map.extent
    places = np.dstack(np.meshgrid(*np.linspace(low, high, PLACES).T)).reshape(-1, 2)
    centres, radii = places @ (1, 1j), cKDTree(things).query(places)[0] - BERTH
    left = (-radii).argsort()[: np.count_nonzero(radii >= TIGHTEST)]
    if not len(left):
        raise InputError(
            f"The simulated car needs {2 * (TIGHTEST + BERTH):g} m of open floor between the "
            "map's walls to drive round in. Give a map with more room."
        )
    most_open, left = left[0], random.permutation(left) if random else left
    while len(left) and not _is_indoors(centres[left[0]], stretches):
        left = left[np.abs(centres[left] - centres[left[0]]) > radii[left[0]]]  # Nor is its circle.
    chosen = left[0] if len(left) else most_open
    radius = min(float(radii[chosen]), WIDEST)
    points = centres[chosen] + radius * np.exp(1j * LOOKOUTS)
    waypoints = tuple(zip(points.real.tolist(), points.imag.tolist(), strict=True))
    return Route(waypoints, top_speed=radius / 2)


def _is_indoors(place: complex, stretches: Stretches) -> bool:
    middles, steps, one_sided = stretches
    is_front = ~one_sided | (((place - middles) / steps).imag > 0)
    # As their brightness, the rays bring back which side they met.
    faces = Segments(middles - steps / 2, middles + steps / 2, is_front.astype(np.float64))
    nothing = Circles(np.empty(0, np.complex128), np.empty(0), np.empty(0))
    _, fronts = Rays(np.full(len(LOOKOUTS), place), LOOKOUTS).cast(nothing, faces)
    return bool(fronts.mean() >= LEAST_FRONTS)
