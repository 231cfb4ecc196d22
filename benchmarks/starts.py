"""Seeded starts with no initial pose, on sites that the search should and should not resolve."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.simulation import layout
from ekf_localizer.simulation.catalogue import scenario_in
from ekf_localizer.simulation.layout import Area, numbered, poles
from ekf_localizer.simulation.route import Route
from ekf_localizer.simulation.scenario import Scenario
from ekf_localizer.simulation.sensors import Lidar, Odometer
from ekf_localizer.simulation.site import Site

DURATION = 3.0  # s
HALL = Area(-16.0, -11.0, 16.0, 11.0)


class Start(NamedTuple):
    scenario: Scenario
    landmark_map: LandmarkMap


def _drive(site: Site, route: Route, random: Generator, duration: float = DURATION) -> Scenario:
    """Under way from the first scan, with nothing calibrated and a map that is a little off."""
    odometer = Odometer(speed_scale=random.uniform(0.95, 1.05), turn_scale=random.uniform(0.8, 1.2))
    lidar = Lidar(
        beams=int(random.choice([720, 1080, 1440])),
        field_of_view=float(random.choice([1.5, 2.0])) * np.pi,
        latency=random.uniform(0, 0.15),
    )
    return Scenario(
        site,
        replace(route, start=random.random(), departure=-2.0),
        duration,
        seed=int(random.integers(2**31)),
        odometer=odometer,
        lidars=(lidar,),
        map_error=float(random.choice([0.0, 0.01, 0.02])),
    )


def _hall(random: Generator, unmapped_share: float, people: int) -> Scenario:
    route = Route(layout.winding_loop(9.0, 6.0, 0.2, random))
    count, reflective = int(random.integers(12, 50)), bool(random.integers(2))
    places = layout.scatter(HALL, route, round(count * (1 + unmapped_share)), 1.0, random)
    posts = poles(places, 0.05 if reflective else 0.1, reflective)
    crowd = layout.crowd(HALL, people, random)
    return _drive(
        Site(numbered(posts[:count]), tuple(posts[count:]), HALL.walls(), crowd), route, random
    )


def random_layout(random: Generator) -> Start:
    scenario = _hall(random, unmapped_share=0.0, people=0)
    return Start(scenario, scenario.landmark_map)


def clutter(random: Generator) -> Start:
    """Up to as many unmapped posts as landmarks, and just like them, among up to 20 people."""
    scenario = _hall(random, random.uniform(0.3, 1.0), int(random.integers(5, 21)))
    return Start(scenario, scenario.landmark_map)


def lattice(random: Generator) -> Start:
    """A grid of columns, which may end within sight, with a few unmapped ones among them."""
    pitch_x, pitch_y = random.choice([3.0, 4.0, 5.0], 2).tolist()
    columns, rows = random.integers(2, 6, 2).tolist()
    xs, ys = np.arange(0.5 - columns, columns) * pitch_x, np.arange(0.5 - rows, rows) * pitch_y
    corners = [(1, 0), (1, 0.75), (0.75, 1), (0, 1), (-0.75, 1), (-1, 0.75)]
    corners += [(-x, -y) for x, y in corners]
    route = Route(tuple((x * pitch_x, y * pitch_y) for x, y in corners), top_speed=1.0)
    grid = poles([(x, y) for x in xs.tolist() for y in ys.tolist()], 0.12, False)
    unmapped = poles(
        layout.scatter(HALL, route, int(random.integers(1, 6)), 1.0, random), 0.12, False
    )
    scenario = _drive(Site(numbered(grid), tuple(unmapped)), route, random)
    return Start(scenario, scenario.landmark_map)


def another_site(random: Generator) -> Start:
    """The map has the same kind of posts in other places: at random, or in the mirror image."""
    scenario = _hall(random, random.uniform(0.0, 0.5), int(random.integers(10)))
    landmarks = scenario.site.landmarks
    places = HALL.sample(len(landmarks), random)
    if random.integers(2):
        places = [(landmark.x, -landmark.y) for landmark in landmarks]
    elsewhere = (one._replace(x=x, y=y) for one, (x, y) in zip(landmarks, places, strict=True))
    return Start(scenario, LandmarkMap(elsewhere))


def large_site(random: Generator, count: int) -> Start:
    """Reflectors at random, one to every 20 m²."""
    route = Route(layout.winding_loop(9.0, 6.0, 0.2, random))
    half_side = (20 * count) ** 0.5 / 2
    places = random.uniform(-half_side, half_side, (count, 2))
    places = places[(np.abs(places) > HALL[2:]).any(axis=1)].tolist()
    places += layout.scatter(HALL, route, count - len(places), 1.0, random)
    scenario = _drive(Site(numbered(poles(places, 0.05, True))), route, random, 30.0)
    return Start(scenario, scenario.landmark_map)


def _room(random: Generator, crates: int, posts: int = 0) -> Scenario:
    """A rectangle with so many things in the map, and up to four crates and ten people more."""
    west, south, east, north = random.uniform(0, 4, 4)
    room = Area(-8.0 - west, -5.0 - south, 8.0 + east, 5.0 + north)
    route = Route(layout.winding_loop(5.0, 3.0, 0.12, random), top_speed=1.5)
    places = layout.scatter(room, route, posts + crates + int(random.integers(5)), 1.5, random)
    boxes = [Area.around(place, random.uniform(0.2, 0.5)).walls() for place in places[posts:]]
    walls = tuple(chain(room.walls(), *boxes))
    crowd = layout.crowd(room, int(random.integers(11)), random)
    site = Site(numbered(poles(places[:posts], 0.05, True)), (), walls, crowd)
    mapped = Site((), walls=walls[: 4 * (1 + crates)]).outlines()
    return replace(_drive(site, route, random), mapped_walls=tuple(mapped))


def furnished_room(random: Generator) -> Start:
    scenario = _room(random, int(random.integers(8, 17)))
    return Start(scenario, scenario.landmark_map)


def room_with_posts(random: Generator) -> Start:
    """The walls alone have a twin, and the two or three posts alone are too few."""
    scenario = _room(random, 0, int(random.integers(2, 4)))
    far_away = poles([(100.0 + n, 100.0 + n * n) for n in range(5)], 0.05, True)
    landmarks = numbered([*scenario.landmark_map.landmarks, *far_away])
    return Start(scenario, LandmarkMap(landmarks, walls=scenario.mapped_walls))


def bare_room(random: Generator) -> Start:
    scenario = _room(random, 0)
    return Start(scenario, scenario.landmark_map)


def another_room(random: Generator) -> Start:
    scenario, other = (_room(random, int(random.integers(8, 17))) for _ in range(2))
    return Start(scenario, other.landmark_map)


def anywhere_in(known: LandmarkMap, random: Generator) -> Start:
    scenario = scenario_in(known, random)
    return Start(_drive(scenario.site, scenario.route, random, 10.0), known)


Kind = Callable[[Generator], Start]
UNAMBIGUOUS: list[Kind] = [random_layout, clutter, furnished_room, room_with_posts]
UNRESOLVABLE: list[Kind] = [lattice, another_site, bare_room, another_room]
