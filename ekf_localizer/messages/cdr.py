"""The frequent messages, straight from and to their bytes.

rclpy and rosbags go through an object for every part, which costs more than the filter's step.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from functools import lru_cache
from types import SimpleNamespace as Fields

import numpy as np
from numpy.typing import NDArray

from ekf_localizer.geometry import Pose
from ekf_localizer.localization.results import Estimate
from ekf_localizer.messages.fields import Link, Message, frame_name

MALFORMED = (LookupError, ValueError, struct.error)
"""What is raised for bytes that are not such a message."""

LITTLE_ENDIAN = b"\x00\x01\x00\x00"
START = len(LITTLE_ENDIAN)  # Fields are aligned from the end of this encapsulation header.
NANOSECONDS = 1_000_000_000
INT32, FLOAT32 = 5, 7  # As `sensor_msgs/PointField` has them.


class _Layouts:
    def __init__(self, byte_order: str) -> None:
        self.length = struct.Struct(f"{byte_order}I")
        self.stamp_and_length = struct.Struct(f"{byte_order}iII")
        self.transform = struct.Struct(f"{byte_order}7d")
        self.pose_and_twist = struct.Struct(f"{byte_order}7d288x6d288x")  # Each has a covariance.
        self.field = struct.Struct(f"{byte_order}IB")
        self.three_counts = struct.Struct(f"{byte_order}3I")
        self.sweep = struct.Struct(f"{byte_order}f4x2f4x2f")
        self.floats = np.dtype(f"{byte_order}f4")
        self.rates_and_variance = struct.Struct(f"{byte_order}104x4d160x")


_LAYOUTS = {b"\x00\x00": _Layouts(">"), b"\x00\x01": _Layouts("<")}
_STAMP = struct.Struct("<II")  # The seconds are signed, but a post-dated stamp may pass 2038.
_PLANAR = struct.Struct("<2d24x2d")  # x and y, then a quaternion's z and w
_PLANAR_COVARIANCE = struct.Struct("<2d24xd2d24xd144x2d24xd")
_PLANAR_TWIST = struct.Struct("<2d24xd" + "d48xd216xd")  # With the variances of those three.
_POINT = struct.Struct("<2f4xi")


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
    header, at = _header(data, layouts)
    x, y, z, variance = layouts.rates_and_variance.unpack_from(data, at + (START - at) % 8)
    rates = Fields(x=x, y=y, z=z)
    return Fields(header=header, angular_velocity=rates, angular_velocity_covariance=[variance])


def decode_scan(data: bytes) -> Message:
    """Read a `sensor_msgs/LaserScan`, without `angle_max` and `scan_time`, which are not used."""
    layouts = _LAYOUTS[data[:2]]
    header, at = _header(data, layouts)
    first, increment, time_increment, range_min, range_max = layouts.sweep.unpack_from(data, at)
    at += layouts.sweep.size
    ranges = _floats(data, at, layouts)
    return Fields(
        header=header,
        angle_min=first,
        angle_increment=increment,
        time_increment=time_increment,
        range_min=range_min,
        range_max=range_max,
        ranges=ranges,
        intensities=_floats(data, at + 4 + ranges.nbytes, layouts),
    )


def decode_cloud(data: bytes) -> Message:
    """Read a `sensor_msgs/PointCloud2`."""
    layouts = _LAYOUTS[data[:2]]
    header, at = _header(data, layouts)
    height, width, count = layouts.three_counts.unpack_from(data, at)
    fields, at = [], at + 12
    for _ in range(count):
        (length,) = layouts.length.unpack_from(data, at)
        start, at = at, at + 16 + length + -length % 4
        fields.append(_point_field(data[start:at], layouts))
    point_step, row_step, length = layouts.three_counts.unpack_from(data, at + 4)
    return Fields(
        header=header,
        height=height,
        width=width,
        fields=fields,
        is_bigendian=bool(data[at]),
        point_step=point_step,
        row_step=row_step,
        data=np.frombuffer(data, np.uint8, length, at + 16),
        is_dense=bool(data[at + 16 + length]),
    )


@lru_cache(maxsize=64)
def _point_field(data: bytes, layouts: _Layouts) -> Message:
    (length,) = layouts.length.unpack_from(data)
    offset, datatype = layouts.field.unpack_from(data, 4 + length + -length % 4)
    return Fields(name=data[4 : 3 + length].decode(), offset=offset, datatype=datatype)


def _floats(data: bytes, at: int, layouts: _Layouts) -> NDArray[np.float32]:
    return np.frombuffer(data, layouts.floats, layouts.length.unpack_from(data, at)[0], at + 4)


def _header(data: bytes, layouts: _Layouts) -> tuple[Message, int]:
    """Return the header that a message begins with, and where the next field of four bytes is."""
    sec, nanosec, length = layouts.stamp_and_length.unpack_from(data, START)
    end = START + 12 + length
    frame = _frame(data[START + 12 : end - 1])
    return Fields(stamp=Fields(sec=sec, nanosec=nanosec), frame_id=frame), end + -end % 4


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


def encode_cloud(nanoseconds: int, frame: str, points: Sequence[tuple[complex, int]]) -> bytes:
    """Return a `sensor_msgs/PointCloud2` of level points, each as x + iy and an id."""
    data = b"".join([_POINT.pack(point.real, point.imag, id_) for point, id_ in points])
    header = LITTLE_ENDIAN + _STAMP.pack(*divmod(nanoseconds, NANOSECONDS)) + _strings((frame,))
    size = struct.pack("<3I", 1, len(points), len(_POINT_FIELDS))
    steps = struct.pack("<4x3I", _POINT.size, len(data), len(data))  # Zeros say little-endian.
    return b"".join([header, size, *_POINT_FIELDS, steps, data, b"\x01"])  # It is dense.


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


_POINT_FIELDS = [
    _strings((name,)) + struct.pack("<3I", 4 * place, INT32 if name == "id" else FLOAT32, 1)
    for place, name in enumerate(("x", "y", "z", "id"))
]
