"""An active node's work: from each subscription, through the pipeline, to the outputs."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Generic, TypeVar

from builtin_interfaces.msg import Time
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.subscription import Subscription
from sensor_msgs.msg import Imu, LaserScan, PointCloud2
from tf2_msgs.msg import TFMessage

from ekf_localizer.localization.results import Estimate, State
from ekf_localizer.messages import cdr
from ekf_localizer.messages.fields import Link, Message, stamp_of
from ekf_localizer.messages.findings import Finding
from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.ros.health import ODOMETRY_SILENT, Health
from ekf_localizer.ros.outputs import Outputs
from ekf_localizer.ros.runtime import (
    NO_SUBSCRIPTION_EVENTS,
    best_effort,
    latched,
    reliable,
    steady_timer,
)

REPORT_PERIOD = 1.0  # s
STAMPS_KEPT = 1_000  # More scans than can be waiting for their odometry.
OVERLOAD = Finding(
    "overload",
    "Scans come faster than they can be applied, so the oldest are dropped. Lower the lidar's "
    "rate, or give the node more CPU.",
)
UNREADABLE = Finding(
    "unreadable message",
    "A message of the odometry, a sensor or /tf is not plain CDR of its type. Check the bridge "
    "that sends it.",
)

LONGEST_WAIT = 0.2  # s
LONGEST_LEAD = 0.25  # s of odometry that may overtake a scan, however fast a bag is played
TURN = 0.02  # s of scans before the other inputs are read again

Item = TypeVar("Item")

Handler = Callable[[Message], None]
Decoder = Callable[[bytes], Message]


class Session:
    """Lasts from an activation to the next deactivation."""

    def __init__(self, node: Node, pipeline: Pipeline, outputs: Outputs) -> None:
        self.received = 0
        """How many messages have been read."""
        self._is_open = True  # The executor still calls what it had queued before `close`.
        self._node = node
        self._pipeline = pipeline
        self._outputs = outputs
        self._scans = ScanQueue[tuple[Handler, Message, float]](time.monotonic, self._on_overload)
        self._scan_stamps: dict[float, Message] = {}  # Seconds in a float lack the last digits.
        self._odometry_stamp: Time | Link = Time()
        self._hears_odometry = False
        self._tf_filter = TfFilter(pipeline)
        self._health = Health(node, pipeline, outputs.diagnostics)
        self._report()
        self._timer = steady_timer(node, REPORT_PERIOD, self._report)
        parameters = pipeline.parameters
        on_scan = partial(self._queue, cdr.decode_scan, pipeline.on_scan)
        on_cloud = partial(self._queue, cdr.decode_cloud, pipeline.on_observations)
        self._subscriptions = [
            self._subscribe(TFMessage, "/tf_static", self._on_static_tf, latched(100), raw=False),
            self._subscribe(TFMessage, "/tf", self._on_tf, best_effort(200)),
            *(
                self._subscribe(LaserScan, topic, on_scan, best_effort(50))
                for topic in parameters.scan_topics
            ),
            self._subscribe(PointCloud2, "landmark_observations", on_cloud, best_effort(50)),
            *(
                self._subscribe(PoseWithCovarianceStamped, "initialpose", handler, qos, raw=False)
                for qos, handler in either_reliability(self._on_initial_pose)
            ),
            *(
                self._subscribe(kind, topic, handler, best_effort(200))
                for kind, topic, handler in (
                    (Odometry, parameters.odom_topic, self._on_odometry),
                    (Imu, parameters.imu_topic, self._on_imu),
                )
                if topic
            ),
        ]

    def _subscribe(
        self, kind: type, topic: str, handler: Handler, qos: QoSProfile, raw: bool = True
    ) -> Subscription:
        def receive(message: Message) -> None:
            if self._is_open:
                self.received += 1
                handler(message)

        return self._node.create_subscription(
            kind, topic, receive, qos, event_callbacks=NO_SUBSCRIPTION_EVENTS, raw=raw
        )

    def are_scans_behind(self) -> bool:
        """Whether odometry has overtaken the oldest waiting scan by so much that it has to wait."""
        oldest = self._scans.oldest()
        return oldest is not None and self._odometry_time() > oldest[2] + LONGEST_LEAD

    def _odometry_time(self) -> float:
        return self._pipeline.intake.clock.odometry_stamp

    def close(self) -> None:
        self._is_open = False
        self._node.destroy_timer(self._timer)
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)
        self._outputs.send_state(State.WAITING)

    def apply_scans(self) -> bool:
        """Give the waiting scans one turn. Return whether there were any."""
        if not self._scans:
            return False
        for apply, message, _ in self._scans.take_turn():
            self._scan_stamps[stamp_of(message)] = message.header.stamp
            if len(self._scan_stamps) > STAMPS_KEPT:
                del self._scan_stamps[next(iter(self._scan_stamps))]
            apply(message)
            self._send_news()
        return True

    def _on_odometry(self, serialized: bytes) -> None:
        if message := self._decode(cdr.decode_odometry, serialized):
            self._advance(self._pipeline.on_odometry, message)

    def _advance(self, handle: Callable[[Message], Estimate | None], message: Message) -> None:
        """Handle a message that may hold odometry, and send what is then due."""
        intake = self._pipeline.intake
        before = intake.odometry.newest
        estimate = handle(message)
        newest, link = intake.odometry.newest, intake.odometry_link
        if newest is None or newest is before or link is None:
            return
        if newest.stamp == link.stamp:
            self._odometry_stamp, self._hears_odometry = link, True
            self._outputs.send_odometry(link, estimate)
        self._send_news()

    def _on_imu(self, serialized: bytes) -> None:
        if message := self._decode(cdr.decode_imu, serialized):
            self._pipeline.on_imu(message)

    def _queue(self, decode: Decoder, apply: Handler, serialized: bytes) -> None:
        if message := self._decode(decode, serialized):
            self._scans.put((apply, message, self._odometry_time()))

    def _on_overload(self) -> None:
        self._pipeline.intake.drop(OVERLOAD)

    def _on_tf(self, serialized: bytes) -> None:
        if not self._tf_filter.passes(serialized):
            return
        if message := self._decode(cdr.decode_transforms, serialized):
            self._advance(self._pipeline.on_tf, message)

    def _decode(self, decode: Decoder, serialized: bytes) -> Message | None:
        try:
            return decode(serialized)
        except cdr.MALFORMED:
            self._pipeline.intake.drop(UNREADABLE)
            return None

    def _on_static_tf(self, message: TFMessage) -> None:
        self._pipeline.on_tf(message, static=True)

    def _on_initial_pose(self, message: PoseWithCovarianceStamped) -> None:
        take_initial_pose(self._node, self._pipeline, message)
        self._send_news()

    def _send_news(self) -> None:
        for result in self._pipeline.take_results():
            if stamp := self._scan_stamps.get(result.observations.stamp):
                self._outputs.send_result(stamp, result)
        self._outputs.send_state(self._state())

    def _state(self) -> State:
        """The localizer has no clock, so it cannot know that its odometry has stopped."""
        return self._pipeline.localizer.state if self._hears_odometry else State.WAITING

    def _report(self) -> None:
        if not self._is_open:
            return
        report = self._health.examine()
        if any(finding.cause == ODOMETRY_SILENT for finding in report.findings):
            self._hears_odometry = False
        self._send_news()
        report.values["state"] = self._state().value
        self._health.announce(report, self._odometry_stamp)
        self._outputs.send_map()
        self._tf_filter.refresh()


def take_initial_pose(node: Node, pipeline: Pipeline, message: PoseWithCovarianceStamped) -> None:
    if pipeline.on_initial_pose(message):
        position = message.pose.pose.position
        node.get_logger().info(f"Initial pose at ({position.x:.2f}, {position.y:.2f})")


class ScanQueue(Generic[Item]):
    """Scans that wait their turn, so that odometry never queues up behind them.

    Past the node's capacity the oldest are dropped, which keeps the delay from growing.
    """

    def __init__(self, clock: Callable[[], float], on_drop: Callable[[], None]) -> None:
        self._clock = clock
        self._on_drop = on_drop
        self._waiting: deque[tuple[float, Item]] = deque()

    def __len__(self) -> int:
        return len(self._waiting)

    def put(self, item: Item) -> None:
        self._waiting.append((self._clock(), item))

    def oldest(self) -> Item | None:
        return self._waiting[0][1] if self._waiting else None

    def take_turn(self) -> Iterator[Item]:
        """Yield the oldest scans that are still fresh, for one turn. The newest is always kept."""
        now = start = self._clock()
        while self._waiting and now - start < TURN:
            arrival, item = self._waiting.popleft()
            if self._waiting and now - arrival > LONGEST_WAIT:
                self._on_drop()
            else:
                yield item
                now = self._clock()


class TfFilter:
    """Tells from its bytes whether a /tf message concerns us, as unpacking is the main cost.

    Lets everything through until the base and every sensor are joined to the odom frame.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._links: list[tuple[bytes, bytes]] = []
        self._sensors: list[str] = []

    def refresh(self) -> None:
        """Look up which links are in use now."""
        self._sensors = self._pipeline.intake.sensor_frames
        self._links = [
            (f"{parent}\0".encode(), f"{child}\0".encode())
            for parent, child in self._pipeline.wanted_links() or ()
            if child != self._pipeline.odom_frame  # That is our own, come back.
        ]

    def passes(self, serialized: bytes) -> bool:
        if not self._links or self._pipeline.intake.sensor_frames != self._sensors:
            return True
        return any(child in serialized and parent in serialized for parent, child in self._links)


def either_reliability(handler: Handler) -> list[tuple[QoSProfile, Handler]]:
    """Return the two subscriptions to make. A message that comes through both is handled once.

    A best-effort subscription loses what a publisher sends just as it appears, as `ros2 topic pub
    --once` does, and a reliable one is deaf to best-effort publishers.
    """
    awaited: tuple[bool, Message] | None = None

    def receive(is_reliable: bool, message: Message) -> None:
        nonlocal awaited
        if awaited == (is_reliable, message):
            awaited = None
        else:
            awaited = (not is_reliable, message)
            handler(message)

    return [(reliable(1), partial(receive, True)), (best_effort(1), partial(receive, False))]
