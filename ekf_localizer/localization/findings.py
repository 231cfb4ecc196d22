"""What one scan showed, against what the pose expects.

A stray is an observation that matches nothing, and an absence a landmark that should have been
seen. People make strays and a blind sensor makes absences, so only one of each is a conflict.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.results import ScanResult
from ekf_localizer.measurements.visibility import Visibility
from ekf_localizer.readings import NO_ID, UNMATCHED

FAR_FROM_ID, FAR_FROM_ID_PER_METRE = 0.3, 0.05  # m from a sighting to the landmark that it names


class Findings(NamedTuple):
    matches: int
    strays: int
    absent: set[int]
    misplaced: set[int]
    """Those of the absent landmarks whose ids were seen somewhere else."""

    @classmethod
    def of(cls, result: ScanResult, visibility: Visibility, landmark_map: LandmarkMap) -> Findings:
        assert result.covariance is not None
        misplaced = _not_where_named(result, landmark_map)
        matched = set(result.landmarks.tolist()) - {UNMATCHED} - misplaced
        absent = (
            visibility.absent(landmark_map, result.base, result.covariance) - matched
        ) | misplaced
        return cls(len(matched), len(result.landmarks) - len(matched), absent, misplaced)

    @property
    def conflicts(self) -> int:
        return min(self.strays, len(self.absent))


def _not_where_named(result: ScanResult, landmark_map: LandmarkMap) -> set[int]:
    observations = result.observations
    rows = np.flatnonzero(observations.ids != NO_ID)
    if result.points is None or not len(rows):
        return set()
    named = np.array([landmark_map.index_of_id[id_] for id_ in observations.ids[rows].tolist()])
    gaps = np.linalg.norm(result.points[rows] - landmark_map.positions[named], axis=1)
    allowed = FAR_FROM_ID + FAR_FROM_ID_PER_METRE * observations.ranges[rows]
    return set(named[gaps > allowed].tolist())
