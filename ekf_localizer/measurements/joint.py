"""Sets of pairings that agree on a pose. Compiled; the C types are in the .pxd.

A pairing's residual is linear in the errors that all observations share, the pose's first. Its
score is the log of how much likelier it makes the observation than clutter would, given the
pairings before it. So the scores of a set add up to that set's log Bayes factor.
"""

from math import inf, pi

import cython
import numpy as np

from ekf_localizer.arrays import Floats, Integers

if not cython.compiled:
    from math import log, sqrt

GATE = 18.4  # χ² with two degrees of freedom, at 99.99 %
DEPTH = 4  # pairings that fix the pose well enough to rank all others


class Pairings:
    """Holds up to `room` pairings, whose shared errors have the covariance `prior`."""

    def __init__(self, room: int, prior: Floats) -> None:
        self.count, self.size = 0, len(prior)
        self.observations, self.landmarks = np.empty(room, np.int64), np.empty(room, np.int64)
        self.scores = np.empty(room)
        """Of each pairing by itself."""
        self.mean, self.covariance = np.zeros(self.size), prior.copy()
        self.information = 0.0
        """The log of how much the set narrows the shared errors."""
        self._prior, self._cross = prior, np.empty((2, self.size))
        self._ranks, self._odds = np.empty(room), np.empty(room)
        self._rows = np.empty((room, 2, self.size + 1))
        """Each pairing's Jacobian and then its residual, scaled to noise of unit variance."""

    def pair_up(
        self,
        points: Floats,
        drift: Floats,
        noise: Floats,
        clutter: Floats,
        candidates: Integers,
        targets: Floats,
        variances: Floats,
    ) -> None:
        """Hold those of the (n, c) `candidates` that are not negative and lie within the gate.

        `points` (n, 2) and `targets` (n, c, 2) are in the base frame. A point's error is its
        `drift` (n, 2, d) times the shared errors after the pose, plus its `noise` (n, 2, 2); a
        target's has these `variances`. `clutter` is, at each point, the other things in a m².
        """
        self._reset()
        self.count = 0
        for row in range(candidates.shape[0]):
            for column in range(candidates.shape[1]):
                if candidates[row, column] < 0:
                    continue
                at = self.count
                self.observations[at], self.landmarks[at] = row, candidates[row, column]
                self._lay(at, points[row], drift[row], targets[row, column])
                area = self._whiten(at, noise[row], variances[row, column])
                self._odds[at] = -log(2 * pi * area * clutter[row])
                self.scores[at] = self._score(at)
                self.count += self.scores[at] > -inf

    def grow(self, seeds: Integers, members: Integers) -> float:
        """Mark the seeds, and best first what agrees with them. Return the set's evidence.

        Afterwards `mean` and `covariance` are those of the shared errors, given that set.
        """
        self._reset()
        for at in range(self.count):
            members[at], self._ranks[at] = 0, inf
        total, depth = 0.0, 0
        for index in range(seeds.shape[0]):
            at = seeds[index]
            score = self._score(at)
            if min(score, self._ranks[at]) > -inf:
                self._admit(at, members)
                total += score
        while True:
            at = self._best(depth < DEPTH)
            if at < 0:
                return total
            score = self._score(at)
            if score > 0:
                self._admit(at, members)
                total += score
            self._ranks[at], depth = -inf, depth + 1

    def _reset(self) -> None:
        self.mean[:] = 0.0
        self.covariance[:, :] = self._prior
        self.information = 0.0

    def _lay(self, at: int, point: Floats, drift: Floats, target: Floats) -> None:
        for axis in range(2):
            self._rows[at, axis, axis], self._rows[at, axis, 1 - axis] = 1.0, 0.0
            # With its lever arm to the midpoint, a rotation of any size is linear (Cayley's form).
            self._rows[at, axis, 2] = (axis - 0.5) * (point[1 - axis] + target[1 - axis])
            for error in range(3, self.size):
                self._rows[at, axis, error] = drift[axis, error - 3]
            self._rows[at, axis, self.size] = target[axis] - point[axis]

    def _whiten(self, at: int, noise: Floats, variance: float) -> float:
        """Divide by the noise's Cholesky factor, and return that one's determinant."""
        first = sqrt(noise[0, 0] + variance)
        shared = noise[0, 1] / first
        second = sqrt(max(noise[1, 1] + variance - shared * shared, 1e-12 * first * first))
        for error in range(self.size + 1):
            self._rows[at, 0, error] /= first
            self._rows[at, 1, error] -= shared * self._rows[at, 0, error]
            self._rows[at, 1, error] /= second
        return first * second

    def _score(self, at: int) -> float:
        """Also leave the pairing's innovation, its covariance and P Jᵀ for `_admit`."""
        x, y = self._rows[at, 0, self.size], self._rows[at, 1, self.size]
        xx, xy, yy = 1.0, 0.0, 1.0
        for error in range(self.size):
            with_x, with_y = 0.0, 0.0
            for other in range(self.size):
                with_x += self.covariance[error, other] * self._rows[at, 0, other]
                with_y += self.covariance[error, other] * self._rows[at, 1, other]
            self._cross[0, error], self._cross[1, error] = with_x, with_y
            by_x, by_y = self._rows[at, 0, error], self._rows[at, 1, error]
            x, y = x - by_x * self.mean[error], y - by_y * self.mean[error]
            xx, xy, yy = xx + by_x * with_x, xy + by_x * with_y, yy + by_y * with_y
        self._determinant = determinant = max(xx * yy - xy * xy, 1.0)
        self._x, self._y, self._xx, self._xy, self._yy = x, y, xx, xy, yy
        squared = (yy * x * x - 2 * xy * x * y + xx * y * y) / determinant
        if not squared < GATE:
            return -inf
        score: float = self._odds[at] - (squared + log(determinant)) / 2
        return score

    def _admit(self, at: int, members: Integers) -> None:
        """Take the Kalman step of the pairing that was scored last, and bar its rivals."""
        members[at] = 1
        self.information += log(self._determinant) / 2
        for error in range(self.size):
            with_x, with_y = self._cross[0, error], self._cross[1, error]
            gain_x = (with_x * self._yy - with_y * self._xy) / self._determinant
            gain_y = (with_y * self._xx - with_x * self._xy) / self._determinant
            self.mean[error] += gain_x * self._x + gain_y * self._y
            for other in range(self.size):
                step = gain_x * self._cross[0, other] + gain_y * self._cross[1, other]
                self.covariance[error, other] -= step
        for other in range(self.count):
            shares_observation = self.observations[other] == self.observations[at]
            if shares_observation or self.landmarks[other] == self.landmarks[at]:
                self._ranks[other] = -inf

    def _best(self, afresh: bool) -> int:
        """Return the open pairing with the best positive rank, or -1."""
        best, highest = -1, 0.0
        for at in range(self.count):
            if afresh and self._ranks[at] > -inf:
                self._ranks[at] = self._score(at)
            if self._ranks[at] > highest:
                best, highest = at, self._ranks[at]
        return best
