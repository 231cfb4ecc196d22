"""The search for the pose on walls: rough poses from one scan, then followed over later ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats, as_complex
from ekf_localizer.filtering.kalman import Gaussian
from ekf_localizer.geometry import Pose
from ekf_localizer.measurements.walls import ENDS_ON_WALL, WallErrors, Walls, witnesses
from ekf_localizer.search.field import APART, Field, RoughPoses
from ekf_localizer.search.search import LONGEST_SHARE, LOOSEST_FIX, WORK_PER_SECOND
from ekf_localizer.search.sweep import Standing

LEAST_WITNESSES = 20
BY_CHANCE = 6.5  # The evidence that the best of all the wrong places in a map may have.
MOST_ON_A_LINE, STRAIGHT = 13, 0.1  # beams that count, of those within so many metres of it
LEAD = 3.0  # log-odds over every rival, and over "somewhere else"
HEAD_START = 1.5 * LEAD  # A prior decides between twins.
ROUGH = np.diag([0.1, 0.1, 0.04]) ** 2  # m, m, rad
DRIFT = np.diag([0.1, 0.1, 0.1]) ** 2  # m, m, rad: of dead reckoning, on the way to a new view
NEW_VIEW = 1.0, 1.0  # m and rad after which a scan is evidence of its own
FIX_SLACK = np.diag([0.03, 0.03, 0.01]) ** 2
FOLLOWING_PERIOD = 0.19  # s
RETRY_TIME = 2.0  # s, where the view has not changed

NO_WALLS_YET = "The scans show too little to compare with the walls"
NO_FIT = (
    "No pose fits the walls beyond doubt: drive on to see more, "
    "check that the map is of this site, or give an initial pose"
)
TWINS = "Several poses fit the walls equally well: drive on, or give an initial pose"


@dataclass(frozen=True)
class Glimpse:
    """One scan's beams, and where they were taken."""

    beams: Floats
    mount: Pose
    base: Pose
    """In any frame that stays put."""
    time: float
    errors: WallErrors
    support: Callable[[Pose, Floats], float]
    """From a pose of the base and its covariance to what the scan's landmarks say of it."""

    @cached_property
    def witnesses(self) -> Floats:
        return witnesses(self.beams)

    @cached_property
    def weights(self) -> Floats:
        return distinctness(self.witnesses[:, :2])

    def novelty(self, earlier: Glimpse) -> float:
        x, y, yaw = self.base.relative_to(earlier.base)
        return min(math.hypot(x, y) / NEW_VIEW[0] + abs(yaw) / NEW_VIEW[1], 1.0)


class _Hypothesis(NamedTuple):
    base: Pose
    odds: float
    """Logarithmic, against "somewhere else"."""
    latest: float = 0.0
    """What the last scan alone says."""
    covariance: Floats = ROUGH


