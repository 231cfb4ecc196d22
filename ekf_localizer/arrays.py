"""Names for the array and tuple types in signatures, and a few helpers on arrays."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Complexes = NDArray[np.complex128]
Integers = NDArray[np.int64]
Booleans = NDArray[np.bool_]
Motion = tuple[float, float, float]
"""Ahead, left and round, in the turning frame; or the rates of those."""
Place = tuple[float, float, float]
"""A pose's x, y and yaw, or a change in them."""
Ends = tuple[Motion, Motion]
"""The base's motion from mid-sweep to the first beam, and to the last."""
Values = tuple[float, ...]


@lru_cache(maxsize=8)
def identity(size: int) -> Floats:
    """Return a shared, read-only identity matrix; making one costs more than multiplying by it."""
    matrix = np.eye(size)
    matrix.setflags(write=False)
    return matrix


def as_complex(points: Floats) -> Complexes:
    """Return (..., 2) points as x + iy, in which a turn is a product."""
    return np.ascontiguousarray(points).view(np.complex128)[..., 0]


def as_pairs(points: Complexes) -> Floats:
    """Return x + iy as (..., 2) points."""
    return np.ascontiguousarray(points)[..., None].view(np.float64)


def subdivide(parts: Integers) -> tuple[Integers, Integers]:
    """Cut each item into so many `parts`. Return each part's item, and its place in that from 0."""
    items = np.arange(len(parts)).repeat(parts)
    return items, np.arange(len(items)) - (parts.cumsum() - parts)[items]
