"""From a bag's bytes to messages."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from ekf_localizer.bags.topics import ODOMETRY, TF
from ekf_localizer.messages.cdr import MALFORMED, decode_odometry, decode_transforms
from ekf_localizer.messages.fields import Message

UNREADABLE = (SerdeError, *MALFORMED)
# Most of a bag is of these two types, which rosbags takes three times as long over.
DIRECT_DECODERS = {ODOMETRY: decode_odometry, TF: decode_transforms}


def decoder(type_name: str, ros1: bool) -> Callable[[bytes], Message]:
    """Return a function that reads one message of this type, or raises one of `UNREADABLE`."""
    if ros1:
        return partial(_ros1_types().deserialize_ros1, typename=type_name)
    if type_name in DIRECT_DECODERS:
        return DIRECT_DECODERS[type_name]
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
