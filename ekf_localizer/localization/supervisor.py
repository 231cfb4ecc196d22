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
from ekf_localizer.localization.health import AUDIT_PERIOD, Health
from ekf_localizer.localization.map_faults import MapFaults
from ekf_localizer.localization.results import ScanResult, State
from ekf_localizer.localization.timeline import Timeline
from ekf_localizer.localization.wall_health import WallHealth
from ekf_localizer.measurements.visibility import FieldOfView, Visibility
from ekf_localizer.measurements.walls import WallErrors
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.search.sweep import EVIDENCE, same_pose
from ekf_localizer.search.wall_search import Glimpse, WallSearch

PRIOR_SLACK = np.diag([0.1, 0.1, 0.03]) ** 2  # For a filter that is too sure of itself.
FAMILIAR_EVIDENCE = 8.0  # Enough for a fix once the map has proved to be of this site.
FAMILIAR_AUDITS = 10
DOUBTS_TO_SEARCH = 2  # scans, while the pose is still confirmed
SECOND_OPINION_TIME = 2.0  # s of searching, while landmarks go on confirming the pose
ADRIFT = "Nothing has matched for so long that the pose is less sure than `max_position_std`"


class Supervisor:
    """While in doubt, the filter goes on and a search beside it gives a second opinion."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline, self._map = timeline, timeline.landmark_map
        self._views: dict[str, FieldOfView] = defaultdict(FieldOfView)
        self._health = Health()
        self._wall_health = WallHealth(timeline.wall_map) if timeline.wall_map else None
        self._wall_search: WallSearch | None = None
        self._is_adrift = False
        """Whether the last estimate was less sure than `max_position_std`."""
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
            if self._landmarks_confirm or self._walls_confirm:
                return State.TRACKING
            return State.LOST if self._is_adrift else State.DEAD_RECKONING
        if self._lost:
            return State.LOST
        return State.SEARCHING if self._views else State.WAITING

    @property
    def notes(self) -> list[str]:
        """Why there is no pose to trust, and what would help."""
        if self.timeline.matching:
            return [ADRIFT] if self.state is State.LOST else []
        if self._lost and not self.timeline.parameters.auto_relocalize:
            return [
                "`auto_relocalize` is false: give an initial pose, "
                "or call `reinitialize_global_localization`"
            ]
        searches = self._search.search if self._search else None, self._wall_search
        return [search.note for search in searches if search]

    @property
    def _landmarks_confirm(self) -> bool:
        return self.timeline.now < self._health.confirmed_until

    @property
    def _walls_confirm(self) -> bool:
        walls = self._wall_health
        return walls is not None and self.timeline.now < walls.confirmed_until

    def estimate(self) -> tuple[Pose, Floats]:
        pose, covariance = self.timeline.estimate()
        variance = max(covariance.item(0, 0), covariance.item(1, 1))
        self._is_adrift = variance > self.timeline.parameters.max_position_std**2
        return pose, covariance

    def place(self, pose: Pose, covariance: Floats, time: float) -> None:
        """Track from this pose, with what was learnt while there was no doubt."""
        walls, wall_map = self._wall_health, self.timeline.wall_map
        troubled = self._health.doubts or self._health.contradicted
        troubled = troubled or (walls is not None and not walls.is_sound)
        sound = self._sound_beliefs[0] if troubled else None
        self.timeline.place(pose, covariance, time, sound)
        self._sound_beliefs.extend([self.timeline.belief] * 2)
        self._health = Health()
        self._wall_health = WallHealth(wall_map) if wall_map else None
        self._search = self._wall_search = None
        self._lost = self._is_adrift = False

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
            return
        health = self._health
        if self._wall_health:
            self._review_walls(result, self._wall_health)
        is_same_pose = health is self._health and len(self._map)
        if is_same_pose and not health.passes(result, matches, self.timeline.now):
            self._audit(result)

    def _review_walls(self, result: ScanResult, health: WallHealth) -> None:
        sensor, timeline = result.observations.sensor, self.timeline
        errors = timeline.belief.sensors[sensor].wall_errors
        better = health.review(sensor, _glimpse(result), errors, timeline.now)
        if better and timeline.parameters.auto_relocalize:
            self._adopt(better, result.time)
        elif better or (health.contradicted and not self._landmarks_confirm):
            self._lose()
        elif health.is_sound and result.time > self._sound_beliefs[-1].time + AUDIT_PERIOD:
            self._sound_beliefs.append(timeline.belief)

    def _audit(self, result: ScanResult) -> None:
        health, visibility = self._health, self._visibility(result)
        findings = Findings.of(result, visibility, self._map)
        health.audit(result, findings, self.timeline.now)
        if health.contradicted and not self._walls_confirm:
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
        if fix := self._by_walls(result) or self._by_landmarks(result, visibility):
            self._adopt(fix, result.time)

    def _by_walls(self, result: ScanResult) -> Gaussian | None:
        if self.timeline.wall_map is None:
            return None
        self._wall_search = self._wall_search or WallSearch(*self.timeline.wall_map, WallErrors())
        return self._wall_search.add(_glimpse(result))

    def _by_landmarks(self, result: ScanResult, visibility: Visibility) -> Gaussian | None:
        if not len(self._map):
            return None
        self._search = self._search or self._new_search()
        needed = FAMILIAR_EVIDENCE if self._sound_audits >= FAMILIAR_AUDITS else EVIDENCE
        return self._search.add(result.raw, visibility, needed)

    def _adopt(self, fix: Gaussian, time: float) -> None:
        self.place(Pose(*fix.mean.tolist()), fix.covariance, time)
        self._health.confirm(self.timeline.now)
        if self._wall_health:
            self._wall_health.confirm()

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


def _glimpse(result: ScanResult) -> Glimpse:
    assert result.beams is not None
    return Glimpse(result.beams, result.observations.mount, result.base, result.time)
