"""Whether what a scan showed could be a certain landmark, wherever that stands."""

from __future__ import annotations

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.landmarks.map import LandmarkMap

GRAZING = 0.2  # Cosine by which a strip may face away and still be seen.


def looks_like(
    landmark_map: LandmarkMap, landmarks: Integers, radius_limits: Floats, sight_yaws: Floats
) -> Booleans:
    """Rule out landmarks of another size, and strips seen from behind. NaN rules out nothing.

    `sight_yaws` are the lines of sight in the map. The arguments broadcast.
    """
    too_small = landmark_map.half_sizes[landmarks] < radius_limits[..., 0]
    too_large = (
        landmark_map.radii[landmarks] > radius_limits[..., 1]
    )  # A slanted strip looks narrow.
    from_behind = np.cos(sight_yaws - landmark_map.facings[landmarks]) > GRAZING
    alike: Booleans = ~(too_small | too_large | from_behind)
    return alike
