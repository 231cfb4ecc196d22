"""Whether what the sensors see confirms the pose, says nothing about it, or contradicts it.

A stray is an observation that matches nothing, and an absence a landmark that should have been
seen. People make strays and a blind sensor makes absences, so only one of each is a conflict.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import NamedTuple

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
MANY_DOUBTS = 5  # Scans after which it takes solid matches to confirm the pose again.
DOUBTFUL_SHARE = 1 / 3  # Conflicts for each match at which another pose may fit better.
UNUSUAL_STRAYS = 3.0  # times the usual
LEAST_CONTRADICTION = 0.4  # s
LEAST_CONFLICTING_SCANS = 3
LEAST_ABSENT = 2  # Landmarks; a single one may have been moved.
FAR_FROM_ID, FAR_FROM_ID_PER_METRE = 0.3, 0.05  # m from a sighting to the landmark that it names
SUSPECT_LATENCY = 0.2  # s


class Findings(NamedTuple):
    """What one scan showed, against what the pose expects."""

    matches: int
    strays: int
    absent: set[int]
    misplaced: set[int]
    """Those of the absent landmarks whose ids were seen somewhere else."""

    @classmethod
    def of(cls, result: ScanResult, glance: Glance, landmark_map: LandmarkMap) -> Findings:
        assert result.covariance is not None
        misplaced = _not_where_named(result, landmark_map)
        matched = set(result.landmarks.tolist()) - {UNMATCHED} - misplaced
        absent = (glance.absent(landmark_map, result.base, result.covariance) - matched) | misplaced
        return cls(len(matched), len(result.landmarks) - len(matched), absent, misplaced)

    @property
    def conflicts(self) -> int:
        return min(self.strays, len(self.absent))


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
    """Judges one pose, from when it was given or found until it is lost."""

    def __init__(self) -> None:
        self._habits: dict[str, _Habit] = {}
        self._contradiction: _Contradiction | None = None
        self._next_audit = self._confirmed_at = self._rest_until = -math.inf
        self._confirmed_by: _Habit | None = None
        self.confirmed_until = -math.inf
        self.doubts = 0
        """How many scans in a row suggest that another pose may fit better."""
        self.plausible = False
        """Whether the last scan is enough to confirm the pose, if no better one is found."""
        self.contradicted = False

    def confirm(self, now: float) -> None:
        self._confirmed_at, self.confirmed_until = now, now + CONFIRMATION_TIME
        self._contradiction = None

    def dismiss_doubts(self, now: float) -> None:
        """Note that a search found no better pose."""
        self.doubts, self._rest_until = 0, now + REST_TIME
        self.confirm(now)

    def passes(self, result: ScanResult, matches: int, now: float) -> bool:
        """Judge a scan by its counts, and return whether that was enough. Most scans end here."""
        sensor, strays = result.observations.sensor, len(result.landmarks) - matches
        habit = self._habits.get(sensor)
        seen_by_another = (
            habit is not self._confirmed_by and now < self._confirmed_at + CHALLENGED_TIME
        )
        if seen_by_another and not matches and not self.doubts:
            return True
        if habit is None or now >= self._next_audit or result.nis > STRAINED_NIS * (matches + 1):
            return False
        if not strays and not matches:
            return True
        if (
            self.doubts
            or not self._is_settled(now)
            or (strays and matches <= SLUMP * habit.matches)
        ):
            return False
        self._accept(habit, matches, strays, now)
        return True

    def audit(self, result: ScanResult, findings: Findings, now: float) -> None:
        """Judge a scan also by what it should have shown."""
        self._next_audit = now + AUDIT_PERIOD
        habit = self._habits.setdefault(result.observations.sensor, _Habit())
        matches, strays, conflicts = findings.matches, findings.strays, findings.conflicts
        if not strays and not matches:
            return
        settled, solid = self._is_settled(now), matches >= SOLID
        slump = matches <= SLUMP * habit.matches and strays >= matches
        supported = matches > conflicts and (solid or not slump)
        wary = self.doubts >= (MANY_DOUBTS if self._confirmed_at > -math.inf else 1)
        unproven = not settled and (strays >= matches or (wary and not solid))
        doubtful = slump or unproven or conflicts >= max(LEAST_ABSENT, DOUBTFUL_SHARE * matches)
        self.plausible = supported and (settled or solid)
        resting = self.plausible and now < self._rest_until
        self.doubts = self.doubts + 1 if doubtful and not resting else 0
        if not supported:
            self._challenge(result, findings, habit, now)
        elif settled or not self.doubts:
            self._accept(habit, matches, strays, now)
        if self._confirmed_at == -math.inf and self.doubts and _drags_the_filter(result, findings):
            self.contradicted = True

    def _is_settled(self, now: float) -> bool:
        """A pose that was not confirmed lately may match by chance, so any doubt counts."""
        return now < self._confirmed_at + CONFIRMATION_TIME

    def _accept(self, habit: _Habit, matches: int, strays: int, now: float) -> None:
        weight = HABIT if habit.matches else 1.0
        habit.matches += weight * (matches - habit.matches)
        habit.strays += weight * (strays - habit.strays)
        self._confirmed_by = habit
        self.confirm(now)

    def _challenge(self, result: ScanResult, findings: Findings, habit: _Habit, now: float) -> None:
        unusual = findings.strays > UNUSUAL_STRAYS * habit.strays
        if min(findings.strays, habit.matches) >= SOLID or (unusual and self.doubts >= SOLID):
            self.confirmed_until = self._confirmed_at + CHALLENGED_TIME
        # To a user's detector a hidden landmark is absent too, so its usual clutter is no proof.
        if findings.conflicts <= findings.matches or not (result.observations.outlines or unusual):
            return
        self._contradiction = case = self._contradiction or _Contradiction(now)
        case.scans += 1
        case.absent |= findings.absent
        lasting = now - case.since >= LEAST_CONTRADICTION and case.scans >= LEAST_CONFLICTING_SCANS
        self.contradicted = lasting and len(case.absent) >= LEAST_ABSENT


def _drags_the_filter(result: ScanResult, findings: Findings) -> bool:
    """Tell whether the filter is bending its calibration to fit a wrong guess at the pose.

    It always fuses a sighting with an id, and under way it can take metres for latency.
    """
    by_id = bool(findings.misplaced)
    by_latency = (
        findings.matches > 0 and abs(result.time - result.observations.stamp) > SUSPECT_LATENCY
    )
    return by_id or by_latency


def _not_where_named(result: ScanResult, landmark_map: LandmarkMap) -> set[int]:
    observations = result.observations
    rows = np.flatnonzero(observations.ids != NO_ID)
    if result.points is None or not len(rows):
        return set()
    named = np.array([landmark_map.index_of_id[id_] for id_ in observations.ids[rows].tolist()])
    gaps = np.linalg.norm(result.points[rows] - landmark_map.positions[named], axis=1)
    allowed = FAR_FROM_ID + FAR_FROM_ID_PER_METRE * observations.ranges[rows]
    return set(named[gaps > allowed].tolist())
