"""Every check between a ROS message and a reading, in the order that they are made."""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import TypeVar

from ekf_localizer.geometry import Pose, wrap
from ekf_localizer.messages.clock import IN_STEP, Clock, ClockJump, Stream, bears_out
from ekf_localizer.messages.fields import (
    MAX_FRAMES,
    MAX_GYRO_RATE,
    MAX_MOUNT_DISTANCE,
    MAX_ODOMETRY_RATE,
    MAX_SENSOR_RATE,
    MAX_SENSORS,
    Link,
    Message,
    frame_name,
    from_above,
    odometry_link,
    stamp_of,
    tf_links,
)
from ekf_localizer.messages.findings import Finding, UnusableMessageError
from ekf_localizer.messages.frames import FrameTree, Transform
from ekf_localizer.messages.odometry import Sample, VelocitySource, carry, read_sample
from ekf_localizer.messages.scans import read_cloud, read_gyro, read_scan
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import Gyro, Observations, Odometry, Scan

Reading = Odometry | Scan | Observations
Sensed = TypeVar("Sensed", Scan, Observations)

USUAL_BASES = ("base_footprint", "base_link")
TF_ALONE = 0.3  # s of odom → base with no Odometry message, after which TF is the odometry
KEPT_TRANSFORMS = 256  # over a second's worth at 200 Hz
STALE = 2.0  # s
SAME_POSE = 1e-6  # m and rad

STRAY_STAMP = "stamp out of step"
TOO_MANY_FRAMES = Finding(
    "too many frames",
    f"TF has over {MAX_FRAMES:,} frames; new ones are ignored. Give this robot a /tf of its own.",
)


