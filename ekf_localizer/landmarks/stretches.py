"""Walls cut into short, straight stretches. Points are complex numbers, x + iy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Booleans, Complexes
from ekf_localizer.landmarks.map import Wall


class Stretches(NamedTuple):
    middles: Complexes
    steps: Complexes
    """From the start of each to its end."""
    one_sided: Booleans

    @classmethod
    def of(cls, walls: Sequence[Wall], longest: float) -> Stretches:
        """Cut one wall or more, each segment into equal parts."""
        lines = [wall.points @ (1, 1j) for wall in walls]
        starts = np.concatenate([line[:-1] for line in lines])
        edges = np.concatenate([np.diff(line) for line in lines])
        one_sided = np.repeat([wall.one_sided for wall in walls], [len(line) - 1 for line in lines])
        parts = np.ceil(np.abs(edges) / longest).astype(np.int64)
        edge = np.arange(len(edges)).repeat(parts)
        steps = edges[edge] / parts[edge]
        places = np.arange(len(edge)) - (parts.cumsum() - parts)[edge] + 0.5
        return cls(starts[edge] + places * steps, steps, one_sided[edge])
