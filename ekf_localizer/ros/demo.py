"""Drives a running node from the simulator, and listens to what it publishes."""

from __future__ import annotations

from collections.abc import Callable

from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.node import Node
from std_msgs.msg import String

from ekf_localizer.errors import InputError
from ekf_localizer.localization.results import Estimate, State
from ekf_localizer.ros.conversions import read_estimate
from ekf_localizer.ros.runtime import latched, ros_executor
from ekf_localizer.ros.simulator import MESSAGES, SimulatedRobot
from ekf_localizer.simulation.scenario import Scenario

LONGEST_START = 60.0  # s
LAST_POSES = 0.3  # s for them to come in


def drive_node(scenario: Scenario, on_progress: Callable[[float], object]) -> list[Estimate]:
    """Drive the scenario in real time, and return the poses that came back."""
    estimates: list[Estimate] = []
    states: list[State] = []

    def on_pose(message: PoseWithCovarianceStamped) -> None:
        estimates.append(read_estimate(message, states[-1]))

    with ros_executor([]) as executor:
        node = Node("demo")
        node.create_subscription(
            String, "status", lambda status: states.append(State(status.data)), latched(10)
        )
        node.create_subscription(PoseWithCovarianceStamped, "pose", on_pose, latched(100))
        robot = SimulatedRobot(node, executor)
        if not robot.wait_until(lambda: states and robot.is_heard(), LONGEST_START):
            raise InputError(
                "The node did not answer over DDS. See its log above, and check that no firewall "
                "blocks UDP on the loopback interface."
            )
        for sent in robot.pace(MESSAGES.stream(scenario)):
            robot.send(sent)
            on_progress(sent.arrival - scenario.start_stamp)
        robot.wait_until(lambda: False, LAST_POSES)
    return estimates