class Intake:
    """Turns messages into readings. One that cannot be used is counted, and never raises."""

    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters
        self.tree = FrameTree()
        self.odom_frame = frame_name(parameters.odom_frame_id)
        self.base_frame = frame_name(parameters.base_frame_id)
        """Unless parameters name them, both frames are empty until odometry comes."""
        self.child_frame = ""
        """The frame of the odometry's twist."""
        self.odometry = VelocitySource(self.drop)
        self.odometry_stream = Stream("odometry", MAX_ODOMETRY_RATE)
        self.odometry_link: Link | None = None
        """The odometry that came last, for its stamp to the nanosecond."""
        self.odometry_is_tf = False
        self.sensor_streams: dict[str, Stream] = {}
        self.gyro_stream = Stream("gyro", MAX_GYRO_RATE)
        self.gyro_frame = ""
        self.mounts: dict[str, Transform] = {}
        self.dropped: Counter[str] = Counter()
        self.drop_findings: dict[str, Finding] = {}
        """For each cause in `dropped`, the last case."""
        self.clock_jumps = 0
        self.clock = Clock()
        self._has_messages = False
        self._early_links: deque[Link] = deque(maxlen=MAX_ODOMETRY_RATE)
        self._named_frames: tuple[str, str] | None = None
        # An odometry message that is out of step, and what was sensed with it, await the next.
        self._doubted: Sample | None = None
        self._held: deque[Scan | Observations] = deque(maxlen=MAX_SENSORS)

    @property
    def sensor_frames(self) -> list[str]:
        """The frames whose mounts are needed, the gyro's among them."""
        return [*self.sensor_streams, *filter(None, [self.gyro_frame])]

    def on_odometry(self, message: Message) -> list[Reading | ClockJump]:
        """Return its reading, if any. After a jump or a gap, what was held back comes first."""
        if self.odometry_is_tf:  # The two poses need not agree, so no step leads across.
            self.odometry = VelocitySource(self.drop)
        self._has_messages, self.odometry_is_tf = True, False
        return self._read_odometry(odometry_link(message))

    def _read_odometry(self, link: Link) -> list[Reading | ClockJump]:
        stamp, self.odometry_link = link.stamp, link
        try:
            self.odometry_stream.add(stamp)
            sample = read_sample(link, self._base_in_child(link))
        except UnusableMessageError as error:
            self.drop(error.finding)
            return []
        released = self._settle_doubt(self._doubted, stamp) if self._doubted else []
        if self.clock.admit_odometry(stamp):
            released += self._checked(sample)
        else:
            self._doubted = sample
        return released

    def on_scan(self, message: Message) -> Scan | None:
        return self._sense(message, partial(read_scan, parameters=self.parameters))

    def on_observations(self, message: Message) -> Observations | None:
        return self._sense(message, read_cloud)

    def on_imu(self, message: Message) -> Gyro | None:
        stamp = stamp_of(message)
        try:
            self.gyro_stream.add(stamp)
            if self.odometry.newest is None:  # There is no clock to judge it by, and no base frame.
                return None
            self.gyro_frame = frame_name(message.header.frame_id) or self.base_frame
            gyro = read_gyro(message, stamp, self._gyro_mount())
        except UnusableMessageError as error:
            self.drop(error.finding)
            return None
        if self.clock.admit(stamp):
            return gyro
        if not self._doubted:  # Else it is the odometry's clock that may have jumped.
            self.drop(self._stray("gyro", stamp))
        return None

    def _gyro_mount(self) -> Transform:
        if mount := self.tree.lookup(self.base_frame, self.gyro_frame):
            return mount
        raise UnusableMessageError(
            "no transform to the gyro",
            f"No transform joins the base frame '{self.base_frame}' to the IMU's frame "
            f"'{self.gyro_frame}', so the gyro is not used. Publish it on /tf_static.",
        )

    def on_tf(self, message: Message, static: bool) -> list[Reading | ClockJump]:
        """Store the links. Until an Odometry message comes, return readings of odom → base."""
        links = tf_links(message)
        for link in links:
            if not self.tree.add(link, static):
                self.drop(TOO_MANY_FRAMES)
        if static or self._has_messages or self.parameters.publish_odom_tf:
            return []
        early = self._early_links
        early.extend(filter(self._is_odom_to_base, links))
        if early and abs(early[-1].stamp - early[0].stamp) >= TF_ALONE:
            self.odometry_is_tf = True
        readings = []
        while early and self.odometry_is_tf:
            readings += self._read_odometry(early.popleft())
        return readings

    def _is_odom_to_base(self, link: Link) -> bool:
        """Other things may hang on the odom frame too, so the link has to lead to the vehicle."""
        if link.parent != (self.odom_frame or "odom"):
            return False
        ends = [self.base_frame] if self.base_frame else [*USUAL_BASES, *self.sensor_streams]
        return any(link.child in self.tree.ancestry(frame) for frame in ends)

    def drop(self, finding: Finding) -> None:
        """Count a message that could not be used."""
        self.dropped[finding.cause] += 1
        self.drop_findings[finding.cause] = finding

    def _base_in_child(self, link: Link) -> Transform:
        if (link.parent, link.child) != self._named_frames:
            odom, child = self._named_frames = link.parent, link.child
            self.odom_frame = frame_name(self.parameters.odom_frame_id) or odom or "odom"
            self.base_frame = frame_name(self.parameters.base_frame_id) or child or "base_link"
            self.child_frame = child or self.base_frame
        transform = self.tree.lookup(self.child_frame, self.base_frame)
        if transform is None:
            raise UnusableMessageError(
                "no transform to the base",
                f"No transform joins the odometry's '{self.child_frame}' to base_frame_id "
                f"'{self.base_frame}'. Publish it, or leave base_frame_id empty.",
            )
        return transform

    def _settle_doubt(self, doubted: Sample, stamp: float) -> list[Reading | ClockJump]:
        """Release what was held back if `stamp` bears it out, and otherwise drop it."""
        held, doubted_stamp = list(self._held), doubted.twist.stamp
        self._doubted = None
        self._held.clear()
        if self.clock.in_step(stamp) or not bears_out(stamp, doubted_stamp):
            self.drop(self._stray("odometry", doubted_stamp))
            for reading in held:
                self.drop(self._stray(reading.sensor, reading.stamp))
            return []
        released: list[Reading | ClockJump] = []
        if jump := self.clock.leap(doubted_stamp, stamp):
            self.clock_jumps += 1
            self.odometry = VelocitySource(self.drop)
            released.append(jump)
        return [*released, *self._checked(doubted), *held]

    def _checked(self, sample: Sample) -> list[Odometry]:
        try:
            return [self.odometry.read(sample)]
        except UnusableMessageError as error:
            self.drop(error.finding)
            return []

    def _sense(
        self, message: Message, read: Callable[[Message, str, Transform], Sensed]
    ) -> Sensed | None:
        sensor, stamp = frame_name(message.header.frame_id), stamp_of(message)
        try:
            stream = self._sensor_stream(sensor)
            stream.add(stamp)
            if self.odometry.newest is None:  # There is no clock to judge it by, and no base frame.
                return None
            stream.compare(self.odometry_stream)
            reading = read(message, sensor, self._mount(sensor))
        except UnusableMessageError as error:
            self.drop(error.finding)
            return None
        if self.clock.admit(stamp):
            return reading
        if self._doubted and abs(stamp - self._doubted.twist.stamp) < IN_STEP:
            self._held.append(reading)
        else:
            self.drop(self._stray(sensor, stamp))
        return None

    def _sensor_stream(self, sensor: str) -> Stream:
        if sensor not in self.sensor_streams:
            if len(self.sensor_streams) >= MAX_SENSORS:
                raise UnusableMessageError(
                    "too many sensors",
                    f"'{sensor}' is ignored: {MAX_SENSORS} sensor frames are in use, which is the "
                    "limit. Send each sensor's messages in one frame that is fixed to the vehicle.",
                )
            self.sensor_streams[sensor] = Stream(sensor, MAX_SENSOR_RATE)
        return self.sensor_streams[sensor]

    def _mount(self, sensor: str) -> Transform:
        mount = self.tree.lookup(self.base_frame, sensor)
        if mount is None:
            given = self.parameters.sensor_pose
            if (given.x, given.y, given.yaw) == (None, None, None):
                raise UnusableMessageError(
                    "no transform to the sensor",
                    f"No transform joins the base frame '{self.base_frame}' to the sensor frame "
                    f"'{sensor}'. Publish it on /tf_static, or set sensor_pose.x, .y and .yaw.",
                )
            mount = Transform.from_pose(Pose(given.x or 0.0, given.y or 0.0, given.yaw or 0.0))
        if (distance := math.hypot(*mount.planar[:2])) > MAX_MOUNT_DISTANCE:
            raise UnusableMessageError(
                "sensor far from the base",
                f"TF has '{sensor}' {distance:,.0f} m from the base; the limit is "
                f"{MAX_MOUNT_DISTANCE:,.0f} m. Give its mount in metres.",
            )
        self.mounts[sensor] = mount
        return mount

    def _stray(self, source: str, stamp: float) -> Finding:
        return Finding(
            STRAY_STAMP,
            f"A message from '{source}' is stamped {stamp - self.clock.odometry_stamp:+.3f} s from "
            "the odometry before it. If there are many, put all drivers on one clock.",
        )


