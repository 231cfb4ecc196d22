"""What one `nav_msgs/Odometry` message says of the base frame."""

from __future__ import annotations

import math
from types import SimpleNamespace as Fields
from typing import NamedTuple

import numpy as np

from ekf_localizer.geometry import Pose, arc_between, follow_arc, wrap
from ekf_localizer.messages.fields import Message, planar_pose
from ekf_localizer.messages.frames import IDENTITY, Transform
from ekf_localizer.readings import Odometry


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


def odometry_of_link(link: Message) -> Message:
    """Return a `TransformStamped` as the Odometry message that it stands for, with no twist."""
    pose = Fields(position=link.transform.translation, orientation=link.transform.rotation)
    unknown = Fields(x=math.nan, y=math.nan, z=math.nan)
    return Fields(
        header=link.header,
        child_frame_id=link.child_frame_id,
        pose=Fields(pose=pose),
        twist=Fields(twist=Fields(linear=unknown, angular=unknown)),
    )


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
    ahead, left, turn = odometry.velocity
    return follow_arc(pose, ahead * duration, left * duration, turn * duration)


def velocity_between(start: Pose, end: Pose, stamp: float, duration: float) -> Odometry:
    """Return the velocity with which `carry` leads from `start` to `end`, the short way round."""
    ahead, left, turn = arc_between(
        start, Pose(end.x, end.y, start.yaw + wrap(end.yaw - start.yaw))
    )
    return Odometry(stamp, ahead / duration, turn / duration, left / duration, is_counted=True)
