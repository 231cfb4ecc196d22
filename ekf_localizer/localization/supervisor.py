"""Decides when the pose is lost and when it is found, and restarts the filter accordingly."""

from __future__ import annotations

import math
from collections import defaultdict, deque

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.filtering.kalman import Gaussian
from ekf_localizer.geometry import Pose
from ekf_localizer.localization.belief import POSE
from ekf_localizer.localization.finder import Finder
from ekf_localizer.localization.findings import Findings
from ekf_localizer.localization.health import Health
from ekf_localizer.localization.map_faults import MapFaults
from ekf_localizer.localization.results import ScanResult, State
from ekf_localizer.localization.timeline import Timeline
from ekf_localizer.measurements.visibility import FieldOfView, Visibility
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.search.sweep import EVIDENCE, same_pose

PRIOR_SLACK = np.diag([0.1, 0.1, 0.03]) ** 2  # For a filter that is too sure of itself.
FAMILIAR_EVIDENCE = 8.0  # Enough for a fix once the map has proved to be of this site.
FAMILIAR_AUDITS = 10
DOUBTS_TO_SEARCH = 2  # scans, while the pose is still confirmed
SECOND_OPINION_TIME = 2.0  # s of searching, while landmarks go on confirming the pose


class Supervisor:
    """While in doubt, the filter goes on and a search beside it gives a second opinion."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline, self._map = timeline, timeline.landmark_map
        self._views: dict[str, FieldOfView] = defaultdict(FieldOfView)
        self._health = Health()
        self._sound_beliefs = deque([timeline.belief], maxlen=2)
        """From the last two audits without a doubt. Trouble may have begun before the later."""
        self._search: Finder | None = None
        self._search_began = -math.inf
        self._lost = False
        self._sound_audits = 0
        self.map_faults = MapFaults(self._map)

    @property
    def state(self) -> State:
        if self.timeline.matching:
            confirmed = self.timeline.now < self._health.confirmed_until
            return State.TRACKING if confirmed else State.DEAD_RECKONING
        if self._lost:
            return State.LOST
        return State.SEARCHING if self._views else State.WAITING

    @property
    def notes(self) -> list[str]:
        """Why there is no pose to trust, and what would help."""
        if self.timeline.matching:
            return []
        if self._lost and not self.timeline.parameters.auto_relocalize:
            return [
                "`auto_relocalize` is false: give an initial pose, "
                "or call `reinitialize_global_localization`"
            ]
        return [self._search.search.note] if self._search else []

    def place(self, pose: Pose, covariance: Floats, time: float) -> None:
        """Track from this pose, with what was learnt while there was no doubt."""
        troubled = self._health.doubts or self._health.contradicted
        sound = self._sound_beliefs[0] if troubled else None
        self.timeline.place(pose, covariance, time, sound)
        self._sound_beliefs.extend([self.timeline.belief] * 2)
        self._health = Health()
        self._search, self._lost = None, False

    def forget(self) -> None:
        belief = self.timeline.belief
        self.place(belief.pose, belief.state.covariance_of(POSE), belief.time)
        self.timeline.matching = False

    def retune(self, parameters: Parameters) -> None:
        self.timeline.retune(parameters)
        self._sound_beliefs.extend([self.timeline.belief] * 2)

    def review(self, result: ScanResult, matches: int) -> None:
        """Act on a scan that the timeline has just applied."""
        if not self.timeline.matching:
            self._look_for_pose(result)
        elif not self._health.passes(result, matches, self.timeline.now):
            self._audit(result)

    def _audit(self, result: ScanResult) -> None:
        health, visibility = self._health, self._visibility(result)
        findings = Findings.of(result, visibility, self._map)
        health.audit(result, findings, self.timeline.now)
        if health.contradicted:
            self._lose()
        elif health.doubts >= (DOUBTS_TO_SEARCH if self.state is State.TRACKING else 1):
            self._seek_second_opinion(result, visibility)
        elif findings.matches and not health.doubts:
            self._search = None
            self._sound_audits += 1
            self._sound_beliefs.append(self.timeline.belief)
        if self.state is State.TRACKING:
            self.map_faults.record(result, findings.absent)

    def _seek_second_opinion(self, result: ScanResult, visibility: Visibility) -> None:
        assert result.covariance is not None
        now, plausible = self.timeline.now, self._health.plausible
        if self._search is None:
            self._search, self._search_began = self._new_search(), now
        held = Gaussian(np.array(result.base), 4 * result.covariance + PRIOR_SLACK)
        fix = self._search.add(result.raw, visibility, EVIDENCE, held)
        if fix and not same_pose(fix.mean[None], fix.covariance[None], held).item():
            self._lose()
        elif fix and not plausible:
            self._adopt(fix, result.time)
        elif plausible and (fix or now > self._search_began + SECOND_OPINION_TIME):
            self._search = None
            self._health.dismiss_doubts(now)

    def _lose(self) -> None:
        search = self._search
        self.forget()
        self._search, self._lost = search, True
        self.map_faults.discard_visits()

    def _look_for_pose(self, result: ScanResult) -> None:
        visibility = self._visibility(result)
        if self._lost and not self.timeline.parameters.auto_relocalize:
            self._search = None
            return
        self._search = self._search or self._new_search()
        needed = FAMILIAR_EVIDENCE if self._sound_audits >= FAMILIAR_AUDITS else EVIDENCE
        if fix := self._search.add(result.raw, visibility, needed):
            self._adopt(fix, result.time)

    def _adopt(self, fix: Gaussian, time: float) -> None:
        self.place(Pose(*fix.mean.tolist()), fix.covariance, time)
        self._health.confirm(self.timeline.now)

    def _new_search(self) -> Finder:
        """Start from a sound calibration: wrong matches may have been jerking the filter."""
        timeline = self.timeline
        belief = self._sound_beliefs[0].at(timeline.belief.time, timeline.odometer)
        return Finder(self._map, belief, timeline.odometer, timeline.parameters)

    def _visibility(self, result: ScanResult) -> Visibility:
        view = self._views[result.observations.sensor]
        view.learn(result.observations)
        velocity = self.timeline.odometer.steady_second(result.time)[:3]
        return Visibility(result.observations, velocity, view)
