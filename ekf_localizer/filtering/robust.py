"""Down-weighting of measured values that disagree with the prior and with one another."""

import numpy as np

from ekf_localizer.arrays import Floats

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
