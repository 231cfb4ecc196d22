"""Statistics of labelled rows, for every label at once."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ekf_localizer.arrays import Booleans, Floats, Integers

Values = Floats | Integers | Booleans


def means(labels: Integers, values: Values, count: int, weights: Values | None = None) -> Floats:
    """Return the mean of `values` for each label below `count`; NaN where it has no weight."""
    if values.ndim > 1:
        return np.column_stack([means(labels, column, count, weights) for column in values.T])
    weights = np.ones(len(labels)) if weights is None else weights
    totals = np.bincount(labels, weights, count)
    sums = np.bincount(labels, weights * values, count)
    return sums / np.where(totals > 0, totals, np.nan)


def quantiles(labels: Integers, values: Values, count: int, share: float) -> Floats:
    """Return for each label the value that has this share of its values below; NaN if none."""
    sizes = np.bincount(labels, minlength=count)
    ordered = np.append(values[np.lexsort((values, labels))], np.nan)
    places = sizes.cumsum() - sizes + np.rint(share * (sizes - 1)).astype(np.int64)
    chosen: Floats = ordered[np.where(sizes > 0, places, -1)]
    return chosen


def joined(pairs: Integers, count: int) -> Integers:
    """Return for each label the lowest one that a chain of these (n, 2) pairs joins it to."""
    graph = sparse.coo_matrix((np.ones(len(pairs)), tuple(pairs.T)), (count, count))
    components = connected_components(graph, directed=False)[1]
    lowest: Integers = np.unique(components, return_index=True)[1][components]
    return lowest


def members(labels: Integers, count: int) -> list[Integers]:
    """Return for each label the places that bear it, ascending."""
    ends = np.bincount(labels, minlength=count).cumsum()
    return np.split(labels.argsort(kind="stable"), ends)[:count]
