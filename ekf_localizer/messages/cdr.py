"""The frequent messages, straight from and to their bytes.

rclpy and rosbags go through an object for every part, which costs more than the filter's step.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from functools import lru_cache
from types import SimpleNamespace as Fields

from ekf_localizer.geometry import Pose
from ekf_localizer.localization.results import Estimate
from ekf_localizer.messages.fields import Link, Message, frame_name

MALFORMED = (KeyError, struct.error, UnicodeDecodeError)
"""What is raised for bytes that are not such a message."""

LITTLE_ENDIAN = b"\x00\x01\x00\x00"
START = len(LITTLE_ENDIAN)  # Fields are aligned from the end of this encapsulation header.
NANOSECONDS = 1_000_000_000


class _Layouts:
    def __init__(self, byte_order: str) -> None:
        self.length = struct.Struct(f"{byte_order}I")
        self.stamp_and_length = struct.Struct(f"{byte_order}iII")
        self.transform = struct.Struct(f"{byte_order}7d")
        self.pose_and_twist = struct.Struct(f"{byte_order}7d288x6d288x")  # Each has a covariance.
        self.rates_and_variance = struct.Struct(f"{byte_order}104x4d160x")


_LAYOUTS = {b"\x00\x00": _Layouts(">"), b"\x00\x01": _Layouts("<")}
_STAMP = struct.Struct("<II")  # The seconds are signed, but a post-dated stamp may pass 2038.
_PLANAR = struct.Struct("<2d24x2d")  # x and y, then a quaternion's z and w
_PLANAR_COVARIANCE = struct.Struct("<2d24xd2d24xd144x2d24xd")
_PLANAR_TWIST = struct.Struct("<2d24xd" + "d48xd216xd")  # With the variances of those three.


def decode_odometry(data: bytes) -> Link:
    """Read a `nav_msgs/Odometry`, without its covariances."""
    layouts = _LAYOUTS[data[:2]]
    sec, nanosec, parent, child, start = _header_and_child(data, START, layouts)
    values = layouts.pose_and_twist.unpack_from(data, start)
    return Link(sec + nanosec / 1e9, sec, nanosec, parent, child, values[:7], values[7:])


def decode_transforms(data: bytes) -> list[Link]:
    """Read a `tf2_msgs/TFMessage`."""
    layouts = _LAYOUTS[data[:2]]
    links, position = [], START + 4
    for _ in range(layouts.length.unpack_from(data, START)[0]):
        sec, nanosec, parent, child, start = _header_and_child(data, position, layouts)
        place = layouts.transform.unpack_from(data, start)
        links.append(Link(sec + nanosec / 1e9, sec, nanosec, parent, child, place))
        position = start + layouts.transform.size
    return links


def decode_imu(data: bytes) -> Message:
    """Read a `sensor_msgs/Imu`, as far as its gyro goes."""
    layouts = _LAYOUTS[data[:2]]
    sec, nanosec, length = layouts.stamp_and_length.unpack_from(data, START)
    end = START + 12 + length
    x, y, z, variance = layouts.rates_and_variance.unpack_from(data, end + (START - end) % 8)
    frame = _frame(data[START + 12 : end - 1])
    return Fields(
        header=Fields(stamp=Fields(sec=sec, nanosec=nanosec), frame_id=frame),
        angular_velocity=Fields(x=x, y=y, z=z),
        angular_velocity_covariance=[variance],
    )


def _header_and_child(data: bytes, at: int, layouts: _Layouts) -> tuple[int, int, str, str, int]:
    """Return the fields that odometry and a transform begin with, and where their doubles start."""
    sec, nanosec, length = layouts.stamp_and_length.unpack_from(data, at)
    end = at + 12 + length
    parent = _frame(data[at + 12 : end - 1])  # A string ends with a zero.
    at = end + -end % 4
    end = at + 4 + layouts.length.unpack_from(data, at)[0]
    return sec, nanosec, parent, _frame(data[at + 4 : end - 1]), end + (START - end) % 8


@lru_cache(maxsize=256)
def _frame(name: bytes) -> str:
    return frame_name(name.decode())


def encode_pose(nanoseconds: int, estimate: Estimate, frame: str, child: str = "") -> bytes:
    """Return a `geometry_msgs/PoseWithCovarianceStamped`, or with a child a `nav_msgs/Odometry`."""
    frames = (frame, child) if child else (frame,)
    data = _placed(LITTLE_ENDIAN, nanoseconds, frames, estimate.pose)
    data += _PLANAR_COVARIANCE.pack(*estimate.covariance.ravel().tolist())
    if child:
        data += _PLANAR_TWIST.pack(*estimate.velocity or (), *estimate.velocity_variances or ())
    return data


def encode_transforms(links: Sequence[tuple[int, tuple[str, str], Pose]]) -> bytes:
    """Return a `tf2_msgs/TFMessage` of links, each as nanoseconds, parent and child, and pose."""
    data = LITTLE_ENDIAN + len(links).to_bytes(4, "little")
    for link in links:
        data = _placed(data, *link)
    return data


def _placed(data: bytes, nanoseconds: int, frames: tuple[str, ...], pose: Pose) -> bytes:
    """Return `data` followed by a stamp, the frames' names and the pose."""
    x, y, yaw = pose
    data += _STAMP.pack(*divmod(nanoseconds, NANOSECONDS)) + _strings(frames)
    data += bytes((START - len(data)) % 8)
    return data + _PLANAR.pack(x, y, math.sin(yaw / 2), math.cos(yaw / 2))


@lru_cache(maxsize=16)
def _strings(texts: tuple[str, ...]) -> bytes:
    closed = (f"{text}\0".encode() for text in texts)
    return b"".join(len(it).to_bytes(4, "little") + it + bytes(-len(it) % 4) for it in closed)
