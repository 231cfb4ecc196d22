"""Fits candidate poses to a constellation, and weighs each against chance.

A candidate's evidence is the log of a Bayes factor: the points are landmarks of this map, seen
from somewhere on it, against points strewn at random as densely as the landmarks are. A chance
fit reaches evidence E with a probability below exp(-E), however large the map.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from ekf_localizer.arrays import Booleans, Floats, Integers, as_complex, as_pairs
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.measurements.association import Likeness, in_own_frame
from ekf_localizer.measurements.constellation import Constellation
from ekf_localizer.measurements.joint import Pairings
from ekf_localizer.readings import UNMATCHED

NOISE_LEVELS = np.array([0.012, 0.035, 0.1])
"""m. How well sensor and map agree is not known yet, so every pose is fitted at each of these."""
NOISE_DOUBLING_RANGE = 25.0  # m
WORST_DRIFT = 4.0  # times that of a short drive's noise levels, which have yet to meet a skid
ROUGHNESS = np.array([3.0, 3.0, 1.0])  # m, m, rad: so wide that where a fit starts does not count
CANDIDATES = 3  # landmarks for each point
ID_TRUST = 30.0  # How much less often than at random an id of this map turns up elsewhere.
DENSITY_NEIGHBOURS = 6


class Candidates(NamedTuple):
    """One row for each pose of the base in the map."""

    poses: Floats
    covariances: Floats
    matches: Integers
    """(candidates, points): a landmark's index, or `UNMATCHED`."""
    evidence: Floats
    most_matches: Integers
    """How many points it explains at the most lenient noise level."""
    areas: Floats
    """m² of the map, as the density of landmarks about the pose suggests."""

    def where(self, rows: Booleans) -> Candidates:
        return Candidates._make(column[rows] for column in self)

    @classmethod
    def none(cls, points: int) -> Candidates:
        matches, counts = np.zeros((0, points), np.int64), np.zeros(0, np.int64)
        return cls(np.zeros((0, 3)), np.zeros((0, 3, 3)), matches, np.zeros(0), counts, np.zeros(0))


def turned(vectors: Floats, yaws: Floats) -> Floats:
    """Return (..., n, 2) vectors, each set turned by its own of (...) yaws."""
    return as_pairs(as_complex(vectors) * np.exp(1j * yaws)[..., None])


