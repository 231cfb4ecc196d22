# cython: boundscheck=False
"""Algebra on small or sparse matrices, where numpy's overhead outweighs the work. Compiled.

Bounds checks would keep these loops from being vectorized, so each function checks its shapes.
"""

import math

import numpy as np
from numpy.linalg import LinAlgError
from scipy.linalg.blas import dgemm

from ekf_localizer.arrays import Floats, Integers

LARGE = 50_000  # multiplications, from which BLAS repays the cost of calling it


def add_product(sums: Floats, left: Floats, right: Floats) -> None:
    """Add the product of two matrices. Zeros in the left one cost next to nothing."""
    assert left.shape[1] == right.shape[0]
    assert sums.shape[0] == left.shape[0] and sums.shape[1] == right.shape[1]
    rows, factors = [0] * 4, [0.0] * 4  # Four at once spare most passes over the sums.
    for row in range(left.shape[0]):
        count = 0
        for inner in range(left.shape[1]):
            rows[count], factors[count] = inner, left[row, inner]
            count += factors[count] != 0
            if count == 4:
                count = 0
                for column in range(right.shape[1]):
                    total = factors[0] * right[rows[0], column]
                    for term in range(1, 4):
                        total += factors[term] * right[rows[term], column]
                    sums[row, column] += total
        for term in range(count):
            for column in range(right.shape[1]):
                sums[row, column] += factors[term] * right[rows[term], column]


def add_dense_product(sums: Floats, left: Floats, right: Floats) -> None:
    if left.shape[0] * left.shape[1] * right.shape[1] < LARGE:
        add_product(sums, left, right)
    else:  # Fortran's order is the transpose of ours, and only in that is `sums` written to.
        total = np.asarray(sums).T
        assert total.flags.f_contiguous
        dgemm(1.0, np.asarray(right).T, np.asarray(left).T, 1.0, total, overwrite_c=True)


def assign(target: Floats, factor: float, source: Floats) -> None:
    assert target.shape[0] == source.shape[0] and target.shape[1] == source.shape[1]
    for row in range(source.shape[0]):
        for column in range(source.shape[1]):
            target[row, column] = factor * source[row, column]


def symmetrize(square: Floats) -> None:
    """Make it the mean of itself and its transpose."""
    assert square.shape[0] == square.shape[1]
    for row in range(square.shape[0]):
        for column in range(row):
            mean = (square[row, column] + square[column, row]) / 2
            square[row, column] = square[column, row] = mean


def sandwich(sparse: Floats, square: Floats) -> Floats:
    """Return J P Jᵀ for a J of a few rows."""
    assert square.shape[0] == square.shape[1] == sparse.shape[1]
    result = np.empty((sparse.shape[0], sparse.shape[0]))
    sums, rows = result, np.zeros((sparse.shape[0], sparse.shape[1]))
    add_product(rows, sparse, square)
    for row in range(sparse.shape[0]):
        for column in range(row + 1):
            total = 0.0
            for inner in range(sparse.shape[1]):
                total += rows[row, inner] * sparse[column, inner]
            sums[row, column] = sums[column, row] = total
    return result


def shear(square: Floats, state: int, lever: Floats) -> None:
    """Change a covariance as each error gains `lever` times that of a `state`, which gains none."""
    size = lever.shape[0]
    assert square.shape[0] == square.shape[1] == size and 0 <= state < size and not lever[state]
    for row in range(size):
        if row != state:
            arm = square[state, row] + square[state, state] * lever[row]
            length = lever[row]
            for column in range(size):
                square[row, column] += length * square[state, column] + arm * lever[column]
    for column in range(size):
        square[state, column] = square[column, state]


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


def invert(matrix: Floats) -> float:
    """Invert in place a matrix that needs no pivoting, and return its determinant."""
    size, determinant = matrix.shape[0], 1.0
    assert matrix.shape[1] == size
    for step in range(size):
        pivot = matrix[step, step]
        if not pivot:
            raise LinAlgError("The matrix is singular")
        determinant, matrix[step, step] = determinant * pivot, 1.0
        factor = 1 / pivot
        for column in range(size):
            matrix[step, column] *= factor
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
