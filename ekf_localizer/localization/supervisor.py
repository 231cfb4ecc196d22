"""Decides when the pose is lost and when it is found, and restarts the filter accordingly."""

from __future__ import annotations

import math
from collections import defaultdict, deque
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ekf_localizer.arrays import Floats
from ekf_localizer.filtering.kalman import Gaussian
from ekf_localizer.geometry import Pose
from ekf_localizer.localization.belief import POSE, Belief
from ekf_localizer.localization.integrity import (
    AUDIT_PERIOD,
    CONFIRMED,
    GIVEN,
    LOST,
    Integrity,
    is_strained,
)
from ekf_localizer.localization.map_faults import MapFaults
from ekf_localizer.localization.results import ScanResult, State
from ekf_localizer.localization.rivals import Rivals, landmark_evidence, wall_verdict
from ekf_localizer.localization.timeline import Timeline
from ekf_localizer.measurements.visibility import FieldOfView, Visibility
from ekf_localizer.motion import bicycle
from ekf_localizer.motion.odometer import Totals
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.search.search import LOOSEST_FIX
from ekf_localizer.search.sweep import EVIDENCE, MARGIN, Standing, same_pose

PRIOR_SLACK = np.diag([0.1, 0.1, 0.03]) ** 2  # For a filter that is too sure of itself.
FAMILIAR_EVIDENCE = 8.0  # Enough for a fix once the map has proved to be of this site,
FAMILIAR_AUDITS = 10  # by so many audits.
REST_TIME = 3.0  # s after a search that found no better pose
SUSPECT_DRAG = 0.2  # s by which a latency changes if the filter takes a wrong place for it
RAW_DRIFT = 0.1  # of the travel, for odometry with no calibration
BEYOND_THE_MAP = 10.0  # m outside its landmarks at which a lost vehicle may be
ADRIFT = "Nothing has matched for so long that the pose is less sure than `max_position_std`"
WAITS_TO_BE_TOLD = (
    "`auto_relocalize` is false: give an initial pose, or call `reinitialize_global_localization`"
)


class Former(NamedTuple):
    """A confirmed pose that a given one has displaced."""

    belief: Belief

    def at(self, totals: Totals) -> tuple[Pose, Floats]:
        step = Pose(*totals[:3]).relative_to(Pose(*self.belief.totals[:3]))
        by_pose = bicycle.move(self.belief.pose, (step.x, step.y, 0.0))[1]
        distance = math.hypot(step.x, step.y)
        drift = (
            np.diag(RAW_DRIFT * np.array([distance, distance, abs(step.yaw) + distance / 10])) ** 2
        )
        covariance = by_pose @ self.belief.state.covariance_of(POSE) @ by_pose.T
        return self.belief.pose.compose(step), covariance + drift + PRIOR_SLACK / 4


class Supervisor:
    """While in doubt, the filter goes on and a search beside it looks for a better pose."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline, self._map = timeline, timeline.landmark_map
        self.map_faults = MapFaults(self._map)
        self._views: dict[str, FieldOfView] = defaultdict(FieldOfView)
        self._integrity = Integrity(self._map)
        self._rivals: Rivals | None = None
        self._former: Former | None = None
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
            covariance = covariance + self._anywhere * (
                1.0 if state is State.LOST else expit(-odds)
            )
        return pose, covariance, state

    def guess(self, pose: Pose, covariance: Floats) -> None:
        """Take a given pose at the newest odometry. A confirmed one stays as its rival."""
        is_sound = self.timeline.matching and self._guess is None and self._integrity.odds >= GIVEN
        former = Former(self.timeline.belief) if is_sound else self._former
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
        view = self._views[result.observations.sensor]
        view.learn(result.observations)
        velocity = timeline.odometer.steady_second(result.time)[:3]
        visibility = Visibility(result.observations, velocity, view)
        if not timeline.matching:
            self._search(result, visibility)
            return
        if self._guess is not None and is_strained(result):
            sound, frame = (
                self._sound_beliefs[0].with_sensor(result.raw, timeline.parameters),
                result.raw.sensor,
            )
            if abs(result.time - sound.values_of(frame).middle(result.raw)) > SUSPECT_DRAG:
                timeline.place(result.base, self._guess, result.time, sound)
            integrity.begin(min(integrity.odds, 0.0), timeline.now)
        elif integrity.is_due(result):
            self._judge(result, visibility)
        if self._former and self._is_better(self._former, result, visibility):
            self._return_to(self._former, result.time)
        elif integrity.odds <= LOST:
            self._lose(result, has_prior=self._guess is None)
        elif self._rivals or self._is_in_doubt:
            self._compare(result, visibility)

    @property
    def _is_in_doubt(self) -> bool:
        integrity, now = self._integrity, self.timeline.now
        return not integrity.confirms(now) or (integrity.has_slumped and now >= self._rest_until)

    def _judge(self, result: ScanResult, visibility: Visibility) -> None:
        timeline, belief = self.timeline, self.timeline.belief
        errors = belief.sensors[result.observations.sensor].wall_errors
        walls = wall_verdict(result, timeline.wall_map, result.base, errors)
        odds = self._integrity.odds
        absent = self._integrity.judge(result, walls, visibility, timeline.now)
        if self.state is not State.TRACKING:
            return
        self._former = self._guess = None
        if absent is not None:
            self.map_faults.record(result, absent)
        is_sound = self._integrity.odds >= odds and self._rivals is None
        if is_sound and result.time > self._sound_beliefs[-1].time + AUDIT_PERIOD:
            self._sound_beliefs.append(belief)
            self._sound_audits += 1

    def _compare(self, result: ScanResult, visibility: Visibility) -> None:
        """Give the pose's rivals one scan's share of a search."""
        assert result.covariance is not None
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
            self._rivals, self._rest_until = None, self.timeline.now + REST_TIME
        elif fix:
            self._place(Pose(*fix.mean.tolist()), fix.covariance, result.time, CONFIRMED)

    def _is_better(self, former: Former, result: ScanResult, visibility: Visibility) -> bool:
        timeline = self.timeline
        errors = timeline.belief.sensors[result.observations.sensor].wall_errors

        def evidence(base: Pose, covariance: Floats) -> float:
            walls = wall_verdict(result, timeline.wall_map, base, errors)
            return walls.evidence + landmark_evidence(visibility, self._map, base, covariance)

        assert result.covariance is not None
        pose, covariance = former.at(timeline.odometer.totals(result.time))
        given = evidence(result.base, result.covariance + PRIOR_SLACK / 4)
        return evidence(pose, covariance) > max(given, 0.0) + MARGIN / 2

    def _return_to(self, former: Former, time: float) -> None:
        pose, covariance = former.at(self.timeline.odometer.totals(time))
        self._place(pose, covariance, time, GIVEN)

    def _lose(self, result: ScanResult, has_prior: bool) -> None:
        if self._former:
            self._return_to(self._former, result.time)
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


def _as_prior(result: ScanResult) -> Gaussian:
    assert result.covariance is not None
    return Gaussian(np.array(result.base), 4 * result.covariance + PRIOR_SLACK)
