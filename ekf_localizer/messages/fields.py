"""The parts that many ROS messages share: stamps, frame names, poses and their covariances."""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.geometry import Pose
from ekf_localizer.messages.findings import UnusableMessageError
from ekf_localizer.messages.limits import MAX_COORDINATE

Message: TypeAlias = Any
"""Anything with the fields of the ROS message in question."""

# Drivers round quaternions, and some never normalize them. Outside this range one is not meant.
LEAST_SQUARED_NORM, GREATEST_SQUARED_NORM = 0.01, 100.0

PLANAR_AXES = np.ix_([0, 1, 5], [0, 1, 5])
LARGEST_VARIANCE = 1e6  # Larger ones are placeholders for "not known".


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
    x, y, z, w = orientation.x, orientation.y, orientation.z, orientation.w
    east, north = position.x, position.y
    if not (
        LEAST_SQUARED_NORM < x * x + y * y + z * z + w * w < GREATEST_SQUARED_NORM
        and abs(east) + abs(north) < MAX_COORDINATE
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
