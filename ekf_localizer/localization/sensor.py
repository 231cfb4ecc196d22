"""What the filter knows of one sensor, and the nominal noise of its sightings."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.readings import Observations

RANGE_SCALE, RANGE_BIAS, LATENCY, SWEEP_ERROR, SIDEWAYS_OFFSET = range(5)
"""A sensor's states, from its `first_state`."""

# Each kind of error has two parts in range and two in bearing: one constant, one that depends on
# distance. A `noise` is new in every scan; a `distortion` lasts until the viewpoint changes.
PARTS = ("range", "far_range", "bearing", "near_bearing")
NOISES = tuple(f"{part}_{kind}" for kind in ("noise", "distortion") for part in PARTS)
MOVING, DISTORTION, PARKED = slice(0, 4), slice(4, 8), slice(8, 12)
"""A sensor's levels, from its `first_level`. Noise at a standstill has levels of its own."""

# Standard deviations of the parts, in m, m per m, rad, and m sideways.
DETECTOR_NOISE = (0.02, 0.005, 0.006, 0.015)
DETECTOR_DISTORTION = (0.015, 0.006, 0.003, 0.02)
LIDAR_NOISE = (1.0, 0.0002, 1.0, 0.001)  # The ones multiply the scan's own figures.
LIDAR_DISTORTION = (0.002, 0.00015, 0.00015, 0.002)
NEAREST = 0.1  # m; closer than this, a bearing is no worse

_POWERS = np.array([0.0, 2.0, 0.0, -2.0])[:, None, None]
_AXES = np.array([[1.0, 0.0], [1.0, 0.0], [0.0, 1.0], [0.0, 1.0]])[:, None]
_DETECTOR = np.square([DETECTOR_NOISE, DETECTOR_DISTORTION])[..., None, None] * _AXES
_LIDAR = np.square([LIDAR_NOISE, LIDAR_DISTORTION])[..., None, None] * _AXES


class Sensor(NamedTuple):
    first_state: int
    first_level: int
    sweep: float
    """The seconds from first to last beam, as its scans declare them."""
    is_lidar: bool
    is_snapshot: bool
    age: float
    """How long after its stamp the first scan arrived."""
    clutter: float = 1.0
    """How many observations in a scan usually match nothing."""
    matches: float = 2.0
    """How many usually match."""


class Sightings(NamedTuple):
    """De-skewed observations, with all that is needed to match and fuse them."""

    observations: Observations
    sensor: Sensor
    variances: Floats
    """As `level_variances` gives them."""
    sweep: float
    velocity: tuple[float, float, float]
    """Of the pose."""
    parked: bool


def declared_sweep(observations: Observations) -> float:
    if observations.outlines is None:
        return 0.0
    scan = observations.outlines.scan
    return scan.time_increment * (len(scan.ranges) - 1)


def nominal_variances(observations: Observations) -> Floats:
    """Return the (2, PARTS, n, 2) variances of noise and of distortion, in range and bearing."""
    shapes = np.maximum(observations.ranges, NEAREST)[:, None] ** _POWERS
    variances: Floats = (_DETECTOR if observations.outlines is None else _LIDAR) * shapes
    if observations.outlines is not None:
        variances[0, ::2] *= observations.outlines.noise**2
    return variances


def level_variances(observations: Observations, parked: bool) -> Floats:
    """Return the (levels, n, 2) nominal variances of those of a sensor's levels that apply."""
    variances = nominal_variances(observations).reshape(len(NOISES), len(observations), 2)
    return np.concatenate([variances, variances[MOVING]]) if parked else variances
