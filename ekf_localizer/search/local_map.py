"""A small Kalman filter over where the spots lie about the base, and over the odometry's errors.

Odometry is not calibrated before the first pose, and a few metres of it would blur the
constellation. A spot that stays in view shows how the base really moves.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.filtering.kalman import Gaussian, propagate, update
from ekf_localizer.geometry import Pose
from ekf_localizer.search.spots import (
    GATE,
    ODOMETRY_DRIFTS,
    Spots,
    perpendicular,
    squared_distances,
)

# Speed scale, crab angle in rad, turn scale, turn bias in rad/s, and latency in s.
ERROR_STDS = np.array([0.05, 0.04, 0.2, 0.01, 0.1])
ERRORS = len(ERROR_STDS)
SLIP_VARIANCE = 0.02**2  # m² for each metre driven
WANDER_VARIANCE = 0.004**2  # rad² for each metre driven
TURN_VARIANCE = 0.02**2  # rad² for each radian turned
SIGHTING_STD, SIGHTING_STD_PER_METRE = 0.025, 0.004  # m, besides what a scan says of its own noise
NEW = -1


class LocalMap:
    """The state is the odometry's errors, then x and y of each spot in the base frame."""

    def __init__(self) -> None:
        self._belief = Gaussian(np.zeros(ERRORS), np.diag(ERROR_STDS**2))

    @property
    def points(self) -> Floats:
        return self._belief.mean[ERRORS:].reshape(-1, 2)

    @property
    def variances(self) -> Floats:
        """Of each spot, summed over x and y."""
        variances: Floats = self._belief.covariance.diagonal()[ERRORS:].reshape(-1, 2).sum(axis=1)
        return variances

    def move(self, step: Pose, duration: float, velocity_change: Floats) -> None:
        """Follow the base through a `step` that odometry reported."""
        (mean, covariance), (ahead, left, turn) = self._belief, step
        distance = math.hypot(ahead, left)
        by_errors = np.array(
            [
                [ahead, -left, 0, 0, -velocity_change[0]],
                [left, ahead, 0, 0, 0],
                [0, 0, turn, duration, -velocity_change[1]],
            ]
        )
        true_step = Pose(*(step + by_errors @ mean[:ERRORS]).tolist())
        points = true_step.inverse().transform(self.points)
        rotation = Pose(yaw=true_step.yaw).transform(np.eye(2))
        by_step = np.zeros((len(mean), 3))
        by_step[ERRORS:, :2] = np.tile(-rotation, (len(points), 1))
        by_step[ERRORS:, 2] = -perpendicular(points).ravel()
        jacobian = np.eye(len(mean))
        jacobian[ERRORS:, ERRORS:] = _block_diagonal(np.tile(rotation, (len(points), 1, 1)))
        jacobian[:, :ERRORS] += by_step @ by_errors
        slip, wander = SLIP_VARIANCE * distance, WANDER_VARIANCE * distance
        noise = by_step * (slip, slip, wander + TURN_VARIANCE * abs(turn)) @ by_step.T
        moved = np.concatenate([mean[:ERRORS], points.ravel()])
        self._belief = Gaussian(moved, propagate(covariance, jacobian, noise))

    def correct(self, seen: Spots, same: Booleans) -> Integers:
        """Fuse the sightings that plainly repeat a spot. Return that spot for each, or `NEW`."""
        rows, spots = np.nonzero(same & (same.sum(axis=0) == 1) & (same.sum(axis=1) == 1)[:, None])
        noise = _sighting_noise(seen)[rows]
        states = _states(spots)
        spread = self._belief.covariance[states[:, :, None], states[:, None, :]] + noise
        still = squared_distances(seen.points[rows] - self.points[spots], spread)[0] < GATE
        before = np.full(len(seen), NEW)
        before[rows[still]] = spots[still]
        if still.any():
            jacobian = np.eye(len(self._belief.mean))[states[still].ravel()]
            measured = seen.points[rows[still]].ravel()
            self._belief = update(
                self._belief,
                lambda mean: (measured - jacobian @ mean, jacobian),
                _block_diagonal(noise[still]),
            ).posterior
        return before

    def placed(self, spots: Spots, rows: Integers) -> Spots:
        """Return some of the spots where they are believed to lie.

        The largest components of their joint covariance become drifts, and the rest noise.
        """
        states, points = _states(rows).ravel(), self.points[rows]
        variances, directions = np.linalg.eigh(self._belief.covariance[np.ix_(states, states)])
        components = directions * np.sqrt(variances.clip(0))
        components = components[:, ::-1].reshape(len(rows), 2, len(states))
        largest, rest = components[:, :, :ODOMETRY_DRIFTS], components[:, :, ODOMETRY_DRIFTS:]
        drift = np.zeros_like(spots.drift[rows])
        drift[:, :, : largest.shape[2]] = largest
        return replace(
            spots[rows], points=points, drift=drift, noise=rest @ rest.transpose(0, 2, 1)
        )

    def keep(self, spots: Spots, before: Integers) -> None:
        """Hold just these spots from now on. `before` is each one's row so far, or `NEW`."""
        new = before == NEW
        known = np.concatenate([np.ones(ERRORS, bool), ~new.repeat(2)])
        sources = np.concatenate([np.arange(ERRORS), _states(before[~new]).ravel()])
        mean, covariance = np.zeros(len(known)), np.zeros((len(known), len(known)))
        mean[known], mean[~known] = self._belief.mean[sources], spots.points[new].ravel()
        covariance[np.ix_(known, known)] = self._belief.covariance[np.ix_(sources, sources)]
        covariance[np.ix_(~known, ~known)] = _block_diagonal(_sighting_noise(spots)[new])
        self._belief = Gaussian(mean, covariance)


def _states(rows: Integers) -> Integers:
    """Return the (n, 2) places in the state of some spots."""
    return ERRORS + 2 * rows[:, None] + np.arange(2)


def _sighting_noise(spots: Spots) -> Floats:
    variances = SIGHTING_STD**2 + (SIGHTING_STD_PER_METRE * spots.ranges) ** 2
    return spots.noise + variances[:, None, None] * np.eye(2)


def _block_diagonal(blocks: Floats) -> Floats:
    matrix: Floats = np.einsum("nij,nm->nimj", blocks, np.eye(len(blocks)))
    return matrix.reshape(2 * len(blocks), 2 * len(blocks))
