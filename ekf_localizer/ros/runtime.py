"""Starting rclpy, and the parts of it that differ between distributions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rclpy import utilities
from rclpy.clock import Clock, ClockType
from rclpy.executors import Executor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.timer import Timer

from ekf_localizer.errors import InputError

try:
    from rclpy.event_handler import PublisherEventCallbacks, SubscriptionEventCallbacks
    from rclpy.experimental import EventsExecutor as CheapestExecutor
except ImportError:  # Humble, and early releases of Jazzy
    from rclpy.executors import SingleThreadedExecutor as CheapestExecutor
    from rclpy.qos_event import PublisherEventCallbacks, SubscriptionEventCallbacks

# Destroying an entity that has QoS event callbacks can crash the EventsExecutor.
NO_PUBLISHER_EVENTS = PublisherEventCallbacks(use_default_callbacks=False)
NO_SUBSCRIPTION_EVENTS = SubscriptionEventCallbacks(use_default_callbacks=False)
SIGNAL_CHECK_PERIOD = 0.1  # s
STEADY_CLOCK = Clock(clock_type=ClockType.STEADY_TIME)


def reliable(depth: int) -> QoSProfile:
    return QoSProfile(depth=depth)


def best_effort(depth: int) -> QoSProfile:
    """As a subscription's profile, this takes from publishers of either reliability."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


def latched(depth: int = 1) -> QoSProfile:
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def steady_timer(node: Node, period: float, callback: Callable[[], None]) -> Timer:
    """Return a timer that runs also while simulated time stands still."""
    return node.create_timer(period, callback, clock=STEADY_CLOCK)


@contextmanager
def ros_executor(arguments: list[str] | None = None) -> Iterator[Executor]:
    """Start ROS for this process, leaving signals to the caller. Use `spin_once`, not `spin`.

    `rclpy.shutdown` would restore the default handlers for a moment, in which a signal kills.
    """
    try:
        utilities.get_default_context().init(arguments)
    except RuntimeError as error:
        reason = str(error).partition(", at ")[0]  # What follows is a place in rcl's source.
        raise InputError(f"{reason}. Check the ROS arguments and the parameter file.") from error
    executor = CheapestExecutor()
    try:
        yield executor
    finally:
        nodes = list(executor.get_nodes())
        executor.shutdown()
        for node in nodes:
            node.destroy_node()
        utilities.shutdown()
