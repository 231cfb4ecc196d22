"""Where on a map the search cannot tell the pose, even from flawless observations."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.measurements.constellation import Constellation
from ekf_localizer.readings import UNMATCHED, Observations
from ekf_localizer.search.fitting import Fitter
from ekf_localizer.search.search import MOST_POINTS
from ekf_localizer.search.sweep import Sweep

PLACES = 24
MOST_REPORTED = 3
SURROUNDINGS = 300  # Landmarks about each place among which its twins are sought.
REACH = 15.0  # m that a modest lidar sees,
GATHERED = 10  # or this many landmarks, which a short drive gathers.
STAND_OFF = (0.31, 0.43)  # m from a landmark, in no direction that a layout would favour
RADIUS_TOLERANCE = 0.3  # Share of a radius that a scan leaves in doubt.


class Unresolved(NamedTuple):
    """A pose that the search would not claim."""

    pose: Pose
    twin: Pose | None
    """Another pose that sees the same; None if the landmarks are just too few to be sure."""


def unresolved_places(landmark_map: LandmarkMap) -> list[Unresolved]:
    """Try the search at places spread over the map, without ids, and return its first failures."""
    spread = landmark_map.tree.indices[:: len(landmark_map) // PLACES + 1]
    places = landmark_map.positions[spread] + STAND_OFF
    return list(islice(_failures(landmark_map, places), MOST_REPORTED))


def _failures(landmark_map: LandmarkMap, places: Floats) -> Iterator[Unresolved]:
    for place in places:
        here = Pose(*place.tolist())
        if len(landmark_map) < 2:
            yield Unresolved(here, None)
            continue
        distances, nearest = landmark_map.tree.query(place, min(SURROUNDINGS, len(landmark_map)))
        around = LandmarkMap(landmark_map.landmarks[index] for index in nearest)
        in_view = np.arange(len(around))[
            : np.clip((distances < REACH).sum(), GATHERED, MOST_POINTS)
        ]
        sweep = Sweep(Fitter(_flawless(around, in_view, here), around), lambda *_: 0.0)
        deque(sweep.steps(), maxlen=0)
        if len(sweep.fits) != 1:
            poses = [Pose(*pose) for pose in sweep.candidates.poses[sweep.fits].tolist()]
            farthest = max(
                poses, key=lambda pose: np.abs(pose.relative_to(here)).sum(), default=None
            )
            yield Unresolved(here, farthest)


def _flawless(landmark_map: LandmarkMap, landmarks: Integers, pose: Pose) -> Constellation:
    sights = landmark_map.positions[landmarks] - pose[:2]
    facings = landmark_map.facings[landmarks]
    from_behind = sights[:, 0] * np.cos(facings) + sights[:, 1] * np.sin(facings) > 0
    seen = Observations.from_points(0.0, sights[~from_behind])
    radii = landmark_map.radii[landmarks[~from_behind], None]
    limits = np.where(
        np.isnan(radii), (0, np.inf), radii * (1 - RADIUS_TOLERANCE, 1 + RADIUS_TOLERANCE)
    )
    flawless = Constellation.of(seen, np.zeros((len(seen), 2)), np.full(len(seen), UNMATCHED))
    return flawless._replace(radius_limits=limits)
