"""One pass over a bag's readings, keeping the little that the checks need."""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.check.mounting import MountTrial
from ekf_localizer.detection.detector import Detector
from ekf_localizer.geometry import Pose, polar_to_points
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.messages.diagnostics import input_findings
from ekf_localizer.messages.findings import Finding
from ekf_localizer.messages.intake import Intake, Reading
from ekf_localizer.messages.odometry import carry
from ekf_localizer.readings import NO_ID, Observations, Odometry, Scan

NOTICEABLE = 0.05  # m or rad of motion, which changes some range of any scan
INSPECTION_PERIOD = 1.0  # s between two looks at the faults, which may come and go


@dataclass
class SensorTally:
    detector: Detector
    first_mount: Pose
    mount_shift: float = 0.0
    """The farthest that the mount has been from the first."""
    trial: MountTrial = field(default_factory=MountTrial)
    stamps: array[float] = field(default_factory=lambda: array("d"))
    leads: array[float] = field(default_factory=lambda: array("d"))
    """Each stamp less that of the newest odometry, as the message arrived."""
    counts: array[int] = field(default_factory=lambda: array("q"))
    """The landmarks detected in each message."""
    is_lidar: bool = False
    reflective: int = 0
    named: int = 0
    repeats: int = 0
    """The scans that equal the one before, though the vehicle had moved since that first came."""
    last_new: tuple[bytes, Pose] = (b"", Pose())


class Tally:
    def __init__(self, intake: Intake, landmark_map: LandmarkMap | None) -> None:
        self.intake = intake
        self.sensors: dict[str, SensorTally] = {}
        self.faults: dict[str, Finding] = {}
        """By cause, whatever the intake held against the inputs at any time."""
        self.landmark_map = landmark_map
        self._odometry = array("d")
        self._reckoned = Pose()
        self._stamp = self._inspected = 0.0

    @property
    def odometry(self) -> Floats:
        """Rows of stamp, speed and yaw rate."""
        return np.asarray(self._odometry).reshape(-1, 3)

    def count(self, readings: Iterable[Reading]) -> None:
        for reading in readings:
            if not isinstance(reading, Odometry):
                self._add_sensed(reading)
            elif reading.stamp > self._stamp:
                self._add_odometry(reading)
        self._inspect()

    def _add_odometry(self, odometry: Odometry) -> None:
        stamp, speed, yaw_rate, *_ = odometry
        if self._odometry:
            self._reckoned = carry(self._reckoned, odometry, stamp - self._stamp)
        self._stamp = stamp
        self._odometry.fromlist([stamp, speed, yaw_rate])
        if self.intake.sensor_streams and abs(stamp - self._inspected) > INSPECTION_PERIOD:
            self._inspect()

    def _inspect(self) -> None:
        self._inspected = self._stamp
        self.faults |= {finding.cause: finding for finding in input_findings(self.intake)}

    def _add_sensed(self, reading: Scan | Observations) -> None:
        if reading.sensor not in self.sensors:
            self.sensors[reading.sensor] = SensorTally(Detector(self.landmark_map), reading.mount)
        sensor = self.sensors[reading.sensor]
        seen = sensor.detector.detect(reading) if isinstance(reading, Scan) else reading
        sensor.stamps.append(reading.stamp)
        sensor.leads.append(reading.stamp - self._stamp)
        sensor.counts.append(len(seen))
        sensor.named += int(np.count_nonzero(seen.ids != NO_ID))
        if seen.outlines:
            sensor.is_lidar = True
            sensor.reflective += int(np.count_nonzero(seen.outlines.reflective))
        if isinstance(reading, Scan) and np.isfinite(reading.ranges).any():
            ranges, place = sensor.last_new
            if reading.ranges.tobytes() != ranges:
                sensor.last_new = reading.ranges.tobytes(), self._reckoned
            elif math.dist(place, self._reckoned) > NOTICEABLE:
                sensor.repeats += 1
        shift = max(map(abs, reading.mount.relative_to(sensor.first_mount)))
        sensor.mount_shift = max(sensor.mount_shift, shift)
        if sensor.trial.wants(reading.stamp, self._reckoned):
            sensor.trial.add(reading.stamp, self._reckoned, reading.mount, _points(reading))


def _points(reading: Scan | Observations) -> Floats:
    if isinstance(reading, Observations):
        return reading.points
    beams = np.flatnonzero(np.isfinite(reading.ranges))
    angles = reading.angle_min + reading.angle_increment * beams
    return polar_to_points(reading.ranges[beams], angles)
