"""One simulated run: its map, its truth and its readings. Vary it with `dataclasses.replace`."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ekf_localizer.arrays import Floats
from ekf_localizer.geometry import Pose, wrap
from ekf_localizer.landmarks.map import LandmarkMap, Wall
from ekf_localizer.readings import Odometry, Scan
from ekf_localizer.simulation.route import Route
from ekf_localizer.simulation.sensors import KEY_SHARES, Lidar, Odometer
from ekf_localizer.simulation.site import Scenery, Site

BATCH = 256
"""How many readings have their poses worked out at once."""
_MAP_STREAM, _ODOMETRY_STREAM, _FIRST_LIDAR_STREAM = range(3)


class Carry(NamedTuple):
    """At `time` the vehicle is put down `laps` farther along its route, unknown to odometry."""

    time: float
    laps: float = 0.4


class Move(NamedTuple):
    """A landmark that no longer stands where the map has it."""

    id: int
    dx: float
    dy: float


@dataclass(frozen=True)
class Scenario:
    """Times in the fields count from the start; stamps are `start_stamp` later."""

    site: Site
    route: Route
    duration: float = 30.0
    seed: int = 0
    wheelbase: float = 0.6
    """0 for a differential drive."""
    rear_axle_offset: float = 0.0
    """How far the base frame lies ahead of the rear axle. Odometry leaves out its sideways slip."""
    crab: float = 0.0
    """The angle from the base frame's heading to its travel, on wheels that also roll sideways."""
    odometer: Odometer = field(default_factory=Odometer)
    lidars: tuple[Lidar, ...] = (Lidar(),)
    blind: tuple[float, float] = (0.0, 0.0)
    """From when to when the lidars get no returns."""
    carried: Carry | None = None
    moved: tuple[Move, ...] = ()
    map_error: float = 0.0
    """The standard deviation of the map's coordinates, which the map states."""
    start_stamp: float = 1000.0
    mapped_walls: tuple[Wall, ...] = ()
    """What the map holds of walls. Beams meet those of the site, which may differ."""

    def with_lidar(self, **changes: object) -> Scenario:
        """Return this scenario with these fields changed in every lidar."""
        lidars = tuple(replace(lidar, **changes) for lidar in self.lidars)  # type: ignore[arg-type]
        return replace(self, lidars=lidars)

    @cached_property
    def landmark_map(self) -> LandmarkMap:
        if not self.map_error:
            return LandmarkMap(self.site.landmarks, walls=self.mapped_walls)
        errors = self._random(_MAP_STREAM).normal(0, self.map_error, (len(self.site.landmarks), 2))
        landmarks = (
            landmark._replace(x=landmark.x + dx, y=landmark.y + dy, std=self.map_error)
            for landmark, (dx, dy) in zip(self.site.landmarks, errors.tolist(), strict=True)
        )
        return LandmarkMap(landmarks, walls=self.mapped_walls)

    @property
    def initial_pose(self) -> Pose:
        return self.pose_at(self.start_stamp)

    def pose_at(self, stamp: float) -> Pose:
        """Return the base frame's true pose."""
        return Pose(*self.truth([stamp])[0].tolist())

    def truth(self, stamps: ArrayLike) -> Floats:
        """Return the base frame's true x, y and yaw, (n, 3)."""
        times = np.asarray(stamps, np.float64) - self.start_stamp
        return self._base_poses(times, self._laps_ahead(times))

    def readings(self) -> Iterator[Odometry | Scan]:
        """Stream the readings in the order in which they arrive."""
        return (reading for _, reading in self.arrivals())

    def arrivals(self) -> Iterator[tuple[float, Odometry | Scan]]:
        """Stream each reading with the stamp at which it arrives: a scan, after its last beam."""
        scenery = Scenery(self._site_as_it_stands())
        scans = (
            self._scans(lidar, scenery, self._random(stream))
            for stream, lidar in enumerate(self.lidars, _FIRST_LIDAR_STREAM)
        )
        return iter(heapq.merge(self._odometry(), *scans, key=itemgetter(0)))

    def _odometry(self) -> Iterator[tuple[float, Odometry | Scan]]:
        random, rate = self._random(_ODOMETRY_STREAM), self.odometer.rate
        for times in _ticks(rate, self.duration):
            laps_ahead = self._laps_ahead(times)
            before = self.route.poses(times - 1 / rate, laps_ahead)
            after = self.route.poses(times, laps_ahead)
            speeds, yaw_rates = self.odometer.report(before, after, self.wheelbase, random)
            ahead, left = speeds * math.cos(self.crab), speeds * math.sin(self.crab)
            for row in np.column_stack((self.start_stamp + times, ahead, yaw_rates, left)).tolist():
                yield row[0], Odometry(*row)

    def _scans(
        self, lidar: Lidar, scenery: Scenery, random: np.random.Generator
    ) -> Iterator[tuple[float, Odometry | Scan]]:
        for times in _ticks(lidar.rate, self.duration - lidar.sweep_time):
            key_times = times[:, None] + lidar.sweep_time * KEY_SHARES
            sweeps = self._base_poses(key_times, self._laps_ahead(times)[:, None])
            sweeps[..., 2] = np.unwrap(sweeps[..., 2])
            for time, poses in zip(times.tolist(), sweeps, strict=True):
                ranges, brightness = lidar.trace(scenery, time, poses)
                if self.blind[0] <= time < self.blind[1]:
                    ranges[:] = np.inf
                start = self.start_stamp + time
                arrival = start + lidar.sweep_time + lidar.delay
                yield arrival, lidar.report(start, ranges, brightness, random)

    def _base_poses(self, times: Floats, laps_ahead: Floats) -> Floats:
        x, y, yaw = np.moveaxis(self.route.poses(times, laps_ahead), -1, 0)
        ahead = self.rear_axle_offset
        x, y = x + ahead * np.cos(yaw), y + ahead * np.sin(yaw)
        return np.stack((x, y, wrap(yaw - self.crab)), -1)

    def _laps_ahead(self, times: Floats) -> Floats:
        time, laps = self.carried or Carry(math.inf)
        return np.where(times >= time, laps, 0.0)

    def _site_as_it_stands(self) -> Site:
        moves = {move.id: move for move in self.moved}
        landmarks = tuple(
            landmark._replace(x=landmark.x + move.dx, y=landmark.y + move.dy)
            if (move := moves.get(landmark.id))
            else landmark
            for landmark in self.site.landmarks
        )
        return replace(self.site, landmarks=landmarks)

    def _random(self, stream: int) -> np.random.Generator:
        """Give each source its own numbers, so that changing one leaves the others as they were."""
        return np.random.default_rng((self.seed, stream))


def _ticks(rate: float, duration: float) -> Iterator[Floats]:
    """Yield the times from 0 to `duration`, in batches."""
    count = math.floor(duration * rate + 1e-9) + 1
    for first in range(0, count, BATCH):
        yield np.arange(first, min(first + BATCH, count)) / rate
