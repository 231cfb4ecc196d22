"""Listens to the simulation and the node. Every time here is simulated time."""

import math
import time

from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import LaserScan
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage

from ekf_localizer.geometry import Pose
from ekf_localizer.messages.fields import planar_pose, stamp_of
from ekf_localizer.ros.runtime import latched, reliable
from ekf_localizer.ros.simulator import MESSAGES
from ekf_localizer.simulation.gazebo import LIDAR

LONGEST_STALL = 300.0  # s on the wall clock, in which simulated time does not move
QUEUE = 1000
LEAP = 3.0  # m, far more than the car drives between two true poses


def milliseconds(message):
    return round(1000 * stamp_of(message))


class Observer(Node):
    """It also sends the lidar's mount, for which the launch file has tf2_ros."""

    def __init__(self):
        super().__init__("observer")
        self.watched = []
        self.now, self.true_pose = 0.0, None
        self.first_scan = self.teleported = None
        self.states = []
        self.truth, self.poses = {}, {}
        self.create_subscription(PoseStamped, "ground_truth", self._on_truth, reliable(QUEUE))
        self.create_subscription(PoseWithCovarianceStamped, "pose", self._on_pose, latched(QUEUE))
        self.create_subscription(String, "status", self._on_status, latched(QUEUE))
        self.create_subscription(LaserScan, "scan", self._on_scan, qos_profile_sensor_data)
        mount = MESSAGES.transforms(0.0, [("base_link", LIDAR.frame, Pose(LIDAR.x))])
        self.create_publisher(TFMessage, "tf_static", latched()).publish(mount)

    def _on_truth(self, message):
        self.now = stamp_of(message)
        pose = planar_pose(message.pose.position, message.pose.orientation)
        if self.true_pose and math.dist(pose[:2], self.true_pose[:2]) > LEAP:
            self.teleported = self.now
        self.truth[milliseconds(message)] = self.true_pose = pose

    def _on_pose(self, message):
        pose = message.pose.pose
        self.poses[milliseconds(message)] = planar_pose(pose.position, pose.orientation)

    def _on_status(self, message):
        self.states.append((self.now, message.data))

    def _on_scan(self, scan):
        if self.first_scan is None:
            self.first_scan = stamp_of(scan)

    def is_connected(self):
        """Return whether the relay, the node and the route driver are all ready."""
        return (
            self.states
            and self.count_subscribers("odom")
            and self.count_subscribers("cmd_vel")
            and self.count_publishers("cmd_vel")
        )

    def wait_until(self, condition):
        """Listen until the condition holds, for as long as the simulation is alive."""
        moment, deadline = None, 0.0
        while not condition():
            if moment != self.now:
                moment, deadline = self.now, time.monotonic() + LONGEST_STALL
            assert time.monotonic() < deadline, f"Nothing has happened since {moment} s"
            for process in self.watched:
                assert process.poll() is None, f"{process.args} has ended"
            self.executor.spin_once(timeout_sec=0.1)

    def run_until(self, stamp):
        self.wait_until(lambda: self.now >= stamp)
