"""The simulated vehicle's lidar and odometry, with the errors of real ones."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.geometry import Pose, wrap
from ekf_localizer.readings import Scan
from ekf_localizer.simulation.rays import Rays
from ekf_localizer.simulation.site import Scenery

KEY_SHARES = np.linspace(0, 1, 9)
"""The points of a sweep at which the pose is exact. Between them it is interpolated."""
HALF_INTENSITY_RANGE = 20.0
INTENSITY_NOISE = 0.07
EDGE_STEP = 0.3
"""Metres between neighbouring beams that make an edge, where a mixed pixel can arise."""


@dataclass(frozen=True)
class Lidar:
    """Each beam is cast from where the lidar is at that instant."""

    frame: str = "laser"
    mount: Pose = Pose(0.4, 0.0, 0.0)
    rate: float = 10.0
    beams: int = 720
    field_of_view: float = math.tau
    clockwise: bool = False
    spinning: bool = True
    """Otherwise all beams are taken at once, as Gazebo does."""
    range_min: float = 0.05
    range_max: float = 25.0
    range_noise: float = 0.01
    range_scale: float = 1.0
    range_bias: float = 0.0
    intensity_scale: float | None = 1.0
    """None for a lidar that reports no intensities."""
    dropouts: float = 0.003
    """The share of beams that get no return."""
    mixed_pixels: float = 0.0
    """The share of edges at which the next beam lands between the near and the far surface."""
    latency: float = 0.0
    """How much later the stamp is than the first beam."""
    delay: float = 0.0
    """How long after its last beam a scan arrives."""

    @property
    def time_increment(self) -> float:
        return self.field_of_view / math.tau / self.rate / self.beams if self.spinning else 0.0

    @property
    def sweep_time(self) -> float:
        return self.time_increment * (self.beams - 1)

    @property
    def angle_increment(self) -> float:
        return self.field_of_view / self.beams * (-1 if self.clockwise else 1)

    @cached_property
    def _angles(self) -> Floats:
        return self.angle_increment * (np.arange(self.beams) - self.beams / 2)

    @cached_property
    def _shares(self) -> Floats:
        return np.linspace(0, 1, self.beams)

    def trace(self, scenery: Scenery, time: float, base_poses: Floats) -> tuple[Floats, Floats]:
        """Return true ranges and brightness, given the base's unwrapped poses at `KEY_SHARES`."""
        x, y, yaw = base_poses.T
        places = x + 1j * y + complex(self.mount.x, self.mount.y) * np.exp(1j * yaw)
        origins = np.interp(self._shares, KEY_SHARES, places)
        angles = np.interp(self._shares, KEY_SHARES, yaw + self.mount.yaw) + self._angles
        ascending = slice(None, None, -1 if self.clockwise else 1)
        rays = Rays(origins[ascending], angles[ascending])
        reach = self.range_max + abs(origins[-1] - origins[0]) + 1
        circles = scenery.circles(time + self.sweep_time / 2, rays.middle, reach)
        ranges, brightness = rays.cast(circles, scenery.segments)
        return ranges[ascending], brightness[ascending]

    def report(
        self, start: float, ranges: Floats, brightness: Floats, random: np.random.Generator
    ) -> Scan:
        """Return what the driver sends of a sweep that began at the stamp `start`."""
        range_errors, intensity_errors = random.standard_normal((2, self.beams))
        intensities = brightness / (1 + ranges / HALF_INTENSITY_RANGE)
        intensities *= 1 + INTENSITY_NOISE * intensity_errors
        if self.mixed_pixels:
            ranges = self._mix_edges(ranges, random)
        ranges = self.range_scale * ranges + self.range_bias + self.range_noise * range_errors
        lost = random.random(self.beams) < self.dropouts
        lost |= (ranges < self.range_min) | (ranges >= self.range_max)
        ranges[lost], intensities[lost] = np.inf, 0.0
        return Scan(
            stamp=start + self.latency,
            sensor=self.frame,
            mount=self.mount,
            angle_min=float(self._angles[0]),
            angle_increment=self.angle_increment,
            ranges=ranges,
            intensities=None
            if self.intensity_scale is None
            else self.intensity_scale * intensities,
            time_increment=self.time_increment,
            range_min=self.range_min,
            range_max=self.range_max,
        )

    def _mix_edges(self, ranges: Floats, random: np.random.Generator) -> Floats:
        nearer = np.minimum(np.roll(ranges, 1), np.roll(ranges, -1))
        mixed = (ranges > nearer + EDGE_STEP) & np.isfinite(ranges)
        mixed &= random.random(self.beams) < self.mixed_pixels
        ranges = ranges.copy()
        ranges[mixed] = random.uniform(nearer[mixed], ranges[mixed])
        return ranges


@dataclass(frozen=True)
class Odometer:
    """Wheel encoders and a steering sensor.

    The scales and biases are those that the localizer learns: true = scale · reported + bias.
    Noise is a density, so its effect does not depend on the rate. There is none at rest.
    """

    rate: float = 50.0
    speed_scale: float = 1.02
    speed_bias: float = 0.0
    turn_scale: float = 0.97
    turn_bias: float = 0.0
    steering_bias: float = 0.003
    """Radians added to a car's steering angle."""
    speed_noise: float = 0.005
    """m/√s."""
    steering_noise: float = 0.001
    """rad·√s, of a car."""
    turn_noise: float = 0.003
    """rad/√s, of a differential drive."""

    def report(
        self, before: Floats, after: Floats, wheelbase: float, random: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Return the mean speeds and yaw rates between the rear axle's (n, 3) poses."""
        dx, dy, turns = (after - before).T
        turns = wrap(turns)
        headings = before[:, 2] + turns / 2
        chords = dx * np.cos(headings) + dy * np.sin(headings)
        speeds, yaw_rates = chords / np.sinc(turns / math.tau) * self.rate, turns * self.rate
        is_moving = np.abs(speeds) + np.abs(yaw_rates) > 1e-9
        white = random.standard_normal((len(speeds), 2)).T * math.sqrt(self.rate) * is_moving
        if wheelbase:
            steering = np.arctan(wheelbase * yaw_rates / np.where(is_moving, speeds, 1.0))
            steering += self.steering_bias + self.steering_noise * white[1]
            yaw_rates = speeds * np.tan(steering) / wheelbase
        else:
            yaw_rates = yaw_rates + self.turn_noise * white[1]
        speeds = speeds + self.speed_noise * white[0]
        return (
            (speeds - self.speed_bias) / self.speed_scale,
            (yaw_rates - self.turn_bias) / self.turn_scale,
        )
