"""From a bag's bytes to messages."""

from __future__ import annotations

import struct
from collections.abc import Callable
from functools import cache, partial
from types import SimpleNamespace as Fields

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from ekf_localizer.messages.fields import Message
from ekf_localizer.offline.bag_topics import ODOMETRY, TF

UNREADABLE = (SerdeError, struct.error, UnicodeDecodeError)

CDR_LITTLE_ENDIAN = b"\x00\x01"
CDR_START = 4  # Fields are aligned from the end of the encapsulation header.
STAMP = struct.Struct("<iI")
LENGTH = struct.Struct("<I")
POSE_AND_TWIST = struct.Struct("<7d288x6d288x")  # Each is followed by its covariance.


def decoder(type_name: str, ros1: bool) -> Callable[[bytes], Message]:
    """Return a function that reads one message of this type, or raises one of `UNREADABLE`."""
    if ros1:
        return partial(_ros1_types().deserialize_ros1, typename=type_name)
    if type_name == ODOMETRY:
        return _decode_odometry
    return partial(_ros2_types().deserialize_cdr, typename=type_name)


@cache
def _ros2_types() -> Typestore:
    """The types that are read are alike in every distribution, so the bag's own are not needed."""
    return get_typestore(Stores.ROS2_HUMBLE)


@cache
def _ros1_types() -> Typestore:
    store = get_typestore(Stores.ROS1_NOETIC)
    store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))
    return store


def _decode_odometry(data: bytes) -> Message:
    """Read all but the covariances. Most of a bag is odometry, and rosbags takes thrice as long."""
    if not data.startswith(CDR_LITTLE_ENDIAN):
        return _ros2_types().deserialize_cdr(data, ODOMETRY)
    sec, nanosec = STAMP.unpack_from(data, CDR_START)
    frame_id, end = _string(data, CDR_START + STAMP.size)
    child_frame_id, end = _string(data, end + -end % 4)
    x, y, z, qx, qy, qz, qw, vx, vy, vz, wx, wy, wz = POSE_AND_TWIST.unpack_from(
        data, end + (CDR_START - end) % 8
    )
    pose = Fields(position=Fields(x=x, y=y, z=z), orientation=Fields(x=qx, y=qy, z=qz, w=qw))
    twist = Fields(linear=Fields(x=vx, y=vy, z=vz), angular=Fields(x=wx, y=wy, z=wz))
    return Fields(
        header=Fields(stamp=Fields(sec=sec, nanosec=nanosec), frame_id=frame_id),
        child_frame_id=child_frame_id,
        pose=Fields(pose=pose),
        twist=Fields(twist=twist),
    )


def _string(data: bytes, position: int) -> tuple[str, int]:
    """Return a CDR string, without its closing zero, and where it ends."""
    start = position + LENGTH.size
    end = start + LENGTH.unpack_from(data, position)[0]
    return data[start : end - 1].decode(), end
