"""Whether what the sensors see confirms the pose, says nothing about it, or contradicts it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from ekf_localizer.localization.findings import Findings
from ekf_localizer.localization.results import ScanResult

CONFIRMATION_TIME = 2.0  # s for which a confirmation holds,
CHALLENGED_TIME = 0.6  # or this long, once many things are seen and they are not the landmarks.
AUDIT_PERIOD = 1.0  # s between looks for absent landmarks, while all seems well
REST_TIME = 20.0  # s for which dismissed doubts stay dismissed, while landmarks confirm the pose
HABIT = 0.05  # The weight of one scan in a sensor's usual counts.
SLUMP = 0.6  # The share of the usual matches below which something has changed.
STRAINED_NIS = 4.0  # For each match: twice the mean.
SOLID = 3  # Matches that seldom come by chance.
MANY_DOUBTS = 5  # Scans after which it takes solid matches to confirm the pose again.
LONG_STREAK = 20  # Good scans that do instead, where few landmarks are ever in view.
DOUBTFUL_SHARE = 1 / 3  # Conflicts for each match at which another pose may fit better.
UNUSUAL_STRAYS = 3.0  # times the usual
LEAST_CONTRADICTION = 0.4  # s
LEAST_CONFLICTING_SCANS = 3
LEAST_ABSENT = 2  # Landmarks; a single one may have been moved.
SUSPECT_LATENCY = 0.2  # s


@dataclass
class _Habit:
    """How many of one sensor's observations usually match, and how many stray."""

    matches: float = 0.0
    strays: float = 0.0

    def is_unusual(self, strays: int) -> bool:
        return strays > UNUSUAL_STRAYS * self.strays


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
        self._streak = 0
        """How many audited scans in a row had more matches than strays."""
        self._strained = False
        """Whether the filter had to bend a guess by more than its covariance allows."""
        self.confirmed_until = -math.inf
        self.doubts = 0
        """How many scans in a row suggest that another pose may fit better."""
        self.plausible = False
        """Whether the last scan is enough to confirm the pose, if no better one is found."""
        self.contradicted = False

    def confirm(self, now: float) -> None:
        self._confirmed_at, self.confirmed_until = now, now + CONFIRMATION_TIME
        self._contradiction, self._strained = None, False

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
        if habit is None or now >= self._next_audit or _is_strained(result, matches):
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
        # Once in doubt, a chance match among unusual strays is not the end of the slump.
        lingers = self.doubts > 0 and habit.is_unusual(strays)
        slump = strays >= matches and (matches <= SLUMP * habit.matches or lingers)
        supported = matches > conflicts and (solid or not slump)
        self._streak = self._streak + 1 if matches > strays else 0
        self._strained |= self._is_guess and _is_strained(result, matches)
        doubtful = (
            slump
            or conflicts >= max(LEAST_ABSENT, DOUBTFUL_SHARE * matches)
            or not (settled or self._proves_the_pose(findings))
        )
        self.plausible = supported and (settled or solid)
        resting = self.plausible and now < self._rest_until
        self.doubts = self.doubts + 1 if doubtful and not resting else 0
        if self._is_guess and self.doubts and _drags_the_filter(result, findings):
            self.contradicted = True
        elif not supported:
            self._challenge(result, findings, habit, now)
        elif settled or not self.doubts:
            self._accept(habit, matches, strays, now)

    @property
    def _is_guess(self) -> bool:
        return self._confirmed_at == -math.inf

    def _proves_the_pose(self, findings: Findings) -> bool:
        """Tell whether a scan settles a pose without the search's opinion."""
        wary = self.doubts >= (1 if self._is_guess else MANY_DOUBTS)
        enough = (findings.matches >= SOLID or not wary) and not self._strained
        return self._streak >= (1 if enough else LONG_STREAK)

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
        unusual = habit.is_unusual(findings.strays)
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


def _is_strained(result: ScanResult, matches: int) -> bool:
    return result.nis > STRAINED_NIS * (matches + 1)


def _drags_the_filter(result: ScanResult, findings: Findings) -> bool:
    """Tell whether the filter is bending its calibration to fit a wrong guess at the pose.

    It always fuses a sighting with an id, and under way it can take metres for latency.
    """
    latency = abs(result.time - result.observations.stamp) if findings.matches else 0.0
    return bool(findings.misplaced) or latency > SUSPECT_LATENCY
