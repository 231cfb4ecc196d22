"""Stands in for ros_gz_bridge, which has no wheel: python relay.py BRIDGE_YAML

It reads the bridge's own configuration, and converts the fields as the bridge does.
"""

import array
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

# First, so that the newer C++ runtime which it brings along is the one that gets loaded.
import gz.transport14

# isort: split
import rclpy
import yaml
from geometry_msgs.msg import TransformStamped
from gz.msgs11.clock_pb2 import Clock
from gz.msgs11.laserscan_pb2 import LaserScan
from gz.msgs11.odometry_pb2 import Odometry
from gz.msgs11.pose_pb2 import Pose
from gz.msgs11.pose_v_pb2 import Pose_V
from gz.msgs11.twist_pb2 import Twist
from rclpy.executors import ExternalShutdownException

QUEUE = 10  # As the bridge's.


def copy(source, target, names):
    for name in names:
        setattr(target, name, getattr(source, name))


def frames(header):
    return {pair.key: pair.value[0].replace("::", "/") for pair in header.data}


def fill_header(source, header):
    header.stamp.sec, header.stamp.nanosec = source.stamp.sec, source.stamp.nsec
    header.frame_id = frames(source).get("frame_id", "")


def fill_pose(source, position, orientation):
    copy(source.position, position, "xyz")
    copy(source.orientation, orientation, "xyzw")


def fill_twist(source, twist):
    copy(source.linear, twist.linear, "xyz")
    copy(source.angular, twist.angular, "xyz")


def fill_clock(source, message):
    message.clock.sec, message.clock.nanosec = source.sim.sec, source.sim.nsec


def fill_scan(source, scan):
    fill_header(source.header, scan.header)
    scan.header.frame_id = source.frame.replace("::", "/")
    copy(source, scan, ("angle_min", "angle_max", "range_min", "range_max"))
    scan.angle_increment = source.angle_step
    scan.ranges = array.array("f", source.ranges)
    scan.intensities = array.array("f", source.intensities)


def fill_odometry(source, odometry):
    fill_header(source.header, odometry.header)
    odometry.child_frame_id = frames(source.header)["child_frame_id"]
    fill_pose(source.pose, odometry.pose.pose.position, odometry.pose.pose.orientation)
    fill_twist(source.twist, odometry.twist.twist)


def fill_stamped_pose(source, stamped):
    fill_header(source.header, stamped.header)
    fill_pose(source, stamped.pose.position, stamped.pose.orientation)


def fill_transforms(source, message):
    for pose in source.pose:
        link = TransformStamped(child_frame_id=frames(pose.header)["child_frame_id"])
        fill_header(pose.header, link.header)
        fill_pose(pose, link.transform.translation, link.transform.rotation)
        message.transforms.append(link)


CONVERSIONS = {
    ("gz.msgs.Clock", "rosgraph_msgs/msg/Clock"): (Clock, fill_clock),
    ("gz.msgs.LaserScan", "sensor_msgs/msg/LaserScan"): (LaserScan, fill_scan),
    ("gz.msgs.Odometry", "nav_msgs/msg/Odometry"): (Odometry, fill_odometry),
    ("gz.msgs.Pose", "geometry_msgs/msg/PoseStamped"): (Pose, fill_stamped_pose),
    ("gz.msgs.Pose_V", "tf2_msgs/msg/TFMessage"): (Pose_V, fill_transforms),
    ("gz.msgs.Twist", "geometry_msgs/msg/Twist"): (Twist, fill_twist),
}


def connect(ros, gazebo, *, ros_topic_name, gz_topic_name, ros_type_name, gz_type_name, direction):
    gz_type, fill = CONVERSIONS[gz_type_name, ros_type_name]
    package, _, name = ros_type_name.split("/")
    ros_type = getattr(import_module(f"{package}.msg"), name)

    def forward_to(publisher, kind):
        def forward(source):
            message = kind()
            fill(source, message)
            publisher.publish(message)

        return forward

    if direction == "GZ_TO_ROS":
        publisher = ros.create_publisher(ros_type, ros_topic_name, QUEUE)
        gazebo.subscribe(gz_type, gz_topic_name, forward_to(publisher, ros_type))
    else:
        publisher = gazebo.advertise(gz_topic_name, gz_type)
        ros.create_subscription(ros_type, ros_topic_name, forward_to(publisher, gz_type), QUEUE)


def main(bridge_file):
    rclpy.init()
    ros, gazebo = rclpy.create_node("relay"), gz.transport14.Node()
    for entry in yaml.safe_load(Path(bridge_file).read_bytes()):
        connect(ros, gazebo, **entry)
    with suppress(ExternalShutdownException):
        rclpy.spin(ros)


if __name__ == "__main__":
    main(sys.argv[1])
