"""Which landmark each observed point is. A wrong match is worse than none.

Sets of pairings that agree on a pose compete with one another, and with clutter.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, Integers, Motion
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.measurements import posts
from ekf_localizer.measurements.joint import MARGIN, Pairings
from ekf_localizer.readings import Observations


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
        placed, outlines = posts.place(seen, variances, stds, velocity), seen.outlines
        if outlines is None:
            zeros = np.zeros((len(seen), 2))
            limits, is_reflective = zeros + _ANY_RADIUS, np.zeros(len(seen), bool)
            return cls(*placed, named, zeros[:, 0], zeros[:, 1], limits, is_reflective)
        sizes = outlines.radii, outlines.range_per_radius, outlines.radius_limits
        return cls(*placed, named, *sizes, outlines.reflective)

    @property
    def size(self) -> int:
        return len(self.points)

    @property
    def ranges(self) -> Floats:
        ranges: Floats = np.hypot(self.sights[:, 0], self.sights[:, 1])
        return ranges

    def take(self, rows: Integers) -> Constellation:
        return Constellation._make(column[rows] for column in self)


_ANY_RADIUS = np.array([0.0, np.inf])


class Association(NamedTuple):
    matches: Integers
    """For each point, the index of its landmark or `UNMATCHED`."""
    evidence: float
    """The log-odds of the best set against all points being clutter."""


class Candidates(NamedTuple):
    """For each point of a constellation, the landmarks that it may be, as seen from one pose."""

    constellation: Constellation
    clutter: Floats
    """At each point, the things in a m² that are no landmark."""
    landmarks: Integers
    """(n, c), and `UNMATCHED` where there are fewer."""
    targets: Floats
    variances: Floats

    @classmethod
    def around(
        cls,
        constellation: Constellation,
        base: Pose,
        known: LandmarkMap,
        clutter: Floats,
        map_variance: float = 0.0,
    ) -> Candidates:
        """Take the landmarks around each point, or the one that it names."""
        landmarks = known.neighbours(base.transform(constellation.points))
        targets, variances = posts.Likeness(constellation, known).expect(base, landmarks)
        return cls(constellation, clutter, landmarks, targets, variances + map_variance)

    def associate(self, pose_covariance: Floats, margin: float = MARGIN) -> Association:
        """Match the points, for this covariance of the pose in its own frame."""
        (points, drift, noise, *_), clutter, landmarks, targets, variances = self
        pairings = Pairings(landmarks.size, pose_covariance, drift.shape[2])
        pairings.pair_up(points, drift, noise, clutter, landmarks, targets, variances)
        matches = np.empty(len(clutter), np.int64)
        return Association(matches, pairings.agree(matches, margin))


def clutter_density(count: float, ranges: Floats, reach: float) -> Floats:
    """Return the things in a m² at these ranges, if `count` lie evenly over a half turn."""
    return count / (math.pi * reach * ranges)


def in_own_frame(covariance: Floats, yaw: float) -> Floats:
    """Return a pose's covariance along and across its heading; with -yaw, turn it back."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    turn = np.array(((cos, sin, 0.0), (-sin, cos, 0.0), (0.0, 0.0, 1.0)))
    turned: Floats = turn.dot(covariance).dot(turn.T)
    return turned
