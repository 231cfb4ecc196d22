"""Scans that wait their turn, so that odometry never queues up behind them."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

LONGEST_WAIT = 0.2  # s
TURN = 0.02  # s of scans before the other inputs are read again

Item = TypeVar("Item")


class ScanQueue(Generic[Item]):
    """Past the node's capacity the oldest are dropped, which keeps the delay from growing."""

    def __init__(self, clock: Callable[[], float], on_drop: Callable[[], None]) -> None:
        self._clock = clock
        self._on_drop = on_drop
        self._waiting: deque[tuple[float, Item]] = deque()

    def __len__(self) -> int:
        return len(self._waiting)

    def put(self, item: Item) -> None:
        self._waiting.append((self._clock(), item))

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
