"""What one look shows of landmarks, as points in the base frame with all their errors."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, Integers, Motion
from ekf_localizer.measurements import posts
from ekf_localizer.readings import Observations

_ANY_RADIUS = np.array([0.0, np.inf])


class Constellation(NamedTuple):
    """Observed points in the base frame. Each truly lies at `point + drift @ errors + noise`."""

    points: Floats
    drift: Floats
    """(n, 2, d): how far one standard deviation of each shared error moves it."""
    noise: Floats
    """(n, 2, 2) covariance of its own error."""
    sights: Floats
    """(n, 2) from the sensor to it."""
    named: Integers
    """The index of the landmark that its id names, or `UNMATCHED`."""
    radii: Floats
    range_per_radius: Floats
    radius_limits: Floats
    reflective: Booleans
    """These four are as in `Outlines`."""

    @classmethod
    def of(
        cls,
        seen: Observations,
        variances: Floats,
        named: Integers,
        stds: tuple[float, float, float] = (0.0, 0.0, 0.0),
        velocity: Motion = (0.0, 0.0, 0.0),
    ) -> Constellation:
        """Place de-skewed observations, whose ranges and bearings have these (n, 2) variances.

        They share the errors of the range's scale, of its bias and of the sweep time, with `stds`.
        """
        placed, outlines = posts.place(seen, variances, stds, velocity), seen.outlines
        if outlines is None:
            zeros = np.zeros((len(seen), 2))
            limits, is_reflective = zeros + _ANY_RADIUS, np.zeros(len(seen), bool)
            return cls(*placed, named, zeros[:, 0], zeros[:, 1], limits, is_reflective)
        sizes = outlines.radii, outlines.range_per_radius, outlines.radius_limits
        return cls(*placed, named, *sizes, outlines.reflective)

    @property
    def size(self) -> int:
        return len(self.points)

    @property
    def ranges(self) -> Floats:
        ranges: Floats = np.hypot(self.sights[:, 0], self.sights[:, 1])
        return ranges

    def take(self, rows: Integers) -> Constellation:
        return Constellation._make(column[rows] for column in self)
