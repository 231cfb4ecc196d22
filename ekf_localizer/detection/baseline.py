"""What a lidar reports of ordinary surfaces, learnt from the walls and crates that it sees."""

from __future__ import annotations

import math

import numpy as np

from ekf_localizer.arrays import Booleans, Floats
from ekf_localizer.detection.beams import MARGIN, NO_RETURN, Beams, Runs

BAND_EDGES = 0.25 * math.sqrt(2) ** np.arange(20)
"""Metres. Noise and brightness change with range, so each band has levels of its own."""
LEAST_SAMPLES = 8
MEMORY = 10
"""How many lessons a level averages over."""

ASSUMED_NOISE = 0.015
LEAST_NOISE = 0.002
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
        self._bands: dict[int, tuple[int, Floats]] = {}
        self.ranges, self.levels = np.zeros(1), np.array([assumed])

    def add(self, band: int, distance: float, level: float) -> None:
        count, mean = self._bands.get(band, (0, np.zeros(2)))
        count = min(count + 1, MEMORY)
        self._bands[band] = count, mean + (np.array([distance, level]) - mean) / count

    def refresh(self) -> None:
        if self._bands:
            means = [self._bands[band][1] for band in sorted(self._bands)]
            self.ranges, self.levels = np.array(means).T.copy()

    def at(self, ranges: Floats) -> Floats:
        return np.interp(ranges, self.ranges, self.levels)


class Baseline:
    """One lidar's range noise, and the intensity above which a return is a reflector's."""

    def __init__(self) -> None:
        self.noise = Profile(ASSUMED_NOISE)
        self.typical_noise = ASSUMED_NOISE
        self._threshold = Profile(math.inf)
        self.reach = 0.0
        """How far out the threshold is known well enough to call a return dull."""

    def bright(self, beams: Beams) -> Booleans:
        """Return which beams met a reflector."""
        if beams.intensities is None:
            return np.zeros(len(beams.ranges), np.bool_)
        bright = beams.intensities > self._threshold.at(beams.ranges)
        bright &= beams.ranges < NO_RETURN
        return bright

    def learn(self, beams: Beams, segments: Runs, least_width: float) -> None:
        """Learn from the segments that are too wide to be landmarks."""
        ranges, counts = beams.ranges, segments.counts
        distances = ranges[segments.first]
        is_wide = ((counts - 1) * beams.spacing * distances > least_width) & (distances < NO_RETURN)
        on_surface = is_wide.repeat(counts)
        on_surface[segments.first - MARGIN] = on_surface[segments.last - MARGIN] = False
        samples = on_surface.nonzero()[0] + MARGIN
        samples = samples[ranges[samples].argsort()]
        distances = ranges[samples]
        roughness = np.abs(ranges[samples - 1] - 2 * distances + ranges[samples + 1])
        ends = distances.searchsorted(BAND_EDGES).tolist()
        for band, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
            if end - start >= LEAST_SAMPLES:
                distance = distances[(start + end) // 2]
                self.noise.add(band, distance, _noise(roughness[start:end]))
                if beams.intensities is not None:
                    threshold = _threshold(beams.intensities[samples[start:end]])
                    self._threshold.add(band, distance, threshold)
        self._refresh()

    def _refresh(self) -> None:
        self.noise.refresh()
        self._threshold.refresh()
        self.typical_noise = float(self.noise.levels.mean())
        farthest = float(self._threshold.ranges[-1])
        cannot_fall = self._threshold.levels[-1] == 0
        self.reach = math.inf if cannot_fall else REACH_BEYOND_SURFACES * farthest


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
