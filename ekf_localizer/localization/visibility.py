"""Which landmarks a sensor should have seen from a pose, and did not."""

from __future__ import annotations

import math

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.readings import Observations, Odometry, Scan

LEAST_SLACK = 0.2  # m around where a landmark is expected
TIMING_SLACK = 0.1  # s of motion that a sweep or a late stamp may smear
FULL_REACH = 0.9  # Near the greatest range that it has shown, a sensor sees only now and then.
SECTORS = 72
WIDEST_GAP = 5  # Sectors without a sighting that are still taken to be in view.
LEAST_BEAMS = 1.5  # A narrower landmark may slip between the beams.
THINNEST = 0.04  # m, for a landmark of unknown size


class FieldOfView:
    """The ranges and bearings at which one sensor has reported anything."""

    def __init__(self) -> None:
        self._nearest, self._farthest = math.inf, 0.0
        self._seen = np.zeros(SECTORS, bool)
        self._in_view = self._seen.copy()

    def learn(self, observations: Observations) -> None:
        if not len(observations):
            return
        ranges = observations.ranges.tolist()
        self._nearest, self._farthest = min(self._nearest, *ranges), max(self._farthest, *ranges)
        sectors = _sectors(observations.bearings)
        if observations.outlines is None and not self._seen[sectors].all():
            self._seen[sectors] = True
            steps = range(1, WIDEST_GAP + 1)
            left = np.any([np.roll(self._seen, step) for step in steps], axis=0)
            self._in_view = left & np.any([np.roll(self._seen, -step) for step in steps], axis=0)

    def absent(
        self,
        landmark_map: LandmarkMap,
        observations: Observations,
        motion: Odometry,
        base_in_map: Pose,
        covariance: Floats,
    ) -> Integers:
        """Return the landmarks in view of the sensor near which it observed nothing."""
        sensor = base_in_map.compose(observations.mount)
        landmarks = landmark_map.near(sensor.x, sensor.y, FULL_REACH * self._farthest)
        points = sensor.inverse().transform(landmark_map.positions[landmarks])
        ranges, bearings = np.hypot(*points.T), np.arctan2(points[:, 1], points[:, 0])
        shift = 3 * math.sqrt(covariance[0, 0] + covariance[1, 1]) + TIMING_SLACK * abs(
            motion.speed
        )
        swing = 3 * math.sqrt(covariance[2, 2]) + TIMING_SLACK * abs(motion.yaw_rate)
        slack = np.hypot(math.hypot(LEAST_SLACK, shift), swing * ranges)
        gaps = np.square(points[:, None] - observations.points).sum(axis=2)
        absent = (gaps.min(axis=1, initial=np.inf) > slack**2) & (ranges > self._nearest + slack)
        landmarks, ranges, bearings = landmarks[absent], ranges[absent], bearings[absent]
        if observations.outlines is None or not len(landmarks):
            return landmarks[self._in_view[_sectors(bearings)]]
        scan, slack = observations.outlines.scan, slack[absent]
        widths = _apparent_widths(landmark_map, landmarks, bearings + sensor.yaw)
        wide_enough = widths > LEAST_BEAMS * abs(scan.angle_increment) * ranges
        # Beams pass where a cylinder is absent, but stop at the wall that should bear a strip.
        on_wall = np.isfinite(landmark_map.widths[landmarks])
        clear = (
            _clearance(scan, bearings, slack / ranges) > ranges + np.where(on_wall, -2, 1) * slack
        )
        return landmarks[wide_enough & clear]


def _sectors(bearings: Floats) -> Integers:
    return np.floor(bearings * (SECTORS / math.tau)).astype(np.int64) % SECTORS


def _apparent_widths(landmark_map: LandmarkMap, landmarks: Integers, sight_yaws: Floats) -> Floats:
    """Return how wide each looks; negative for a strip seen from behind."""
    squareness = -np.cos(landmark_map.facings[landmarks] - sight_yaws)
    widths = np.fmax(2 * landmark_map.radii[landmarks], landmark_map.widths[landmarks] * squareness)
    return np.where(np.isnan(widths), THINNEST, widths)


def _clearance(scan: Scan, bearings: Floats, half_angles: Floats) -> Floats:
    """Return the shortest range about each bearing; 0 where that is not all within the sweep."""
    step = abs(scan.angle_increment)
    swept = (bearings - scan.angle_min) * math.copysign(1, scan.angle_increment) % math.tau
    edges = np.column_stack([swept - half_angles, swept + half_angles + step]) / step
    inside: Booleans = (edges[:, 0] >= 0) & (edges[:, 1] < len(scan.ranges))
    beams = np.clip(edges, 0, len(scan.ranges) - 1).astype(np.int64)
    return np.where(inside, np.minimum.reduceat(scan.ranges, beams.ravel())[::2], 0)
