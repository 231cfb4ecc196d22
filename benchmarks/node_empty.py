"""The floor for the node: the same topics and executor, and nothing to compute."""

from __future__ import annotations

import threading

from geometry_msgs.msg import PoseWithCovarianceStamped, TransformStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import LaserScan, PointCloud2
from tf2_msgs.msg import TFMessage

from ekf_localizer.cli.nodes import prepare_process
from ekf_localizer.ros.runtime import best_effort, latched, reliable, ros_executor


def run(stop: threading.Event) -> None:
    with ros_executor() as executor:
        node = Node("empty")
        poses = node.create_publisher(PoseWithCovarianceStamped, "pose", latched())
        transforms = node.create_publisher(TFMessage, "/tf", reliable(100))
        detected = node.create_publisher(PointCloud2, "landmarks/detected", reliable(10))
        pose, cloud = PoseWithCovarianceStamped(), PointCloud2()
        map_to_odom = TFMessage(transforms=[TransformStamped()])

        def on_odometry(odometry: Odometry) -> None:
            pose.header.stamp = odometry.header.stamp
            transforms.publish(map_to_odom)
            poses.publish(pose)

        def on_scan(scan: LaserScan) -> None:
            cloud.header.stamp = scan.header.stamp
            detected.publish(cloud)

        node.create_subscription(Odometry, "odom", on_odometry, best_effort(200))
        node.create_subscription(LaserScan, "scan", on_scan, best_effort(50))
        node.create_subscription(TFMessage, "/tf", lambda _: None, best_effort(100))
        node.create_subscription(TFMessage, "/tf_static", lambda _: None, latched(100))
        executor.add_node(node)
        while not stop.is_set():
            executor.spin_once(timeout_sec=0.1)


if __name__ == "__main__":
    run(prepare_process())
