"""Names for the array types in signatures, and the one array that every step needs."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Complexes = NDArray[np.complex128]
Integers = NDArray[np.int64]
Booleans = NDArray[np.bool_]


@lru_cache(maxsize=8)
def identity(size: int) -> Floats:
    """Return a shared, read-only identity matrix; making one costs more than multiplying by it."""
    matrix = np.eye(size)
    matrix.setflags(write=False)
    return matrix
