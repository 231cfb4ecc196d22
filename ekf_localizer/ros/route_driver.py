"""Drives the Gazebo car round its route.

It steers by the true pose, so the car drives on whatever the localizer makes of it.
"""

from __future__ import annotations

import threading

from geometry_msgs.msg import PoseStamped, Twist
from rclpy.node import Node

from ekf_localizer.messages.fields import planar_pose
from ekf_localizer.ros.runtime import (
    NO_PUBLISHER_EVENTS,
    NO_SUBSCRIPTION_EVENTS,
    SIGNAL_CHECK_PERIOD,
    best_effort,
    reliable,
    ros_executor,
)
from ekf_localizer.simulation.gazebo import ROUTE, pursue


class RouteDriver(Node):
    def __init__(self) -> None:
        super().__init__("route_driver")
        self._commands = self.create_publisher(
            Twist, "cmd_vel", reliable(1), event_callbacks=NO_PUBLISHER_EVENTS
        )
        self.create_subscription(
            PoseStamped,
            "ground_truth",
            self._steer,
            best_effort(1),
            event_callbacks=NO_SUBSCRIPTION_EVENTS,
        )

    def _steer(self, truth: PoseStamped) -> None:
        command = Twist()
        if pose := planar_pose(truth.pose.position, truth.pose.orientation):
            command.linear.x, command.angular.z = pursue(ROUTE, pose)
        self._commands.publish(command)


def run(stop: threading.Event) -> None:
    with ros_executor() as executor:
        executor.add_node(RouteDriver())
        while not stop.is_set():
            executor.spin_once(SIGNAL_CHECK_PERIOD)
