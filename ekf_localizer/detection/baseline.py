"""What a lidar reports of ordinary surfaces, learnt from the walls and crates that it sees."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.detection.beams import MARGIN, NO_RETURN, Beams, Runs

BAND_EDGES = 0.25 * math.sqrt(2) ** np.arange(20)
"""Metres. Noise and brightness change with range, so each band has levels of its own."""
LEAST_SAMPLES = 8
MEMORY = 10
"""How many lessons a level averages over."""

ASSUMED_NOISE = 0.015
LEAST_NOISE = 0.003
FITTED_VALUES = 1.5
"""A fit sets the range freely, and the bearing only within the outermost beams."""
FIT_MEMORY = 4
ROUGHNESS_TO_NOISE = math.sqrt(math.pi / 2 / 6)
"""From the mean absolute second difference of white noise to its standard deviation."""

USUAL_INTENSITIES = (0.2, 0.8)
"""The quantiles of a surface's intensity that tape on it does not disturb."""
SPREADS_ABOVE_USUAL = 6.0
LEAST_CONTRAST, AMPLE_CONTRAST = 0.2, 1.0
"""A reflector outshines the usual intensity by a share of it between these."""
REACH_BEYOND_SURFACES = 1.3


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


class Baseline:
    """One lidar's range noise, and the intensity above which a return is a reflector's."""

    def __init__(self) -> None:
        self._noise = Profile(ASSUMED_NOISE)
        self._threshold = Profile(math.inf)
        self.typical_noise = ASSUMED_NOISE
        self.reach = 0.0
        """How far out the threshold is known well enough to call a return dull."""

    def noise(self, ranges: Floats) -> Floats:
        """Return the standard deviation of one beam at each range."""
        if not self._noise.farthest:
            return np.full(len(ranges), self.typical_noise)
        return self._noise.at(ranges)

    def bright(self, beams: Beams) -> Booleans:
        """Return which beams met a reflector."""
        if beams.intensities is None or not self.reach:
            return np.zeros(len(beams.ranges), np.bool_)
        return beams.intensities > self._threshold.at(beams.ranges)

    def learn_from_surfaces(self, beams: Beams, segments: Runs, least_width: float) -> None:
        """Learn from the segments that are too wide to be landmarks."""
        ranges = beams.ranges
        samples = _inner_beams(beams, segments, least_width)
        samples = samples[ranges[samples].argsort()]
        before, distances, after = ranges[samples - 1], ranges[samples], ranges[samples + 1]
        # On a slanting wall, jitter in the beams' directions would pass for noise in their ranges.
        faces_lidar = np.abs(after - before) < 2 * (beams.spacing * distances + self.typical_noise)
        roughness = np.abs(before - 2 * distances + after)[faces_lidar]
        for band, distance, within in _bands(distances[faces_lidar]):
            self._noise.add(band, distance, _noise(roughness[within]))
        if beams.intensities is not None:
            for band, distance, within in _bands(distances):
                self._threshold.add(band, distance, _threshold(beams.intensities[samples[within]]))
        self._refresh(distances)

    def learn_from_fits(self, misfits: Floats, counts: Integers) -> None:
        """Where there are no walls, take the noise from how well the poles fit their circles."""
        freedom = counts - FITTED_VALUES
        if not self._noise.farthest and (freedom > 0).any():
            # Wilson and Hilferty: the cube root of a chi-square is all but normal.
            misfits, freedom = misfits[freedom > 0], freedom[freedom > 0]
            roots = np.cbrt(misfits / freedom) / (1 - 2 / (9 * freedom))
            noise = self.typical_noise * float(np.median(roots)) ** 1.5
            self.typical_noise += (max(noise, LEAST_NOISE) - self.typical_noise) / FIT_MEMORY

    def _refresh(self, distances: Floats) -> None:
        self._noise.refresh()
        self._threshold.refresh()
        if len(distances):
            self.typical_noise = float(self.noise(distances).mean())
        cannot_fall = self._threshold.beyond() == 0
        self.reach = math.inf if cannot_fall else REACH_BEYOND_SURFACES * self._threshold.farthest


def _inner_beams(beams: Beams, segments: Runs, least_width: float) -> Integers:
    """Return the beams, end ones aside, of the segments wider than `least_width`."""
    counts, distances = segments.counts, beams.ranges[segments.first]
    is_wide = ((counts - 1) * beams.spacing * distances > least_width) & (distances < NO_RETURN)
    is_inner = is_wide.repeat(counts)
    is_inner[segments.first - MARGIN] = is_inner[segments.last - MARGIN] = False
    return is_inner.nonzero()[0] + MARGIN


def _bands(distances: Floats) -> Iterator[tuple[int, float, slice]]:
    """Yield each band with enough of these ascending distances, their median, and their slice."""
    for band, (start, end) in enumerate(
        pairwise([0, *distances.searchsorted(BAND_EDGES).tolist()])
    ):
        if end - start >= LEAST_SAMPLES:
            yield band, float(distances[(start + end) // 2]), slice(start, end)


def _noise(roughness: Floats) -> float:
    """Return the range noise behind these second differences, leaving out those at corners."""
    smooth = roughness[roughness <= 4 * roughness.sum() / len(roughness)]
    return max(ROUGHNESS_TO_NOISE * float(smooth.sum()) / len(smooth), LEAST_NOISE)


def _threshold(intensities: Floats) -> float:
    """Return the intensity above which a return stands out from these, on any scale."""
    intensities.sort()
    low, high = (float(intensities[int(share * len(intensities))]) for share in USUAL_INTENSITIES)
    margin = max(SPREADS_ABOVE_USUAL * (high - low), LEAST_CONTRAST * abs(high))
    return high + min(margin, AMPLE_CONTRAST * abs(high))
