"""Heavy tails: of measured values that disagree with the rest, and of states that jump."""

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.filtering.kalman import Innovation, evidence_of_widening

THRESHOLD = 3.0  # standard deviations


def outlier_variances(innovation: Floats, information: Floats) -> tuple[Floats, dict[int, float]]:
    """Return the variance to add to each value, and how far out those that need some were.

    Each value is compared with what all the others predict for it. The worst gets enough variance
    to bring it to `THRESHOLD`, so its pull fades as it strays; then the rest are judged again.
    """
    extra = np.zeros(len(innovation))
    surprises: dict[int, float] = {}
    for _ in range(len(innovation)):
        squares = information.dot(innovation) ** 2 / information.diagonal()
        worst = int(squares.argmax())
        column, excess = information[worst], squares.item(worst) / THRESHOLD**2
        if not excess > 1.1:
            break
        extra[worst] += (excess - 1) / column[worst]
        surprises.setdefault(worst, THRESHOLD * excess**0.5)
        information = information - np.outer(column, column * ((1 - 1 / excess) / column[worst]))
    return extra, surprises


def jump_evidence(
    innovation: Innovation, by_jump: Floats, variances: Floats, outliers: int
) -> Floats:
    """Return the log-odds that some states have jumped, for each row of their `variances`.

    `by_jump` are their columns of the Jacobian. The alternative is that so many of the worst
    values are `outliers`.
    """
    pulls = innovation.information.dot(innovation.values)
    information, pull = by_jump.T.dot(innovation.information).dot(by_jump), pulls.dot(by_jump)
    worst = sorted((pulls**2 / innovation.information.diagonal()).tolist(), reverse=True)[:outliers]
    outlying = sum(max(square - THRESHOLD**2, 0.0) for square in worst)
    odds = [evidence_of_widening(information, pull, row)[0] - outlying / 2 for row in variances]
    return np.array(odds)
