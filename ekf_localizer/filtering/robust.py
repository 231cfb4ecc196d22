"""Heavy tails: of values that disagree with the rest, and of states that jump. Compiled."""

import math

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.filtering.algebra import widen

THRESHOLD = 3.0  # standard deviations


def outlier_variances(innovation: Floats, information: Floats) -> tuple[Floats, dict[int, float]]:
    """Return the variance to add to each value, and how far out those that need some were.

    Each value is compared with what all the others predict for it. The worst gets enough variance
    to bring it to `THRESHOLD`, so its pull fades as it strays; then the rest are judged again.
    """
    size, limit = innovation.shape[0], THRESHOLD**2
    extra, weights = np.zeros(size), information
    surprises: dict[int, float] = {}
    for _ in range(size):
        worst, excess = 0, 0.0
        for row in range(size):
            square = _pull(innovation, weights, row) ** 2 / weights[row, row] / limit
            if square > excess:
                worst, excess = row, square
        if excess <= 1.1:
            break
        extra[worst] += (excess - 1) / weights[worst, worst]
        surprises.setdefault(worst, math.sqrt(limit * excess))
        factor, narrowed = (1 - 1 / excess) / weights[worst, worst], weights.copy()
        for row in range(size):
            for column in range(size):
                narrowed[row, column] -= factor * weights[worst, row] * weights[worst, column]
        weights = narrowed
    return extra, surprises


def jump_evidence(
    innovation: Floats, information: Floats, by_jump: Floats, variances: Floats, outliers: int
) -> list[float]:
    """Return the log-odds that some states have jumped, for each row of their `variances`.

    `by_jump` are their columns of the Jacobian. The alternative is that so many of the worst
    values are `outliers`.
    """
    count, limit = by_jump.shape[1], THRESHOLD**2
    tables = np.zeros((2, count + 1, count))
    equations, excesses = tables[0], []
    for row in range(innovation.shape[0]):
        pull = _pull(innovation, information, row)
        if pull * pull > limit * information[row, row]:
            excesses.append(pull * pull / information[row, row] - limit)
        for state in range(count):
            equations[count, state] += pull * by_jump[row, state]
            weighted = 0.0
            for column in range(innovation.shape[0]):
                weighted += information[row, column] * by_jump[column, state]
            for other in range(count):
                equations[other, state] += by_jump[row, other] * weighted
    outlying, odds = sum(sorted(excesses, reverse=True)[:outliers]), []
    for row in range(variances.shape[0]):
        odds.append(widen(equations, variances[row], tables[1]) - outlying / 2)
    return odds


def _pull(innovation: Floats, information: Floats, row: int) -> float:
    total = 0.0
    for column in range(innovation.shape[0]):
        total += information[row, column] * innovation[column]
    return total