class WallSearch:
    """Give it every scan; it answers with the pose of the base once just one fits."""

    def __init__(self, walls: Walls, field: Field) -> None:
        self._walls, self._field = walls, field
        self._steps: Generator[int, None, RoughPoses] | None = None
        self._anchor: Glimpse | None = None
        """The scan that is being searched for, or that the hypotheses belong to."""
        self._hypotheses: list[_Hypothesis] = []
        self._time = -math.inf
        self._prior: Pose | None = None
        """As it was at the anchor."""
        self.standing = Standing.OPEN
        self.note = NO_WALLS_YET

    def add(self, glimpse: Glimpse, prior: Gaussian | None = None) -> Gaussian | None:
        """Do one scan's share of the work. A `prior` has a head start."""
        share, self._time = min(abs(glimpse.time - self._time), LONGEST_SHARE), glimpse.time
        anchor = self._anchor
        if len(glimpse.witnesses) < LEAST_WITNESSES:
            self.standing = self.standing if anchor else Standing.UNBEATEN
            return None
        if anchor and self._hypotheses:
            if glimpse.time < anchor.time + FOLLOWING_PERIOD:
                return None
            self._follow(anchor, glimpse)
            self._rate(prior)
            return self._claim()
        waits = anchor and glimpse.time < anchor.time + RETRY_TIME * (1 - glimpse.novelty(anchor))
        if self._steps is not None or not waits:
            self._search(glimpse, prior and Pose(*prior.mean.tolist()), share)
        return None

    def _search(self, glimpse: Glimpse, held: Pose | None, share: float) -> None:
        """Go on for a `share` of a second, unless this scan shows that no rival could lead."""
        beams, to_beat = glimpse.witnesses, 0.0
        if held:
            verdict = self._walls.judge(beams, held.compose(glimpse.mount), glimpse.errors)
            if ENDS_ON_WALL * len(beams) - verdict.evidence < LEAD:
                self._anchor, self._prior, self.standing = glimpse, held, Standing.UNBEATEN
                self._begin_following(RoughPoses([], True))
                return
            to_beat = verdict.hits / len(beams)
        if self._steps is None:
            self._anchor, self._prior, self.standing = glimpse, held, Standing.OPEN
            self._steps = self._field.anywhere(beams[:, :2], to_beat)
        work = 0
        try:
            while work < WORK_PER_SECOND * share:
                work += next(self._steps)
        except StopIteration as finished:
            self._begin_following(finished.value)

    def _rate(self, prior: Gaussian | None) -> None:
        if prior is None:
            return
        held = Pose(*prior.mean.tolist())
        own = [each.odds for each in self._hypotheses if is_same_place(each.base, held)]
        best = self._hypotheses[0].odds if self._hypotheses else -math.inf
        if best - LEAD > max([0.0, *own]):
            self.standing = Standing.BEATEN
        else:
            self.standing = Standing.OPEN if best > max([-math.inf, *own]) else Standing.UNBEATEN

    def _begin_following(self, found: RoughPoses) -> None:
        assert self._anchor is not None
        anchor, to_base = self._anchor, Pose().relative_to(self._anchor.mount)
        starts = [_Hypothesis(self._prior, HEAD_START)] if self._prior else []
        starts += [_Hypothesis(sensor.compose(to_base), 0.0) for sensor in found.poses]
        self._steps = None
        self._keep([self._weighed(start, anchor, ROUGH, 1.0) for start in starts])
        if not found.is_complete:  # The right one may be among those that were left out.
            self._hypotheses, self.note = [], TWINS
        if not self._hypotheses:
            self.standing = Standing.UNBEATEN

    def _follow(self, anchor: Glimpse, glimpse: Glimpse) -> None:
        step, novelty = glimpse.base.relative_to(anchor.base), glimpse.novelty(anchor)
        moved = [each._replace(base=each.base.compose(step)) for each in self._hypotheses]
        doubt = FIX_SLACK + novelty * DRIFT
        self._keep([self._weighed(each, glimpse, doubt, novelty) for each in moved])
        self._anchor = glimpse

    def _weighed(
        self, hypothesis: _Hypothesis, glimpse: Glimpse, doubt: Floats, weight: float
    ) -> _Hypothesis:
        """Return a hypothesis fitted to a scan, with that share of the scan's evidence added."""
        fit = self._walls.fit(
            glimpse.beams, hypothesis.base.compose(glimpse.mount), doubt, glimpse.errors
        )
        verdict = self._walls.judge(glimpse.witnesses, fit.sensor, glimpse.errors, glimpse.weights)
        covariance = np.linalg.inv(fit.information[:3, :3] + np.diag((2 * LOOSEST_FIX) ** -2.0))
        base = fit.sensor.compose(Pose().relative_to(glimpse.mount))
        latest = verdict.evidence + glimpse.support(base, covariance + FIX_SLACK) - BY_CHANCE
        return _Hypothesis(base, hypothesis.odds + weight * latest, latest, covariance + FIX_SLACK)

    def _keep(self, hypotheses: list[_Hypothesis]) -> None:
        """Keep the credible ones, each place once and the best first."""
        kept: list[_Hypothesis] = []
        for each in sorted(hypotheses, key=lambda each: -each.odds):
            floor = kept[0].odds - 3 * LEAD if kept else -LEAD
            is_credible = each.odds > floor and each.latest > -BY_CHANCE - LEAD
            if is_credible and not any(is_same_place(each.base, other.base) for other in kept):
                kept.append(each)
        self._hypotheses = kept
        self.note = TWINS if len(kept) > 1 and kept[1].odds > 0 else NO_FIT

    def _claim(self) -> Gaussian | None:
        if not self._hypotheses:
            return None
        best, *rivals = self._hypotheses
        leads = best.odds - LEAD > max([0.0, *(each.odds for each in rivals)])
        sharp = (best.covariance.diagonal() < LOOSEST_FIX**2).all()
        is_sure = leads and sharp and best.latest > 0
        return Gaussian(np.array(best.base), best.covariance) if is_sure else None


def distinctness(points: Floats) -> Floats:
    """Return a weight for each of a scan's points. Any straight wall fits one that is long enough.

    So however many points lie on one line, they count as a few.
    """
    places, weights = as_complex(points.copy()), np.ones(len(points))
    spans = np.roll(places, -MOST_ON_A_LINE // 2) - places
    offsets = ((places - places[:, None]) * spans.conj()[:, None]).imag
    is_on = np.abs(offsets) < STRAIGHT * np.abs(spans)[:, None]
    while (members := is_on[is_on.sum(axis=1).argmax()].copy()).sum() > MOST_ON_A_LINE:
        weights[members], is_on[:, members] = MOST_ON_A_LINE / members.sum(), False
    return weights


def is_same_place(one: Pose, other: Pose) -> bool:
    x, y, yaw = one.relative_to(other)
    return math.hypot(x, y) < APART[0] and abs(yaw) < APART[1]
