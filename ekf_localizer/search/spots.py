"""Observed landmarks in the base frame, with what is doubtful about where each lies."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.measurements.visibility import Velocity
from ekf_localizer.readings import NO_ID, Observations

ANY_LANDMARK = -1

GATE = 11.8  # Chi-square with two degrees of freedom, at 3 σ.

# The errors that spots share: those of the odometry since each was seen, then that of the skew.
ODOMETRY_DRIFTS = 4
NEAREST = 1e-3  # m; a detector may report a point in its own origin.
SKEW_STD = 0.08  # s over a sweep: drivers misstate the order and the timing of their beams.


def perpendicular(vectors: Floats) -> Floats:
    """Return (..., 2) vectors turned left by a right angle."""
    return vectors[..., ::-1] * (-1.0, 1.0)


def outer(vectors: Floats) -> Floats:
    """Return v vᵀ for each of (n, 2) vectors."""
    return vectors[:, :, None] * vectors[:, None, :]


def squared_distances(residuals: Floats, covariances: Floats) -> tuple[Floats, Floats]:
    """Return rᵀ S⁻¹ r and det S, for any number of 2-vectors."""
    x, y = residuals[..., 0], residuals[..., 1]
    xx, xy, yy = covariances[..., 0, 0], covariances[..., 0, 1], covariances[..., 1, 1]
    determinants = xx * yy - xy * xy
    return (yy * x * x - 2 * xy * x * y + xx * y * y) / determinants, determinants


@dataclass(frozen=True)
class Spots:
    """One row for each thing seen. Its true place is `point + drift @ errors + noise`."""

    points: Floats
    drift: Floats
    """(n, 2, ODOMETRY_DRIFTS + 1): how far one standard deviation of each shared error moves it."""
    noise: Floats
    """(n, 2, 2) covariance of its own error."""
    sights: Floats
    """(n, 2) from the sensor to it, when it was last seen."""
    named: Integers
    """The index of the landmark that its id names, or `ANY_LANDMARK`."""
    radii: Floats
    range_per_radius: Floats
    radius_limits: Floats
    reflective: Booleans
    ages: Floats
    """Seconds since it was last seen."""
    sightings: Integers
    serials: Integers
    """Stays the same from one sighting to the next."""

    @classmethod
    def seen(
        cls, observations: Observations, velocity: Velocity, landmark_map: LandmarkMap
    ) -> Spots:
        """Return the spots of one de-skewed scan."""
        count, outlines, mount = len(observations), observations.outlines, observations.mount
        points = mount.transform(observations.points)
        sights = points - mount[:2]
        drift = np.zeros((count, 2, ODOMETRY_DRIFTS + 1))
        noise = np.zeros((count, 2, 2))
        if outlines is not None:
            noise += outer(sights * (outlines.noise[:, :1] / observations.ranges[:, None]))
            noise += outer(perpendicular(sights) * outlines.noise[:, 1:])
            if outlines.scan.time_increment:
                flow = velocity.yaw_rate * perpendicular(points) + (velocity.speed, 0.0)
                drift[:, :, -1] = SKEW_STD * flow * (outlines.sweep_fractions[:, None] - 0.5)
        ids = observations.ids.tolist()
        named = [ANY_LANDMARK if id_ == NO_ID else landmark_map.index_of_id[id_] for id_ in ids]
        return cls(
            points,
            drift,
            noise,
            sights,
            np.array(named, np.int64),
            outlines.radii if outlines else np.zeros(count),
            outlines.range_per_radius if outlines else np.zeros(count),
            outlines.radius_limits if outlines else np.tile((0.0, np.inf), (count, 1)),
            outlines.reflective if outlines else np.zeros(count, bool),
            ages=np.zeros(count),
            sightings=np.ones(count, np.int64),
            serials=np.arange(count),
        )

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: Integers | slice) -> Spots:
        return Spots(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __add__(self, other: Spots) -> Spots:
        names = (field.name for field in fields(self))
        return Spots(*(np.concatenate([getattr(self, n), getattr(other, n)]) for n in names))

    @property
    def ranges(self) -> Floats:
        return np.maximum(np.hypot(self.sights[:, 0], self.sights[:, 1]), NEAREST)
