"""One pass over a bag, for the odometry and each sensor: rate, clock, mount and what it shows."""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.bags.bag import FirstStretch
from ekf_localizer.check.mounting import AS_GIVEN, MountTrial, Seating
from ekf_localizer.detection.detector import Detector
from ekf_localizer.geometry import Pose, polar_to_points
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.sensor import LARGEST_LATENCY
from ekf_localizer.messages.clock import IN_STEP
from ekf_localizer.messages.diagnostics import (
    SILENT_PERIODS,
    input_findings,
)
from ekf_localizer.messages.findings import Finding, Level, Section
from ekf_localizer.messages.frames import Transform
from ekf_localizer.messages.intake import Intake, Reading
from ekf_localizer.messages.odometry import carry
from ekf_localizer.messages.pipeline import Event
from ekf_localizer.readings import NO_ID, Gyro, Observations, Odometry, Scan

NOTICEABLE = 0.05  # m or rad of motion, which changes some range of any scan
INSPECTION_PERIOD = 1.0  # s between two looks at the faults, which may come and go

SLOWEST_ODOMETRY = 4.0  # Hz

SLOWEST_LIDAR = 2.0  # Hz
FARTHEST_MOUNT = 20.0  # m
LARGEST_SHIFT = 0.1  # m or rad by which a mount may move
# After the first, landmarks are counted in one scan of so many: a prime, as echoes may take turns.
FIRST_SCANS, SCAN_STRIDE = 300, 11
LEAST_SHARE = 0.1  # of a lidar's scans that show a landmark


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
    last_new: tuple[bytes, Pose] = (b"", Pose())
    last_reflective: int = 0

    def count(self, reading: Scan | Observations) -> None:
        """In a long bag, a scan stands for the next few as well, which show much the same."""
        if isinstance(reading, Observations):
            self.counts.append(len(reading))
            self.named += int(np.count_nonzero(reading.ids != NO_ID))
            return
        self.is_lidar = True
        if len(self.counts) < FIRST_SCANS or not len(self.counts) % SCAN_STRIDE:
            seen = self.detector.detect(reading)
            self.counts.append(len(seen))
            self.last_reflective = int(seen.outlines.reflective.sum()) if seen.outlines else 0
        else:
            self.counts.append(self.counts[-1])
        self.reflective += self.last_reflective


class Tally:
    """Watches a pipeline, up to a jump of the clock."""

    def __init__(self, intake: Intake, landmark_map: LandmarkMap | None, notes: list[str]) -> None:
        self.intake, self.landmark_map = intake, landmark_map
        self.faults: dict[str, Finding] = {}
        """By cause, whatever the intake held against the inputs at any time."""
        self.sensors: dict[str, SensorTally] = {}
        self.repeats = 0
        """The scans that equal the one before, though the vehicle has moved since."""
        self._odometry, self._gyro = array("d"), array("d")
        self._reckoned = Pose()
        self._stamp = self._inspected = 0.0
        self._stretch = FirstStretch(notes)

    @property
    def odometry(self) -> Floats:
        """Rows of stamp, speed and yaw rate."""
        return np.asarray(self._odometry).reshape(-1, 3)

    @property
    def gyro(self) -> Floats:
        """Rows of stamp and yaw rate."""
        return np.asarray(self._gyro).reshape(-1, 2)

    def add(self, event: Event) -> None:
        if not isinstance(event, Gyro):
            self._count(self._stretch.admit(event))
        elif not self._stretch.has_ended:
            self._gyro.extend(event)

    def finish(self) -> None:
        self._count(self._stretch.release())
        self._inspect()

    def _count(self, readings: list[Reading]) -> None:
        for reading in readings:
            if not isinstance(reading, Odometry):
                self._add_sensed(reading)
            elif reading.stamp > self._stamp:
                self._add_odometry(reading)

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
        sensor.count(reading)
        sensor.stamps.append(reading.stamp)
        sensor.leads.append(reading.stamp - self._stamp)
        if isinstance(reading, Scan) and np.isfinite(reading.ranges).any():
            (before, place), ranges = sensor.last_new, reading.ranges.tobytes()
            if ranges != before:
                sensor.last_new = ranges, self._reckoned
            elif math.dist(place, self._reckoned) > NOTICEABLE:
                self.repeats += 1
        shift = max(map(abs, reading.mount.relative_to(sensor.first_mount)))
        sensor.mount_shift = max(sensor.mount_shift, shift)
        if sensor.trial.wants(reading.stamp, self._reckoned):
            sensor.trial.add(reading.stamp, self._reckoned, reading.mount, _points(reading))


