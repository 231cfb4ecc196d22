"""The bond by which Nav2's lifecycle manager knows that the node is alive."""

from __future__ import annotations

import uuid

from bond.msg import Status
from rclpy.node import Node
from rclpy.timer import Timer

from ekf_localizer.ros.runtime import reliable, steady_timer

PERIOD = 0.1  # s
TIMEOUT = 4.0  # s; the manager's default


class Heartbeat:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(Status, "bond", reliable(10))
        self._status = Status(
            id=node.get_name(), active=True, heartbeat_timeout=TIMEOUT, heartbeat_period=PERIOD
        )
        self._timer: Timer | None = None

    def start(self) -> None:
        self._status.instance_id = str(uuid.uuid4())
        self._timer = steady_timer(self._node, PERIOD, self._beat)

    def stop(self) -> None:
        if self._timer is not None:
            self._node.destroy_timer(self._timer)
            self._timer = None

    def _beat(self) -> None:
        self._publisher.publish(self._status)
