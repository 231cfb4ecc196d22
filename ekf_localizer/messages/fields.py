"""The parts that many ROS messages share: stamps, frame names and poses."""

from __future__ import annotations

import math
from typing import Any, TypeAlias

from ekf_localizer.geometry import Pose
from ekf_localizer.messages.limits import MAX_COORDINATE

Message: TypeAlias = Any
"""Anything with the fields of the ROS message in question."""

# Drivers round quaternions, and some never normalize them. Outside this range one is not meant.
LEAST_SQUARED_NORM, GREATEST_SQUARED_NORM = 0.01, 100.0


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
