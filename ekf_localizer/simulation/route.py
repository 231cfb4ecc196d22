"""Where the vehicle truly is: a closed route, driven from rest. Times count from the start."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from ekf_localizer.arrays import Floats

SURGE_PERIOD = 11.0
"""Seconds in which the pace falls and rises again."""
OUTLINE_POINTS = 1000


class Manoeuvre(NamedTuple):
    """A stop, or with a negative `pace` a stretch in reverse."""

    start: float
    duration: float
    pace: float = 0.0
    """The speed, as a share of the usual one."""
    spins: int = 0
    """Whole turns on the spot, which only a differential drive can make."""


@dataclass(frozen=True)
class Route:
    """A smooth loop through `waypoints`, which is slower where they lie closer together."""

    waypoints: tuple[tuple[float, float], ...]
    top_speed: float = 2.0
    acceleration: float = 1.0
    """The mean rate at which it pulls away and brakes."""
    departure: float = 1.0
    """How long it stands before it first moves."""
    surge: float = 0.15
    """The share by which the pace swings about its mean."""
    start: float = 0.0
    """Where on the loop it starts, as a share of a lap."""
    manoeuvres: tuple[Manoeuvre, ...] = ()

    def another(self, sideways: float = 0.3) -> Route:
        """Return a second route through the same place: the other way round, and a little aside."""
        points = np.array(self.waypoints) @ (1, 1j)
        along = np.roll(points, -1) - np.roll(points, 1)
        points = points[::-1] + (sideways * 1j * along / np.abs(along))[::-1]
        waypoints = tuple(zip(points.real.tolist(), points.imag.tolist(), strict=True))
        return replace(self, waypoints=waypoints, start=self.start + 0.4)

    def poses(self, times: Floats, laps_ahead: Floats | float = 0.0) -> Floats:
        """Return x, y and yaw along a new last axis, or those of `laps_ahead` farther on."""
        progress = self._ramp(times - self.departure)
        spin = np.zeros_like(progress)
        for start, duration, pace, spins in self.manoeuvres:
            slowed = self._ramp(times - start) - self._ramp(times - start - duration)
            progress -= (1 - pace) * slowed
            share = (times - start - self._ramp_time) / max(duration - self._ramp_time, 1e-9)
            spin += math.tau * spins * _smoothstep(share)
        rate = math.tau / SURGE_PERIOD
        progress += self.surge * np.sin(rate * progress) / rate
        return self._poses_on_loop(progress / self._lap_time + self.start + laps_ahead, spin)

    @cached_property
    def outline(self) -> Floats:
        """Poses (n, 3) all round the loop."""
        return self._poses_on_loop(np.linspace(0, 1, OUTLINE_POINTS, endpoint=False), 0.0)

    def _poses_on_loop(self, laps: Floats, spin: Floats | float) -> Floats:
        place, velocity = self._loop(laps), self._loop(laps, 1)
        yaw = np.arctan2(velocity[..., 1], velocity[..., 0]) + spin
        return np.concatenate((place, yaw[..., None]), -1)

    @cached_property
    def _loop(self) -> CubicSpline:
        points = np.array([*self.waypoints, self.waypoints[0]])
        # Centripetal knots: no cusps, and slower through the corners.
        knots = np.r_[0, np.sqrt(np.linalg.norm(np.diff(points, axis=0), axis=1)).cumsum()]
        return CubicSpline(knots / knots[-1], points, bc_type="periodic")

    @cached_property
    def _lap_time(self) -> float:
        velocities = self._loop(np.linspace(0, 1, OUTLINE_POINTS), 1)
        return float(np.linalg.norm(velocities, axis=1).max()) * (1 + self.surge) / self.top_speed

    @property
    def _ramp_time(self) -> float:
        return self.top_speed / self.acceleration

    def _ramp(self, times: Floats) -> Floats:
        """Return the integral of a pace that rises smoothly from 0 to 1, beginning at time 0."""
        share = np.clip(times / self._ramp_time, 0, 1)
        rising: Floats = self._ramp_time * share**3 * (1 - share / 2)
        return rising + np.maximum(times - self._ramp_time, 0)


def _smoothstep(share: Floats) -> Floats:
    share = np.clip(share, 0, 1)
    return share * share * (3 - 2 * share)
