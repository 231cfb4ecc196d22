"""Landmarks that seem moved or missing, from what a well localized robot finds at their places."""

from __future__ import annotations

from collections import defaultdict, deque
from enum import Enum

import numpy as np

from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.results import ScanResult
from ekf_localizer.readings import NO_ID, UNMATCHED

VISIT_PERIOD = 0.5  # s; looks in quicker succession tell nothing new.
VISITS = 10  # The latest looks at each landmark's place that are remembered.
LEAST_VISITS = 4  # Looks that must agree, and twice as many as found it in place.
EMPTY_VISITS = 6  # More, since a thin landmark is now and then missed.
FARTHEST_MOVE = 1.0  # m; a landmark with no id that is moved farther counts as missing.
LEAST_NAMED_MOVE = 0.2  # m
DISTRUST_TIME = 60.0  # s until a moved landmark gets another look
SAME_PLACE = 0.12  # m; someone passing by is never seen twice this close.


class _Found(Enum):
    IN_PLACE = 0
    NOTHING = 1


class MapFaults:
    """Only landmarks that have once been amiss are on record, so a sound map costs nothing."""

    def __init__(self, landmark_map: LandmarkMap) -> None:
        self._map = landmark_map
        self._visits: dict[int, deque[_Found | complex]] = defaultdict(lambda: deque(maxlen=VISITS))
        """What was found at each look; a complex number is the offset of an unmatched sighting."""
        self._ever_matched: set[int] = set()
        self._next_visit = -np.inf
        self.distrusted_until: dict[int, float] = {}
        """By id, for moved landmarks that are seen with one: no gate keeps those out."""

    def record(self, result: ScanResult, absent: set[int]) -> None:
        if result.time < self._next_visit:
            return
        self._next_visit = result.time + VISIT_PERIOD
        matched = set(result.landmarks.tolist())
        self._ever_matched |= matched
        if result.observations.outlines is None:  # Then a landmark seen before may just be hidden.
            absent = absent - self._ever_matched
        found: dict[int, _Found | complex] = dict.fromkeys(absent, _Found.NOTHING)
        if UNMATCHED in matched:
            found |= {i: offset for i, offset in self._offsets(result) if i not in matched}
        found |= dict.fromkeys(matched & self._visits.keys(), _Found.IN_PLACE)
        offsets = named_offsets(result, self._map)
        named = {index: offset for index, offset, _ in offsets if abs(offset) > LEAST_NAMED_MOVE}
        found |= named
        for landmark, finding in found.items():
            self._visits[landmark].append(finding)
        if named:
            still_moved = self.moved().keys() & set(self._map.ids[list(named)].tolist())
            self.distrusted_until |= dict.fromkeys(still_moved, result.time + DISTRUST_TIME)

    def discard_visits(self) -> None:
        """Forget what may have been seen from a wrong pose."""
        self._visits.clear()
        self.distrusted_until.clear()

    def moved(self) -> dict[int, float]:
        """Return how many metres from its place each moved landmark is seen, by id."""
        moved = {}
        for landmark, visits in self._visits.items():
            offsets = [visit for visit in visits if isinstance(visit, complex)]
            if _outweighs(len(offsets), visits):
                middle = complex(*np.median([(z.real, z.imag) for z in offsets], axis=0))
                if _outweighs(sum(abs(offset - middle) < SAME_PLACE for offset in offsets), visits):
                    moved[self._map.ids.item(landmark)] = abs(middle)
        return moved

    def missing(self) -> list[int]:
        """Return the ids of the landmarks whose places are in view and empty."""
        ids = {
            self._map.ids.item(landmark)
            for landmark, visits in self._visits.items()
            if visits.count(_Found.NOTHING) >= EMPTY_VISITS and _Found.IN_PLACE not in visits
        }
        return sorted(ids - self.moved().keys())

    def _offsets(self, result: ScanResult) -> list[tuple[int, complex]]:
        """Return the landmark nearest to each stray, with the stray's offset; the nearest last."""
        assert result.points is not None
        strays = result.points[result.landmarks == UNMATCHED]
        distances, nearest = self._map.tree.query(strays)
        offsets = (strays - self._map.positions[nearest]).view(complex).ravel()
        order = np.argsort(-distances)
        order = order[distances[order] < FARTHEST_MOVE]
        return list(zip(nearest[order].tolist(), offsets[order].tolist(), strict=True))


def named_offsets(result: ScanResult, known: LandmarkMap) -> list[tuple[int, complex, float]]:
    """Return for each sighting with an id that landmark, its offset from there, and its range."""
    seen, found = result.observations, []
    if result.points is None or seen.outlines:
        return []
    rows = zip(seen.ids.tolist(), result.points.tolist(), seen.ranges.tolist(), strict=True)
    for id_, (x, y), distance in rows:
        if id_ != NO_ID:
            mapped = known.landmarks[index := known.index_of_id[id_]]
            found.append((index, complex(x - mapped.x, y - mapped.y), distance))
    return found


def _outweighs(count: int, visits: deque[_Found | complex]) -> bool:
    return count >= max(LEAST_VISITS, 2 * visits.count(_Found.IN_PLACE))
