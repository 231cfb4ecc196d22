"""What a lidar reports of ordinary surfaces, learnt from the walls and crates that it sees."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise
from statistics import median

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.detection.beams import Beams, Curve
from ekf_localizer.detection.shapes import Fit

BAND_EDGES = 0.25 * math.sqrt(2) ** np.arange(20)  # m
LEAST_SAMPLES = 8  # in a band
MEMORY, FIT_MEMORY = 10, 4  # lessons that a level averages over

ASSUMED_NOISE, LEAST_NOISE = 0.015, 0.003  # m
FITTED_VALUES = 1.5  # A fit sets the range freely, and the bearing only within the outermost beams.
ROUGHNESS_TO_NOISE = math.sqrt(math.pi / 2 / 6)  # from white noise's mean |second difference|

LOW_USUAL, HIGH_USUAL = 0.2, 0.8  # quantiles of a surface's intensity that tape does not disturb
LEAST_WIDTH, LEAST_ANGLE = 0.7, 1.0  # m, rad; in a narrower band, one reflector could be the most
SPREADS_ABOVE_USUAL = 6.0
LEAST_CONTRAST, AMPLE_CONTRAST = 0.2, 1.0  # shares by which a reflector outshines the usual
REACH_BEYOND_SURFACES = 1.3
FLICKER_SHARE = 0.05  # more of the surfaces than tape would cover


class Profile:
    """A running mean for each band of range, interpolated between the bands seen so far."""

    def __init__(self) -> None:
        self._bands: dict[int, tuple[int, float, float]] = {}
        self.farthest = 0.0  # the range of the last band that was seen

    def add(self, band: int, distance: float, level: float) -> None:
        count, mean_distance, mean_level = self._bands.get(band, (0, 0.0, 0.0))
        count = min(count + 1, MEMORY)
        mean_distance += (distance - mean_distance) / count
        self._bands[band] = count, mean_distance, mean_level + (level - mean_level) / count
        self.farthest = self._bands[max(self._bands)][1]

    def levels(self) -> Floats:
        """Return the level at each of `BAND_EDGES`, once some band was seen."""
        _, distances, levels = zip(*map(self._bands.__getitem__, sorted(self._bands)), strict=True)
        if min(levels) <= 0:
            return np.asarray(np.interp(BAND_EDGES, distances, levels))
        # A power law, such as the inverse square, is straight in logarithms.
        return np.exp(np.interp(np.log(BAND_EDGES), np.log(distances), np.log(levels)))


class Baseline:
    """One lidar's range noise, and the intensity above which a return is a reflector's."""

    def __init__(self) -> None:
        self._noises, self._thresholds = Profile(), Profile()
        self._assume_noise(ASSUMED_NOISE)
        self.threshold: Curve | None = None
        self.reach = 0.0  # how far out the threshold is known well enough to call a return dull

    def learn_from_surfaces(self, beams: Beams, least_width: float) -> None:
        """Learn from the segments that are too wide to be landmarks."""
        ranges, samples = np.asarray(beams.ranges), beams.on_surfaces(least_width)
        if not len(samples):
            return
        samples = samples[ranges[samples].argsort()]
        distances = ranges[samples]
        self._learn_noise(ranges[samples - 1], distances, ranges[samples + 1], beams.spacing)
        if beams.scan.intensities is not None:
            intensities = np.asarray(beams.intensities)
            least = _least_threshold(intensities[samples], intensities.max())
            self._learn_threshold(distances, intensities[samples], least, beams.spacing)

    def learn_from_fits(self, fits: list[Fit]) -> None:
        """Where there are no walls, take the noise from how well the poles fit their circles."""
        if self._noises.farthest:
            return
        tests = [(fit.misfit, fit.seen.count - FITTED_VALUES) for fit in fits]
        # Wilson and Hilferty: the cube root of a chi-square is all but normal.
        roots = [np.cbrt(misfit / free) / (1 - 2 / 9 / free) for misfit, free in tests if free > 0]
        if roots:
            noise = max(self.typical_noise * float(median(roots)) ** 1.5, LEAST_NOISE)
            self._assume_noise(self.typical_noise + (noise - self.typical_noise) / FIT_MEMORY)

    def _assume_noise(self, noise: float) -> None:
        self.typical_noise, self.noise = noise, Curve(BAND_EDGES, np.full(len(BAND_EDGES), noise))

    def _learn_noise(self, before: Floats, ranges: Floats, after: Floats, spacing: float) -> None:
        # On a slanting wall, jitter in the beams' directions would pass for noise in their ranges.
        faces_lidar = np.abs(after - before) < 2 * (spacing * ranges + self.typical_noise)
        roughness = np.abs(before - 2 * ranges + after)[faces_lidar]
        for band, distance, values in _bands(ranges[faces_lidar], roughness):
            smooth = values[values <= 4 * values.sum() / len(values)]  # The others are at corners.
            noise = ROUGHNESS_TO_NOISE * float(smooth.sum()) / len(smooth)
            self._noises.add(band, distance, max(noise, LEAST_NOISE))
        if self._noises.farthest:
            levels = self._noises.levels()
            self.noise = Curve(BAND_EDGES, levels)
            self.typical_noise = float(np.interp(ranges, BAND_EDGES, levels).sum()) / len(ranges)

    def _learn_threshold(
        self, ranges: Floats, intensities: Floats, least: float, spacing: float
    ) -> None:
        for band, distance, values in _bands(ranges, intensities):
            if len(values) * spacing >= min(LEAST_WIDTH / distance, LEAST_ANGLE):
                self._thresholds.add(band, distance, max(_threshold(values), least))
        if farthest := self._thresholds.farthest:
            levels = self._thresholds.levels()
            self.threshold = Curve(BAND_EDGES, levels)
            self.reach = REACH_BEYOND_SURFACES * farthest if levels[-1] else math.inf


def _bands(ranges: Floats, values: Floats) -> Iterator[tuple[int, float, Floats]]:
    """Yield each band with enough of these ascending ranges, their median, and their values."""
    for band, (start, end) in enumerate(pairwise([0, *ranges.searchsorted(BAND_EDGES).tolist()])):
        if end - start >= LEAST_SAMPLES:
            yield band, ranges.item((start + end) // 2), values[start:end]


def _threshold(intensities: Floats) -> float:
    """Return the intensity above which a return stands out from these, on any scale."""
    intensities.sort()
    low = intensities.item(int(LOW_USUAL * len(intensities)))
    high = intensities.item(int(HIGH_USUAL * len(intensities)))
    margin = max(SPREADS_ABOVE_USUAL * (high - low), LEAST_CONTRAST * abs(high))
    return high + min(margin, AMPLE_CONTRAST * abs(high))


def _least_threshold(intensities: Floats, brightest: float) -> float:
    """On a coarse scale walls flicker between 0 and its first step, so that step is not bright."""
    lit = intensities[intensities > 0]
    if len(lit) > FLICKER_SHARE * len(intensities) and brightest > 2 * lit.min():
        return 1.5 * float(lit.min())  # Half-way to the second step.
    return -math.inf
