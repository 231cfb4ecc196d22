"""A quantity that changes with range, learnt band by band."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ekf_localizer.arrays import Floats

BAND_EDGES = 0.25 * math.sqrt(2) ** np.arange(20)
"""Metres."""
LEAST_SAMPLES = 8
MEMORY = 10
"""How many lessons a level averages over."""


class Profile:
    """A running mean for each band of range, interpolated between the bands seen so far."""

    def __init__(self, assumed: float) -> None:
        self._bands: dict[int, tuple[int, float, float]] = {}
        self._levels = np.full(len(BAND_EDGES), assumed)
        self.farthest = 0.0
        """The range of the last band that was seen."""

    def add(self, band: int, distance: float, level: float) -> None:
        count, mean_distance, mean_level = self._bands.get(band, (0, 0.0, 0.0))
        count = min(count + 1, MEMORY)
        mean_distance += (distance - mean_distance) / count
        self._bands[band] = count, mean_distance, mean_level + (level - mean_level) / count

    def refresh(self) -> None:
        """Bring what was added into use."""
        if not self._bands:
            return
        _, distances, levels = np.array([self._bands[band] for band in sorted(self._bands)]).T
        self.farthest = distances[-1]
        if levels.min() > 0:  # A power law, such as the inverse square, is straight in logarithms.
            self._levels = np.exp(np.interp(np.log(BAND_EDGES), np.log(distances), np.log(levels)))
        else:
            self._levels = np.interp(BAND_EDGES, distances, levels)

    def at(self, ranges: Floats) -> Floats:
        levels: Floats = np.interp(ranges, BAND_EDGES, self._levels)
        return levels

    def beyond(self) -> float:
        """Return the level that is assumed past the last band."""
        return float(self._levels[-1])


def bands(distances: Floats) -> Iterator[tuple[int, float, slice]]:
    """Yield each band with enough of these ascending distances, their median, and their slice."""
    for band, (start, end) in enumerate(
        pairwise([0, *distances.searchsorted(BAND_EDGES).tolist()])
    ):
        if end - start >= LEAST_SAMPLES:
            yield band, float(distances[(start + end) // 2]), slice(start, end)
