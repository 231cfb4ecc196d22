"""Reads the two most frequent messages straight from their bytes.

rclpy and rosbags build an object for every part, which costs more than the filter's prediction.
"""

from __future__ import annotations

import struct
from types import SimpleNamespace as Fields

from ekf_localizer.messages.fields import Message

MALFORMED = (KeyError, struct.error, UnicodeDecodeError)
"""What is raised for bytes that are not such a message."""

START = 4  # Fields are aligned from the end of the encapsulation header.


class _Layouts:
    def __init__(self, byte_order: str) -> None:
        self.stamp = struct.Struct(f"{byte_order}iI")
        self.length = struct.Struct(f"{byte_order}I")
        self.transform = struct.Struct(f"{byte_order}7d")
        self.pose_and_twist = struct.Struct(f"{byte_order}7d288x6d288x")  # Each has a covariance.


_LAYOUTS_BY_ENCAPSULATION = {b"\x00\x00": _Layouts(">"), b"\x00\x01": _Layouts("<")}


def decode_odometry(data: bytes) -> Message:
    """Return a `nav_msgs/Odometry` without its covariances, which nothing reads."""
    layouts = _LAYOUTS_BY_ENCAPSULATION[data[:2]]
    header, child, start = _header_and_child(data, START, layouts)
    x, y, z, qx, qy, qz, qw, vx, vy, vz, wx, wy, wz = layouts.pose_and_twist.unpack_from(
        data, start
    )
    pose = Fields(position=Fields(x=x, y=y, z=z), orientation=Fields(x=qx, y=qy, z=qz, w=qw))
    twist = Fields(linear=Fields(x=vx, y=vy, z=vz), angular=Fields(x=wx, y=wy, z=wz))
    return Fields(
        header=header, child_frame_id=child, pose=Fields(pose=pose), twist=Fields(twist=twist)
    )


def decode_transforms(data: bytes) -> Message:
    """Return a `tf2_msgs/TFMessage`."""
    layouts = _LAYOUTS_BY_ENCAPSULATION[data[:2]]
    links, position = [], START + layouts.length.size
    for _ in range(layouts.length.unpack_from(data, START)[0]):
        header, child, start = _header_and_child(data, position, layouts)
        x, y, z, qx, qy, qz, qw = layouts.transform.unpack_from(data, start)
        shift, turn = Fields(x=x, y=y, z=z), Fields(x=qx, y=qy, z=qz, w=qw)
        transform = Fields(translation=shift, rotation=turn)
        links.append(Fields(header=header, child_frame_id=child, transform=transform))
        position = start + layouts.transform.size
    return Fields(transforms=links)


def _header_and_child(data: bytes, position: int, layouts: _Layouts) -> tuple[Fields, str, int]:
    """Return the fields that both messages begin with, and where the doubles after them start."""
    sec, nanosec = layouts.stamp.unpack_from(data, position)
    frame, end = _string(data, position + layouts.stamp.size, layouts)
    child, end = _string(data, end + -end % 4, layouts)
    header = Fields(stamp=Fields(sec=sec, nanosec=nanosec), frame_id=frame)
    return header, child, end + (START - end) % 8


def _string(data: bytes, position: int, layouts: _Layouts) -> tuple[str, int]:
    """Return a string, without its closing zero, and where it ends."""
    start = position + layouts.length.size
    end = start + layouts.length.unpack_from(data, position)[0]
    return data[start : end - 1].decode(), end
