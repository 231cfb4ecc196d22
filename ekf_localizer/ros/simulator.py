"""The built-in simulator as a robot on the ROS graph."""

from __future__ import annotations

import array
import functools
import importlib
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.executors import Executor
from rclpy.node import Node
from std_msgs.msg import String

from ekf_localizer.errors import InputError
from ekf_localizer.landmarks.map_file import load_map
from ekf_localizer.localization.results import Estimate, State
from ekf_localizer.messages.fields import PLANAR_AXES, planar_pose, stamp_of
from ekf_localizer.ros.runtime import latched, reliable, ros_executor
from ekf_localizer.simulation.catalogue import make_scenario, scenario_in
from ekf_localizer.simulation.messages import TOPIC_TYPES, MessageMaker, Sent
from ekf_localizer.simulation.scenario import Scenario

A_DAY = 86_400.0  # s
POLL_PERIOD = 0.02  # s

LONGEST_START = 60.0  # s
LAST_POSES = 0.3  # s for them to come in


@functools.cache
def _message_class(name: str) -> Any:
    package, _, kind = name.rpartition("/")
    return getattr(importlib.import_module(package.replace("/", ".")), kind)


MESSAGES = MessageMaker(
    _message_class, lambda values: array.array("f", values.astype(np.float32).tobytes())
)


class SimulatedRobot:
    """Publishes what `MESSAGES.stream` yields, on topics in the node's namespace."""

    def __init__(self, node: Node, executor: Executor) -> None:
        self._executor = executor
        self.publishers = {
            topic: node.create_publisher(
                _message_class(kind), topic, latched() if topic == "tf_static" else reliable(100)
            )
            for topic, kind in TOPIC_TYPES.items()
        }
        executor.add_node(node)

    def is_heard(self) -> bool:
        return all(publisher.get_subscription_count() for publisher in self.publishers.values())

    def send(self, sent: Sent) -> None:
        self.publishers[sent.topic].publish(sent.message)

    def pace(self, stream: Iterable[Sent]) -> Iterator[Sent]:
        """Yield each message when it is due, and handle this process's callbacks in between."""
        offset = None
        for sent in stream:
            offset = time.monotonic() - sent.arrival if offset is None else offset
            while (early := sent.arrival + offset - time.monotonic()) > 0:
                self._executor.spin_once(timeout_sec=early)
            yield sent

    def wait_until(self, condition: Callable[[], object], timeout: float) -> bool:
        """Handle this process's callbacks until the condition holds. Return whether it does."""
        deadline = time.monotonic() + timeout
        while not condition():
            if time.monotonic() > deadline:
                return False
            self._executor.spin_once(timeout_sec=POLL_PERIOD)
        return True


def run(stop: threading.Event) -> None:
    """Drive among the landmarks and walls of `map_file`, or round the yard, until told to stop."""
    with ros_executor() as executor:
        node = Node("simulator")
        robot = SimulatedRobot(node, executor)
        map_file = node.declare_parameter("map_file", "").value
        scenario = scenario_in(load_map(map_file)) if map_file else make_scenario()
        endless = replace(scenario, duration=A_DAY, start_stamp=time.time())
        for sent in robot.pace(MESSAGES.stream(endless)):
            if stop.is_set():
                break
            robot.send(sent)


def drive_node(scenario: Scenario, on_progress: Callable[[float], object]) -> list[Estimate]:
    """Drive the scenario in real time, and return the poses that a running localizer sent."""
    estimates: list[Estimate] = []
    states: list[State] = []

    def on_pose(message: PoseWithCovarianceStamped) -> None:
        covariance = message.pose.covariance.reshape(6, 6)[PLANAR_AXES]
        if pose := planar_pose(message.pose.pose.position, message.pose.pose.orientation):
            estimates.append(Estimate(stamp_of(message), pose, covariance, states[-1]))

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
