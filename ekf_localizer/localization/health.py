"""Whether what the sensors see confirms the pose, says nothing about it, or contradicts it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.results import UNMATCHED, ScanResult
from ekf_localizer.localization.visibility import Glance
from ekf_localizer.readings import NO_ID

CONFIRMATION_TIME = 2.0  # s for which a confirmation holds,
CHALLENGED_TIME = 0.6  # or this long, once many things are seen and they are not the landmarks.
AUDIT_PERIOD = 1.0  # s between looks for absent landmarks, while all seems well
REST_TIME = 20.0  # s for which dismissed doubts stay dismissed, while landmarks confirm the pose
HABIT = 0.05  # The weight of one scan in a sensor's usual counts.
SLUMP = 0.6  # The share of the usual matches below which something has changed.
STRAINED_NIS = 4.0  # For each match: twice the mean.
SOLID = 3  # Matches that seldom come by chance.
DOUBTFUL_SHARE = 1 / 3  # Conflicts for each match at which another pose may fit better.
LEAST_CONTRADICTION = 0.4  # s
LEAST_CONFLICTING_SCANS = 3
LEAST_ABSENT = 2  # Landmarks; a single one may have been moved.
FAR_FROM_ID, FAR_FROM_ID_PER_METRE = 0.3, 0.05  # m from a sighting to the landmark that it names


@dataclass
class _Habit:
    """How many of one sensor's observations usually match, and how many stray."""

    matches: float = 0.0
    strays: float = 0.0


@dataclass
class _Contradiction:
    """The conflicts since the pose was last confirmed."""

    since: float
    scans: int = 0
    absent: set[int] = field(default_factory=set)


class Health:
    """Judges one pose, from when it was given or found until it is lost.

    A stray is an observation that matches nothing, and an absence a landmark that should have
    been seen. People make strays and a blind sensor absences, so only both together conflict.
    """

    def __init__(self, landmark_map: LandmarkMap) -> None:
        self._map = landmark_map
        self._habits: dict[str, _Habit] = {}
        self._contradiction: _Contradiction | None = None
        self._next_audit = self._confirmed_at = self._rest_until = -math.inf
        self.confirmed_until = -math.inf
        self.settled = False
        """Whether the pose has ever been confirmed. Until then, any doubt withholds that."""
        self.doubts = 0
        """How many scans in a row suggest that another pose may fit better."""
        self.supported = False
        """Whether the last audited scan would confirm the pose, but for doubts."""
        self.contradicted = False

    def confirm(self, now: float) -> None:
        self._confirmed_at, self.confirmed_until = now, now + CONFIRMATION_TIME
        self._contradiction, self.settled = None, True

    def dismiss_doubts(self, now: float) -> None:
        """Note that a search found no better pose."""
        self.doubts, self._rest_until = 0, now + REST_TIME
        self.confirm(now)

    def at_a_glance(self, result: ScanResult, matches: int, now: float) -> bool:
        """Judge a scan by its counts, and return whether that was enough. Most scans end here."""
        habit = self._habits.get(result.observations.sensor)
        strays = len(result.landmarks) - matches
        if habit is None or now >= self._next_audit or result.nis > STRAINED_NIS * (matches + 1):
            return False
        if not strays and not matches:
            return True
        if not self.settled or self.doubts or (strays and matches <= SLUMP * habit.matches):
            return False
        self._accept(habit, matches, strays, now)
        return True

    def audit(self, result: ScanResult, glance: Glance, now: float) -> set[int]:
        """Judge a scan also by what it should have shown, and return the absent landmarks."""
        assert result.covariance is not None
        self._next_audit = now + AUDIT_PERIOD
        habit = self._habits.setdefault(result.observations.sensor, _Habit())
        misplaced = self._not_where_named(result)
        matched = set(result.landmarks.tolist()) - {UNMATCHED} - misplaced
        absent = (glance.absent(self._map, result.base, result.covariance) | misplaced) - matched
        if not len(result.landmarks):
            return absent
        matches, strays = len(matched), len(result.landmarks) - len(matched)
        conflicts = min(strays, len(absent))
        slump = matches <= SLUMP * habit.matches and strays >= matches
        self.supported = matches > conflicts and (matches >= SOLID or not slump)
        unproven = not self.settled and strays >= matches
        doubtful = slump or unproven or conflicts >= max(LEAST_ABSENT, DOUBTFUL_SHARE * matches)
        resting = self.supported and now < self._rest_until
        self.doubts = self.doubts + 1 if doubtful and not resting else 0
        if self.supported and (self.settled or not self.doubts):
            self._accept(habit, matches, strays, now)
        elif not self.supported:
            if min(strays, habit.matches) >= SOLID:
                self.confirmed_until = self._confirmed_at + CHALLENGED_TIME
            # To a user's detector a hidden landmark is absent too, so usual clutter is no proof.
            telling = result.observations.outlines is not None or strays > 3 * habit.strays
            if conflicts > matches and telling:
                self._contradict(absent, now)
            # Ids leave no room for chance, and would soon drag a loose guess half way to them.
            self.contradicted |= bool(misplaced) and not self.settled
        return absent

    def _accept(self, habit: _Habit, matches: int, strays: int, now: float) -> None:
        weight = HABIT if habit.matches else 1.0
        habit.matches += weight * (matches - habit.matches)
        habit.strays += weight * (strays - habit.strays)
        self.confirm(now)

    def _contradict(self, absent: set[int], now: float) -> None:
        self._contradiction = case = self._contradiction or _Contradiction(now)
        case.scans += 1
        case.absent |= absent
        lasting = now - case.since >= LEAST_CONTRADICTION and case.scans >= LEAST_CONFLICTING_SCANS
        self.contradicted = lasting and len(case.absent) >= LEAST_ABSENT

    def _not_where_named(self, result: ScanResult) -> set[int]:
        """Return the landmarks whose ids were seen far from their places."""
        rows = np.flatnonzero(result.observations.ids != NO_ID)
        if result.points is None or not len(rows):
            return set()
        named = np.array([self._map.index_of_id[i] for i in result.observations.ids[rows].tolist()])
        gaps = np.linalg.norm(result.points[rows] - self._map.positions[named], axis=1)
        allowed = FAR_FROM_ID + FAR_FROM_ID_PER_METRE * result.observations.ranges[rows]
        return set(named[gaps > allowed].tolist())
