"""Gathers spots over the motion, for where one scan shows too few."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ekf_localizer.arrays import Booleans
from ekf_localizer.geometry import Pose
from ekf_localizer.localization.search.spots import ANY_LANDMARK, Spots

MOST_SPOTS = 32
ENOUGH_SPOTS = 14  # Earlier spots only fill the constellation up to this.
SAME_SPOT = 0.3  # m between two sightings of one thing, besides the drift between them
MOST_DRIFT = 2.5  # m; the linear model of the shared errors holds no further.
OLDEST = 60.0  # s
STEADY_SIGHTINGS = 3  # A thing seen this often in one place is unlikely to be passing by.
GLIMPSE = 1.5  # s for which a thing seen only once is remembered, unless it has an id


class Constellation:
    """The latest sighting of each thing seen lately, in the base frame of the newest scan."""

    def __init__(self) -> None:
        self._newest: tuple[Spots, Pose, float] | None = None
        self._serial = 0

    def add(self, seen: Spots, base_in_odom: Pose, stamp: float) -> Spots:
        """Take in one scan's spots, and return all that are worth matching."""
        seen = replace(seen, serials=seen.serials + self._serial)
        self._serial += len(seen)
        if self._newest is None:
            spots = _best(seen, MOST_SPOTS)
        else:
            earlier, base_then, then = self._newest
            spots = _merge(seen, earlier.after(base_in_odom.relative_to(base_then), stamp - then))
        self._newest = spots, base_in_odom, stamp
        return spots


def _merge(seen: Spots, earlier: Spots) -> Spots:
    same = _same_thing(seen, earlier)
    if same.any():
        again, before = same.any(axis=1), (same * earlier.sightings).argmax(axis=1)
        sightings = 1 + again * earlier.sightings[before]
        serials = np.where(again, earlier.serials[before], seen.serials)
        seen = replace(seen, sightings=sightings, serials=serials)
    remembered = earlier[~same.any(axis=0) & _still_useful(earlier)]
    return _best(seen, MOST_SPOTS) + _best(remembered, max(ENOUGH_SPOTS - len(seen), 0))


def _same_thing(seen: Spots, earlier: Spots) -> Booleans:
    """Return (seen, earlier): whether the two are sightings of one thing."""
    squared_gaps = np.square(seen.points[:, None] - earlier.points).sum(axis=2)
    drift = np.square(seen.drift[:, None] - earlier.drift).sum(axis=(2, 3))
    noise = np.einsum("nii->n", seen.noise)[:, None] + np.einsum("nii->n", earlier.noise)
    near = squared_gaps < SAME_SPOT**2 + 4 * (drift + noise)
    named = (seen.named != ANY_LANDMARK)[:, None] & (earlier.named != ANY_LANDMARK)
    return np.where(named, seen.named[:, None] == earlier.named, near)


def _still_useful(spots: Spots) -> Booleans:
    glimpsed = (spots.sightings == 1) & (spots.named == ANY_LANDMARK)
    recent = np.abs(spots.ages) < np.where(glimpsed, GLIMPSE, OLDEST)
    useful: Booleans = recent & (np.square(spots.drift).sum(axis=(1, 2)) < MOST_DRIFT**2)
    return useful


def _best(spots: Spots, count: int) -> Spots:
    """Return the `count` steadiest spots: of equals the newest, then the nearest."""
    steadiness = np.minimum(spots.sightings, STEADY_SIGHTINGS)
    return spots[np.lexsort((spots.ranges, spots.ages, -steadiness))[:count]]
