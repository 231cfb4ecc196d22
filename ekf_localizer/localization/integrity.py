"""One sequential test of a pose: the log-odds that it is right, against "somewhere else".

What is seen where the map has it speaks for the pose, and beams that pass through a mapped thing
speak against it. Clutter and a blocked view say nothing. See docs/recovery.md.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.map_faults import named_offsets
from ekf_localizer.localization.results import ScanResult
from ekf_localizer.localization.view import FAR_FROM_ID, FAR_FROM_ID_PER_METRE
from ekf_localizer.localization.wall_correction import LEAST_BEAMS
from ekf_localizer.measurements.visibility import Visibility
from ekf_localizer.measurements.walls import ENDS_ON_WALL, NO_WALLS, Verdict
from ekf_localizer.readings import UNMATCHED
from ekf_localizer.search.wall_search import LEAD

# Log-odds. At each the pose is wrong once in 22,000, in 150, in 20, and 55 times in 56.
SUREST, CONFIRMED, GIVEN, LOST = 10.0, 5.0, 3.0, -4.0
MATCH = 2.0  # for a landmark that is matched
MOST_FOR, MOST_AGAINST = 4.0, 5.0  # One landmark may match by chance, or have been taken away.
MEMORY = 0.5  # s within which scans repeat one another's evidence
JUDGING_PERIOD = 0.09  # s
AUDIT_PERIOD = 1.0  # s between looks for absent landmarks, while all seems well
CONFIRMATION_TIME = 2.0  # s with nothing for it, after which a pose is no better than a given one
CHALLENGED_TIME = 0.6  # s instead, while more things than usual are seen that match nothing
HABIT_TIME = 5.0  # s
LIDAR_ABSENCES, DETECTOR_ABSENCES = 0.08, 0.4  # of the landmarks in view, until that is learnt
FIRST_LOOKS, MOST_LOOKS = 5.0, 100.0  # that vouch for that share
STRAINED_NIS = 4.0  # for each match: twice the mean
SAME_FIT = 0.95  # of the beams that another scan had on walls
PLAUSIBLE_SHARE = 0.5  # of the beams on walls; a wrong place often has fewer


class Agreement(NamedTuple):
    """What one scan showed, against what the pose expects."""

    matched: set[int]
    misplaced: set[int]
    """The landmarks whose ids were seen somewhere else."""
    strays: int
    walls: Verdict

    @classmethod
    def of(cls, result: ScanResult, known: LandmarkMap, walls: Verdict) -> Agreement:
        misplaced = _not_where_named(result, known)
        matched = set(result.landmarks.tolist()) - {UNMATCHED} - misplaced
        return cls(matched, misplaced, len(result.landmarks) - len(matched), walls)

    @property
    def shortfall(self) -> float:
        """By how much a rival could do better."""
        return MATCH * self.strays + ENDS_ON_WALL * self.walls.total - self.walls.evidence


@dataclass
class Habit:
    """What one sensor shows from the right pose."""

    absences: float
    """Of so many `looks` at landmarks in view."""
    judged_at: float
    looks: float = FIRST_LOOKS
    shortfall: float = 0.0
    matches: float = 0.0
    seconds: float = 0.0
    """For how long those two have been learnt."""
    unusual: float = 0.0
    """By how much the last scan fell shorter than that."""
    has_matched: bool = False
    audited_at: float = -math.inf
    walls: tuple[Verdict, float, float] = NO_WALLS, -math.inf, 0.0
    """The last verdict, with the time of its scan and the share of that on walls."""

    @property
    def absence(self) -> float:
        """The evidence of one landmark that is not seen."""
        return math.log(self.absences / self.looks)

    def learn(self, seen: Agreement, seconds: float) -> None:
        self.has_matched |= bool(seen.matched)
        self.seconds = min(self.seconds + seconds, HABIT_TIME)
        self.shortfall += (seen.shortfall - self.shortfall) * seconds / self.seconds
        self.matches += (len(seen.matched) - self.matches) * seconds / self.seconds

    def count(self, matches: int, absences: int) -> None:
        fading = min(MOST_LOOKS / (self.looks + matches + absences), 1.0)
        self.looks = fading * (self.looks + matches + absences)
        self.absences = max(fading * (self.absences + absences), LIDAR_ABSENCES * FIRST_LOOKS)


class Integrity:
    """Judges whichever pose the filter holds. What is usual outlasts that pose."""

    def __init__(self, known: LandmarkMap) -> None:
        self._map = known
        self._habits: dict[str, Habit] = {}
        self.begin(GIVEN, -math.inf)

    def begin(self, odds: float, now: float) -> None:
        """Turn to a new pose. One that the search has found is `CONFIRMED`."""
        self.odds, self._supported_at, self._patience = odds, now, CONFIRMATION_TIME
        self.is_compared = odds >= CONFIRMED
        """Whether its rivals have been looked at, since it was given or last went unsupported."""
        self.has_slumped = False
        """Whether the last two scans left unusual room for a rival, or the last looked shifted."""
        self._fits = False
        """Whether the pose explains most of what the last scan showed."""
        self._is_explained = False
        """Whether the last scan to support it did so better than a wrong place often does."""
        self._spent: dict[int, float] = defaultdict(float)
        """What each landmark has added to the odds since they were last `SUREST`."""

    def confirms(self, now: float) -> bool:
        is_recent = now < self._supported_at + self._patience
        return is_recent and self.is_compared and self.odds >= CONFIRMED

    def pass_comparison(self, is_found: bool, now: float) -> bool:
        """Note that no rival is better, or that the search `is_found` this very pose.

        Return whether that is enough to confirm it.
        """
        if is_found and self._fits:
            self.begin(max(self.odds, CONFIRMED), now)
        self.is_compared |= self.odds >= CONFIRMED and self._is_explained
        return self.confirms(now)

    def is_due(self, result: ScanResult) -> bool:
        return abs(result.time - self._habit(result).judged_at) >= JUDGING_PERIOD

    def judge(
        self, result: ScanResult, verdict: Callable[[], Verdict], visibility: Visibility, now: float
    ) -> set[int] | None:
        """Add a scan's evidence. Return the absent landmarks, if they were looked for."""
        habit = self._habit(result)
        walls = self._walls(result, verdict, habit)
        seen = Agreement.of(result, self._map, walls)
        seconds = min(abs(result.time - habit.judged_at), MEMORY)
        habit.judged_at, matches = result.time, len(seen.matched)
        if self.is_compared and now >= self._supported_at + self._patience:
            self.begin(min(self.odds, GIVEN), now)
        unusual = max(seen.shortfall - habit.shortfall, 0.0)
        absent = self._absent(result, seen, visibility, habit, now)
        is_shifted = min(len(absent or ()), seen.strays) >= max(2, matches / 3)
        self.has_slumped = is_shifted or min(unusual, habit.unusual) > LEAD + MATCH * matches / 2
        habit.unusual = unusual

        weight = seconds / MEMORY
        evidence = weight * walls.evidence + self._for_landmarks(seen, unusual, weight)
        if absent:
            # Only a lidar that has seen landmarks can tell that none is there, and not just hidden.
            can_tell = result.observations.outlines and habit.has_matched
            telling = len(absent) if can_tell else min(unusual / MATCH, len(absent))
            # Many may go for one cause, as on a ramp.
            each = max(telling * habit.absence, -SUREST - MATCH * matches) / len(absent)
            evidence += self._spend(absent, weight * each, max(2 * habit.absence, -MOST_AGAINST))
        self.odds = min(max(self.odds + evidence, LOST), SUREST)
        if self.odds == SUREST:
            self._spent.clear()
        on_walls = walls.hits > PLAUSIBLE_SHARE * walls.total
        self._fits = on_walls or matches >= max(seen.strays, 1)
        if self.odds >= CONFIRMED and (matches or walls.hits >= LEAST_BEAMS):
            self._supported_at, self._is_explained = now, on_walls or matches > 0
            self._patience = CONFIRMATION_TIME
        elif seen.strays and unusual >= MATCH / 2:
            self._patience = CHALLENGED_TIME
        if self.confirms(now):
            habit.learn(seen, seconds)
        return absent

    def _for_landmarks(self, seen: Agreement, unusual: float, weight: float) -> float:
        """Among more strays than usual, a match is likelier to be chance."""
        matches = len(seen.matched)
        worth = matches / (matches + unusual / MATCH) if matches and not seen.walls.total else 1.0
        evidence = self._spend(seen.matched, weight * worth * MATCH, worth * MOST_FOR)
        return evidence + self._spend(seen.misplaced, -weight * MOST_AGAINST, -MOST_AGAINST)

    def _walls(self, result: ScanResult, verdict: Callable[[], Verdict], habit: Habit) -> Verdict:
        """While all is well, a scan that fits as the last judged one did would only repeat it."""
        _, time, on_walls = habit.walls
        is_alike = abs(result.time - time) < MEMORY and result.on_walls > SAME_FIT * on_walls
        if not is_alike or self.odds < SUREST or habit.unusual > LEAD / 2:
            habit.walls = verdict(), result.time, result.on_walls
        return habit.walls[0]

    def _absent(
        self, result: ScanResult, seen: Agreement, visibility: Visibility, habit: Habit, now: float
    ) -> set[int] | None:
        """Look for what is missing only when it may matter, as that takes a while."""
        is_routine = abs(result.time - habit.audited_at) >= AUDIT_PERIOD
        is_usual = self.odds == SUREST and 2 * len(seen.matched) >= habit.matches
        if not len(self._map) or (is_usual and not is_routine) or visibility.is_blind:
            return None
        absent = visibility.absent(self._map, result.base, result.covariance) - seen.matched
        if is_routine and self.confirms(now):
            habit.audited_at = result.time
            habit.count(len(seen.matched), len(absent) if seen.matched else 0)
        return absent

    def _spend(self, landmarks: set[int], evidence: float, most: float) -> float:
        """Return the sum of this evidence from each landmark, but from none beyond the `most`."""
        total = 0.0
        for landmark in landmarks:
            room = most - self._spent[landmark]
            share = min(evidence, max(room, 0.0)) if most > 0 else max(evidence, min(room, 0.0))
            self._spent[landmark] += share
            total += share
        return total

    def _habit(self, result: ScanResult) -> Habit:
        seen = result.observations
        if seen.sensor not in self._habits:
            usual = LIDAR_ABSENCES if seen.outlines else DETECTOR_ABSENCES
            self._habits[seen.sensor] = Habit(usual * FIRST_LOOKS, result.time - 2 * JUDGING_PERIOD)
        return self._habits[seen.sensor]


def is_strained(result: ScanResult) -> bool:
    """Tell whether the filter had to bend further than its covariance allows, to fit a scan."""
    return bool(result.nis > STRAINED_NIS * (np.count_nonzero(result.landmarks != UNMATCHED) + 1))


def _not_where_named(result: ScanResult, known: LandmarkMap) -> set[int]:
    return {
        landmark
        for landmark, offset, distance in named_offsets(result, known)
        if abs(offset) > FAR_FROM_ID + FAR_FROM_ID_PER_METRE * distance
    }
