"""Operations on many rows at once: planar geometry, and statistics for each label.

Poses are rows of x, y and an unwrapped yaw.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.geometry import polar_to_points

Values = Floats | Integers | Booleans


def rotations(yaws: Floats) -> Floats:
    """Return the (..., 3, 3) matrices that turn a change of pose by each yaw."""
    matrices = np.zeros((*np.shape(yaws), 3, 3))
    matrices[..., 0, 0] = matrices[..., 1, 1] = np.cos(yaws)
    matrices[..., 1, 0] = np.sin(yaws)
    matrices[..., 0, 1] = -matrices[..., 1, 0]
    matrices[..., 2, 2] = 1.0
    return matrices


def levers(offsets: Floats) -> Floats:
    """Return the (..., 3, 3) matrices that carry a change of pose to a point this far from it."""
    matrices = np.zeros((*offsets.shape[:-1], 3, 3)) + np.eye(3)
    matrices[..., 0, 2], matrices[..., 1, 2] = -offsets[..., 1], offsets[..., 0]
    return matrices


def apply(matrices: Floats, vectors: Floats) -> Floats:
    """Return each matrix times its vector."""
    products: Floats = np.einsum("...ij,...j->...i", matrices, vectors)
    return products


def compose(parents: Floats, children: Floats) -> Floats:
    return parents + apply(rotations(parents[..., 2]), children)


def project(sensors: Floats, measured: Floats) -> Floats:
    """Return the (n, 2) points that these sensors measured at these ranges and bearings."""
    return sensors[..., :2] + polar_to_points(measured[:, 0], measured[:, 1] + sensors[..., 2])


def travelled(poses: Floats) -> Floats:
    """Return roughly the metres driven plus the radians turned, up to each pose."""
    sums: Floats = np.abs(np.diff(poses, axis=0, prepend=0)).sum(axis=1).cumsum()
    return sums


def group_means(
    labels: Integers, values: Values, count: int, weights: Values | None = None
) -> Floats:
    """Return the mean of `values` for each label below `count`; NaN where it has no weight."""
    if values.ndim > 1:
        return np.column_stack([group_means(labels, column, count, weights) for column in values.T])
    weights = np.ones(len(labels)) if weights is None else weights
    totals = np.bincount(labels, weights, count)
    sums = np.bincount(labels, weights * values, count)
    return sums / np.where(totals > 0, totals, np.nan)


def group_quantiles(labels: Integers, values: Values, count: int, share: float) -> Floats:
    """Return for each label the value that has this share of its values below; NaN if none."""
    sizes = np.bincount(labels, minlength=count)
    ordered = np.append(values[np.lexsort((values, labels))], np.nan)
    places = sizes.cumsum() - sizes + np.rint(share * (sizes - 1)).astype(np.int64)
    chosen: Floats = ordered[np.where(sizes > 0, places, -1)]
    return chosen


def joined_groups(pairs: Integers, count: int) -> Integers:
    """Return for each label the lowest one that a chain of these (n, 2) pairs joins it to."""
    graph = sparse.coo_matrix((np.ones(len(pairs)), tuple(pairs.T)), (count, count))
    components = connected_components(graph, directed=False)[1]
    lowest: Integers = np.unique(components, return_index=True)[1][components]
    return lowest


def group_members(labels: Integers, count: int) -> list[Integers]:
    """Return for each label the places that bear it, ascending."""
    ends = np.bincount(labels, minlength=count).cumsum()
    return np.split(labels.argsort(kind="stable"), ends)[:count]
