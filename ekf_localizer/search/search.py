"""The search for the pose, carried on from scan to scan."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ekf_localizer.filtering.kalman import Gaussian
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.measurements.visibility import Glance
from ekf_localizer.readings import UNMATCHED
from ekf_localizer.search.constellation import Constellation
from ekf_localizer.search.fitting import Fitter
from ekf_localizer.search.objections import objection_from
from ekf_localizer.search.spots import Spots
from ekf_localizer.search.sweep import EVIDENCE, Sweep

WORK_PER_SECOND = 300_000  # Of stamps, so that a fast lidar does not multiply the load.
LONGEST_SHARE = 0.1  # s of work for one scan
FREE_TURNS, MOST_WARINESS = 40, 5.0
LOOSEST_FIX = np.array([1.0, 1.0, 0.15])  # m, m, rad: standard deviations that tracking can take up


class _Pass(NamedTuple):
    """A sweep for the constellation of one scan."""

    sweep: Sweep
    steps: Iterator[int]
    base_in_odom: Pose


class Search:
    """Give it every scan; it answers with the pose of the base once just one fits."""

    def __init__(self, landmark_map: LandmarkMap) -> None:
        self._map = landmark_map
        self._constellation = Constellation()
        self._running: _Pass | None = None
        self._finished: _Pass | None = None
        self._turn = 0
        self._stamp = -math.inf
        self.note = "Nothing like a landmark has been observed yet"
        """Why there is no pose so far, and what would help."""

    def add(
        self,
        glance: Glance,
        base_in_odom: Pose,
        needed: float = EVIDENCE,
        prior: Gaussian | None = None,
    ) -> Gaussian | None:
        """Do one scan's share of the work. Poses near a `prior` are favoured."""
        stamp = glance.observations.stamp
        share, self._stamp = min(abs(stamp - self._stamp), LONGEST_SHARE), stamp
        seen = Spots.seen(glance.observations, glance.velocity, self._map)
        spots = self._constellation.add(seen, base_in_odom, stamp, glance.velocity)
        if self._running is None:
            if not len(seen):
                return None
            if min(len(spots), len(self._map)) < 2:
                self.note = "One landmark is too few for a pose: drive on, or give an initial pose"
                return None
            objection = objection_from(self._map, spots, glance)
            sweep = Sweep(Fitter(spots, self._map), objection, needed + self._wariness(), prior)
            if self._hand_on(sweep, base_in_odom) == 1 and (fix := _claim(sweep)):
                return fix
            self._turn += 1
            self._running = _Pass(sweep, sweep.steps(self._turn), base_in_odom)
        if all(work <= WORK_PER_SECOND * share for work in accumulate(self._running.steps)):
            self._finished, self._running = self._running, None
            self.note = _describe(self._finished.sweep)
        return None

    def _wariness(self) -> float:
        """Return the further evidence needed: each failed sweep is one more try for chance."""
        return min(2 * math.log(max(self._turn / FREE_TURNS, 1)), MOST_WARINESS)

    def _hand_on(self, sweep: Sweep, base_in_odom: Pose) -> int:
        """Carry the poses that the last sweep found into the next, and return their number."""
        last = self._finished
        if last is None or not last.sweep.fits:
            return 0
        step, found = base_in_odom.relative_to(last.base_in_odom), last.sweep.candidates
        poses = np.array([Pose(*found.poses[row]).compose(step) for row in last.sweep.fits])
        same = sweep.fitter.spots.serials[:, None] == last.sweep.fitter.spots.serials
        matches = found.matches[last.sweep.fits][:, same.argmax(axis=1)]
        sweep.adopt(poses, np.where(same.any(axis=1), matches, UNMATCHED))
        return len(poses)


def _claim(sweep: Sweep) -> Gaussian | None:
    """Return the pose that was handed on, if it is strong, sharp and borne out by the new scan."""
    if not len(sweep.candidates.poses) or sweep.weigh(0) < sweep.needed:
        return None
    pose, matched = sweep.candidates.poses[0], sweep.candidates.matches[0] != UNMATCHED
    # Spots gathered before the robot was carried off would still give its old pose.
    holds_now = matched[sweep.fitter.spots.ages == 0].mean() > matched.mean() / 2
    covariance = sweep.fitter.loosest_covariance(matched, pose[2])
    sharp = (covariance.diagonal() < LOOSEST_FIX**2).all()
    return Gaussian(pose, covariance) if holds_now and sharp else None


def _describe(sweep: Sweep) -> str:
    if not sweep.fits:
        return (
            "No pose fits the observed landmarks beyond doubt: drive on to see more, "
            "check that the map is of this site, or give an initial pose"
        )
    if len(sweep.fits) == 1:
        return "One pose fits, and waits for another scan to bear it out"
    return (
        "Several poses fit equally well, as the layout repeats itself: drive on, "
        "give an initial pose, or add a landmark that breaks the pattern"
    )
