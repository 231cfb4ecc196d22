"""Decides when the pose is lost and when it is found, and restarts the filter accordingly."""

from __future__ import annotations

import math
from collections import defaultdict, deque
from functools import partial

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.filtering.kalman import Gaussian
from ekf_localizer.geometry import Pose
from ekf_localizer.localization.belief import Belief
from ekf_localizer.localization.integrity import (
    AUDIT_PERIOD,
    CONFIRMED,
    GIVEN,
    LOST,
    Integrity,
    is_strained,
)
from ekf_localizer.localization.layout import POSE
from ekf_localizer.localization.map_faults import MapFaults
from ekf_localizer.localization.results import ScanResult, State
from ekf_localizer.localization.rivals import Rivals, landmark_evidence
from ekf_localizer.localization.timeline import Timeline
from ekf_localizer.measurements.visibility import FieldOfView, Visibility
from ekf_localizer.measurements.walls import NO_WALLS, Verdict, witnesses
from ekf_localizer.motion.bicycle import STILL
from ekf_localizer.motion.reckoning import reckon
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.search.search import LOOSEST_FIX
from ekf_localizer.search.sweep import EVIDENCE, MARGIN, Standing, same_pose

PRIOR_SLACK = np.diag([0.1, 0.1, 0.03]) ** 2  # For a filter that is too sure of itself.
FAMILIAR_EVIDENCE = 8.0  # Enough for a fix once the map has proved to be of this site,
FAMILIAR_AUDITS = 10  # by so many audits.
REST_TIME = 3.0  # s after a search that found no better pose
SUSPECT_DRAG = 0.2  # s of change in a latency
BEYOND_THE_MAP = 10.0  # m outside its landmarks at which a lost vehicle may be
ADRIFT = "Nothing has matched for so long that the pose is less sure than `max_position_std`"
WAITS_TO_BE_TOLD = (
    "`auto_relocalize` is false: give an initial pose, or call `reinitialize_global_localization`"
)


