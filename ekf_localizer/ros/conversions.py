"""From core values to ROS messages. On paths that run often, messages are filled and reused."""

from __future__ import annotations

import array
import math

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, PoseWithCovarianceStamped, Quaternion, TransformStamped
from sensor_msgs.msg import PointCloud2, PointField

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.geometry import Pose
from ekf_localizer.localization.results import Estimate, State
from ekf_localizer.messages.fields import planar_pose, stamp_of
from ekf_localizer.messages.initial_pose import PLANAR_AXES

NANOSECONDS = 1_000_000_000
PLANAR_ENTRIES = np.arange(36).reshape(6, 6)[PLANAR_AXES]
POINT_LAYOUT = np.dtype([("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("id", "<i4")])


def fill_stamp(stamp: Time, base: Time, later: float = 0.0) -> None:
    """Set `stamp` to `later` seconds after `base`, in integers so that no digit is lost."""
    seconds, stamp.nanosec = divmod(base.nanosec + round(later * NANOSECONDS), NANOSECONDS)
    stamp.sec = base.sec + seconds


def fill_pose(position: Point, orientation: Quaternion, pose: Pose) -> None:
    x, y, yaw = pose
    position.x, position.y = float(x), float(y)
    orientation.z, orientation.w = math.sin(yaw / 2), math.cos(yaw / 2)


def fill_transform(link: TransformStamped, parent: str, child: str, pose: Pose) -> None:
    link.header.frame_id, link.child_frame_id = parent, child
    fill_pose(link.transform.translation, link.transform.rotation, pose)


def fill_estimate(message: PoseWithCovarianceStamped, estimate: Estimate) -> None:
    pose = message.pose.pose
    fill_pose(pose.position, pose.orientation, estimate.pose)
    message.pose.covariance[PLANAR_ENTRIES] = estimate.covariance


def read_estimate(message: PoseWithCovarianceStamped, state: State) -> Estimate:
    """Undo `fill_estimate`."""
    pose = planar_pose(message.pose.pose.position, message.pose.pose.orientation)
    assert pose is not None
    return Estimate(stamp_of(message), pose, message.pose.covariance[PLANAR_ENTRIES], state)


def empty_cloud() -> PointCloud2:
    fields = [
        PointField(name=name, offset=4 * place, datatype=PointField.FLOAT32, count=1)
        for place, name in enumerate("xyz")
    ]
    fields.append(PointField(name="id", offset=12, datatype=PointField.INT32, count=1))
    return PointCloud2(height=1, fields=fields, point_step=POINT_LAYOUT.itemsize, is_dense=True)


def fill_cloud(cloud: PointCloud2, points: Floats, ids: Integers) -> None:
    records = np.zeros(len(ids), POINT_LAYOUT)
    records["x"], records["y"], records["id"] = points[:, 0], points[:, 1], ids
    cloud.width, cloud.row_step = len(records), records.nbytes
    cloud.data = array.array("B", records.tobytes())
