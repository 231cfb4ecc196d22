"""From `nav_msgs/Odometry` to the base frame's velocity, whichever part of it can be believed."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ekf_localizer.geometry import Pose, wrap
from ekf_localizer.messages.fields import Message, planar_pose
from ekf_localizer.messages.findings import Finding, UnusableMessageError
from ekf_localizer.messages.limits import MAX_SPEED, MAX_YAW_RATE
from ekf_localizer.messages.transform import IDENTITY, Transform
from ekf_localizer.models.arc import arc_between, follow_arc
from ekf_localizer.readings import Odometry

# A change of velocity is a spike if it exceeds a step, plus an acceleration times the interval.
SPEED_STEP, ACCELERATION = 1.0, 20.0  # m/s, m/s²
YAW_RATE_STEP, YAW_ACCELERATION = 3.0, 30.0  # rad/s, rad/s²
SPEED_JITTER = 0.3  # Share of the speed: uneven stamps make a differenced speed uneven.

MOVING = 0.01  # m/s or rad/s
CLEARLY_LESS = 0.3
NOTICEABLE_SHARE = 0.05
# Each message votes for or against the twist; the tally is kept between these.
FULL_TRUST, FULL_DOUBT = -5, 10

ZERO_TWIST = Finding(
    "odometry twist is zero",
    "The odometry's twist is zero while its pose moves, so the pose's increments are used. "
    "Have the driver fill in the twist.",
)
WORLD_TWIST = Finding(
    "odometry twist in the world frame",
    "The odometry's twist is in the odom frame, so the pose's increments are used. "
    "Have the driver give the twist in child_frame_id.",
)


class Sample(NamedTuple):
    """One message, moved to the base frame but not yet compared with any other."""

    twist: Odometry
    pose: Pose | None


def read_sample(message: Message, stamp: float, base_in_child: Transform) -> Sample:
    """Return the twist and the pose. The covariances are so seldom right that none is read."""
    twist, placed = message.twist.twist, message.pose.pose
    linear, angular = twist.linear, twist.angular
    speed, lateral_speed, yaw_rate = linear.x, linear.y, angular.z
    pose = planar_pose(placed.position, placed.orientation)
    if base_in_child is not IDENTITY:
        speed, lateral_speed, yaw_rate = _twist_of_base(twist, base_in_child)
        pose = pose and _pose_of_base(placed, base_in_child)
    return Sample(Odometry(stamp, speed, yaw_rate, lateral_speed), pose)


def _twist_of_base(twist: Message, base_in_child: Transform) -> tuple[float, float, float]:
    v, w = twist.linear, twist.angular
    x, y, z = base_in_child.translation.tolist()
    linear = v.x + w.y * z - w.z * y, v.y + w.z * x - w.x * z, v.z + w.x * y - w.y * x
    with np.errstate(invalid="ignore", over="ignore"):
        turned = np.array([linear, (w.x, w.y, w.z)]) @ base_in_child.rotation
    (speed, lateral_speed, _), (_, _, yaw_rate) = turned.tolist()
    return speed, lateral_speed, yaw_rate


def _pose_of_base(placed: Message, base_in_child: Transform) -> Pose:
    point, turn = placed.position, placed.orientation
    child_in_odom = Transform.from_values((point.x, point.y, 0.0, turn.x, turn.y, turn.z, turn.w))
    return child_in_odom.compose(base_in_child).planar


def carry(pose: Pose, odometry: Odometry, duration: float) -> Pose:
    """Return the pose after moving at the velocity of `odometry`."""
    _, speed, yaw_rate, lateral_speed = odometry
    return follow_arc(pose, speed * duration, lateral_speed * duration, yaw_rate * duration)


class OdometryChecker:
    """Passes a sound twist on unchanged, and takes the pose's increments where it is not sound."""

    def __init__(self) -> None:
        self.newest: Odometry | None = None
        self.pose = Pose()
        """The base in the odom frame, at the stamp of `newest`."""
        self.fault: Finding | None = None
        """What has been found wrong with the twist."""
        self._previous: Sample | None = None
        self._spike: Odometry | None = None
        self._doubt = 0
        self._suspicion = ZERO_TWIST

    def check(self, sample: Sample) -> Odometry:
        """Return the velocity up to this sample, or raise `UnusableMessageError`."""
        odometry, previous = sample.twist, self._previous
        if previous and odometry.stamp <= previous.twist.stamp:
            return self._check_late(odometry)
        self._previous = sample
        if previous and previous.pose:
            if not sample.pose:  # A driver that never fills in the pose is served by its twist.
                raise UnusableMessageError(
                    "invalid odometry pose",
                    "An odometry pose is not finite, or has a zero quaternion. Check the driver.",
                )
            odometry = self._choose(odometry, previous.twist.stamp, previous.pose, sample.pose)
        self._check_velocity(odometry)
        elapsed = odometry.stamp - self.newest.stamp if self.newest else 0.0
        self.pose = sample.pose or carry(self.pose, odometry, elapsed)
        self.newest = odometry
        return odometry

    def _check_late(self, odometry: Odometry) -> Odometry:
        if self._doubt > 0:
            raise UnusableMessageError(
                "odometry out of order",
                "Odometry came twice or out of order; the pose's increments already cover it. "
                "Check that only one node publishes it.",
            )
        self._check_velocity(odometry)
        return odometry

    def _choose(self, twist: Odometry, since: float, start: Pose, end: Pose) -> Odometry:
        """Weigh the twist against the step from `start` to `end`, and return the one to use."""
        interval = twist.stamp - since
        turned = Pose(end.x, end.y, start.yaw + wrap(end.yaw - start.yaw))
        ahead, left, turn = arc_between(start, turned)
        step = Odometry(twist.stamp, ahead / interval, turn / interval, left / interval)
        if abs(step.speed) + abs(step.lateral_speed) + abs(step.yaw_rate) > MOVING:
            self._vote(twist, step, (end.x - start.x) / interval, (end.y - start.y) / interval)
        return step if self._doubt > 0 else twist

    def _vote(self, twist: Odometry, step: Odometry, east: float, north: float) -> None:
        _, speed, yaw_rate, lateral_speed = twist
        as_body = math.hypot(speed - step.speed, lateral_speed - step.lateral_speed)
        as_world = math.hypot(speed - east, lateral_speed - north)
        if not (speed or yaw_rate or lateral_speed):
            self._vote_against(ZERO_TWIST)
        elif as_world < CLEARLY_LESS * as_body and as_body > NOTICEABLE_SHARE * abs(step.speed):
            self._vote_against(WORLD_TWIST)
        elif self._suspicion is ZERO_TWIST or as_body < CLEARLY_LESS * as_world:
            self._doubt = max(self._doubt - 1, FULL_TRUST)
            if self._doubt <= 0:
                self.fault = None

    def _vote_against(self, suspicion: Finding) -> None:
        self._suspicion = suspicion
        self._doubt = min(self._doubt + 1, FULL_DOUBT)
        if self._doubt == FULL_DOUBT:
            self.fault = suspicion

    def _check_velocity(self, odometry: Odometry) -> None:
        """Refuse the impossible, and a sudden change until a second message repeats it."""
        _, speed, yaw_rate, lateral_speed = odometry
        possible = math.hypot(speed, lateral_speed) < MAX_SPEED and abs(yaw_rate) < MAX_YAW_RATE
        spike, self._spike = self._spike, None
        if possible and (
            not self.newest
            or _follows(odometry, self.newest)
            or (spike and _follows(odometry, spike))
        ):
            return
        self._spike = odometry if possible else None
        raise UnusableMessageError(
            "odometry spike" if math.isfinite(speed + yaw_rate + lateral_speed) else "odometry NaN",
            f"Odometry gave {speed:.3g} m/s and {yaw_rate:.3g} rad/s, which the vehicle cannot "
            "have reached. One such message is harmless; with many, check the driver.",
        )


def _follows(odometry: Odometry, earlier: Odometry) -> bool:
    stamp, speed, yaw_rate, lateral_speed = earlier
    interval = abs(odometry.stamp - stamp)
    change = math.hypot(odometry.speed - speed, odometry.lateral_speed - lateral_speed)
    return (
        change < SPEED_STEP + SPEED_JITTER * abs(speed) + ACCELERATION * interval
        and abs(odometry.yaw_rate - yaw_rate) < YAW_RATE_STEP + YAW_ACCELERATION * interval
    )
