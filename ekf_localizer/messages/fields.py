"""The parts that many ROS messages share: stamps, frame names, poses, and their limits."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ekf_localizer.arrays import Floats, Values
from ekf_localizer.geometry import Pose
from ekf_localizer.messages.findings import UnusableMessageError
from ekf_localizer.parameters.definitions import FARTHEST

Message: TypeAlias = Any
"""Anything with the fields of the ROS message in question."""
PointFields: TypeAlias = tuple[tuple[str, int, int], ...]
"""Each one's name, offset and datatype."""

# The most that is taken from a robot. Past a limit, the message is dropped and counted.
MAX_BEAMS = 50_000
MAX_OBSERVATIONS = 1_000
MAX_SENSORS = 16
MAX_FRAMES = 10_000
MAX_CHAIN_LINKS = 100

# Messages for each second of their own stamps.
MAX_ODOMETRY_RATE = 2_000
MAX_GYRO_RATE = 4_000
MAX_SENSOR_RATE = 500

MAX_SPEED = 150.0  # m/s
MAX_YAW_RATE = 30.0  # rad/s
MAX_RANGE = 10_000.0  # m
MAX_MOUNT_DISTANCE = 1_000.0  # m

# Drivers round quaternions, and some never normalize them. Outside this range one is not meant.
LEAST_SQUARED_NORM, GREATEST_SQUARED_NORM = 0.01, 100.0

PLANAR_AXES = np.ix_([0, 1, 5], [0, 1, 5])
LARGEST_VARIANCE = 1e6  # Larger ones are placeholders for "not known".


class Link(NamedTuple):
    """Where one frame is in another, by a `TransformStamped` or an `Odometry` message."""

    stamp: float
    sec: int
    nanosec: int
    """Seconds in a float lack the last digits, which the answer's stamp must have."""
    parent: str
    child: str
    place: Values
    """x, y, z, and a quaternion's x, y, z, w. Any may be invalid."""
    twist: Values = (math.nan,) * 6
    """Linear and angular, in the child frame."""


def odometry_link(message: Message) -> Link:
    """Return a `nav_msgs/Odometry` as a link, unless it was decoded as one."""
    if isinstance(message, Link):
        return message
    placed, linear, angular = (
        message.pose.pose,
        message.twist.twist.linear,
        message.twist.twist.angular,
    )
    twist = linear.x, linear.y, linear.z, angular.x, angular.y, angular.z
    return _link(message, _place(placed.position, placed.orientation))._replace(twist=twist)


def tf_links(message: Message) -> list[Link]:
    """Return the links of a `tf2_msgs/TFMessage`, unless it was decoded as such."""
    if isinstance(message, list):
        return message
    return [
        _link(each, _place(each.transform.translation, each.transform.rotation))
        for each in message.transforms
    ]


def _link(message: Message, place: Values) -> Link:
    stamp = message.header.stamp
    parent, child = frame_name(message.header.frame_id), frame_name(message.child_frame_id)
    return Link(stamp_of(message), stamp.sec, stamp.nanosec, parent, child, place)


def _place(point: Message, turn: Message) -> Values:
    return point.x, point.y, point.z, turn.x, turn.y, turn.z, turn.w


def stamp_of(message: Message) -> float:
    """Return the header's stamp in seconds."""
    stamp = message.header.stamp
    seconds: float = stamp.sec + stamp.nanosec / 1e9
    return seconds


def frame_name(frame_id: str) -> str:
    """Return the name as tf2 knows it, without ROS 1's leading slash."""
    return frame_id.lstrip("/")


def planar_pose(position: Message, orientation: Message) -> Pose | None:
    """Return a point and a quaternion as seen from above, or None if they are not a pose."""
    return from_above(_place(position, orientation))


def from_above(place: Values) -> Pose | None:
    east, north, _, x, y, z, w = place
    if not (
        LEAST_SQUARED_NORM < x * x + y * y + z * z + w * w < GREATEST_SQUARED_NORM
        and abs(east) + abs(north) < FARTHEST
    ):
        return None
    return Pose(east, north, math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z))


def read_initial_pose(message: Message, map_frame: str) -> tuple[Pose, Floats | None]:
    """Return the pose, and its covariance if it has one. Senders' stamps mean nothing."""
    frame = frame_name(message.header.frame_id)
    if frame not in ("", map_frame):
        raise UnusableMessageError(
            "initial pose in another frame",
            f"An initial pose came in the frame '{frame}'. Send it in '{map_frame}'; "
            "in RViz, make that the Fixed Frame.",
        )
    pose = planar_pose(message.pose.pose.position, message.pose.pose.orientation)
    if pose is None:
        raise UnusableMessageError(
            "invalid initial pose",
            "An initial pose is not finite, or has a zero quaternion. Send a unit quaternion.",
        )
    return pose, _planar_covariance(message.pose.covariance)


def _planar_covariance(values: Floats) -> Floats | None:
    covariance: Floats = np.array(values, np.float64).reshape(6, 6)[PLANAR_AXES]
    if not (covariance.any() and (np.abs(covariance) < LARGEST_VARIANCE).all()):
        return None
    covariance = (covariance + covariance.T) / 2
    return covariance if np.linalg.eigvalsh(covariance)[0] >= 0 else None
