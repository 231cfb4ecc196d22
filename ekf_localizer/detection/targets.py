"""What the map says there is to look for, summed up once so that no scan pays for its size."""

from __future__ import annotations

import numpy as np

from ekf_localizer.arrays import Booleans, Floats
from ekf_localizer.landmarks.map import Landmark, LandmarkMap

LARGEST_UNSIZED_RADIUS = 0.4
"""Metres. A landmark whose size the map does not give is no thicker than this."""


class Sizes:
    """The distinct radii, or half widths, of some landmarks."""

    def __init__(self, sizes: Floats) -> None:
        self.values: Floats = np.unique(sizes[sizes > 0])
        self._boundaries = (self.values[1:] + self.values[:-1]) / 2

    def __len__(self) -> int:
        return len(self.values)

    def nearest(self, measured: Floats) -> Floats:
        return self.values[self._boundaries.searchsorted(measured)]

    def any_within(self, least: Floats, greatest: Floats) -> Booleans:
        return self.values.searchsorted(least) < self.values.searchsorted(greatest, "right")


class Targets:
    """The kinds and sizes of a map's landmarks. With no map, anything may be one."""

    def __init__(self, landmark_map: LandmarkMap | None) -> None:
        if landmark_map is None:
            landmark_map = LandmarkMap([Landmark(0, 0.0, 0.0)])
        radii, half_widths = landmark_map.radii, landmark_map.widths / 2
        self.radii = Sizes(radii)
        self.half_widths = Sizes(half_widths)
        self.sizes = Sizes(np.fmax(radii, half_widths))
        is_strip = half_widths > 0
        self.has_unsized = not ((radii > 0) | is_strip).all()
        self.has_strips = bool(is_strip.any())
        self.has_only_strips = bool(is_strip.all())
        self.has_plain = bool((landmark_map.reflective[~is_strip] != 1).any())
        """Whether some pole may be no brighter than its surroundings."""
        self.needs_intensity = self.has_strips or bool((landmark_map.reflective == 1).any())
        self.largest = float(
            self.sizes.values.max(initial=LARGEST_UNSIZED_RADIUS if self.has_unsized else 0)
        )

    def allow(self, least: Floats, greatest: Floats) -> Booleans:
        """Return whether some landmark may have a size between each pair of limits."""
        allowed = self.sizes.any_within(least, greatest)
        if self.has_unsized:
            allowed |= least < LARGEST_UNSIZED_RADIUS
        return allowed
