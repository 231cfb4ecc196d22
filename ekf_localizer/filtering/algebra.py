# cython: boundscheck=False
"""Algebra on small or sparse matrices, where numpy's overhead outweighs the work. Compiled.

Bounds checks would keep these loops from being vectorized, so each function checks its shapes.
"""

import math

import numpy as np
from numpy.linalg import LinAlgError

from ekf_localizer.arrays import Floats, Integers


def product(sparse: Floats, dense: Floats) -> Floats:
    """Return the product of two matrices, of which the first is mostly zeros."""
    assert sparse.shape[1] == dense.shape[0]
    result = np.zeros((sparse.shape[0], dense.shape[1]))
    sums = result
    for row in range(sparse.shape[0]):
        for inner in range(sparse.shape[1]):
            factor = sparse[row, inner]
            if factor:
                for column in range(dense.shape[1]):
                    sums[row, column] += factor * dense[inner, column]
    return result


def sandwich(sparse: Floats, dense: Floats) -> Floats:
    """Return J P Jᵀ for a J of a few rows."""
    assert dense.shape[0] == dense.shape[1]
    result = np.empty((sparse.shape[0], sparse.shape[0]))
    sums, rows = result, product(sparse, dense)
    for row in range(sparse.shape[0]):
        for column in range(row + 1):
            total = 0.0
            for inner in range(sparse.shape[1]):
                total += rows[row, inner] * sparse[column, inner]
            sums[row, column] = sums[column, row] = total
    return result


def add_both_ways(half: Floats, symmetric: Floats) -> Floats:
    """Make `half` the sum of itself, its transpose and `symmetric`, and return it."""
    sums = half
    assert sums.shape[0] == sums.shape[1] == symmetric.shape[0] == symmetric.shape[1]
    for row in range(sums.shape[0]):
        for column in range(row + 1):
            total = symmetric[row, column] + sums[row, column] + sums[column, row]
            sums[row, column] = sums[column, row] = total
    return half


def carried(old: Floats, leading: Floats, kept: Floats, axes: Floats, variances: Floats) -> Floats:
    """Return F P Fᵀ + L Q Lᵀ for the `old` P, the fields of a `Transition` and a diagonal Q."""
    count, size = leading.shape[0], leading.shape[1]
    assert old.shape[1] == kept.shape[0] == variances.shape[0] == size
    assert axes.shape[0] == axes.shape[1] == count
    result = np.empty((size, size))
    new, rows = result, product(leading, old)
    for row in range(size):
        factor = kept[row]
        for column in range(size):
            new[row, column] = old[row, column] * (factor * kept[column])
        new[row, row] += variances[row]
    for row in range(count):
        for column in range(count, size):
            new[row, column] = new[column, row] = rows[row, column] * kept[column]
        for column in range(row + 1):
            total = 0.0
            for inner in range(size):
                total += rows[row, inner] * leading[column, inner]
            for inner in range(count):
                total += axes[row, inner] * variances[inner] * axes[column, inner]
            new[row, column] = new[column, row] = total
    return result


def sheared(old: Floats, state: int, lever: Floats) -> Floats:
    """Return a covariance after each error has gained `lever` times the error of one `state`."""
    size = lever.shape[0]
    assert old.shape[0] == old.shape[1] == size and 0 <= state < size
    result = np.empty((size, size))
    new, arms = result, np.empty(size)
    for row in range(size):
        arms[row] = old[state, row] + old[state, state] / 2 * lever[row]
    for row in range(size):
        length, arm = lever[row], arms[row]
        for column in range(size):
            new[row, column] = old[row, column] + (length * arms[column] + arm * lever[column])
    return result


def submatrix(square: Floats, kept: Integers) -> Floats:
    """Return some of its rows, and the same of its columns."""
    for row in range(kept.shape[0]):
        assert 0 <= kept[row] < min(square.shape[0], square.shape[1])
    result = np.empty((kept.shape[0], kept.shape[0]))
    new = result
    for row in range(kept.shape[0]):
        for column in range(kept.shape[0]):
            new[row, column] = square[kept[row], kept[column]]
    return result


def inverse(matrix: Floats) -> Floats:
    """Return the inverse of a covariance, or of any matrix that needs no pivoting."""
    result = matrix.copy()
    invert(result)
    return result


def invert(matrix: Floats) -> float:
    """Invert it in place, by Gauss-Jordan elimination, and return its determinant."""
    size, determinant = matrix.shape[0], 1.0
    assert matrix.shape[1] == size
    for step in range(size):
        pivot = matrix[step, step]
        if not pivot:
            raise LinAlgError("The matrix is singular")
        determinant, matrix[step, step] = determinant * pivot, 1.0
        for column in range(size):
            matrix[step, column] /= pivot
        for row in range(size):
            if row != step:
                factor, matrix[row, step] = matrix[row, step], 0.0
                for column in range(size):
                    matrix[row, column] -= factor * matrix[step, column]
    return determinant


def widen(equations: Floats, variances: Floats, solution: Floats) -> float:
    """Return the log-odds that some errors have these variances rather than none.

    `equations` are the information and, in one more row, the pull of their estimate. `solution`
    takes their covariance and, in its last row, their mean if so.
    """
    size, ratio, odds = variances.shape[0], 1.0, 0.0
    assert equations.shape[0] == solution.shape[0] == size + 1
    assert equations.shape[1] == solution.shape[1] == size
    for row in range(size):
        for column in range(size):
            solution[row, column] = equations[row, column]
        solution[row, row] += 1 / variances[row]
        ratio *= variances[row]
    ratio *= invert(solution[:size])
    for row in range(size):
        solution[size, row] = 0.0
        for column in range(size):
            solution[size, row] += solution[row, column] * equations[size, column]
        odds += solution[size, row] * equations[size, row]
    return (odds - math.log(abs(ratio))) / 2
