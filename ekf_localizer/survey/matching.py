"""Which track of the window each sighting continues, and which sightings are something new."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import Landmark, LandmarkMap
from ekf_localizer.localization.association import GATE, View, associate
from ekf_localizer.localization.matching import JOLT, JOLT_MARGIN
from ekf_localizer.readings import UNMATCHED, Observations
from ekf_localizer.survey.frames import compose, levers, project
from ekf_localizer.survey.moments import Moment
from ekf_localizer.survey.window import Window

CLUTTER = 0.5
JOLT_GAIN = 2  # further matches that it takes to believe in a jolt


class Glimpse(NamedTuple):
    """The calibrated sightings of one look."""

    look: int
    moment: Moment
    mount: Floats
    measured: Floats
    variances: Floats
    ids: Integers

    def points(self, pose: Floats) -> Floats:
        return project(compose(pose, self.mount), self.measured)


def point_map(positions: Floats, variances: Floats) -> LandmarkMap:
    """Return uncertain points in the form that the localizer's association takes."""
    rows = np.column_stack([positions, np.sqrt(variances)]).tolist()
    return LandmarkMap(Landmark(0, x, y, std=std) for x, y, std in rows)


def match_by_place(glimpse: Glimpse, window: Window, expected: int) -> tuple[Integers, Booleans]:
    """Return each sighting's slot in the window, and whether it is clear of every track.

    With far fewer than the `expected` matches, allow for a motion that odometry missed.
    """
    covariance, variances = window.relative_doubt()
    tracks, sensor = point_map(window.positions, variances), compose(window.pose, glimpse.mount)
    lever, (ranges, bearings) = levers(sensor - window.pose), glimpse.measured.T
    seen = Observations(0.0, "", Pose(), ranges, bearings, glimpse.ids)
    view = View(seen, Pose(*sensor), lever @ covariance @ lever.T, glimpse.variances, CLUTTER)
    matches = associate(view, tracks)
    found = np.count_nonzero(matches != UNMATCHED)
    if 2 * found < expected and found + JOLT_GAIN <= len(seen):
        jolted = view._replace(pose_covariance=view.pose_covariance + np.diag(JOLT))
        second_try = associate(jolted, tracks, JOLT_MARGIN)
        if np.count_nonzero(second_try != UNMATCHED) >= found + JOLT_GAIN:
            window.loosen(JOLT)
            matches = second_try
    return matches, _is_clear(glimpse, window.pose, tracks, matches)


def _is_clear(glimpse: Glimpse, pose: Floats, tracks: LandmarkMap, matches: Integers) -> Booleans:
    """A second track on one landmark would make every later match ambiguous."""
    is_clear: Booleans = matches == UNMATCHED
    if is_clear.any():
        gaps, nearest = tracks.tree.query(glimpse.points(pose))
        along, across = glimpse.variances.T
        spread = np.maximum(along, across * glimpse.measured[:, 0] ** 2)
        is_clear &= (gaps**2 > GATE * spread) | (nearest[:, None] == matches).any(axis=1)
    return is_clear
