"""Gathers spots over the motion, for where one scan shows too few."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ekf_localizer.arrays import Booleans, Integers
from ekf_localizer.geometry import Pose
from ekf_localizer.measurements.visibility import Velocity
from ekf_localizer.search.local_map import NEW, LocalMap
from ekf_localizer.search.spots import ANY_LANDMARK, Spots

MOST_SPOTS = 32
ENOUGH_SPOTS = 14  # Earlier spots only fill the constellation up to this.
SPLIT_SPOT = 0.15  # m between two detections of one thing in the same scan
SAME_SPOT = 0.3  # m between two sightings of one thing, besides what is uncertain
MOST_DOUBT = 2.5  # m; the linear model of the errors holds no further.
OLDEST = 60.0  # s
STEADY_SIGHTINGS = 3  # A thing seen this often in one place is unlikely to be passing by.
GLIMPSE = 4.0  # s for which a thing seen only once is remembered, unless it reflects or has an id


class Constellation:
    """The things seen lately, in the base frame of the newest scan."""

    def __init__(self) -> None:
        self._places = LocalMap()
        self._last: tuple[Spots, Pose, float, Velocity] | None = None
        self._serial = 0

    def add(self, seen: Spots, base_in_odom: Pose, stamp: float, velocity: Velocity) -> Spots:
        """Take in one scan's spots, and return all that are worth matching, the newest first."""
        seen = replace(seen, serials=seen.serials + self._serial)
        self._serial += len(seen)
        seen = seen[_distinct(seen)]
        earlier, base_then, then, velocity_then = self._last or (
            seen[:0],
            base_in_odom,
            stamp,
            velocity,
        )
        step = base_in_odom.relative_to(base_then)
        self._places.move(step, stamp - then, np.subtract(velocity, velocity_then))
        sights = Pose(yaw=-step.yaw).transform(earlier.sights)
        earlier = replace(earlier, sights=sights, ages=earlier.ages + stamp - then)

        same = self._same_thing(seen, earlier)
        before = self._places.correct(seen, same)
        again = before != NEW
        seen.sightings[again] += earlier.sightings[before[again]]
        seen.serials[again] = earlier.serials[before[again]]

        newest = _best(seen, MOST_SPOTS)
        unseen = np.flatnonzero(~same.any(axis=0) & self._still_useful(earlier))
        remembered = unseen[_best(earlier[unseen], max(ENOUGH_SPOTS - len(seen), 0))]
        # The newest spots are given as they were seen, which nothing that moves can distort.
        spots = seen[newest] + self._places.placed(earlier, remembered)
        self._places.keep(spots, np.concatenate([before[newest], remembered]))
        self._last = spots, base_in_odom, stamp, velocity
        return spots

    def _same_thing(self, seen: Spots, earlier: Spots) -> Booleans:
        """Return (seen, earlier): whether the two may be sightings of one thing."""
        squared_gaps = np.square(seen.points[:, None] - self._places.points).sum(axis=2)
        doubt = np.einsum("nii->n", seen.noise)[:, None] + self._places.variances
        named = (seen.named != ANY_LANDMARK)[:, None] & (earlier.named != ANY_LANDMARK)
        near = squared_gaps < SAME_SPOT**2 + 4 * doubt
        same: Booleans = np.where(named, seen.named[:, None] == earlier.named, near)
        return same

    def _still_useful(self, earlier: Spots) -> Booleans:
        glimpsed = (earlier.sightings == 1) & (earlier.named == ANY_LANDMARK) & ~earlier.reflective
        recent = np.abs(earlier.ages) < np.where(glimpsed, GLIMPSE, OLDEST)
        useful: Booleans = recent & (self._places.variances < MOST_DOUBT**2)
        return useful


def _distinct(spots: Spots) -> Integers:
    gaps = np.linalg.norm(spots.points[:, None] - spots.points, axis=2)
    repeats = np.tril(gaps < SPLIT_SPOT, -1).any(axis=1) & (spots.named == ANY_LANDMARK)
    return np.flatnonzero(~repeats)


def _best(spots: Spots, count: int) -> Integers:
    """Return the rows of the `count` steadiest spots: of equals the newest, then the nearest."""
    steadiness = np.minimum(spots.sightings, STEADY_SIGHTINGS)
    return np.lexsort((spots.ranges, spots.ages, -steadiness))[:count]
