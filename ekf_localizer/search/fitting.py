"""Fits many candidate poses to the spots at once, and weighs each against chance.

A candidate's evidence is the log of a Bayes factor: the spots are landmarks of this map, seen
from somewhere on it, against spots strewn at random as densely as the landmarks are. A chance
fit reaches evidence E with a probability below exp(-E), however large the map.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.geometry import wrap
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.measurements.likeness import looks_like
from ekf_localizer.readings import UNMATCHED
from ekf_localizer.search.spots import (
    ANY_LANDMARK,
    GATE,
    Spots,
    perpendicular,
    squared_distances,
)

NOISE_LEVELS = np.array([0.012, 0.035, 0.1])
"""m. How well sensor and map agree is not known yet, so every pose is fitted at each of these."""
NOISE_DOUBLING_RANGE = 25.0  # m
ROUNDS = 3
LEAST_GAIN = 1.0  # A match that adds less evidence than this is as likely to mislead the fit.
ID_TRUST = 30.0  # How much less often than at random an id of this map turns up elsewhere.
DENSITY_NEIGHBOURS = 6


class Candidates(NamedTuple):
    """One row for each pose of the base in the map."""

    poses: Floats
    covariances: Floats
    matches: Integers
    """(candidates, spots): a landmark's index, or `UNMATCHED`."""
    evidence: Floats
    most_matches: Integers
    """How many spots it explains at the most lenient noise level."""
    areas: Floats
    """m² of the map, as the density of landmarks about the pose suggests."""

    def where(self, rows: Booleans) -> Candidates:
        return Candidates._make(column[rows] for column in self)

    @classmethod
    def none(cls, spots: int) -> Candidates:
        matches, counts = np.zeros((0, spots), np.int64), np.zeros(0, np.int64)
        return cls(np.zeros((0, 3)), np.zeros((0, 3, 3)), matches, np.zeros(0), counts, np.zeros(0))


def turned(vectors: Floats, yaws: Floats) -> Floats:
    """Return (..., n, 2) vectors, each set turned by its own of (...) yaws."""
    yaws = yaws[..., None, None]
    return np.cos(yaws) * vectors + np.sin(yaws) * perpendicular(vectors)


