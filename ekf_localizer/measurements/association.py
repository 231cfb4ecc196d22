"""Which landmark each observed point is. A wrong match is worse than none.

Sets of pairings that agree on a pose compete with one another, and with clutter.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, Integers, as_complex, identity
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.measurements.joint import Pairings
from ekf_localizer.measurements.posts import Constellation
from ekf_localizer.readings import UNMATCHED

MARGIN = 3.0  # the log-odds by which a set must beat clutter and every rival
MOST_SEEDS = 40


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
        places = as_complex(base.transform(constellation.points))
        landmarks, named = known.neighbours(places.tolist()), constellation.named
        landmarks[named >= 0] = UNMATCHED
        landmarks[:, 0] = np.maximum(landmarks[:, 0], named)
        rows = np.arange(len(places))[:, None]
        allowed = constellation.could_be(rows, landmarks, base.yaw, known)
        targets = constellation.targets(landmarks, np.array(base), known)
        variances = known.variances[landmarks] + map_variance
        return cls(constellation, clutter, np.where(allowed, landmarks, -1), targets, variances)

    def pair_up(self, pose_covariance: Floats) -> Pairings:
        """Return those within the gate, for this covariance of the pose in its own frame."""
        (points, drift, noise, *_), clutter, landmarks, targets, variances = self
        prior = identity(3 + drift.shape[2]).copy()
        prior[:3, :3] = pose_covariance
        pairings = Pairings(landmarks.size, prior)
        pairings.pair_up(points, drift, noise, clutter, landmarks, targets, variances)
        return pairings

    def associate(self, pose_covariance: Floats, margin: float = MARGIN) -> Association:
        """Grow a set from each promising pairing, and keep what all the good sets agree on."""
        pairings, matches = self.pair_up(pose_covariance), np.full(len(self.clutter), UNMATCHED)
        count = pairings.count
        seeds = (-np.asarray(pairings.scores)[:count]).argsort()
        is_placed, sets = np.zeros(count, bool), list[tuple[float, float, Booleans]]()
        while len(seeds) and len(sets) < MOST_SEEDS:
            members = np.empty(count, np.int64)
            sets.append((pairings.grow(seeds[:1], members), pairings.information, members > 0))
            is_placed |= sets[-1][2]
            seeds = seeds[1:][~is_placed[seeds[1:]]]
        best, information, agreed = max(sets, key=lambda each: each[0], default=(0, 0, is_placed))
        # A set that hardly moves the pose can do little harm, and need only beat clutter.
        if best <= margin * min(information / MARGIN, 1.0):
            return Association(matches, max(best, 0.0))
        for evidence, _, is_member in sets:
            agreed = agreed & is_member if evidence > best - MARGIN else agreed
        rows = np.asarray(pairings.observations)[:count][agreed]
        matches[rows] = np.asarray(pairings.landmarks)[:count][agreed]
        return Association(matches, best)


def clutter_density(count: float, ranges: Floats, reach: float) -> Floats:
    """Return the things in a m² at these ranges, if `count` lie evenly over a half turn."""
    return count / (math.pi * reach * ranges)


def in_own_frame(covariance: Floats, yaw: float) -> Floats:
    """Return a pose's covariance along and across its heading; with -yaw, turn it back."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    turn = np.array(((cos, sin, 0.0), (-sin, cos, 0.0), (0.0, 0.0, 1.0)))
    turned: Floats = turn.dot(covariance).dot(turn.T)
    return turned
