"""What one odometry message, and one message of a gyro, say of the base frame."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ekf_localizer.geometry import Pose, arc_between, follow_arc, wrap
from ekf_localizer.messages.fields import Link, Message, Values, from_above
from ekf_localizer.messages.findings import UnusableMessageError
from ekf_localizer.messages.frames import IDENTITY, Transform
from ekf_localizer.messages.limits import MAX_YAW_RATE
from ekf_localizer.readings import Gyro, Odometry

NOT_MEASURED = -1  # As the first value of a covariance, by REP 145.
LEVEL_AXIS = 0.05  # rad from the horizontal, within which a gyro's axis may be left NaN


class Sample(NamedTuple):
    """One message, moved to the base frame but not yet compared with any other."""

    twist: Odometry
    pose: Pose | None


def read_sample(link: Link, base_in_child: Transform) -> Sample:
    """Return the twist and the pose. The covariances are so seldom right that none is read."""
    speed, lateral_speed, _, _, _, yaw_rate = link.twist
    pose = from_above(link.place)
    if base_in_child is not IDENTITY:
        speed, lateral_speed, yaw_rate = _twist_of_base(link.twist, base_in_child)
        x, y, _, *turn = link.place
        pose = pose and Transform.from_values((x, y, 0.0, *turn)).compose(base_in_child).planar
    return Sample(Odometry(link.stamp, speed, yaw_rate, lateral_speed), pose)


def _twist_of_base(twist: Values, base_in_child: Transform) -> tuple[float, float, float]:
    vx, vy, vz, wx, wy, wz = twist
    x, y, z = base_in_child.translation.tolist()
    linear = vx + wy * z - wz * y, vy + wz * x - wx * z, vz + wx * y - wy * x
    with np.errstate(invalid="ignore", over="ignore"):
        turned = np.array([linear, (wx, wy, wz)]) @ base_in_child.rotation
    (speed, lateral_speed, _), (_, _, yaw_rate) = turned.tolist()
    return speed, lateral_speed, yaw_rate


def read_gyro(message: Message, stamp: float, mount: Transform) -> Gyro:
    """Return a `sensor_msgs/Imu`'s rate about the base's vertical."""
    if message.angular_velocity_covariance[0] == NOT_MEASURED:
        raise UnusableMessageError(
            "IMU without a gyro",
            "The IMU marks its angular velocity as not measured, with a covariance of -1. Name a "
            "topic that has it as imu_topic, or leave that empty.",
        )
    rates, yaw_rate = message.angular_velocity, 0.0
    for share, rate in zip(mount.vertical, (rates.x, rates.y, rates.z), strict=True):
        if abs(share) > LEVEL_AXIS or math.isfinite(rate):
            yaw_rate += share * rate
    if not abs(yaw_rate) < MAX_YAW_RATE:
        raise UnusableMessageError(
            "impossible gyro rate",
            f"The gyro gave {yaw_rate:.3g} rad/s. One such message is harmless; with many, check "
            "its driver, and that it gives radians rather than degrees.",
        )
    return Gyro(stamp, yaw_rate)


def carry(pose: Pose, odometry: Odometry, duration: float) -> Pose:
    """Return the pose after moving at the velocity of `odometry`."""
    _, ahead, turn, left, _ = odometry
    return follow_arc(pose, ahead * duration, left * duration, turn * duration)


def velocity_between(start: Pose, end: Pose, stamp: float, duration: float) -> Odometry:
    """Return the velocity with which `carry` leads from `start` to `end`, the short way round."""
    x, y, yaw = end
    ahead, left, turn = arc_between(start, (x, y, start.yaw + wrap(yaw - start.yaw)))
    return Odometry(stamp, ahead / duration, turn / duration, left / duration, True)
