"""A Gaussian's sigma points, and the line through a function's values at them. Compiled."""

import math

import numpy as np
from numpy.linalg import LinAlgError

from ekf_localizer.arcs import wrapped
from ekf_localizer.arrays import Floats

GAUSSIAN_KURTOSIS = 3.0


class SigmaPoints:
    """Julier's, with κ = max(3 − n, 0).

    That gives the Gaussian's fourth moment where it takes no negative weight, so that a covariance
    always stays positive.
    """

    def __init__(self, mean: Floats, covariance: Floats) -> None:
        self.points = np.empty((len(mean), 2 * len(mean) + 1))
        """As columns: the mean, then a pair to either side of it for each column of the root."""
        self._place(mean, covariance)

    def _place(self, mean: Floats, covariance: Floats) -> None:
        size, points = mean.shape[0], self.points
        self._spread = max(float(size), GAUSSIAN_KURTOSIS)
        self._root = root = np.zeros((size, size))
        reach = math.sqrt(self._spread)
        for row in range(size):
            for column in range(row + 1):  # Cholesky's factorization.
                rest = covariance[row, column]
                for inner in range(column):
                    rest -= root[row, inner] * root[column, inner]
                if row == column and not rest > 0:
                    raise LinAlgError("The covariance is not positive definite")
                root[row, column] = (
                    math.sqrt(rest) if row == column else rest / root[column, column]
                )
            points[row, 0] = mean[row]
            for column in range(size):
                points[row, 2 * column + 1] = mean[row] + reach * root[row, column]
                points[row, 2 * column + 2] = mean[row] - reach * root[row, column]

    def regress(
        self, outputs: Floats, angles: "tuple[int, ...]"
    ) -> "tuple[Floats, Floats, Floats]":
        """Return the mean of the columns of `outputs`, their slope, and their scatter about it."""
        root, spread = self._root, self._spread
        count, size = outputs.shape[0], root.shape[0]
        result = np.empty(count), np.empty((count, size)), np.empty((count, count))
        mean, slope, scatter = result
        bends = np.empty((count, size + 1))
        for row in range(count):
            is_angle, shift = row in angles, 0.0
            for column in range(size - 1, -1, -1):
                ahead = outputs[row, 2 * column + 1] - outputs[row, 0]
                behind = outputs[row, 2 * column + 2] - outputs[row, 0]
                if is_angle:  # Turns from the centre keep 179° and −179° from meeting at 0°.
                    ahead, behind = wrapped(ahead), wrapped(behind)
                bends[row, column] = (ahead + behind) / 2
                shift += bends[row, column] / spread
                rise = (ahead - behind) / (2 * math.sqrt(spread))
                for inner in range(column + 1, size):
                    rise -= slope[row, inner] * root[inner, column]
                slope[row, column] = rise / root[column, column]
            mean[row], bends[row, size] = outputs[row, 0] + shift, shift
            for other in range(row + 1):
                total = (spread - size) * shift * bends[other, size]
                for column in range(size):
                    error = bends[other, column] - bends[other, size]
                    total += (bends[row, column] - shift) * error
                scatter[row, other] = scatter[other, row] = total / spread
        return result
