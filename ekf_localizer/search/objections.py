"""The case against a pose: what it expects in vain, and what it leaves unexplained."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.measurements.visibility import Glance
from ekf_localizer.readings import UNMATCHED
from ekf_localizer.search.constellation import STEADY_SIGHTINGS
from ekf_localizer.search.spots import ANY_LANDMARK, Spots

Objection = Callable[[Pose, Floats, Integers], float]
"""From a pose, its covariance and its matches to the evidence against it."""

ABSENT_FROM_SCAN = 2.5  # For each landmark that the beams pass through.
ABSENT_FROM_VIEW = 1.0  # A user's detector does not tell what is hidden, so this is weak,
MOST_ABSENT_FROM_VIEW = 3  # and bounded.
STRAY_ID = 8.0  # For each spot that is not where its id says.
STRAY_REFLECTOR = 1.0  # For each steady reflector that is not in the map.


def objection_from(landmark_map: LandmarkMap, spots: Spots, glance: Glance) -> Objection:
    steady_reflectors = spots.reflective & (spots.sightings >= STEADY_SIGHTINGS)
    strays = np.where(spots.named != ANY_LANDMARK, STRAY_ID, STRAY_REFLECTOR * steady_reflectors)

    def objection(pose: Pose, covariance: Floats, matches: Integers) -> float:
        absent = len(glance.absent(landmark_map, pose, covariance).difference(matches.tolist()))
        unexplained = float(strays[matches == UNMATCHED].sum())
        if glance.observations.outlines is None:
            return unexplained + ABSENT_FROM_VIEW * min(absent, MOST_ABSENT_FROM_VIEW)
        return unexplained + ABSENT_FROM_SCAN * absent

    return objection
