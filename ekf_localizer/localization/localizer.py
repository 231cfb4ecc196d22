"""The localizer: readings in, estimates out. It has no clock, thread or I/O."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.detection.detector import Detector
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization import calibration
from ekf_localizer.localization.results import UNMATCHED, Estimate, Learnt, ScanResult, State
from ekf_localizer.localization.timeline import Timeline
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import NO_ID, Observations, Odometry, Scan

POSE_FLOOR = np.array([0.15, 0.15, 0.07]) ** 2  # nobody places a vehicle better by hand
CONFIRMATION_TIME = 2.0  # s


class Statistics(NamedTuple):
    match_rate: float
    nis_per_dof: float
    moved: dict[int, float]
    missing: list[int]
    notes: list[str]


class Localizer:
    def __init__(self, landmark_map: LandmarkMap, parameters: Parameters = Parameters()) -> None:
        self.landmark_map = landmark_map
        self.parameters = parameters
        self.state = State.WAITING
        self._timeline: Timeline | None = None
        self._detectors: dict[str, Detector] = {}
        self._results: list[ScanResult] = []
        self._dropped: Counter[str] = Counter()
        self._given: tuple[Pose, Floats] | None = None
        self._confirmed = -np.inf
        self._recent = np.full(3, 1e-9)
        if parameters.set_initial_pose:
            start = parameters.initial_pose
            self.set_pose(Pose(start.x, start.y, start.yaw))

    def set_pose(self, pose: Pose, covariance: Floats | None = None) -> None:
        """Say where the vehicle is at the newest odometry."""
        covariance = np.zeros((3, 3)) if covariance is None else covariance
        self._given = pose, covariance + np.diag(np.maximum(POSE_FLOOR - covariance.diagonal(), 0))
        if self._timeline:
            self._timeline.place(*self._given, self._timeline.now)
            self.state = State.DEAD_RECKONING

    def forget_pose(self) -> None:
        self._given = None
        if self._timeline:
            self._timeline.matching = False
            self.state = State.SEARCHING

    def add_odometry(self, odometry: Odometry) -> Estimate | None:
        if self._timeline is None:
            self._timeline = Timeline(self.landmark_map, self.parameters, odometry)
            self.state = State.SEARCHING
            if self._given:
                self.set_pose(*self._given)
        elif not self._timeline.add_odometry(odometry):
            return None
        self._advance(self._timeline)
        pose, covariance = self._timeline.estimate()
        if not self._timeline.matching:
            return None
        confirmed = odometry.stamp - self._confirmed < CONFIRMATION_TIME
        self.state = State.TRACKING if confirmed else State.DEAD_RECKONING
        return Estimate(odometry.stamp, pose, covariance, self.state)

    def add_scan(self, scan: Scan) -> None:
        if scan.sensor not in self._detectors:
            self._detectors[scan.sensor] = Detector(self.landmark_map)
        self.add_observations(self._detectors[scan.sensor].detect(scan))

    def add_observations(self, observations: Observations) -> None:
        known = self.landmark_map.index_of_id
        unknown = sum(id_ != NO_ID and id_ not in known for id_ in observations.ids.tolist())
        if unknown:
            self._dropped["unknown landmark id"] += unknown
        if self._timeline:
            self._timeline.add_observations(observations)
            self._advance(self._timeline)

    def take_results(self) -> list[ScanResult]:
        results, self._results = self._results, []
        return results

    def retune(self, parameters: Parameters) -> None:
        self.parameters = parameters
        if self._timeline:
            self._timeline.retune(parameters)

    def learnt(self) -> dict[str, Learnt]:
        return calibration.learnt(self._timeline.belief, self.parameters) if self._timeline else {}

    @property
    def dropped(self) -> Counter[str]:
        return self._dropped + self._timeline.dropped if self._timeline else self._dropped

    def statistics(self) -> Statistics:
        seen, matched, nis = self._recent.tolist()
        notes = [note for detector in self._detectors.values() for note in detector.notes]
        return Statistics(matched / seen, nis / (2 * matched), {}, [], notes)

    def _advance(self, timeline: Timeline) -> None:
        while result := timeline.advance():
            matched = np.count_nonzero(result.landmarks != UNMATCHED)
            if matched:
                self._confirmed = timeline.now
            self._recent = 0.98 * self._recent + (len(result.landmarks), matched, result.nis) + 1e-9
            self._results.append(result if timeline.matching else result._replace(points=None))
