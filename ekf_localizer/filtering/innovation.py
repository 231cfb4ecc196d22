"""A Kalman update, with heavy tails: values that disagree, and states that jump. Compiled."""

import math

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.filtering.algebra import (
    add_dense_product,
    add_product,
    assign,
    invert,
    symmetrize,
    widen,
)

THRESHOLD = 3.0  # standard deviations


class Innovation:
    """How a measurement differs from what a prior with this covariance expects."""

    def __init__(self, covariance: Floats, values: Floats, jacobian: Floats, noise: Floats) -> None:
        self._values, self.jacobian = values, jacobian
        """z − h(x), with its angles wrapped, and H."""
        self._prepare(covariance, noise)

    def _prepare(self, covariance: Floats, noise: Floats) -> None:
        count, size = self.jacobian.shape[0], self.jacobian.shape[1]
        squares = np.zeros((2, count + 1, count))
        self._spread, self.information = squares[0, :count], squares[1, :count]
        """S and S⁻¹."""
        self.pulls, self.extra = squares[0, count], squares[1, count]
        """S⁻¹ times the values, and the variance that each has been given as an outlier."""
        self._cross, turned = np.zeros((count, size)), np.empty((size, count))
        add_product(self._cross, self.jacobian, covariance)
        assign(turned, 1.0, self._cross.T)
        assign(self._spread, 1.0, noise)
        add_product(self._spread, self.jacobian, turned)
        assign(self.information, 1.0, self._spread)
        invert(self.information)
        self._find_pulls()

    def nis(self) -> float:
        """Return the normalized innovation squared; its mean is the measurement's size."""
        total = 0.0
        for row in range(self.pulls.shape[0]):
            total += self.pulls[row] * self._values[row]
        return total

    def temper_outliers(self) -> dict[int, float]:
        """Give each value that is far out more variance, and return how far out those were.

        Each value is compared with what all the others predict for it. The worst gets enough to
        bring it to `THRESHOLD`, so its pull fades as it strays; then the rest are judged again.
        """
        count, limit = self.pulls.shape[0], THRESHOLD**2
        surprises: dict[int, float] = {}
        for _ in range(count):
            worst, excess = 0, 0.0
            for row in range(count):
                if self._square(row) > excess * limit:
                    worst, excess = row, self._square(row) / limit
            if excess <= 1.1:
                break
            surprises.setdefault(worst, math.sqrt(limit * excess))
            weights = self.information[worst].copy()
            self.extra[worst] += (excess - 1) / weights[worst]
            self._spread[worst, worst] += (excess - 1) / weights[worst]
            factor = (1 - 1 / excess) / weights[worst]
            for row in range(count):
                for column in range(count):
                    self.information[row, column] -= factor * weights[row] * weights[column]
            self._find_pulls()
        return surprises

    def jump_evidence(self, variances: Floats, outliers: int) -> list[float]:
        """Return the log-odds that the first states have jumped, for each row of `variances`.

        The alternative is that so many of the worst values are `outliers`.
        """
        count, limit, by_jump = variances.shape[1], THRESHOLD**2, self.jacobian
        tables = np.zeros((2, count + 1, count))
        equations, excesses = tables[0], []
        for row in range(by_jump.shape[0]):
            if self._square(row) > limit:
                excesses.append(self._square(row) - limit)
            for state in range(count):
                equations[count, state] += self.pulls[row] * by_jump[row, state]
                weighted = 0.0
                for column in range(by_jump.shape[0]):
                    weighted += self.information[row, column] * by_jump[column, state]
                for other in range(count):
                    equations[other, state] += by_jump[row, other] * weighted
        outlying, odds = sum(sorted(excesses, reverse=True)[:outliers]) if excesses else 0.0, []
        for row in range(variances.shape[0]):
            odds.append(widen(equations, variances[row], tables[1]) - outlying / 2)
        return odds

    def correct(self, mean: Floats, covariance: Floats) -> Floats:
        """Turn the prior into the posterior, in place, and return the gain's transpose. Call once.

        This is Joseph's form multiplied out, P − K H P − P Hᵀ Kᵀ + K S Kᵀ, which forgives rounding
        in the gain and costs only the square of the state's size.
        """
        cross = self._cross
        result = np.zeros((cross.shape[0], cross.shape[1]))
        gain = result
        add_dense_product(gain, self.information, cross)
        for row in range(cross.shape[0]):
            for state in range(cross.shape[1]):
                mean[state] += self.pulls[row] * cross[row, state]
                cross[row, state] *= -2
        add_dense_product(cross, self._spread, gain)
        add_dense_product(covariance, gain.T, cross)
        symmetrize(covariance)
        return result

    def _square(self, row: int) -> float:
        """Return the square of a value's distance, in deviations, from what the others predict."""
        return float(self.pulls[row] ** 2 / self.information[row, row])

    def _find_pulls(self) -> None:
        for row in range(self.pulls.shape[0]):
            total = 0.0
            for column in range(self.pulls.shape[0]):
                total += self.information[row, column] * self._values[column]
            self.pulls[row] = total
