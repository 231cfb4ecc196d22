"""The search for the pose, carried on from scan to scan."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.filtering.kalman import Gaussian
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.measurements.constellation import Constellation
from ekf_localizer.measurements.visibility import Visibility
from ekf_localizer.readings import UNMATCHED
from ekf_localizer.search.fitting import Fitter
from ekf_localizer.search.sweep import Objection, Standing, Sweep

MOST_POINTS = 32
WORK_PER_SECOND = 300_000  # Of stamps, so that a fast lidar does not multiply the load.
LONGEST_SHARE = 0.1  # s of work for one scan
FREE_TURNS, MOST_WARINESS = 40, 5.0
LOOSEST_FIX = np.array([1.0, 1.0, 0.15])  # m, m, rad: standard deviations that tracking can take up


ABSENT_FROM_SCAN = 2.5  # The evidence against a pose of each landmark that the beams pass through.
ABSENT_FROM_VIEW = 1.0  # A user's detector does not tell what is hidden, so this is weak,
MOST_ABSENT_FROM_VIEW = 3  # and bounded.
STRAY_ID = 8.0  # For each point that is not where its id says.
STRAY_REFLECTOR = 1.0  # For each steady reflector that is not in the map.
ONE_IS_TOO_FEW = "One landmark is too few for a pose: drive on, or give an initial pose"


class Gathered(NamedTuple):
    """What has been seen lately, in the base frame of one scan."""

    constellation: Constellation
    in_sight: int
    """How many of its points, the first ones, are of this scan."""
    tracks: Integers
    """A number for each that stays the same from scan to scan; negative if it has none."""
    is_steady: Booleans
    base: Pose
    """In any frame that stays put."""
    stamp: float


class _Pass(NamedTuple):
    sweep: Sweep
    steps: Iterator[int]
    gathered: Gathered


class Search:
    """Give it every scan; it answers with the pose of the base once just one fits."""

    def __init__(self, landmark_map: LandmarkMap) -> None:
        self._map = landmark_map
        self._running: _Pass | None = None
        self._finished: _Pass | None = None
        self._turn = 0
        self._stamp = -math.inf
        self.note = "Nothing like a landmark has been observed yet"
        """Why there is no pose so far, and what would help."""
        self.standing = Standing.OPEN

    def add(
        self,
        gathered: Gathered,
        visibility: Visibility | None,
        needed: float,
        prior: Gaussian | None = None,
    ) -> Gaussian | None:
        """Do one scan's share of the work. Poses near a `prior` are favoured."""
        share, self._stamp = min(abs(gathered.stamp - self._stamp), LONGEST_SHARE), gathered.stamp
        if self._running is None:
            is_too_little = min(gathered.constellation.size, len(self._map)) < 2
            if is_too_little or not gathered.in_sight:
                self.standing = Standing.UNBEATEN
                self.note = ONE_IS_TOO_FEW if gathered.in_sight else self.note
                return None
            fitter = Fitter(gathered.constellation, self._map)
            objection = _objection(self._map, gathered, visibility)
            sweep = Sweep(fitter, objection, needed + self._wariness(), prior)
            if self._hand_on(sweep, gathered) == 1 and (fix := _claim(sweep, gathered.in_sight)):
                return fix
            self._turn += 1
            self._running = _Pass(sweep, sweep.steps(self._turn), gathered)
        is_done = all(work <= WORK_PER_SECOND * share for work in accumulate(self._running.steps))
        self.standing = self._running.sweep.standing
        if is_done:
            self._finished, self._running = self._running, None
            self.note = _describe(self._finished.sweep)
        return None

    def _wariness(self) -> float:
        """Return the further evidence needed: each failed sweep is one more try for chance."""
        return min(2 * math.log(max(self._turn / FREE_TURNS, 1)), MOST_WARINESS)

    def _hand_on(self, sweep: Sweep, gathered: Gathered) -> int:
        """Carry the poses that the last sweep found into the next, and return their number."""
        last = self._finished
        if last is None or not last.sweep.fits:
            return 0
        step, found = gathered.base.relative_to(last.gathered.base), last.sweep.candidates
        poses = np.array([Pose(*found.poses[row]).compose(step) for row in last.sweep.fits])
        same = (gathered.tracks[:, None] == last.gathered.tracks) & (last.gathered.tracks >= 0)
        matches = found.matches[last.sweep.fits][:, same.argmax(axis=1)]
        sweep.adopt(poses, np.where(same.any(axis=1), matches, UNMATCHED))
        return len(poses)


def _objection(known: LandmarkMap, gathered: Gathered, visibility: Visibility | None) -> Objection:
    """Return the case against a pose: what it expects in vain, and what it leaves unexplained."""
    constellation = gathered.constellation
    should_be_mapped = constellation.reflective & gathered.is_steady & (visibility is not None)
    strays = np.where(constellation.named < 0, STRAY_REFLECTOR * should_be_mapped, STRAY_ID)

    def objection(pose: Pose, covariance: Floats, matches: Integers) -> float:
        unexplained = float(strays[matches == UNMATCHED].sum())
        if visibility is None:
            return unexplained
        return unexplained + absence_objection(visibility, known, pose, covariance, matches)

    return objection


def absence_objection(
    visibility: Visibility, known: LandmarkMap, pose: Pose, covariance: Floats, matches: Integers
) -> float:
    absent = len(visibility.absent(known, pose, covariance).difference(matches.tolist()))
    if visibility.observations.outlines is None:
        return ABSENT_FROM_VIEW * min(absent, MOST_ABSENT_FROM_VIEW)
    return ABSENT_FROM_SCAN * absent


def _claim(sweep: Sweep, in_sight: int) -> Gaussian | None:
    """Return the pose that was handed on, if it is strong, sharp and borne out by the new scan."""
    if not len(sweep.candidates.poses) or sweep.weigh(0) < sweep.needed:
        return None
    pose, matched = sweep.candidates.poses[0], sweep.candidates.matches[0] != UNMATCHED
    # Points gathered before the robot was carried off would still give its old pose.
    holds_now = matched[:in_sight].mean() > matched.mean() / 2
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
