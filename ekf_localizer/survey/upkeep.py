"""Bring a map up to date by what a drive found, and say what that changed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from ekf_localizer.landmarks.map import Landmark, LandmarkMap
from ekf_localizer.readings import NO_ID
from ekf_localizer.survey.anchoring import UNSTATED_STD

DISAGREEMENT, LEAST_MOVE = 4.0, 0.05  # standard deviations, and m
FARTHEST_MOVE = 1.0  # m; beyond it, one landmark is gone and another is new
IN_ITS_OWN_WAY = 0.5  # m; moved less, it may hide that its old place is empty
GONE = 0.1  # presence
SUCCESSOR = 5  # times the sightings of the old place


class Found(NamedTuple):
    """A thing as one leg of the drive shows it, in the map's frame."""

    landmark: Landmark
    sightings: int
    presence: float


class Change(NamedTuple):
    old: Landmark | None
    new: Landmark | None

    def __str__(self) -> str:
        old, new = self
        if old and new:
            return f"Moved {_named(old)} by {_distance(old, new):.2f} m, to {_place(new)}."
        if old:
            return f"Removed {_named(old)}: it is gone from {_place(old)}."
        assert new
        return f"Added {_named(new)} at {_place(new)}."


class Upkeep:
    """A map that each leg of a drive revises. It may begin empty."""

    def __init__(self, existing: LandmarkMap, reflectors_only: bool) -> None:
        self._reflectors_only = reflectors_only
        self.map = self._existing = existing
        self.roaming = set[int]()
        """The ids that have been seen on the move."""
        self._last_id = max([0, *existing.ids.tolist()])
        self._sightings: dict[int, int] = {}
        """By id, behind each place that this drive gave."""

    def revise(self, known: Sequence[Found], new: Sequence[Found]) -> None:
        """`known` has an entry for each landmark of the map as it is."""
        successors = self._successors(known, new)
        landmarks = []
        for index, (old, found) in enumerate(zip(self.map.landmarks, known, strict=True)):
            if old.id in self.roaming:  # It only stood for a while, unless the user has it.
                landmarks += [old] * (old.id in self._existing.index_of_id)
            elif index in successors:
                landmarks.append(self._moved(old, new[successors[index]]))
            elif found.presence >= GONE:
                landmarks.append(self._confirmed(old, found))
        self._last_id = max([self._last_id, *(found.landmark.id for found in new)])
        for index, (landmark, sightings, _) in enumerate(new):
            if index not in successors.values() and self.takes(landmark):
                if landmark.id == NO_ID:
                    self._last_id += 1
                    landmark = landmark._replace(id=self._last_id)
                self._sightings[landmark.id] = sightings
                landmarks.append(landmark)
        self.map = LandmarkMap(landmarks, self.map.frame_id, self.map.walls)

    def takes(self, landmark: Landmark) -> bool:
        """Tell whether such a thing is added. One that the map has is moved whatever it is."""
        return bool(landmark.reflective) or not self._reflectors_only

    def changes(self) -> list[Change]:
        before = {landmark.id: landmark for landmark in self._existing.landmarks}
        after = {landmark.id: landmark for landmark in self.map.landmarks}
        pairs = (Change(before.get(id_), after.get(id_)) for id_ in before | after)
        return [pair for pair in pairs if pair.old != pair.new]

    def _successors(self, known: Sequence[Found], new: Sequence[Found]) -> dict[int, int]:
        """Pair the landmarks that have left their places with new things, the nearest first."""
        pairs = []
        for heir, (landmark, sightings, _) in enumerate(new):
            for index in self.map.near(landmark.x, landmark.y, FARTHEST_MOVE).tolist():
                old, found = self.map.landmarks[index], known[index]
                distance = _distance(old, landmark)
                has_left = found.presence < GONE or distance < IN_ITS_OWN_WAY
                if has_left and SUCCESSOR * found.sightings < sightings and _alike(old, landmark):
                    pairs.append((distance, index, heir))
        successors: dict[int, int] = {}
        for _, index, heir in sorted(pairs):
            if heir not in successors.values():
                successors.setdefault(index, heir)
        return successors

    def _confirmed(self, old: Landmark, found: Found) -> Landmark:
        """Leave a user's landmark as it was, unless the drive plainly has it elsewhere."""
        seen = found.landmark
        doubt = math.hypot(UNSTATED_STD if old.std is None else old.std, seen.std or 0.0)
        if found.sightings and _distance(old, seen) > max(DISAGREEMENT * doubt, LEAST_MOVE):
            return self._moved(old, found)
        if old.id not in self._sightings:
            return old
        self._sightings[old.id] += found.sightings
        share = found.sightings / self._sightings[old.id]
        return old._replace(x=old.x + share * (seen.x - old.x), y=old.y + share * (seen.y - old.y))

    def _moved(self, old: Landmark, found: Found) -> Landmark:
        seen, self._sightings[old.id] = found.landmark, found.sightings
        facing = old.facing if old.facing is None or seen.facing is None else seen.facing
        return old._replace(x=seen.x, y=seen.y, facing=facing, std=seen.std)


def _alike(old: Landmark, new: Landmark) -> bool:
    """What a map does not say rules nothing out. A thing with an id of its own is no other."""
    if None not in (old.reflective, new.reflective) and old.reflective != new.reflective:
        return False
    if old.facing is not None and new.facing is not None:
        return math.cos(old.facing - new.facing) > 0
    return new.id == NO_ID and not ((old.radius and new.width) or (old.width and new.radius))


def _distance(one: Landmark, other: Landmark) -> float:
    return math.hypot(one.x - other.x, one.y - other.y)


def _named(landmark: Landmark) -> str:
    return f"landmark {landmark.id}" + (f" ({landmark.name})" if landmark.name else "")


def _place(landmark: Landmark) -> str:
    return f"({landmark.x:.2f}, {landmark.y:.2f})"
