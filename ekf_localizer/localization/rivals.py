"""The poses that the scans allow, from the walls and the landmarks of a map together."""

from __future__ import annotations

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.filtering.kalman import Gaussian
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.belief import Belief
from ekf_localizer.localization.finder import Finder
from ekf_localizer.localization.results import ScanResult
from ekf_localizer.localization.timeline import Timeline
from ekf_localizer.measurements.association import Candidates, clutter_density, in_own_frame
from ekf_localizer.measurements.constellation import Constellation
from ekf_localizer.measurements.posts import named_landmarks, nominal_variances
from ekf_localizer.measurements.visibility import Visibility
from ekf_localizer.readings import UNMATCHED
from ekf_localizer.search.fitting import NOISE_LEVELS
from ekf_localizer.search.search import absence_objection
from ekf_localizer.search.sweep import Standing
from ekf_localizer.search.wall_search import Glimpse, WallSearch

MOST_FROM_A_LANDMARK = 3.0  # log-odds


class Rivals:
    """Give it every scan; it answers with the pose of the base once just one fits."""

    def __init__(self, timeline: Timeline, sound: Belief) -> None:
        """Start from a `sound` calibration: wrong matches may have been jerking the filter."""
        self._map, self._timeline = timeline.landmark_map, timeline
        wall_map = timeline.wall_map
        self._by_walls = WallSearch(wall_map.walls, wall_map.field) if wall_map else None
        self._by_landmarks = None
        if len(self._map):
            belief = sound.at(timeline.belief.time, timeline.odometer)
            self._by_landmarks = Finder(self._map, belief, timeline.odometer, timeline.parameters)
        searches = self._by_walls, self._by_landmarks and self._by_landmarks.search
        self._searches = [search for search in searches if search]

    @property
    def notes(self) -> list[str]:
        return [search.note for search in self._searches]

    @property
    def standing(self) -> Standing:
        """How the prior has fared."""
        return min((search.standing for search in self._searches), default=Standing.UNBEATEN)

    def add(
        self, result: ScanResult, visibility: Visibility, needed: float, prior: Gaussian | None
    ) -> Gaussian | None:
        """Do one scan's share of the work. A `prior` has a head start, and wins between twins."""
        if self._by_walls and result.beams is not None:

            def support(base: Pose, covariance: Floats) -> float:
                return landmark_evidence(visibility, self._map, base, covariance)

            seen = result.observations
            errors = self._timeline.belief.sensors[seen.sensor].wall_errors
            glimpse = Glimpse(result.beams, seen.mount, result.base, result.time, errors, support)
            if fix := self._by_walls.add(glimpse, prior):
                return fix
        if self._by_landmarks:
            return self._by_landmarks.add(result.raw, visibility, needed, prior)
        return None


def landmark_evidence(
    visibility: Visibility, known: LandmarkMap, base: Pose, covariance: Floats
) -> float:
    """Return what the landmarks in one scan, and those missing from it, say of any pose."""
    seen, matches, evidence = visibility.observations, np.zeros(0, np.int64), 0.0
    if not len(known):
        return 0.0
    if len(seen):
        variances = nominal_variances(seen).sum(axis=(0, 1))
        constellation = Constellation.of(seen, variances, named_landmarks(seen, known))
        clutter = clutter_density(len(seen), constellation.ranges, visibility.view.farthest)
        candidates = Candidates(constellation, base, known, clutter, NOISE_LEVELS[1] ** 2)
        matches, evidence = candidates.associate(in_own_frame(covariance, base.yaw))
    evidence = min(evidence, MOST_FROM_A_LANDMARK * np.count_nonzero(matches != UNMATCHED))
    return evidence - absence_objection(visibility, known, base, covariance, matches)