class OdomFrame:
    """Follows odom → base in TF, whoever sends it: map → odom must be made to fit it (REP 105)."""

    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._sent: deque[tuple[float, Pose]] = deque(maxlen=KEPT_TRANSFORMS)
        self._reported: deque[Pose] = deque(maxlen=8)  # The odometry's own last poses.

    def on_tf(self, links: list[Link]) -> None:
        """Keep the links from the odom frame that lead to the base."""
        odom_frame = self._intake.odom_frame
        for link in links:
            if link.parent == odom_frame:
                self._add(link)

    def _add(self, link: Link) -> None:
        stamp, child, base = link.stamp, link.child, self._intake.base_frame
        pose = from_above(link.place)
        if pose is None:
            return
        if child != base:
            tree = self._intake.tree
            base_in_child = tree.lookup(child, base) if child in tree.ancestry(base) else None
            if base_in_child is None:
                return
            pose = pose.compose(base_in_child.planar)
        if self._sent and abs(stamp - self._sent[-1][0]) > STALE:
            self._sent.clear()
        if not self._sent or stamp > self._sent[-1][0]:
            self._sent.append((stamp, pose))

    def is_sent(self) -> bool:
        """Whether TF has had odom → base lately."""
        odometry = self._intake.odometry.newest
        return bool(self._sent and odometry and abs(odometry.stamp - self._sent[-1][0]) < STALE)

    def base_in_odom(self) -> Pose:
        """Return what TF has, or is about to have, at the stamp of the newest odometry."""
        odometry, reported = self._intake.odometry.newest, self._intake.odometry.pose
        self._reported.append(reported)
        if odometry is None or self._intake.parameters.publish_odom_tf or not self.is_sent():
            return reported
        stamp, pose = self._sent[-1]
        if stamp > odometry.stamp:
            return self._interpolate(odometry.stamp)
        if stamp < odometry.stamp and self._repeats_odometry(pose):
            return reported  # Exact, also when the driver has just reset its pose.
        return carry(pose, odometry, odometry.stamp - stamp)

    def _repeats_odometry(self, pose: Pose) -> bool:
        return any(math.dist(pose, earlier) < SAME_POSE for earlier in reversed(self._reported))

    def _interpolate(self, stamp: float) -> Pose:
        for (end_stamp, end), (start_stamp, start) in pairwise(reversed(self._sent)):
            if start_stamp <= stamp:
                share = (stamp - start_stamp) / (end_stamp - start_stamp)
                return Pose(
                    start.x + share * (end.x - start.x),
                    start.y + share * (end.y - start.y),
                    start.yaw + share * wrap(end.yaw - start.yaw),
                )
        return self._sent[0][1]
