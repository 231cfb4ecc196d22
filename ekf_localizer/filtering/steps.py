# cython: boundscheck=False
"""The steps of a filter, kept so as to weigh its noise levels by going back over them. Compiled.

The disturbance smoother (Durbin and Koopman) carries r and N backwards. For a noise that enters
along g with a share q, the data show q (gᵀr)² where the model expects q gᵀNg. Half their difference
is the exact derivative of the log-likelihood by that level's logarithm. A step's `shares` are
(levels, noises).
"""

from collections.abc import Sequence

import numpy as np

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.filtering.algebra import add_dense_product, add_product, assign, symmetrize
from ekf_localizer.filtering.innovation import Innovation


def weigh_levels(steps: "Sequence[Step]", levels: int) -> tuple[Floats, Floats]:
    """Return for each level the noise that the steps show and the noise that the model expects.

    Both are in degrees of freedom.
    """
    smoother = Smoother(steps[len(steps) - 1].size, levels)
    for step in reversed(steps):
        assert step.size == smoother.r.shape[0]
        step.undo(smoother)
    return np.array(smoother.shown), np.maximum(smoother.expected, 0.0)


class Smoother:
    def __init__(self, size: int, levels: int) -> None:
        self.shown, self.expected = np.zeros(levels), np.zeros(levels)
        self.r, self.n = np.zeros(size), np.zeros((size, size))

    def weigh(self, shares: Floats, first: int, noise: int, error: float, variance: float) -> None:
        """Count one noise, given gᵀr and gᵀNg. Its shares are in the column `noise - first`."""
        if noise - first < shares.shape[1]:
            for level in range(min(shares.shape[0], self.shown.shape[0])):
                if shares[level, noise - first]:
                    self.shown[level] += shares[level, noise - first] * error * error
                    self.expected[level] += shares[level, noise - first] * variance


class Step:
    size: int
    """Of the state after it."""

    def undo(self, smoother: Smoother) -> None:
        """Take r and N from after the step to before it, and weigh its noises."""
        raise NotImplementedError


class Transition(Step):
    """x' = F x + L w. Below their `count` leading rows, F is diagonal and L the identity."""

    def __init__(self, count: int, size: int, levels: int) -> None:
        """All begins as zeros, for the caller to fill in."""
        self._lay_out(np.zeros((2 * count + 2 + levels, size)), count)

    def _lay_out(self, table: Floats, count: int) -> None:
        self.size, self.leading = table.shape[1], table[:count]
        self.axes = table[count : 2 * count, :count]
        """The leading square of L."""
        self.kept = table[2 * count]
        """F's diagonal, with zeros for the leading rows."""
        self.variances, self.shares = table[2 * count + 1], table[2 * count + 2 :]
        """Of w: in all, and as far as the levels account for them."""

    def carried(self, old: Floats) -> Floats:
        """Return F P Fᵀ + L Q Lᵀ."""
        leading, kept, count, size = self.leading, self.kept, self.leading.shape[0], self.size
        result = np.empty((size, size))
        new, rows = result, np.zeros((count, size))
        add_product(rows, leading, old)
        for row in range(size):
            factor = kept[row]
            for column in range(size):
                new[row, column] = old[row, column] * (factor * kept[column])
            new[row, row] += self.variances[row]
        for row in range(count):
            for column in range(count, size):
                new[row, column] = new[column, row] = rows[row, column] * kept[column]
            for column in range(row + 1):
                total = 0.0
                for inner in range(size):
                    total += rows[row, inner] * leading[column, inner]
                for inner in range(count):
                    total += (
                        self.axes[row, inner] * self.variances[inner] * self.axes[column, inner]
                    )
                new[row, column] = new[column, row] = total
        return result

    def undo(self, smoother: Smoother) -> None:
        r, n, axes, count = smoother.r, smoother.n, self.axes, self.leading.shape[0]
        for noise in range(count):
            error, variance = 0.0, 0.0
            for row in range(count):
                error += r[row] * axes[row, noise]
                for column in range(count):
                    variance += axes[row, noise] * n[row, column] * axes[column, noise]
            smoother.weigh(self.shares, 0, noise, error, variance)
        for noise in range(count, self.size):
            smoother.weigh(self.shares, 0, noise, r[noise], n[noise, noise])
        self._carry_back(r, n)

    def _carry_back(self, r: Floats, n: Floats) -> None:
        """With D the diagonal and A the leading rows, Fᵀ N F = D N D + Aᵀ B + Bᵀ A."""
        leading, kept, count, size = self.leading, self.kept, self.leading.shape[0], self.size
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


class Update(Step):
    """A measurement, whose noises are those of its values."""

    def __init__(self, innovation: Innovation, gain: Floats, shares: Floats) -> None:
        self._take(innovation)
        self._gain, self._shares, self.size = gain, shares, self._jacobian.shape[1]
        assert self._gain.shape[0] == self._pulls.shape[0] and self._gain.shape[1] == self.size

    def _take(self, innovation: Innovation) -> None:
        self._pulls, self._information = innovation.pulls, innovation.information
        self._jacobian = innovation.jacobian

    def undo(self, smoother: Smoother) -> None:
        """With G = Kᵀ and C = S⁻¹ + G N Gᵀ, N gains Hᵀ (C H − 2 G N), symmetrized."""
        gain, h, r, count, size = (
            self._gain,
            self._jacobian,
            smoother.r,
            len(self._pulls),
            self.size,
        )
        gain_n, turned, c = (
            np.zeros((count, size)),
            np.empty((size, count)),
            np.empty((count + 1, count)),
        )
        add_dense_product(gain_n, gain, smoother.n)
        assign(turned, 1.0, gain.T)
        assign(c[:count], 1.0, self._information)
        add_dense_product(c[:count], gain_n, turned)
        for row in range(count):
            error = self._pulls[row]
            for state in range(size):
                error -= gain[row, state] * r[state]
                gain_n[row, state] *= -2
            c[count, row] = error
            smoother.weigh(self._shares, 0, row, error, c[row, row])
        for row in range(count):
            for state in range(size):
                r[state] += c[count, row] * h[row, state]
        add_dense_product(gain_n, c[:count], h)
        add_product(smoother.n, h.T, gain_n)
        symmetrize(smoother.n)


class Growth(Step):
    """New states J x + w are appended to so many `old` ones."""

    def __init__(self, old: int, size: int, jacobian: "Floats | None", shares: Floats) -> None:
        self._old, self.size, self._jacobian, self._shares = old, size, jacobian, shares

    def undo(self, smoother: Smoother) -> None:
        old = self._old
        for new in range(old, self.size):
            smoother.weigh(self._shares, old, new, smoother.r[new], smoother.n[new, new])
        r, n = np.asarray(smoother.r), np.asarray(smoother.n)
        if self._jacobian is not None:
            r, n = (
                r[:old] + r[old:].dot(self._jacobian),
                n[:, :old] + n[:, old:].dot(self._jacobian),
            )
            n = n[:old] + self._jacobian.T.dot(n[old:])
        smoother.r, smoother.n = r[:old], n[:old, :old].copy()


class Selection(Step):
    """Only the `kept` ones of so many `old` states remain."""

    def __init__(self, kept: Integers, old: int) -> None:
        self._kept, self._old, self.size = kept, old, len(kept)

    def undo(self, smoother: Smoother) -> None:
        kept, r, n = self._kept, np.zeros(self._old), np.zeros((self._old, self._old))
        for row in range(self.size):
            r[kept[row]] = smoother.r[row]
            for column in range(self.size):
                n[kept[row], kept[column]] = smoother.n[row, column]
        smoother.r, smoother.n = r, n
