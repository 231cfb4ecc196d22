# cython: boundscheck=False
"""The disturbance smoother of Durbin and Koopman, which carries r and N backwards. Compiled.

For a noise that enters along g with a share q, the data show q (gᵀr)² where the model expects
q gᵀNg. Half their difference is the exact derivative of the log-likelihood by the logarithm of that
noise's level. Each method takes the fields of one kind of step in `noise.py`.
"""

import numpy as np

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.filtering.algebra import add_both_ways, product


class Smoother:
    def __init__(self, size: int, levels: int) -> None:
        self.shown, self.expected = np.zeros(levels), np.zeros(levels)
        """For each level, in degrees of freedom."""
        self._r, self._n = np.zeros(size), np.zeros((size, size))

    def undo_transition(self, leading: Floats, kept: Floats, axes: Floats, shares: Floats) -> None:
        r, n, count, size = self._r, self._n, leading.shape[0], leading.shape[1]
        assert r.shape[0] == kept.shape[0] == size and axes.shape[0] == axes.shape[1] == count
        for noise in range(count):
            error, variance = 0.0, 0.0
            for row in range(count):
                error += r[row] * axes[row, noise]
                for column in range(count):
                    variance += axes[row, noise] * n[row, column] * axes[column, noise]
            self._weigh(shares, noise, error, variance)
        for noise in range(count, size):
            self._weigh(shares, noise, r[noise], n[noise, noise])
        self._carry_back(leading, kept)

    def _carry_back(self, leading: Floats, kept: Floats) -> None:
        """With D the diagonal and A the leading rows, Fᵀ N F = D N D + Aᵀ B + Bᵀ A."""
        r, n, count, size = self._r, self._n, leading.shape[0], leading.shape[1]
        b = np.empty((count, size + 1))  # The last column is for r.
        for row in range(count):
            b[row, size] = r[row]
            for column in range(size):
                b[row, column] = n[row, column] * kept[column]
                for inner in range(count):
                    b[row, column] += n[row, inner] * leading[inner, column] / 2
        for row in range(size):
            factor = kept[row]
            r[row] *= factor
            for column in range(size):
                n[row, column] *= factor * kept[column]
        for row in range(size):
            for inner in range(count):
                factor = leading[inner, row]
                if factor:
                    r[row] += factor * b[inner, size]
                    for column in range(size):
                        n[row, column] += factor * b[inner, column]
                        n[column, row] += factor * b[inner, column]

    def undo_update(
        self,
        innovation: Floats,
        information: Floats,
        gain: Floats,
        jacobian: Floats,
        shares: Floats,
    ) -> None:
        gain_n = gain.T.dot(self._n)
        covariance = information + gain_n.dot(gain)
        spread, h, errors = covariance, jacobian, information.dot(innovation) - gain.T.dot(self._r)
        assert h.shape[0] == errors.shape[0] and h.shape[1] == self._r.shape[0]
        for row in range(h.shape[0]):
            self._weigh(shares, row, errors[row], spread[row, row])
            for column in range(h.shape[1]):
                self._r[column] += errors[row] * h[row, column]
        half = product(jacobian.T, (covariance / 2).dot(jacobian) - gain_n)
        self._n = add_both_ways(half, self._n)

    def undo_growth(self, jacobian: Floats, shares: Floats) -> None:
        r, n, size = self._r, self._n, jacobian.shape[1]
        assert r.shape[0] == size + jacobian.shape[0]
        for new in range(size, r.shape[0]):
            self._weigh(shares, new - size, r[new], n[new, new])
        for new in range(size, r.shape[0]):
            for old in range(size):
                factor = jacobian[new - size, old]
                if factor:
                    r[old] += factor * r[new]
                    for other in range(r.shape[0]):
                        n[old, other] += factor * n[new, other]
                    for other in range(r.shape[0]):
                        n[other, old] += factor * n[other, new]
        self._r, self._n = r[:size], np.ascontiguousarray(n[:size, :size])

    def undo_selection(self, kept: Integers, size: int) -> None:
        r, n = np.zeros(size), np.zeros((size, size))
        assert kept.shape[0] == self._r.shape[0]
        for row in range(kept.shape[0]):
            r[kept[row]] = self._r[row]
            for column in range(kept.shape[0]):
                n[kept[row], kept[column]] = self._n[row, column]
        self._r, self._n = r, n

    def _weigh(self, shares: Floats, noise: int, error: float, variance: float) -> None:
        if noise < shares.shape[1]:
            for level in range(min(shares.shape[0], self.shown.shape[0])):
                self.shown[level] += shares[level, noise] * error * error
                self.expected[level] += shares[level, noise] * variance
