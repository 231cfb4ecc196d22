"""The scenarios: by name, where a seed sets both the layout and the noise, or in a user's map."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.random import Generator
from scipy.spatial import cKDTree

from ekf_localizer.errors import InputError
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.landmarks.polylines import Stretches
from ekf_localizer.simulation import layout
from ekf_localizer.simulation.layout import Area, numbered, poles
from ekf_localizer.simulation.rays import Circles, Rays, Segments
from ekf_localizer.simulation.route import Route
from ekf_localizer.simulation.scenario import Scenario
from ekf_localizer.simulation.sensors import Lidar, Odometer
from ekf_localizer.simulation.site import Site, Wall

YARD = Area(-13.0, -9.0, 13.0, 9.0)
TAPE_WIDTH = 0.05

# In a map of walls, the vehicle drives a circle.
STRETCH = 0.2  # m
PLACES = 60  # along each side of the map, at which a circle is tried
BERTH = 0.5  # m between the circle and anything mapped
TIGHTEST, WIDEST = 0.75, 5.0  # m of radius
LOOKOUTS = np.linspace(-math.pi, math.pi, 36, endpoint=False)
LEAST_FRONTS = 0.75  # of those directions, in which the inside of a room shows the face of a wall


def _yard(random: Generator) -> Scenario:
    """A small car among plain poles, reflectors, tape, crates and three people."""
    route = Route(layout.winding_loop(8.0, 4.8, 0.17, random), top_speed=2.8)
    places = layout.scatter(YARD, route, 20, 2.5, random)
    landmarks = [*poles(places[:8], 0.12, False), *poles(places[8:16], 0.04, True)]
    for wall in YARD.walls():
        landmarks += layout.tape(wall, 2 * TAPE_WIDTH, 11.0, random)
    crates = [wall for place in places[16:19] for wall in Area.around(place, 0.45).walls()]
    site = Site(
        numbered(landmarks),
        unmapped=tuple(poles(places[19:], 0.1, False)),
        walls=(*YARD.walls(), *crates),
        people=layout.crowd(YARD, 3, random),
    )
    return Scenario(site, route, duration=25.0)


def _walled_yard(random: Generator) -> Scenario:
    """The yard, on a map that also holds the walls round it."""
    return replace(_yard(random), mapped_walls=tuple(Site((), walls=YARD.walls()).outlines()))


def _cone_track(random: Generator) -> Scenario:
    """A racing car at up to 20 m/s between two rows of plain cones."""
    route = Route(layout.winding_loop(75.0, 55.0, 0.06, random), 20.0, 4.0, surge=0.08)
    places = layout.beside(route, 2.5, 5.0, random) + layout.beside(route, -2.5, 5.0, random)
    return Scenario(
        Site(numbered(poles(places, 0.1, False))),
        route,
        wheelbase=1.55,
        odometer=Odometer(rate=100.0, speed_noise=0.02, steering_noise=0.0005),
        lidars=(Lidar(mount=Pose(1.6, 0.0, 0.0), rate=20.0, beams=1440, range_max=30.0),),
    )


def _tape_aisle(random: Generator) -> Scenario:
    """Two aisles round a rack, with nothing but flat tape on the walls."""
    walls = (*Area(-14.0, -4.0, 14.0, 4.0).walls(), *Area(-9.0, -0.8, 9.0, 0.8).inside_out())
    half = [(-4.5, -2.5), (0.5, -2.2), (5.5, -2.5), (9.5, -2.4), (11.4, -1.2), (11.4, 1.2)]
    half.append((9.5, 2.4))
    route = Route((*half, *((-x, -y) for x, y in half)), top_speed=1.8)
    strips = [strip for wall in walls for strip in layout.tape(wall, TAPE_WIDTH, 2.5, random)]
    return Scenario(Site(numbered(strips), walls=walls), route, lidars=(Lidar(beams=1440),))


def _cheap_lidar(random: Generator) -> Scenario:
    """A differential drive with a 400-beam, 6 Hz lidar that reports no intensities."""
    room = Area(-7.0, -5.0, 7.0, 5.0)
    route = Route(layout.winding_loop(3.8, 2.4, 0.15, random), 0.8, 0.5)
    landmarks = numbered(poles(layout.scatter(room, route, 12, 1.5, random), 0.08, False))
    lidar = Lidar(mount=Pose(0.1, 0.0, 0.0), rate=6.0, beams=400, range_max=12.0)
    return Scenario(
        Site(landmarks, walls=room.walls(), people=layout.crowd(room, 1, random)),
        route,
        wheelbase=0.0,
        odometer=Odometer(rate=20.0, turn_bias=0.005),
        lidars=(replace(lidar, range_noise=0.02, intensity_scale=None, mixed_pixels=0.2),),
    )


def _crowd(random: Generator) -> Scenario:
    """The yard, with 40 people."""
    yard = _yard(random)
    return replace(yard, site=replace(yard.site, people=layout.crowd(YARD, 40, random)))


def _parked(random: Generator) -> Scenario:
    """Ten minutes at rest in the yard, whose map is good to 1 cm."""
    yard, duration = _yard(random), 600.0
    route = replace(yard.route, departure=duration)
    return replace(yard, route=route, duration=duration, map_error=0.01)


def _warehouse(random: Generator) -> Scenario:
    """Reflector posts among crates, plain posts and people. Scans are stamped at their end."""
    hall = Area(-22.0, -14.0, 22.0, 14.0)
    route = Route(layout.winding_loop(14.0, 8.0, 0.2, random))
    places = layout.scatter(hall, route, 54, 2.2, random)
    crates = [wall for place in places[44:] for wall in Area.around(place, 0.5).walls()]
    site = Site(
        numbered(poles(places[:36], 0.04, True)),
        unmapped=tuple(poles(places[36:44], 0.05, False)),
        walls=(*hall.walls(), *crates),
        people=layout.crowd(hall, 6, random),
    )
    lidar = Lidar(mount=Pose(0.6, 0.1, 0.0), beams=1440, latency=0.1)
    return Scenario(site, route, duration=60.0, wheelbase=1.2, lidars=(lidar,))


def _lattice(random: Generator) -> Scenario:
    """Identical columns on a 4 m grid that reaches beyond the lidar: every bay looks the same."""
    lines = (4.0 * np.arange(-8, 8) + 2).tolist()
    columns = poles([(x, y) for x in lines for y in lines], 0.15, False)
    side = [(-5.0, -8.0), (0.0, -8.0), (5.0, -8.0), (7.3, -7.3)]
    quarter_turns = [complex(*point) * 1j**turn for turn in range(4) for point in side]
    route = Route(tuple((point.real, point.imag) for point in quarter_turns), start=random.random())
    return Scenario(Site(numbered(columns)), route, lidars=(Lidar(range_max=15.0),))


def _hall(random: Generator) -> Scenario:
    """No landmarks: the map holds the walls and four pillars, but not the crates or the people."""
    hall = Area(-9.0, -6.0, 9.0, 6.0)
    route = Route(layout.winding_loop(5.0, 3.0, 0.12, random), top_speed=1.5)
    blocks = [Area.around(place, 0.4) for place in layout.scatter(hall, route, 8, 2.0, random)]
    built = (*hall.walls(), *(wall for block in blocks[:4] for wall in block.walls()))
    crates = (wall for block in blocks[4:] for wall in block.walls())
    site = Site((), walls=(*built, *crates), people=layout.crowd(hall, 2, random))
    return Scenario(site, route, mapped_walls=tuple(Site((), walls=built).outlines()))


SCENARIOS: dict[str, Callable[[Generator], Scenario]] = {
    "yard": _yard,
    "walled_yard": _walled_yard,
    "warehouse": _warehouse,
    "cone_track": _cone_track,
    "tape_aisle": _tape_aisle,
    "cheap_lidar": _cheap_lidar,
    "crowd": _crowd,
    "parked": _parked,
    "lattice": _lattice,
    "hall": _hall,
}
DEFAULT_SCENARIO = "yard"


def make_scenario(name: str = DEFAULT_SCENARIO, seed: int = 0) -> Scenario:
    if name not in SCENARIOS:
        raise InputError(f"There is no scenario {name!r}. Choose from {', '.join(SCENARIOS)}.")
    if seed < 0:
        raise InputError(f"The seed is {seed}. Give a whole number of 0 or more.")
    return replace(SCENARIOS[name](np.random.default_rng(seed)), seed=seed)


def scenario_in(landmark_map: LandmarkMap, random: Generator | None = None) -> Scenario:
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


def _circle(landmark_map: LandmarkMap, random: Generator | None) -> Route:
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
