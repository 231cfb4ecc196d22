"""What the filter knows of one sensor, and the nominal noise of its sightings."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.readings import Observations

# Each kind of error has two parts in range and two in bearing: one constant, one that depends on
# distance. A `noise` is new in every scan; a `distortion` lasts until the viewpoint changes.
PARTS = ("range", "far_range", "bearing", "near_bearing")
NOISES = tuple(f"{part}_{kind}" for kind in ("noise", "distortion") for part in PARTS)
LEVEL_COUNT = len(NOISES) + len(PARTS)
"""A standstill has noise levels of its own, since beams then hit the same spots every time."""

# Standard deviations of PARTS, in m, m per m, rad and m sideways.
DETECTOR_NOISE = np.array([0.03, 0.007, 0.01, 0.02])
DETECTOR_DISTORTION = np.array([0.02, 0.004, 0.004, 0.015])
LIDAR_NOISE = np.array([1.0, 0.0003, 1.0, 0.002])  # The ones multiply the scan's own figures.
LIDAR_DISTORTION = np.array([0.005, 0.0003, 0.0003, 0.005])
NEAREST = 0.1  # m; closer than this, bearing is no worse


class Sensor(NamedTuple):
    first_state: int
    """Where the values of `SENSOR_PRIORS` begin in the state."""
    first_level: int
    """Where its levels begin: `NOISES`, then those of a standstill."""
    sweep: float
    """The seconds from first to last beam, as its scans declare them."""
    is_lidar: bool
    stamps_last_beam: bool
    """The first scan arrived too soon after its stamp for that to be the first beam's."""
    clutter: float = 1.0
    """How many observations in a scan usually match nothing."""
    matches: float = 0.0
    """How many usually match."""


def declared_sweep(observations: Observations) -> float:
    if observations.outlines is None:
        return 0.0
    scan = observations.outlines.scan
    return scan.time_increment * (len(scan.ranges) - 1)


def nominal_variances(observations: Observations) -> tuple[Floats, Floats]:
    """Return the (PARTS, n, 2) variances in range and bearing, of noise and of distortion."""
    squares = np.maximum(observations.ranges, NEAREST) ** 2
    shapes = np.zeros((len(PARTS), len(squares), 2))
    shapes[0, :, 0] = shapes[2, :, 1] = 1.0
    shapes[1, :, 0] = squares
    shapes[3, :, 1] = 1 / squares
    if observations.outlines is None:
        return shapes * DETECTOR_NOISE[:, None, None] ** 2, shapes * DETECTOR_DISTORTION[
            :, None, None
        ] ** 2
    noise = shapes * LIDAR_NOISE[:, None, None] ** 2
    noise[::2] *= observations.outlines.noise**2
    return noise, shapes * LIDAR_DISTORTION[:, None, None] ** 2
