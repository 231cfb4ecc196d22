# cython: boundscheck=False
"""Sets of pairings that agree on a pose. Compiled.

A pairing's residual is linear in the errors that all observations share, the pose's first. Its
score is the log of how much likelier it makes the observation than clutter would, given the
pairings before it. So the scores of a set add up to that set's log Bayes factor.
"""

import math

import numpy as np

from ekf_localizer.arrays import Floats, Integers

inf, pi = math.inf, math.pi  # as C doubles

GATE = 18.4  # χ² with two degrees of freedom, at 99.99 %
DEPTH = 4  # pairings that fix the pose well enough to rank all others
MARGIN = 3.0  # the log-odds by which a set must beat clutter and every rival
MOST_SEEDS = 40


class Pairings:
    """Holds up to `room` pairings. They share the pose's error, and `drifts` of unit variance."""

    def __init__(self, room: int, pose_covariance: Floats, drifts: int) -> None:
        self.count, self.size, self.information = 0, 3 + drifts, 0.0
        """The last is the log of how much the set narrows the shared errors."""
        self._gate = GATE  # as a C double
        self._make_room(room, pose_covariance)

    def _make_room(self, room: int, pose_covariance: Floats) -> None:
        pairs, values = np.empty((2, room), np.int64), np.empty((3, room))
        self.observations, self.landmarks = pairs[0], pairs[1]
        self._scores, self._ranks, self._odds = values[0], values[1], values[2]
        squares = np.zeros((4, self.size, self.size))
        self._prior, self._cross = squares[0], squares[1]
        self.covariance, self.mean = squares[2], squares[3, 0]
        self._prior[:3, :3] = pose_covariance
        for error in range(3, self.size):
            self._prior[error, error] = 1.0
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
        count, each = candidates.shape[0], candidates.shape[1]
        assert count == points.shape[0] == drift.shape[0] == noise.shape[0] == clutter.shape[0]
        assert count == targets.shape[0] == variances.shape[0] and each == targets.shape[1]
        assert count * each <= self._odds.shape[0] and drift.shape[2] == self.size - 3
        self._reset()
        self.count = 0
        for row in range(candidates.shape[0]):
            for column in range(candidates.shape[1]):
                if candidates[row, column] < 0:
                    continue
                at = self.count
                self.observations[at], self.landmarks[at] = row, candidates[row, column]
                self._lay(at, row, points, drift, targets[row, column, 0], targets[row, column, 1])
                area = self._whiten(at, row, noise, variances[row, column])
                self._odds[at] = 0.0
                self._scores[at] = self._score(at)
                if self._scores[at] > -inf:
                    self._odds[at] = -math.log(2 * pi * area * clutter[row])
                    self._scores[at] += self._odds[at]
                    self.count += 1

    def agree(self, matches: Integers, margin: float) -> float:
        """Grow a set from each promising pairing, and mark what all the good sets agree on.

        Return the evidence of the best. A set that hardly moves the pose can do little harm, and
        need only beat clutter.
        """
        table = np.empty((min(self.count, MOST_SEEDS) + 1, self.count + 1), np.int64)
        evidences: list[float] = []
        best, needed, seeds = -inf, 0.0, table[table.shape[0] - 1, :1]
        while len(evidences) < MOST_SEEDS:
            seeds[0] = _highest(self._scores, self.count, -inf)
            if seeds[0] < 0:
                break
            index = len(evidences)
            members = table[index]
            evidence = self.grow(seeds, members)
            evidences.append(evidence)
            if evidence > best:
                best, needed = evidence, margin * min(self.information / MARGIN, 1.0)
            for at in range(self.count):
                if members[at] or at == seeds[0]:
                    self._scores[at] = -inf
        matches[:] = -1
        for at in range(self.count):
            is_agreed = best > needed
            for index, evidence in enumerate(evidences):
                is_agreed = is_agreed and (table[index, at] > 0 or evidence <= best - MARGIN)
            if is_agreed:
                matches[self.observations[at]] = self.landmarks[at]
        return max(best, 0.0)

    def grow(self, seeds: Integers, members: Integers) -> float:
        """Mark the seeds, and best first what agrees with them. Return the set's evidence.

        Afterwards `mean` and `covariance` are those of the shared errors, given that set.
        """
        assert members.shape[0] >= self.count
        self._reset()
        for at in range(self.count):
            members[at], self._ranks[at] = 0, inf
        total, depth = 0.0, 0
        for index in range(seeds.shape[0]):
            at = seeds[index]
            assert 0 <= at < self.count
            score = self._score(at)
            if min(score, self._ranks[at]) > -inf:
                self._admit(at, members)
                total += score
        while True:
            for at in range(self.count if depth < DEPTH else 0):
                if self._ranks[at] > -inf:
                    self._ranks[at] = self._score(at)
            at = _highest(self._ranks, self.count, 0.0)
            if at < 0:
                return total
            score = self._score(at)
            if score > 0:
                self._admit(at, members)
                total += score
            self._ranks[at], depth = -inf, depth + 1

    def _reset(self) -> None:
        for error in range(self.size):
            self.mean[error] = 0.0
            for other in range(self.size):
                self.covariance[error, other] = self._prior[error, other]
        self.information = 0.0

    def _lay(self, at: int, row: int, points: Floats, drift: Floats, x: float, y: float) -> None:
        for axis in range(2):
            self._rows[at, axis, axis], self._rows[at, axis, 1 - axis] = 1.0, 0.0
            # With its lever arm to the midpoint, a rotation of any size is linear (Cayley's form).
            self._rows[at, axis, 2] = (axis - 0.5) * (points[row, 1 - axis] + (x if axis else y))
            for error in range(3, self.size):
                self._rows[at, axis, error] = drift[row, axis, error - 3]
            self._rows[at, axis, self.size] = (y if axis else x) - points[row, axis]

    def _whiten(self, at: int, row: int, noise: Floats, variance: float) -> float:
        """Divide by the noise's Cholesky factor, and return that one's determinant."""
        first = math.sqrt(noise[row, 0, 0] + variance)
        shared = noise[row, 0, 1] / first
        second = math.sqrt(max(noise[row, 1, 1] + variance - shared**2, 1e-12 * first**2))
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
        if not squared < self._gate:
            return -inf
        score: float = self._odds[at] - (squared + math.log(determinant)) / 2
        return score

    def _admit(self, at: int, members: Integers) -> None:
        """Take the Kalman step of the pairing that was scored last, and bar its rivals."""
        members[at] = 1
        self.information += math.log(self._determinant) / 2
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


def _highest(values: Floats, count: int, least: float) -> int:
    """Return which of the first `count` is the highest above `least`, or -1."""
    best = -1
    for at in range(count):
        if values[at] > least:
            best, least = at, values[at]
    return best
