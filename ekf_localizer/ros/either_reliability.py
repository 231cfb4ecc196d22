"""Hearing a message that is sent only once, whatever its publisher's reliability.

A best-effort subscription loses what a publisher sends just as it appears, as `ros2 topic pub
--once` does, and a reliable one is deaf to best-effort publishers. So it takes one of each.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from rclpy.qos import QoSProfile

from ekf_localizer.messages.fields import Message
from ekf_localizer.ros.runtime import best_effort, reliable

Handler = Callable[[Message], None]


def either_reliability(handler: Handler) -> list[tuple[QoSProfile, Handler]]:
    """Return the two subscriptions to make. A message that comes through both is handled once."""
    awaited: tuple[bool, Message] | None = None

    def receive(is_reliable: bool, message: Message) -> None:
        nonlocal awaited
        if awaited == (is_reliable, message):
            awaited = None
        else:
            awaited = (not is_reliable, message)
            handler(message)

    return [(reliable(1), partial(receive, True)), (best_effort(1), partial(receive, False))]
