"""Posts and strips: landmarks that are seen as one point, their centre."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Booleans, Complexes, Floats, Integers, as_complex, as_pairs
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.motion.bicycle import Motion
from ekf_localizer.readings import UNMATCHED, Observations

# Each kind of error has two parts in range and two in bearing: one constant, one that depends on
# distance. A `noise` is new in every scan; a `distortion` lasts until the viewpoint changes.
PARTS = ("range", "far_range", "bearing", "near_bearing")
NOISES = tuple(f"{part}_{kind}" for kind in ("noise", "distortion") for part in PARTS)

# Standard deviations of the parts, in m, m per m, rad, and m sideways.
DETECTOR_NOISE = (0.02, 0.005, 0.006, 0.015)
DETECTOR_DISTORTION = (0.015, 0.006, 0.003, 0.02)
LIDAR_NOISE = (1.0, 0.0002, 1.0, 0.001)  # The ones multiply the scan's own figures.
LIDAR_DISTORTION = (0.002, 0.00015, 0.00015, 0.002)
CLOSE_UP = 0.1  # m; closer than this, a bearing is no worse
GRAZING = 0.2  # Cosine by which a strip may face away and still be seen.

_POWERS = np.array([0.0, 2.0, 0.0, -2.0])[:, None, None]
_AXES = np.array([[1.0, 0.0], [1.0, 0.0], [0.0, 1.0], [0.0, 1.0]])[:, None]
_DETECTOR = np.square([DETECTOR_NOISE, DETECTOR_DISTORTION])[..., None, None] * _AXES
_LIDAR = np.square([LIDAR_NOISE, LIDAR_DISTORTION])[..., None, None] * _AXES


def nominal_variances(observations: Observations) -> Floats:
    """Return the (2, PARTS, n, 2) variances of noise and of distortion, in range and bearing."""
    shapes = np.maximum(observations.ranges, CLOSE_UP)[:, None] ** _POWERS
    variances: Floats = (_DETECTOR if observations.outlines is None else _LIDAR) * shapes
    if observations.outlines is not None:
        variances[0, ::2] *= observations.outlines.noise**2
    return variances


def hidden_depths(depths: Floats, radii: Floats, range_per_radius: Floats) -> Floats:
    """Return how much farther centres lie that were placed by `radii`, given their true depths."""
    excess = depths - radii
    return np.where(np.isnan(excess), 0.0, excess * range_per_radius)


def centres(seen: Observations, rows: Integers, depths: Floats) -> Floats:
    """Return the (n, 2) ranges and bearings of some observations, given their landmarks' depths."""
    measured = np.empty((len(rows), 2))
    measured[:, 0], measured[:, 1] = seen.ranges[rows], seen.bearings[rows]
    if (outlines := seen.outlines) is not None:
        measured[:, 0] += hidden_depths(
            depths, outlines.radii[rows], outlines.range_per_radius[rows]
        )
    return measured


class Constellation(NamedTuple):
    """Observed points in the base frame. Each truly lies at `point + drift @ errors + noise`."""

    points: Floats
    drift: Floats
    """(n, 2, d): how far one standard deviation of each shared error moves it."""
    noise: Floats
    """(n, 2, 2) covariance of its own error."""
    sights: Floats
    """(n, 2) from the sensor to it."""
    named: Integers
    """The index of the landmark that its id names, or `UNMATCHED`."""
    radii: Floats
    range_per_radius: Floats
    radius_limits: Floats
    reflective: Booleans
    """These four are as in `Outlines`."""

    @classmethod
    def of(
        cls,
        seen: Observations,
        variances: Floats,
        named: Integers,
        stds: tuple[float, float, float] = (0.0, 0.0, 0.0),
        velocity: Motion = (0.0, 0.0, 0.0),
    ) -> Constellation:
        """Place de-skewed observations, whose ranges and bearings have these (n, 2) variances.

        They share the errors of the range's scale, of its bias and of the sweep time, with `stds`.
        """
        count, outlines, mount = len(seen), seen.outlines, seen.mount
        directions = np.exp(1j * (seen.bearings + mount.yaw))
        sights = directions * np.maximum(seen.ranges, 1e-9)
        points = sights + complex(mount.x, mount.y)
        flow = (1j * velocity[2]) * points + complex(velocity[0], velocity[1])
        drift = np.array([sights, directions, flow * seen.sweep_offsets]).T * stds
        axes = _columns(np.array([directions, 1j * sights]).T * np.sqrt(variances))
        if outlines is None:
            zeros = np.zeros(count)
            shape = zeros, zeros, zeros[:, None] + (0.0, np.inf), zeros > 0
        else:
            shape = (
                outlines.radii,
                outlines.range_per_radius,
                outlines.radius_limits,
                outlines.reflective,
            )
        noise = axes @ axes.swapaxes(1, 2)
        return cls(as_pairs(points), _columns(drift), noise, as_pairs(sights), named, *shape)

    @property
    def size(self) -> int:
        return len(self.points)

    @property
    def ranges(self) -> Floats:
        ranges: Floats = np.hypot(self.sights[:, 0], self.sights[:, 1])
        return ranges

    def take(self, rows: Integers) -> Constellation:
        return Constellation._make(column[rows] for column in self)

    def could_be(
        self, rows: Integers, landmarks: Integers, yaws: Floats | float, known: LandmarkMap
    ) -> Booleans:
        """Tell whether these points could be these landmarks, with the base at these yaws.

        That rules out another id or size, and a strip seen from behind. The arguments broadcast.
        """
        named, sights, limits = self.named[rows], self.sights[rows], self.radius_limits[rows]
        too_small = known.half_sizes[landmarks] < limits[..., 0]
        too_large = known.radii[landmarks] > limits[..., 1]  # A slanted strip looks narrow.
        sight_yaws = np.arctan2(sights[..., 1], sights[..., 0]) + yaws
        from_behind = np.cos(sight_yaws - known.facings[landmarks]) > GRAZING
        alike: Booleans = ~(too_small | too_large | from_behind)
        return np.where(named < 0, alike, named == landmarks)

    def targets(self, landmarks: Integers, poses: Floats, known: LandmarkMap) -> Floats:
        """Return where each point would lie if it were each of its (..., n, c) landmarks.

        The base is at the (..., 3) `poses`.
        """
        x, y, yaws = (poses[..., axis, None, None] for axis in range(3))
        places = (as_complex(known.positions)[landmarks] - (x + 1j * y)) * np.exp(-1j * yaws)
        depths = known.depths[landmarks]
        depths = hidden_depths(depths, self.radii[:, None], self.range_per_radius[:, None])
        return as_pairs(places - depths * (as_complex(self.sights) / self.ranges)[:, None])


def named_landmarks(seen: Observations, known: LandmarkMap) -> Integers:
    """Return the index of the landmark that each observation's id names, or `UNMATCHED`."""
    return np.array([known.index_of_id.get(id_, UNMATCHED) for id_ in seen.ids.tolist()], np.int64)


def _columns(vectors: Complexes) -> Floats:
    """Return (n, k) vectors as the columns of (n, 2, k) matrices."""
    return as_pairs(vectors).swapaxes(1, 2)
