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
from rclpy.executors import Executor
from rclpy.node import Node

from ekf_localizer.landmarks.map_file import load_map
from ekf_localizer.ros.runtime import latched, reliable, ros_executor
from ekf_localizer.simulation.catalogue import make_scenario
from ekf_localizer.simulation.messages import TOPIC_TYPES, MessageMaker, Sent

A_DAY = 86_400.0  # s
POLL_PERIOD = 0.02  # s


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
    """Drive round the yard, among the landmarks of `map_file`, until told to stop."""
    with ros_executor() as executor:
        node = Node("simulator")
        robot = SimulatedRobot(node, executor)
        yard = make_scenario()
        if map_file := node.declare_parameter("map_file", "").value:
            yard = replace(yard, site=replace(yard.site, landmarks=load_map(map_file).landmarks))
        endless = replace(yard, duration=A_DAY, start_stamp=time.time())
        for sent in robot.pace(MESSAGES.stream(endless)):
            if stop.is_set():
                break
            robot.send(sent)