def _points(reading: Scan | Observations) -> Floats:
    if isinstance(reading, Observations):
        return reading.points
    beams = np.flatnonzero(np.isfinite(reading.ranges))
    return polar_to_points(reading.ranges[beams], reading.bearings(beams))


def check_odometry(tally: Tally) -> Section:
    rows, intake = tally.odometry, tally.intake
    if len(rows) < 2:
        message = "Next to no odometry can be used. Mend the other findings, or record for longer."
        return Section("Odometry", [], [Finding("no usable odometry", message, Level.ERROR)])
    stamps, velocities = rows[:, 0], rows[:, 1:]
    steps = velocities[1:] * np.diff(stamps)[:, None]
    driven, turned = np.abs(steps).sum(axis=0).tolist()
    top_speed, top_yaw_rate = np.abs(velocities).max(axis=0).tolist()
    facts = [
        f"{intake.odom_frame!r} → {intake.base_frame!r}, {_rate_text(stamps)}",
        f"{driven:,.1f} m driven and {math.degrees(turned):,.0f}° turned, "
        f"at up to {top_speed:.2f} m/s and {top_yaw_rate:.2f} rad/s",
    ]
    return Section("Odometry", facts, list(_rate_findings("odometry", stamps, SLOWEST_ODOMETRY)))


def check_sensor(name: str, tally: Tally) -> Section:
    sensor, mount = tally.sensors[name], tally.intake.mounts[name]
    stamps, lead = np.asarray(sensor.stamps), float(np.median(sensor.leads))
    facts = [
        _rate_text(stamps),
        f"stamps {abs(lead):.3f} s {'ahead of' if lead > 0 else 'behind'} the odometry on arrival",
        _mount_text(mount, tally.intake.base_frame),
    ]
    if sensor.trial.seating is None:
        facts.append("too little motion to try that mount against the odometry")
    known = tally.landmark_map
    has_walls = bool(known and known.walls)
    findings = list(_mount_findings(name, sensor))
    if known is None or len(known) or not sensor.is_lidar:
        facts.append(_detection_text(sensor))
        findings += _detection_findings(name, sensor, has_walls)
    if has_walls and not (sensor.is_lidar or len(known or ())):
        message = (
            f"{name!r} reports landmarks, and the map holds only walls, which need a LaserScan. "
            "Add the landmarks to the map, or give the lidar's topic."
        )
        findings.append(Finding(f"{name} has nothing to match", message))
    if sensor.is_lidar:  # A detector may well be silent while it sees nothing.
        # With the odometry's first and last stamp, a late start or an early end is a gap too.
        watched = np.append(stamps, tally.odometry[[0, -1], 0]) if len(tally.odometry) else stamps
        findings += _rate_findings(repr(name), watched, SLOWEST_LIDAR)
    if lead > LARGEST_LATENCY:
        message = (
            f"Messages from {name!r} are stamped {lead:.2f} s after the newest odometry. Unless "
            "the odometry is that late in coming, synchronize the computers' clocks."
        )
        findings.append(Finding(f"{name} on another clock", message))
    return Section(f"{'Lidar' if sensor.is_lidar else 'Detector'} {name!r}", facts, findings)


def _mount_text(mount: Transform, base_frame: str) -> str:
    x, y, z = mount.translation.round(3) + 0.0  # The sum turns -0 into 0.
    return (
        f"mounted at x {x:.3f}, y {y:.3f}, z {z:.3f} m, yaw {math.degrees(mount.planar.yaw):.1f}° "
        f"in {base_frame!r}{', upside down' if mount.upside_down else ''}"
    )