class Fitter:
    """Grows rough poses into full candidates, with the matcher that tracking uses."""

    def __init__(self, constellation: Constellation, landmark_map: LandmarkMap) -> None:
        self.constellation, self.map = constellation, landmark_map
        points, drift, own_noise, *_ = constellation
        doubling = 1 + 3 * (constellation.ranges / NOISE_DOUBLING_RANGE) ** 2
        self._levels = NOISE_LEVELS[:, None, None] ** 2 * doubling[:, None]
        self.loosest_noise = own_noise + self._levels[-1, :, :, None] * np.eye(2)
        swing = as_pairs(1j * as_complex(points))[:, :, None]
        self._jacobians = np.concatenate([np.tile(np.eye(2), (len(points), 1, 1)), swing, drift], 2)
        self._prior = np.diag([*ROUGHNESS**2, *[1.0] * drift.shape[2]])
        self._pairings = Pairings(CANDIDATES * len(points), self._prior[:3, :3], drift.shape[2])
        self._likeness = Likeness(constellation, landmark_map)

    def fit(self, poses: Floats, matches: Integers) -> Candidates:
        """Return each pose at its best noise level, grown from the matches that gave it."""
        constellation, rows = self.constellation, np.arange(self.constellation.size)[:, None]
        places = turned(constellation.points, poses[:, 2]) + poses[:, None, :2]
        landmarks = np.minimum(self.map.tree.query(places, CANDIDATES)[1], len(self.map) - 1)
        given = np.where(constellation.named < 0, matches, constellation.named)[..., None]
        is_given = (landmarks == given).any(axis=2, keepdims=True) | (given < 0)
        landmarks[..., -1:] = np.where(is_given, landmarks[..., -1:], given)
        landmarks[self._is_dull(rows, landmarks)] = UNMATCHED
        densities = self._densities(poses)
        rarity = np.where(constellation.named < 0, 1.0, 1 / (ID_TRUST * len(self.map)))
        fits = [
            self._grow(Pose(*pose), density, density * rarity, *rest)
            for pose, density, *rest in zip(
                poses.tolist(), densities, matches, landmarks, strict=True
            )
        ]
        return Candidates._make(map(np.array, zip(*fits, strict=True)))

    def fit_about(self, pose: Floats) -> Candidates:
        """Return the candidate that grows from the points that this pose puts on landmarks."""
        places = turned(self.constellation.points, pose[2:])[0] + pose[:2]
        gaps, nearest = self.map.tree.query(places)
        return self.fit(pose[None], np.where(gaps < 3 * NOISE_LEVELS[-1], nearest, UNMATCHED)[None])

    def loosest_spread(self, matched: Booleans) -> Floats:
        """Return the (n, 2, 2) covariance of every residual once the `matched` ones are fitted."""
        spread = self._jacobians @ self._loosest(matched, 1.0) @ self._jacobians.swapaxes(1, 2)
        return np.asarray(spread + self.loosest_noise, np.float64)

    def loosest_covariance(self, matched: Booleans, yaw: float) -> Floats:
        """Return a pose's covariance if sensor and odometry are poor. A few points cannot tell."""
        return in_own_frame(self._loosest(matched, WORST_DRIFT)[:3, :3], -yaw)

    def could_be(self, rows: Integers, landmarks: Integers, yaws: Floats) -> Booleans:
        """Tell for each row of `landmarks` whether these points could be those, at its yaw."""
        is_dull = self._is_dull(rows, landmarks).any(axis=1)
        return self._likeness.all_could_be(rows, landmarks, yaws) & ~is_dull

    def _is_dull(self, rows: Integers, landmarks: Integers) -> Booleans:
        """Be stricter than tracking: what reflects is no landmark that the map calls dull."""
        is_dull: Booleans = self.map.reflective[landmarks] == 0
        return is_dull & self.constellation.reflective[rows]

    def _grow(
        self,
        rough: Pose,
        density: float,
        chance: Floats,
        seeds: Integers,
        landmarks: Integers,
    ) -> tuple[Pose, Floats, Integers, float, int, float]:
        """Return one row of `Candidates`."""
        (points, drift, noise, *_), pairings, fits = self.constellation, self._pairings, []
        targets = self._likeness.expect(rough, landmarks, 0.0)
        for level in self._levels:
            variances = targets[:, :, 2] + level
            pairings.pair_up(points, drift, noise, chance, landmarks, targets, variances)
            rows = np.asarray(pairings.observations)[: pairings.count]
            paired, members = np.asarray(pairings.landmarks)[: pairings.count], np.empty_like(rows)
            evidence = pairings.grow((seeds[rows] == paired).nonzero()[0], members)
            matches, count = np.full(len(points), UNMATCHED), int(members.sum())
            matches[rows[members > 0]] = paired[members > 0]
            evidence += betaln(count + 1, len(points) - count + 1)  # Any share of clutter will do.
            errors = np.array(pairings.mean[:3]), np.array(pairings.covariance[:3, :3])
            fits.append((evidence if count > 1 else -math.inf, count, matches, *errors))
        evidence, _, matches, (ahead, left, turn), covariance = max(fits, key=lambda fit: fit[0])
        shift, area = complex(ahead, left) / complex(1, -turn / 2), len(self.map) / density
        pose = rough.compose(Pose(shift.real, shift.imag, 2 * math.atan(turn / 2)))
        # From the rough pose's prior to one that is even over the map, and over the noise levels.
        evidence += math.log(math.sqrt(math.tau) * ROUGHNESS.prod() / (area * len(fits)))
        most_matches = max(fit[1] for fit in fits)
        return pose, in_own_frame(covariance, -rough.yaw), matches, evidence, most_matches, area

    def _loosest(self, matched: Booleans, drift: float) -> Floats:
        jacobians = self._jacobians[matched]
        jacobians[:, :, 3:] *= drift
        each = jacobians.swapaxes(1, 2) @ np.linalg.solve(self.loosest_noise[matched], jacobians)
        return np.linalg.inv(each.sum(axis=0) + np.linalg.inv(self._prior))

    def _densities(self, poses: Floats) -> Floats:
        """Return the landmarks for each m² about the middle of the points."""
        neighbours = min(DENSITY_NEIGHBOURS, len(self.map) - 1)
        middle = self.constellation.points.mean(axis=0)[None]
        middles = turned(middle, poses[:, 2])[:, 0] + poses[:, :2]
        central = self.map.positions[self.map.tree.query(middles)[1]]
        reach = self.map.tree.query(central, [neighbours + 1])[0][:, 0]
        densities: Floats = neighbours / (math.pi * np.maximum(reach, NOISE_LEVELS[-1]) ** 2)
        return densities
