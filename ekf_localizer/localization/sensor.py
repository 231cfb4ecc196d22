"""What the filter knows of one sensor: its calibration's priors, and its habits."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ekf_localizer.filtering.kalman import FIXED, Prior
from ekf_localizer.geometry import Pose
from ekf_localizer.measurements.posts import PARTS
from ekf_localizer.measurements.range_bearing import NEAREST, SENSOR_VALUES
from ekf_localizer.measurements.walls import WallErrors
from ekf_localizer.readings import Observations

LARGEST_LATENCY = 0.5  # s
LONGEST_SWEEP = 0.5  # s
HABIT = 0.05  # The weight of one scan in what is usual.
FIRST_BEATS = 8  # intervals that show the rhythm of the stamps
OFF_BEAT, LEAST_OFF_BEAT = 5.0, 0.002  # usual jitters, and s
MOST_BEATS = 3  # After a longer silence, the beat is lost.

NOISE, DISTORTION, AT_REST = (slice(n * len(PARTS), (n + 1) * len(PARTS)) for n in range(3))
"""A sensor's levels. At rest the beams hit the same spots each time, so less noise is new."""

LIDAR_PRIORS = {
    "range_scale": Prior(1.0, 0.01, 0.001),
    "range_bias": Prior(0.0, 0.03, 0.003),
    "latency": Prior(0.0, 0.15, 0.08),
    "sweep_error": Prior(0.0, 0.07, 0.002),
    "forward_offset": FIXED,
    "sideways_offset": FIXED,
    "yaw_offset": FIXED,
}
DETECTOR_PRIORS = LIDAR_PRIORS | {
    "range_scale": Prior(1.0, 0.02, 0.002),
    "range_bias": Prior(0.0, 0.08, 0.005),
    "sweep_error": FIXED,
    "sideways_offset": Prior(0.0, 0.02, 0.001),
}
FURTHER_MOUNT = {
    "forward_offset": Prior(0.0, 0.03, 0.001),
    "sideways_offset": Prior(0.0, 0.03, 0.001),
    "yaw_offset": Prior(0.0, 0.03, 0.001),
}
"""The first mount defines the base frame, so only a further one can be seen to be off."""


class SensorValues(NamedTuple):
    """A sensor's block of the state. Its `latency` is that of the middle of the declared sweep."""

    range_scale: float
    range_bias: float
    latency: float
    sweep_error: float
    forward_offset: float
    sideways_offset: float
    yaw_offset: float

    def sweep(self, declared: float) -> float:
        """Return the seconds from first to last beam: negative where the array runs back."""
        return min(max(declared + self.sweep_error, -LONGEST_SWEEP), LONGEST_SWEEP)

    def middle(self, observations: Observations) -> float:
        """Return the middle of a sweep by odometry's clock."""
        latency = min(max(self.latency, -LARGEST_LATENCY), LARGEST_LATENCY)
        return observations.stamp + abs(observations.declared_sweep) / 2 - latency

    def head_start(self, declared: float) -> float:
        """Return how much later a stamp is against the first beam than `latency` says."""
        return (abs(self.sweep(declared)) - abs(declared)) / 2

    def ranged(self, seen: Observations) -> Observations:
        """Return observations with the range's scale and bias taken out."""
        if not len(seen):
            return seen
        ranges = np.maximum(seen.ranges - self.range_bias, NEAREST) / self.range_scale
        return seen.revised(seen.mount, ranges, seen.bearings)

    def mount(self, given: Pose) -> Pose:
        x, y, yaw = given
        return Pose(x + self.forward_offset, y + self.sideways_offset, yaw + self.yaw_offset)


assert SensorValues._fields == SENSOR_VALUES


class Age(NamedTuple):
    """How long after their stamps a sensor's promptest messages arrive."""

    least: float
    """By the newest odometry's stamp, which may itself be as old as"""
    period: float


class Rhythm(NamedTuple):
    """A lidar turns steadily, so a stamp off the beat says that its clock has stepped."""

    period: float = 0.0
    jitter: float = 0.0
    beats: int = 0

    def after(self, interval: float) -> tuple[Rhythm, float]:
        """Return the rhythm after this interval, and by about how much the clock stepped in it."""
        period, jitter, beats = self
        count = max(round(interval / period), 1) if period else 1
        if interval <= 0 or (count > MOST_BEATS and beats > FIRST_BEATS):
            return self, 0.0
        miss, weight = interval / count - period, max(1 / (beats + 1), HABIT)
        usual = OFF_BEAT * jitter + LEAST_OFF_BEAT
        is_step = beats > FIRST_BEATS and abs(miss) > usual
        miss = min(max(miss, -usual), usual) if is_step else miss
        jitter += weight * (abs(miss) - jitter) * bool(beats)
        return Rhythm(period + weight * miss, jitter, beats + 1), (interval - period) * is_step


class Sensor(NamedTuple):
    """Immutable, so that a rewind takes back what a scan changed."""

    last: Observations
    """Its latest message."""
    is_further: bool
    rhythm: Rhythm = Rhythm()
    is_frozen: bool = False
    """Whether it has repeated one scan while the vehicle moved."""
    clutter: float = 1.0
    """How many observations in a scan usually match nothing."""
    reach: float = 1.0
    """The farthest that it has seen."""
    wall_share: float = 0.9
    """How many of its beams usually end on walls."""
    wall_errors: WallErrors = WallErrors()
    coarseness: float = 0.0
    """The log-odds so far that it is far noisier than its levels say."""

    @property
    def is_lidar(self) -> bool:
        return self.last.outlines is not None

    @property
    def priors(self) -> dict[str, Prior]:
        priors = LIDAR_PRIORS if self.is_lidar else DETECTOR_PRIORS
        latency = priors["latency"]._replace(mean=abs(self.last.declared_sweep) / 2)
        return priors | {"latency": latency} | (FURTHER_MOUNT if self.is_further else {})