class Supervisor:
    """While in doubt, the filter goes on and a search beside it looks for a better pose."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline, self._map = timeline, timeline.landmark_map
        self.map_faults = MapFaults(self._map)
        self._views: dict[str, FieldOfView] = defaultdict(FieldOfView)
        self._integrity = Integrity(self._map)
        self._rivals: Rivals | None = None
        self._former: Belief | None = None
        """A sound one whose pose a given one has displaced, until that is confirmed."""
        self._sound_beliefs = deque([timeline.belief], maxlen=2)
        """From the last two audits without a doubt. Trouble may have begun before the later."""
        self._sound_audits = 0
        self._rest_until = -math.inf
        self._guess: Floats | None = None
        """The covariance of a given pose, until that is confirmed."""
        self._is_lost = self._is_adrift = False
        self._has_prior = False
        """Whether the filter's pose is among the hypotheses."""
        extent = np.ptp(self._map.extent, axis=0).max()
        self._anywhere = np.diag([extent / 2 + BEYOND_THE_MAP] * 2 + [math.pi / 2]) ** 2

    @property
    def state(self) -> State:
        if self.timeline.matching:
            if self._integrity.confirms(self.timeline.now):
                return State.TRACKING
            return State.LOST if self._is_adrift else State.DEAD_RECKONING
        if self._is_lost:
            return State.LOST
        return State.SEARCHING if self._views else State.WAITING

    @property
    def notes(self) -> list[str]:
        """Why there is no pose to trust, and what would help."""
        if self.timeline.matching:
            return [ADRIFT] if self.state is State.LOST else []
        if self._is_lost and not self.timeline.parameters.auto_relocalize:
            return [WAITS_TO_BE_TOLD]
        return self._rivals.notes if self._rivals else []

    def estimate(self) -> tuple[Pose, Floats, State]:
        """Return the pose, with a covariance that holds the chance of its being wrong."""
        pose, covariance = self.timeline.estimate()
        variance = max(covariance.item(0, 0), covariance.item(1, 1))
        self._is_adrift |= variance > self.timeline.parameters.max_position_std**2
        state, odds = self.state, self._integrity.odds
        self._is_adrift &= state is State.LOST
        if state is State.LOST or odds < 0:
            doubt = 1.0 if state is State.LOST else 1 / (1 + math.exp(odds))
            covariance = covariance + doubt * self._anywhere
        return pose, covariance, state

    def guess(self, pose: Pose, covariance: Floats) -> None:
        """Take a given pose at the newest odometry. A confirmed one stays as its rival."""
        is_sound = self.timeline.matching and self._guess is None and self._integrity.odds >= GIVEN
        former = self.timeline.belief if is_sound else self._former
        self._place(pose, covariance, self.timeline.now, GIVEN)
        self._former, self._guess = former, covariance

    def forget(self) -> None:
        belief = self.timeline.belief
        self._place(belief.pose, belief.state.covariance_of(POSE), belief.time, GIVEN)
        self.timeline.matching = self._has_prior = False

    def retune(self, parameters: Parameters) -> None:
        self.timeline.retune(parameters)
        self._sound_beliefs.extend([self.timeline.belief] * 2)

    def review(self, result: ScanResult) -> None:
        """Act on a scan that the timeline has just applied."""
        timeline, integrity = self.timeline, self._integrity
        view, velocity = self._views[result.observations.sensor], STILL
        if len(self._map):  # Only landmarks can be absent.
            view.learn(result.observations)
            velocity = timeline.odometer.steady_second(result.time).motion
        visibility = Visibility(result.observations, velocity, view)
        if not timeline.matching:
            self._search(result, visibility)
            return
        if self._guess is not None and is_strained(result):
            self._doubt_the_guess(result, self._guess)
        elif integrity.is_due(result):
            self._judge(result, visibility)
        if self._prefers_former(result, visibility) or integrity.odds <= LOST:
            self._lose(result, has_prior=self._guess is None)
        elif self._rivals or self._is_in_doubt:
            self._compare(result, visibility)

    @property
    def _is_in_doubt(self) -> bool:
        integrity, now = self._integrity, self.timeline.now
        return not integrity.confirms(now) or (integrity.has_slumped and now >= self._rest_until)

    def _doubt_the_guess(self, result: ScanResult, covariance: Floats) -> None:
        """The filter had to bend a given pose, and may have taken a wrong place for a latency."""
        timeline, seen = self.timeline, result.raw
        sound = self._sound_beliefs[0].with_sensor(seen, timeline.parameters)
        if abs(result.time - sound.values_of(seen.sensor).middle(seen)) > SUSPECT_DRAG:
            timeline.place(result.base, covariance, result.time, sound)
        self._integrity.begin(min(self._integrity.odds, 0.0), timeline.now)

    def _judge(self, result: ScanResult, visibility: Visibility) -> None:
        timeline, belief = self.timeline, self.timeline.belief
        odds, walls = self._integrity.odds, partial(self._wall_verdict, result, result.base)
        absent = self._integrity.judge(result, walls, visibility, timeline.now)
        if self.state is not State.TRACKING:
            return
        self._former = self._guess = None
        if absent is not None:
            self.map_faults.record(
                result, visibility.in_open_sectors(self._map, result.base, absent)
            )
        is_sound = self._integrity.odds >= odds and self._rivals is None
        if is_sound and result.time > self._sound_beliefs[-1].time + AUDIT_PERIOD:
            self._sound_beliefs.append(belief)
            self._sound_audits += 1

    def _compare(self, result: ScanResult, visibility: Visibility) -> None:
        """Give the pose's rivals one scan's share of a search."""
        integrity, held = self._integrity, _as_prior(result)
        rivals = self._rivals = self._rivals or Rivals(self.timeline, self._sound_beliefs[0])
        fix = rivals.add(result, visibility, EVIDENCE, held)
        is_elsewhere = fix and not same_pose(fix.mean[None], fix.covariance[None], held).item()
        is_found = fix is not None and result.covariance.trace() < fix.covariance.trace()
        if is_elsewhere or rivals.standing is Standing.BEATEN:
            self._lose(result, has_prior=False)
        elif not fix and rivals.standing is Standing.OPEN:
            return
        elif integrity.pass_comparison(is_found, self.timeline.now):
            if self._has_left_the_guess(result):  # What it learnt on the way there is wrong.
                self._place(result.base, held.covariance, result.time, GIVEN)
            self._rivals, self._rest_until = None, self.timeline.now + REST_TIME
        elif fix:
            self._place(Pose(*fix.mean.tolist()), fix.covariance, result.time, CONFIRMED)

    def _has_left_the_guess(self, result: ScanResult) -> bool:
        """Tell whether the scans have dragged a given pose further than it could be off."""
        if self._guess is None:
            return False
        given = self._carried(self._sound_beliefs[0], result.time)
        pose, covariance = np.array([given[0]]), given[1][None]
        return not same_pose(pose, covariance, _as_prior(result)).item()

    def _prefers_former(self, result: ScanResult, visibility: Visibility) -> bool:
        if self._former is None:
            return False
        former = self._carried(self._former, result.time)
        given = self._evidence(result, visibility, result.base, result.covariance)
        return self._evidence(result, visibility, *former) > max(given, 0.0) + MARGIN / 2

    def _evidence(
        self, result: ScanResult, visibility: Visibility, base: Pose, covariance: Floats
    ) -> float:
        """Return what one scan says of any pose."""
        walls, covariance = self._wall_verdict(result, base), covariance + PRIOR_SLACK / 4
        return walls.evidence + landmark_evidence(visibility, self._map, base, covariance)

    def _wall_verdict(self, result: ScanResult, base: Pose) -> Verdict:
        timeline, seen = self.timeline, result.observations
        if timeline.wall_map is None or result.beams is None:
            return NO_WALLS
        errors, sensor = timeline.belief.sensors[seen.sensor].wall_errors, base.compose(seen.mount)
        return timeline.wall_map.walls.judge(witnesses(result.beams), sensor, errors)

    def _lose(self, result: ScanResult, has_prior: bool) -> None:
        """Give the pose up, for the one that it displaced if there is any."""
        if self._former:
            self._place(*self._carried(self._former, result.time), result.time, GIVEN)
            return
        rivals = self._rivals
        self.forget()
        self._rivals, self._is_lost, self._has_prior = rivals, True, has_prior
        self.map_faults.discard_visits()

    def _search(self, result: ScanResult, visibility: Visibility) -> None:
        if self._is_lost and not self.timeline.parameters.auto_relocalize:
            self._rivals = None
            return
        prior = _as_prior(result)
        self._has_prior &= (prior.covariance.diagonal() < LOOSEST_FIX**2).all()
        lost = result.base, result.covariance
        if self._has_prior and self._evidence(result, visibility, *lost) > EVIDENCE:
            self._place(result.base, prior.covariance, result.time, GIVEN)
            self._guess = prior.covariance
            return
        rivals = self._rivals = self._rivals or Rivals(self.timeline, self._sound_beliefs[0])
        needed = FAMILIAR_EVIDENCE if self._sound_audits >= FAMILIAR_AUDITS else EVIDENCE
        if fix := rivals.add(result, visibility, needed, prior if self._has_prior else None):
            self._place(Pose(*fix.mean.tolist()), fix.covariance, result.time, CONFIRMED)

    def _place(self, pose: Pose, covariance: Floats, time: float, odds: float) -> None:
        """Track from this pose, with what was learnt while there was no doubt."""
        timeline = self.timeline
        is_troubled = timeline.matching and (self._rivals or self._integrity.odds < GIVEN)
        timeline.place(pose, covariance, time, self._sound_beliefs[0] if is_troubled else None)
        self._sound_beliefs.extend([timeline.belief] * 2)
        self._integrity.begin(odds, timeline.now)
        self._rivals = self._former = self._guess = None
        self._is_lost = self._is_adrift = False

    def _carried(self, belief: Belief, time: float) -> tuple[Pose, Floats]:
        """Return a belief's pose and its covariance, moved on by the raw odometry to that time."""
        totals = self.timeline.odometer.totals(time)
        step = Pose(*totals.motion).relative_to(Pose(*belief.totals.motion))
        return reckon(belief.pose, belief.state.covariance_of(POSE), step)


def _as_prior(result: ScanResult) -> Gaussian:
    return Gaussian(np.array(result.base), 4 * result.covariance + PRIOR_SLACK)