def _mount_findings(name: str, sensor: SensorTally) -> Iterator[Finding]:
    distance = math.hypot(sensor.first_mount.x, sensor.first_mount.y)
    if sensor.mount_shift > LARGEST_SHIFT:
        yield Finding(
            f"{name} is not fixed",
            f"TF moves {name!r} against the base frame during the bag. Send the messages in a "
            "frame that is fixed to the vehicle, and have only one node publish its transform.",
        )
    elif distance > FARTHEST_MOUNT:
        yield Finding(
            f"{name} is far from the base",
            f"TF puts {name!r} {distance:,.0f} m from the base frame. Give its mount in metres.",
        )
    elif (seating := sensor.trial.seating) and seating != AS_GIVEN:
        yield Finding(
            f"{name} contradicts the odometry",
            f"What {name!r} sees does not move as the odometry says. {_remedy(seating)}",
            Level.ERROR,
        )
    elif sensor.is_lidar and sensor.trial.moves_unreported:
        yield Finding(
            "odometry stands still",
            f"What {name!r} sees keeps changing while the odometry stands still. "
            "Check the encoders, and that the odometry's driver fills in its pose.",
            Level.ERROR,
        )


def _remedy(seating: Seating) -> str:
    degrees = round(math.degrees(seating.yaw))
    as_if = [f"turned by {degrees}°"] * bool(degrees) + ["upside down"] * seating.mirrored
    signs = ["speed"] * (degrees == 180) + ["yaw rate"] * seating.mirrored
    otherwise = f", or else the sign of the odometry's {' and '.join(signs)}"
    return (
        f"It would if the sensor were {' and '.join(as_if)}, compared with TF. "
        f"Correct its transform{otherwise if degrees in (0, 180) else ''}."
    )


def _detection_text(sensor: SensorTally) -> str:
    counts = np.asarray(sensor.counts)
    kind = f"{sensor.reflective:,} reflective" if sensor.is_lidar else f"{sensor.named:,} with ids"
    about = "about " * (sensor.is_lidar and len(counts) > FIRST_SCANS)
    return (
        f"{about}{counts.sum():,} possible landmarks detected ({kind}): {counts.mean():.1f} in a "
        f"message, at most {counts.max()}, none in {100 * np.mean(counts == 0):.0f} %"
    )


def _detection_findings(name: str, sensor: SensorTally, has_walls: bool) -> Iterator[Finding]:
    yield from (Finding(note, note) for note in sensor.detector.notes)
    share = np.count_nonzero(sensor.counts) / len(sensor.counts)
    if not share or (sensor.is_lidar and share < LEAST_SHARE):
        yield Finding(
            f"{name} sees no landmarks",
            f"Landmarks show in {100 * share:.0f} % of the messages from {name!r}. Put poles or "
            "reflectors within its range and at its height, and check their sizes in the map.",
            Level.OK if has_walls and sensor.is_lidar else Level.ERROR,  # The walls may do.
        )


def _rate_text(stamps: Floats) -> str:
    steps = np.diff(np.unique(stamps))
    if not len(steps):
        return "one usable message"
    return f"{1 / steps.mean():.1f} Hz for {steps.sum():,.1f} s, longest gap {steps.max():.2f} s"


def _rate_findings(name: str, stamps: Floats, slowest: float) -> Iterator[Finding]:
    """Yield a finding if the rate is below `slowest`, and one if there are gaps."""
    stamps = np.unique(stamps)
    steps = np.diff(stamps)
    if not len(steps):
        return
    period = float(np.median(steps))
    if period > 1 / slowest:
        yield Finding(
            f"{name} is slow",
            f"Messages from {name} come at only {1 / period:.2g} Hz. "
            f"Raise the driver's rate to {slowest:g} Hz or more.",
        )
    if gaps := np.count_nonzero(steps > max(IN_STEP, SILENT_PERIODS * period)):
        yield Finding(
            f"{name} has gaps",
            f"Gaps in the messages from {name}: {gaps:,}, the longest of {steps.max():.1f} s from "
            f"stamp {stamps[steps.argmax()]:.1f}. Check its driver, its link and the computer's "
            "load, and record on the vehicle rather than over Wi-Fi.",
        )
