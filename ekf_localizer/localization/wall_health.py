"""What the walls say of a pose: running log-odds against "somewhere else", and its rivals."""

from __future__ import annotations

import math

from ekf_localizer.filtering.kalman import Gaussian
from ekf_localizer.geometry import Pose
from ekf_localizer.localization.health import CONFIRMATION_TIME
from ekf_localizer.localization.wall_correction import LEAST_BEAMS, WallMap
from ekf_localizer.measurements.walls import ENDS_ON_WALL, WallErrors, witnesses
from ekf_localizer.search.wall_search import LEAD, Glimpse, WallSearch, is_same_place

JUDGING_PERIOD = 0.09  # s
MEMORY = 0.5  # s within which scans repeat one another's evidence
SUREST, CONFIRMED, LOST = 6.0, 1.0, -8.0  # log-odds
PLAUSIBLE_SHARE = 0.5  # of the beams on walls, for a guess that has twins
HABIT_TIME = 5.0  # s
REST_TIME = 3.0  # s after a search that found no better pose


class WallHealth:
    """Judges one pose, from when it was given or found until it is lost."""

    def __init__(self, wall_map: WallMap) -> None:
        self._map = wall_map
        self._odds = 0.0
        self._is_unrivalled = False
        self._share = 0.0
        """Of the last scan's witnesses that ended on walls."""
        self._usual_shortfalls: dict[str, float] = {}
        self._judged_at: dict[str, float] = {}
        self._search: WallSearch | None = None
        self._rest_until = -math.inf
        self.confirmed_until = -math.inf

    @property
    def contradicted(self) -> bool:
        return self._odds <= LOST

    @property
    def is_sound(self) -> bool:
        return self._odds >= SUREST and self._search is None

    def confirm(self) -> None:
        """Note that a search found this pose."""
        self._odds, self._is_unrivalled = CONFIRMED, True

    def review(
        self, sensor: str, glimpse: Glimpse, errors: WallErrors, now: float
    ) -> Gaussian | None:
        """Judge a scan. Return another pose, if one has proved better."""
        elapsed = abs(now - self._judged_at.get(sensor, -math.inf))
        if elapsed >= JUDGING_PERIOD:
            self._judged_at[sensor] = now
            self._judge(sensor, glimpse, errors, now, min(elapsed, MEMORY))
        if self._search is None:
            return None
        fix = self._search.add(glimpse, is_held=True)
        if fix and not is_same_place(Pose(*fix.mean.tolist()), glimpse.base):
            return fix
        if fix or self._search.favours(glimpse.base):
            self._search, self._rest_until = None, now + REST_TIME
            self._is_unrivalled |= fix is not None or self._share > PLAUSIBLE_SHARE
        return None

    def _judge(
        self, sensor: str, glimpse: Glimpse, errors: WallErrors, now: float, seconds: float
    ) -> None:
        beams = witnesses(glimpse.beams)
        verdict = self._map.walls.judge(beams, glimpse.base.compose(glimpse.mount), errors)
        self._odds = min(max(self._odds + verdict.evidence * seconds / MEMORY, LOST), SUREST)
        self._share = verdict.hits / max(verdict.total, 1)
        # No rival can lead by more than this pose falls short of a perfect fit.
        shortfall = ENDS_ON_WALL * verdict.total - verdict.evidence
        usual = self._usual_shortfalls.get(sensor, shortfall if self._is_unrivalled else 0.0)
        if verdict.hits >= LEAST_BEAMS and shortfall < usual + LEAD:
            self._is_unrivalled |= self._search is None
        elif verdict.passes and self._search is None and now >= self._rest_until:
            self._search = WallSearch(*self._map, errors)
        if self._is_unrivalled:
            self._usual_shortfalls[sensor] = usual + (shortfall - usual) * seconds / HABIT_TIME
        if self._odds < CONFIRMED:
            self.confirmed_until = -math.inf
        elif self._is_unrivalled and verdict.hits >= LEAST_BEAMS:
            self.confirmed_until = now + CONFIRMATION_TIME
