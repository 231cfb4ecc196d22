"""What a lidar reports of ordinary surfaces, learnt from the walls and crates that it sees."""

from __future__ import annotations

import math

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.detection.beams import MARGIN, NO_RETURN, Beams, Runs
from ekf_localizer.detection.profile import Profile, bands

ASSUMED_NOISE = 0.015
LEAST_NOISE = 0.003
FITTED_VALUES = 1.5
"""A fit sets the range freely, and the bearing only within the outermost beams."""
FIT_MEMORY = 4
ROUGHNESS_TO_NOISE = math.sqrt(math.pi / 2 / 6)
"""From the mean absolute second difference of white noise to its standard deviation."""

USUAL_INTENSITIES = (0.2, 0.8)
"""The quantiles of a surface's intensity that tape on it does not disturb."""
LEAST_WIDTH, LEAST_ANGLE = 0.7, 1.0
"""A band must span this many metres, or radians, or one reflector could be the most of it."""
SPREADS_ABOVE_USUAL = 6.0
LEAST_CONTRAST, AMPLE_CONTRAST = 0.2, 1.0
"""A reflector outshines the usual intensity by a share of it between these."""
REACH_BEYOND_SURFACES = 1.3
FLICKER_SHARE = 0.05
"""More of the surfaces than tape would cover."""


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
        samples = _inner_beams(beams, segments, least_width)
        samples = samples[beams.ranges[samples].argsort()]
        if not len(samples):
            return
        self._learn_noise(beams, samples)
        if beams.intensities is not None:
            self._learn_threshold(beams, beams.intensities, samples)

    def learn_from_fits(self, misfits: Floats, counts: Integers) -> None:
        """Where there are no walls, take the noise from how well the poles fit their circles."""
        freedom = counts - FITTED_VALUES
        if not self._noise.farthest and (freedom > 0).any():
            # Wilson and Hilferty: the cube root of a chi-square is all but normal.
            misfits, freedom = misfits[freedom > 0], freedom[freedom > 0]
            roots = np.cbrt(misfits / freedom) / (1 - 2 / (9 * freedom))
            noise = self.typical_noise * float(np.median(roots)) ** 1.5
            self.typical_noise += (max(noise, LEAST_NOISE) - self.typical_noise) / FIT_MEMORY

    def _learn_noise(self, beams: Beams, samples: Integers) -> None:
        before, distances, after = (beams.ranges[samples + offset] for offset in (-1, 0, 1))
        # On a slanting wall, jitter in the beams' directions would pass for noise in their ranges.
        faces_lidar = np.abs(after - before) < 2 * (beams.spacing * distances + self.typical_noise)
        roughness = np.abs(before - 2 * distances + after)[faces_lidar]
        for band, distance, within in bands(distances[faces_lidar]):
            self._noise.add(band, distance, _noise(roughness[within]))
        self._noise.refresh()
        self.typical_noise = float(self.noise(distances).mean())

    def _learn_threshold(self, beams: Beams, intensities: Floats, samples: Integers) -> None:
        on_surfaces = intensities[samples]
        least = _least_threshold(on_surfaces, float(intensities.max()))
        for band, distance, within in bands(beams.ranges[samples]):
            angle = (within.stop - within.start) * beams.spacing
            if angle >= min(LEAST_WIDTH / distance, LEAST_ANGLE):
                self._threshold.add(band, distance, max(_threshold(on_surfaces[within]), least))
        self._threshold.refresh()
        cannot_fall = self._threshold.beyond() == 0
        self.reach = math.inf if cannot_fall else REACH_BEYOND_SURFACES * self._threshold.farthest


def _inner_beams(beams: Beams, segments: Runs, least_width: float) -> Integers:
    """Return the beams, end ones aside, of the segments wider than `least_width`."""
    counts, distances = segments.counts, beams.ranges[segments.first]
    is_wide = ((counts - 1) * beams.spacing * distances > least_width) & (distances < NO_RETURN)
    is_inner = is_wide.repeat(counts)
    is_inner[segments.first - MARGIN] = is_inner[segments.last - MARGIN] = False
    return is_inner.nonzero()[0] + MARGIN


def _noise(roughness: Floats) -> float:
    """Return the range noise behind these second differences, leaving out those at corners."""
    smooth = roughness[roughness <= 4 * roughness.sum() / len(roughness)]
    return max(ROUGHNESS_TO_NOISE * float(smooth.sum()) / len(smooth), LEAST_NOISE)


def _threshold(intensities: Floats) -> float:
    """Return the intensity above which a return stands out from these, on any scale."""
    intensities = np.sort(intensities)
    low, high = (float(intensities[int(share * len(intensities))]) for share in USUAL_INTENSITIES)
    margin = max(SPREADS_ABOVE_USUAL * (high - low), LEAST_CONTRAST * abs(high))
    return high + min(margin, AMPLE_CONTRAST * abs(high))


def _least_threshold(intensities: Floats, brightest: float) -> float:
    """On a coarse scale walls flicker between 0 and its first step, so that step is not bright."""
    lit = intensities[intensities > 0]
    if len(lit) > FLICKER_SHARE * len(intensities) and brightest > 2 * lit.min():
        return 1.5 * float(lit.min())  # Half-way to the second step.
    return -math.inf
