"""Which landmarks a sensor should have seen from a pose, and did not."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, Integers, Motion
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.readings import Observations, Scan

LEAST_SLACK = 0.2  # m around where a landmark is expected
TIMING_SLACK = 0.06  # s of motion by which a sweep is smeared
FULL_REACH = 0.9  # Near the greatest range that it has shown, a detector sees only now and then.
SECTORS = 72
WIDEST_GAP = 8  # Sectors without a sighting that are still taken to be in view.
LEAST_BEAMS = 1.5  # A narrower landmark may slip between the beams.
THINNEST = 0.04  # m, for a landmark of unknown size


class FieldOfView:
    """The ranges and bearings at which one sensor has reported anything."""

    def __init__(self) -> None:
        self.nearest, self.farthest = math.inf, 0.0
        self.has_returned = np.zeros(0, bool)
        """For each beam of a lidar. A driver may blank a sector out as if it were free space."""
        self._seen: set[int] = set()
        self._in_view = np.zeros(SECTORS, bool)

    def learn(self, observations: Observations) -> None:
        ranges = observations.ranges.tolist()
        self.nearest, self.farthest = min([self.nearest, *ranges]), max([self.farthest, *ranges])
        if observations.outlines is not None:
            has_returned = np.isfinite(observations.outlines.scan.ranges)
            is_alike = len(has_returned) == len(self.has_returned)
            self.has_returned = has_returned | self.has_returned if is_alike else has_returned
            return
        sectors = set(map(_sector, observations.bearings.tolist()))
        if not sectors <= self._seen:
            self._seen |= sectors
            beside = np.array(list(self._seen))[:, None], np.arange(1, WIDEST_GAP + 1)
            between = np.intersect1d(np.add(*beside) % SECTORS, np.subtract(*beside) % SECTORS)
            self._in_view[between] = True

    def covers(self, bearings: Floats) -> Booleans:
        return self._in_view[list(map(_sector, bearings.tolist()))]


class Visibility(NamedTuple):
    """One de-skewed scan, with what it takes to say what it should have shown."""

    observations: Observations
    velocity: Motion
    view: FieldOfView

    @property
    def is_blind(self) -> bool:
        """Whether it shows nothing at all, as when it is covered or has failed."""
        outlines = self.observations.outlines
        return not (np.isfinite(outlines.scan.ranges).any() if outlines else len(self.observations))

    def absent(self, landmark_map: LandmarkMap, base_in_map: Pose, covariance: Floats) -> set[int]:
        """Return the landmarks in plain view near which nothing was observed."""
        observations, _, view = self
        sensor = base_in_map.compose(observations.mount)
        reach = view.farthest * (1.0 if observations.outlines else FULL_REACH)
        landmarks = landmark_map.near(sensor.x, sensor.y, reach)
        points = sensor.inverse().transform(landmark_map.positions[landmarks])
        ranges, bearings = np.hypot(*points.T), np.arctan2(points[:, 1], points[:, 0])
        slack = self._slack(ranges, covariance)
        gaps = np.abs(
            points.view(complex) - observations.ranges * np.exp(1j * observations.bearings)
        )
        absent = gaps.min(axis=1, initial=np.inf) > slack
        if observations.outlines is None:
            absent &= view.covers(bearings) & (ranges > view.nearest + slack)
        elif absent.any():
            scan = observations.outlines.scan
            absent &= ranges > scan.range_min + 2 * slack
            widths = _apparent_widths(landmark_map, landmarks, bearings + sensor.yaw)
            absent &= widths > LEAST_BEAMS * observations.outlines.spacing * ranges
            # Beams pass where a cylinder is absent, but stop at the wall that should bear a strip.
            beyond = np.where(np.isnan(landmark_map.widths[landmarks]), slack, -2 * slack)
            absent &= _clearance(scan, bearings, np.arctan2(slack, ranges)) > ranges + beyond
        return set(landmarks[absent].tolist())

    def in_open_sectors(self, known: LandmarkMap, base: Pose, landmarks: set[int]) -> set[int]:
        """Return those of the landmarks towards which a lidar has ever met something."""
        seen, indices = self.observations, np.array(list(landmarks), np.int64)
        if seen.outlines is None or not landmarks:
            return landmarks
        x, y = base.compose(seen.mount).inverse().transform(known.positions[indices]).T
        scan = seen.outlines.scan
        bins = np.arange(math.ceil(seen.outlines.spacing / abs(scan.angle_increment)) + 1)
        beams = _swept(scan, np.arctan2(y, x)).astype(np.int64)[:, None] + bins
        return set(indices[self.view.has_returned.take(beams, mode="clip").any(axis=1)].tolist())

    def _slack(self, ranges: Floats, covariance: Floats) -> Floats:
        """Return how far from where it is expected a landmark at each range may show."""
        ahead, left, yaw_rate = self.velocity
        speed = math.hypot(ahead, left)
        shift = 3 * math.sqrt(covariance[0, 0] + covariance[1, 1]) + TIMING_SLACK * speed
        swing = 3 * math.sqrt(covariance[2, 2]) + TIMING_SLACK * abs(yaw_rate)
        slack: Floats = np.hypot(math.hypot(LEAST_SLACK, shift), swing * ranges)
        return slack


def _sector(bearing: float) -> int:
    return math.floor(bearing * (SECTORS / math.tau)) % SECTORS


def _apparent_widths(landmark_map: LandmarkMap, landmarks: Integers, sight_yaws: Floats) -> Floats:
    """Return how wide each looks; negative for a strip seen from behind."""
    squareness = -np.cos(landmark_map.facings[landmarks] - sight_yaws)
    widths = np.fmax(2 * landmark_map.radii[landmarks], landmark_map.widths[landmarks] * squareness)
    return np.where(np.isnan(widths), THINNEST, widths)


def _swept(scan: Scan, bearings: Floats) -> Floats:
    """Return how many bins from a scan's first each bearing lies."""
    angles = (bearings - scan.angle_min) * math.copysign(1, scan.angle_increment) % math.tau
    return angles / abs(scan.angle_increment)


def _clearance(scan: Scan, bearings: Floats, half_angles: Floats) -> Floats:
    """Return the shortest valid range about each bearing: NaN if none, 0 if outside the sweep."""
    middles, halves = _swept(scan, bearings), half_angles / abs(scan.angle_increment)
    edges = np.column_stack([middles - halves, middles + halves + 1])
    inside = (edges[:, 0] >= 0) & (edges[:, 1] < len(scan.ranges))
    beams = np.clip(edges, 0, len(scan.ranges) - 1).astype(np.int64)
    return np.where(inside, np.fmin.reduceat(scan.ranges, beams.ravel())[::2], 0)