class Fitter:
    """Weighted least squares over the pose and the shared errors.

    Residuals are taken in the base frame, where the Jacobian is the same for every candidate.
    Inside, arrays are indexed by noise level, candidate and spot.
    """

    def __init__(self, spots: Spots, landmark_map: LandmarkMap) -> None:
        self.spots, self.map = spots, landmark_map
        count, self._unknowns = len(spots), 3 + spots.drift.shape[2]
        shift, swing = np.tile(np.eye(2), (count, 1, 1)), perpendicular(spots.points)[:, :, None]
        self.jacobians = np.concatenate([shift, swing, spots.drift], axis=2)
        levels = NOISE_LEVELS[:, None] ** 2 * (1 + 3 * (spots.ranges / NOISE_DOUBLING_RANGE) ** 2)
        self.noise = spots.noise + levels[:, :, None, None] * np.eye(2)
        self._weighted = np.linalg.inv(self.noise) @ self.jacobians
        self._information = self.jacobians.transpose(0, 2, 1) @ self._weighted
        self._prior = np.diag([1e-6] * 3 + [1.0] * (self._unknowns - 3))
        products = np.einsum("nia,njb->abnij", self.jacobians, self.jacobians)
        self._spread_per_covariance = products.reshape(self._unknowns**2, -1)

    def fit(self, poses: Floats, matches: Integers) -> Candidates:
        """Grow each rough pose, with the matches that gave it, into a full candidate."""
        densities = self._densities(poses)
        named = self.spots.named != ANY_LANDMARK
        chance = densities[:, None] * np.where(named, 1 / (ID_TRUST * len(self.map)), 1)
        states = np.zeros((len(NOISE_LEVELS), len(poses), self._unknowns))
        states[..., :3] = poses
        matches = np.tile(matches, (len(NOISE_LEVELS), 1, 1))
        for _ in range(ROUNDS):
            states, covariances = self._solve(states, matches)
            matches = self._associate(states, covariances, chance)
        states, covariances = self._solve(states, matches)
        areas = len(self.map) / densities
        evidence = self._evidence(states, covariances, matches, chance) - np.log(math.tau * areas)
        best = evidence.argmax(axis=0), np.arange(len(poses))
        poses = states[best][:, :3]
        poses[:, 2] = wrap(poses[:, 2])
        most_matches = (matches != UNMATCHED).sum(axis=2).max(axis=0)
        in_map = _in_map_frame(covariances[best], poses[:, 2])
        return Candidates(poses, in_map, matches[best], evidence[best], most_matches, areas)

    def loosest_spread(self, matched: Booleans) -> Floats:
        """Return the (n, 2, 2) covariance of every residual once the `matched` spots are fitted."""
        spread: Floats = self._spread(self._loosest(matched)) + self.noise[-1]
        return spread

    def loosest_covariance(self, matched: Booleans, yaw: float) -> Floats:
        """Return a pose's covariance if the sensor is as poor as any. A few spots cannot tell."""
        covariance: Floats = _in_map_frame(self._loosest(matched)[None], np.array([yaw]))[0]
        return covariance

    def could_be(self, rows: Integers, landmarks: Integers, yaws: Floats) -> Booleans:
        """Return whether the spots in `rows` look like `landmarks`; the three broadcast."""
        spots, known = self.spots, self.map
        named, sights = spots.named[rows], spots.sights[rows]
        sight_yaws = np.arctan2(sights[..., 1], sights[..., 0]) + yaws
        alike = looks_like(known, landmarks, spots.radius_limits[rows], sight_yaws)
        alike &= ~spots.reflective[rows] | (known.reflective[landmarks] != 0)
        return np.where(named == ANY_LANDMARK, alike, named == landmarks)

    def nearest(self, rows: Integers, places: Floats, reach: float) -> Integers:
        """Return the landmark that each spot names, or else the nearest to its place in the map.

        Where there is none in `reach` the answer is arbitrary, and fails the caller's gate.
        """
        _, nearest = self.map.tree.query(places, distance_upper_bound=reach)
        named = self.spots.named[rows]
        return np.where(named == ANY_LANDMARK, np.minimum(nearest, len(self.map) - 1), named)

    def _loosest(self, matched: Booleans) -> Floats:
        return np.linalg.inv(self._information[-1, matched].sum(axis=0) + self._prior)

    def _densities(self, poses: Floats) -> Floats:
        """Return the landmarks for each m² about the middle of the spots."""
        neighbours = min(DENSITY_NEIGHBOURS, len(self.map) - 1)
        middles = turned(self.spots.points.mean(axis=0)[None], poses[:, 2])[:, 0] + poses[:, :2]
        central = self.map.positions[self.map.tree.query(middles)[1]]
        reach = self.map.tree.query(central, [neighbours + 1])[0][:, 0]
        densities: Floats = neighbours / (math.pi * np.maximum(reach, NOISE_LEVELS[-1]) ** 2)
        return densities

    def _points(self, states: Floats) -> Floats:
        shifts = states[..., 3:] @ self.spots.drift.reshape(-1, self._unknowns - 3).T
        points: Floats = self.spots.points + shifts.reshape(*states.shape[:2], -1, 2)
        return points

    def _residuals(self, states: Floats, landmarks: Integers) -> Floats:
        spots = self.spots
        expected = turned(self.map.positions[landmarks] - states[..., None, :2], -states[..., 2])
        larger = np.nan_to_num(self.map.depths[landmarks] - spots.radii)
        farther = larger * (spots.range_per_radius / spots.ranges)
        residuals: Floats = expected - self._points(states) - farther[..., None] * spots.sights
        return residuals

    def _spread(self, covariances: Floats) -> Floats:
        """Return J P Jᵀ for every spot, as one product."""
        batch = covariances.shape[:-2]
        spread: Floats = covariances.reshape(*batch, -1) @ self._spread_per_covariance
        return spread.reshape(*batch, -1, 2, 2)

    def _solve(self, states: Floats, matches: Integers) -> tuple[Floats, Floats]:
        """Take one Gauss-Newton step. The covariances are in the base frame."""
        (levels, count, size), matched = states.shape, (matches != UNMATCHED).astype(float)
        information = matched @ self._information.reshape(levels, -1, size * size)
        covariances = np.linalg.inv(information.reshape(levels, count, size, size) + self._prior)
        residuals = self._residuals(states, matches) * matched[..., None]
        pull = residuals.reshape(levels, count, -1) @ self._weighted.reshape(levels, -1, size)
        pull[..., 3:] -= states[..., 3:]
        steps = (covariances @ pull[..., None])[..., 0]
        steps[..., :2] = turned(steps[..., None, :2], states[..., 2])[..., 0, :]
        return states + steps, covariances

    def _associate(self, states: Floats, covariances: Floats, chance: Floats) -> Integers:
        rows, yaws = np.arange(len(self.spots)), states[..., 2]
        places = turned(self._points(states), yaws) + states[..., None, :2]
        landmarks = self.nearest(rows, places, np.inf)
        spread = self._spread(covariances) + self.noise[:, None]
        squares, determinants = squared_distances(self._residuals(states, landmarks), spread)
        gains = -squares / 2 - np.log(math.tau * np.sqrt(determinants) * chance)
        good = (squares < GATE) & (gains > LEAST_GAIN)
        good &= self.could_be(rows, landmarks, yaws[..., None])
        matches = np.where(good, landmarks, UNMATCHED)
        # One to one: a landmark goes to the first spot that fits it, which is the newest.
        taken = np.tril(matches[..., :, None] == matches[..., None, :], -1).any(axis=-1)
        return np.where(taken, UNMATCHED, matches)

    def _evidence(
        self, states: Floats, covariances: Floats, matches: Integers, chance: Floats
    ) -> Floats:
        """Return the log Bayes factor, by Laplace's method, but for the prior of the pose."""
        matched = matches != UNMATCHED
        counts = matched.sum(axis=2)
        residuals = self._residuals(states, matches)
        squares, determinants = squared_distances(residuals, self.noise[:, None])
        gains = -squares / 2 - np.log(math.tau * np.sqrt(determinants) * chance)
        fit = (gains * matched).sum(axis=2) - np.square(states[..., 3:]).sum(axis=2) / 2
        freedom = (np.linalg.slogdet(covariances)[1] + 3 * math.log(math.tau)) / 2
        clutter = betaln(counts + 1, len(self.spots) - counts + 1)  # Any share is as likely.
        return np.where(counts < 2, -np.inf, fit + freedom + clutter - math.log(len(NOISE_LEVELS)))


def _in_map_frame(covariances: Floats, yaws: Floats) -> Floats:
    rotations = np.tile(np.eye(3), (len(yaws), 1, 1))
    rotations[:, :2, :2] = turned(np.eye(2), yaws)
    return rotations.transpose(0, 2, 1) @ covariances[:, :3, :3] @ rotations
