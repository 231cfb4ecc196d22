"""Observed landmarks in the base frame, with what is doubtful about where each lies."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.visibility import Velocity
from ekf_localizer.readings import NO_ID, Observations

ANY_LANDMARK = -1

# The errors that all spots share, none of which is calibrated before the first pose.
SHARED_ERRORS = SPEED_SCALE, CRAB, TURN_SCALE, TURN_BIAS, LATENCY, SKEW = range(6)
SPEED_SCALE_STD = 0.05
CRAB_STD = 0.04  # rad
TURN_SCALE_STD = 0.15
TURN_BIAS_STD = 0.01  # rad/s
LATENCY_STD = 0.1  # s
SKEW_STD = 0.08  # s over a sweep: drivers misstate the order and the timing of their beams.
SLIP_VARIANCE = 0.02**2  # m² for each metre driven
WANDER_VARIANCE = 0.004**2  # rad² for each metre driven
TURN_VARIANCE = 0.02**2  # rad² for each radian turned


def perpendicular(vectors: Floats) -> Floats:
    """Return (..., 2) vectors turned left by a right angle."""
    return vectors[..., ::-1] * (-1.0, 1.0)


def outer(vectors: Floats) -> Floats:
    """Return v vᵀ for each of (n, 2) vectors."""
    return vectors[:, :, None] * vectors[:, None, :]


@dataclass(frozen=True)
class Spots:
    """One row for each thing seen. Its true place is `point + drift @ errors + noise`."""

    points: Floats
    drift: Floats
    """(n, 2, 6): how far one standard deviation of each shared error moves it."""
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
        flow = velocity.yaw_rate * perpendicular(points) + (velocity.speed, 0.0)
        drift = np.zeros((count, 2, len(SHARED_ERRORS)))
        drift[:, :, LATENCY] = LATENCY_STD * flow
        noise = np.zeros((count, 2, 2))
        if outlines is not None:
            noise += outer(sights * (outlines.noise[:, :1] / observations.ranges[:, None]))
            noise += outer(perpendicular(sights) * outlines.noise[:, 1:])
            if outlines.scan.time_increment:
                drift[:, :, SKEW] = SKEW_STD * flow * (outlines.sweep_fractions[:, None] - 0.5)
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

    def __getitem__(self, rows: Integers | Booleans) -> Spots:
        return Spots(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __add__(self, other: Spots) -> Spots:
        names = (field.name for field in fields(self))
        return Spots(*(np.concatenate([getattr(self, n), getattr(other, n)]) for n in names))

    @property
    def ranges(self) -> Floats:
        return np.hypot(self.sights[:, 0], self.sights[:, 1])

    def after(self, step: Pose, duration: float) -> Spots:
        """Return the same spots from where odometry says that the base went in `duration`."""
        turn_back = Pose(yaw=-step.yaw)
        rotation = turn_back.transform(np.eye(2)).T
        points, travel = step.inverse().transform(self.points), rotation @ step[:2]
        swing = perpendicular(points + travel / 2)  # A wrong turn pivots about mid-step.
        drift = rotation @ self.drift
        drift[:, :, SPEED_SCALE] += SPEED_SCALE_STD * travel
        drift[:, :, CRAB] += CRAB_STD * perpendicular(travel)
        drift[:, :, TURN_SCALE] += TURN_SCALE_STD * step.yaw * swing
        drift[:, :, TURN_BIAS] += TURN_BIAS_STD * duration * swing
        distance = float(np.hypot(*travel))
        noise = rotation @ self.noise @ rotation.T + SLIP_VARIANCE * distance * np.eye(2)
        noise += (WANDER_VARIANCE * distance + TURN_VARIANCE * abs(step.yaw)) * outer(swing)
        sights, ages = turn_back.transform(self.sights), self.ages + duration
        return replace(self, points=points, drift=drift, noise=noise, sights=sights, ages=ages)
