"""Messages for tests, in the classes that a bag reader gives."""

from functools import cache

import numpy as np
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

from ekf_localizer.geometry import Pose
from ekf_localizer.messages.intake import Intake
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import Odometry, Scan
from ekf_localizer.simulation.messages import MessageMaker

STORE = get_typestore(Stores.ROS2_HUMBLE)
MAKER = MessageMaker(STORE.types.__getitem__, lambda values: np.array(values, np.float32))
DATATYPES = {"i1": 1, "u1": 2, "i2": 3, "u2": 4, "i4": 5, "u4": 6, "f4": 7, "f8": 8}
OPTICAL = (-np.pi / 2, 0, -np.pi / 2)


def odometry(stamp, speed=0.0, yaw_rate=0.0, pose=Pose(), lateral=0.0, frames=None):
    message = MAKER.odometry(Odometry(stamp, speed, yaw_rate, lateral), pose)
    if frames:
        message.header.frame_id, message.child_frame_id = frames
    return message


def scan(stamp, ranges=(1.0, 2.0, 3.0), frame="laser", **fields):
    message = MAKER.scan(Scan(stamp, frame, Pose(), 0.0, 0.1, ranges, range_max=10.0))
    for name, value in fields.items():
        setattr(message, name, value)
    return message


def cloud(stamp, points, ids=None, frame="laser", real="<f4", integer="<i4"):
    points = np.reshape(points, (-1, 3))
    columns = [(axis, real) for axis in "xyz"] + ([] if ids is None else [("id", integer)])
    records = np.zeros(len(points), columns)
    records["x"], records["y"], records["z"] = points.T
    if ids is not None:
        records["id"] = ids
    field = STORE.types["sensor_msgs/msg/PointField"]
    return STORE.types["sensor_msgs/msg/PointCloud2"](
        header=scan(stamp, frame=frame).header,
        height=1,
        width=len(records),
        fields=[
            field(name, records.dtype.fields[name][1], DATATYPES[kind[1:]], 1)
            for name, kind in columns
        ],
        is_bigendian=real.startswith(">"),
        point_step=records.itemsize,
        row_step=records.nbytes,
        data=np.frombuffer(records.tobytes(), np.uint8),
        is_dense=True,
    )


def imu(stamp, rates=(0.0, 0.0, 0.0), frame="imu", variance=0.0):
    source, vector = odometry(stamp, frames=(frame, "")), STORE.types["geometry_msgs/msg/Vector3"]
    return STORE.types["sensor_msgs/msg/Imu"](
        header=source.header,
        orientation=source.pose.pose.orientation,
        orientation_covariance=np.r_[-1.0, np.zeros(8)],
        angular_velocity=vector(*rates),
        angular_velocity_covariance=np.r_[variance, np.zeros(8)],
        linear_acceleration=vector(0.0, 0.0, 9.81),
        linear_acceleration_covariance=np.zeros(9),
    )


def tf(parent, child, xyz=(0.0, 0.0, 0.0), rpy=(0.0, 0.0, 0.0), stamp=0.0):
    message = MAKER.transforms(stamp, [(parent, child, Pose())])
    shift, turn = (
        message.transforms[0].transform.translation,
        message.transforms[0].transform.rotation,
    )
    shift.x, shift.y, shift.z = xyz
    turn.x, turn.y, turn.z, turn.w = _quaternion(rpy)
    return message


def planar_tf(parent, child, pose, stamp):
    return MAKER.transforms(stamp, [(parent, child, pose)])


@cache
def _quaternion(rpy):
    return Rotation.from_euler("xyz", rpy).as_quat().tolist()


def initial_pose(pose, stamp=0.0, frame="map", covariance=None):
    source = odometry(stamp, pose=pose, frames=(frame, ""))
    if covariance is not None:
        source.pose.covariance = np.ravel(covariance)
    return STORE.types["geometry_msgs/msg/PoseWithCovarianceStamped"](source.header, source.pose)


def started_intake(xyz=(0.0, 0.0, 0.0), rpy=(0.0, 0.0, 0.0), **parameters):
    """Return an intake that knows the laser's mount, and has had odometry at 100 s."""
    intake = Intake(Parameters(**parameters))
    intake.on_tf(tf("base_link", "laser", xyz, rpy), static=True)
    intake.on_odometry(odometry(100.0))
    return intake
