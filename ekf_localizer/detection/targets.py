"""What the map says there is to look for, summed up once so that no scan pays for its size."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ekf_localizer.arrays import Booleans, Floats
from ekf_localizer.landmarks.map import Landmark, LandmarkMap

LARGEST_UNSIZED_RADIUS = 0.4
"""Metres. A landmark whose size the map does not give is no thicker than this."""
UNSIZED_REFLECTOR_RADIUS = 0.1


class Sizes:
    """The distinct radii, or half widths, of some landmarks. NaN stands for one of unknown size."""

    def __init__(self, sizes: Floats) -> None:
        self._values = np.unique(sizes[sizes > 0])
        self._boundaries = (self._values[1:] + self._values[:-1]) / 2
        self.some_unknown = not (sizes > 0).all()
        self.largest_known = float(self._values.max(initial=0.0))
        self.largest = max(self.largest_known, LARGEST_UNSIZED_RADIUS * self.some_unknown)
        self._all_known = bool(len(sizes)) and not self.some_unknown

    def likeliest(self, measured: Floats) -> Floats:
        """Return the size nearest to each, or the measured one if the map may not have it."""
        return (
            self._values[self._boundaries.searchsorted(measured)] if self._all_known else measured
        )

    def allow(self, least: Floats, greatest: Floats) -> Booleans:
        """Return whether some landmark may have a size between each pair of limits."""
        allowed = self._values.searchsorted(least) < self._values.searchsorted(greatest, "right")
        if self.some_unknown:
            allowed |= least < LARGEST_UNSIZED_RADIUS
        return allowed


class Targets:
    """The kinds and sizes of a map's landmarks. With no map, anything may be one."""

    def __init__(self, landmark_map: LandmarkMap | None) -> None:
        is_survey = landmark_map is None
        if landmark_map is None:
            landmark_map = LandmarkMap([Landmark(0, 0.0, 0.0)])
        is_strip, reflective = landmark_map.widths > 0, landmark_map.reflective
        sizes = np.where(is_strip, landmark_map.widths / 2, landmark_map.radii)
        self.all = Sizes(sizes)
        self.strips = Sizes(sizes[is_strip])
        self.poles = Sizes(sizes[~is_strip])
        self.are_unsized = self.poles.some_unknown and not is_survey
        """Whether some radius will never be known better than one scan shows it."""
        self.plain = Sizes(sizes[~is_strip & (reflective != 1)])
        """The poles that may be no brighter than a wall."""
        self._reflective = Sizes(sizes[~is_strip & (reflective != 0)])
        self.expects_reflectors = bool((is_strip | (reflective == 1)).any())
        self.may_be_flat = bool(is_strip.any()) or self.all.some_unknown
        self._is_mixed = bool((reflective[~is_strip] == 1).any() and self.plain.largest)

    @cached_property
    def whole_reflector_radius(self) -> float:
        """Up to this radius, a partly bright thing is one reflector, not a post with tape."""
        if self.strips.largest:
            return 0.0
        return max(self.poles.largest_known, UNSIZED_REFLECTOR_RADIUS * self.all.some_unknown)

    def likeliest_radii(self, measured: Floats, reflective: Booleans | None) -> Floats:
        """Return the radius of the pole that each most resembles, by brightness too if known."""
        if reflective is None or not self._is_mixed:
            return self.poles.likeliest(measured)
        return np.where(
            reflective, self._reflective.likeliest(measured), self.plain.likeliest(measured)
        )
