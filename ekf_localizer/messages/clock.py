"""Time as the stamps tell it: each input's rate, which stamps to believe, and the clock's jumps."""

from __future__ import annotations

import math
from collections import deque
from statistics import median_low
from typing import NamedTuple

from ekf_localizer.messages.findings import UnusableMessageError

IN_STEP = 1.5  # s; stamps that differ by more are not from one moment of one clock
LONGEST_PERIOD = 10.0  # s between two odometry messages that bear each other out
LONGEST_GAP = 3600.0  # s; a longer leap ahead is the clock being set, not a silence
NEAR_THE_START = 2.0  # s

RATE_WINDOW = 1.0  # s
RECENT = 25  # intervals
LONGEST_INTERVAL = 60.0  # s; beyond it, the stamps have jumped
LARGEST_OFFSET = 1.0  # s; as far as the localizer waits for a reading, or goes back for one
PERSISTENT = 3  # messages in a row


class ClockJump(NamedTuple):
    """The stamps that follow cannot be compared with those before."""

    seconds: float
    restarted: bool
    """Time is back at its start: a bag has looped, or a simulator was reset."""


class Clock:
    """Odometry sets the time. A stamp far from it counts only once the next one bears it out."""

    def __init__(self) -> None:
        self.odometry_stamp = -math.inf
        """The newest that was believed."""
        self._first = math.inf
        self._now = -math.inf  # Sensors keep this going while odometry is silent.

    @property
    def elapsed(self) -> float:
        """Seconds of odometry since the start or the last restart; -inf before any."""
        return self.odometry_stamp - self._first

    def in_step(self, stamp: float) -> bool:
        return self.odometry_stamp - IN_STEP <= stamp <= self._now + IN_STEP

    def admit_odometry(self, stamp: float) -> bool:
        """Move on to `stamp` if it is in step."""
        if self._first == math.inf:
            self._first = self._now = stamp
        if not self.admit(stamp):
            return False
        if stamp > self.odometry_stamp:
            self.odometry_stamp = stamp
        return True

    def admit(self, stamp: float) -> bool:
        """Take note of a sensor's `stamp` if it is in step."""
        if not self.in_step(stamp):
            return False
        if stamp > self._now:
            self._now = stamp
        return True

    def leap(self, stamp: float, next_stamp: float) -> ClockJump | None:
        """Move to a stamp that the next one has borne out. A mere gap is no jump."""
        seconds = stamp - self.odometry_stamp
        self.odometry_stamp = self._now = next_stamp
        if 0 < seconds < LONGEST_GAP:
            return None
        restarted = stamp < self._first + NEAR_THE_START
        self._first = stamp if restarted else self._first
        return ClockJump(seconds, restarted)


def bears_out(stamp: float, doubted: float) -> bool:
    """Whether an odometry stamp goes on from the doubted one before it."""
    return 0 < stamp - doubted < LONGEST_PERIOD


class Stream:
    """The odometry, or the messages of one sensor."""

    def __init__(self, name: str, max_rate: int) -> None:
        self.name = name
        self.count = 0
        self.stamp = math.nan
        """Of the message that came last."""
        self._intervals: deque[float] = deque(maxlen=RECENT)
        self._max_rate = max_rate
        self._window_start = -math.inf
        self._window_count = 0
        self._offset = 0.0
        self._times_offset = 0
        self._odometry_count = 0

    def add(self, stamp: float) -> None:
        """Count a message, and refuse it if it has no stamp or is one too many."""
        self.count += 1
        if stamp <= 0:
            raise UnusableMessageError(
                "zero stamp",
                f"A message from '{self.name}' is stamped 0. Have its driver fill in header.stamp; "
                "in simulation, check that it gets /clock.",
            )
        if 0 < stamp - self.stamp < LONGEST_INTERVAL:
            self._intervals.append(stamp - self.stamp)
        self.stamp = stamp
        self._window_count += 1
        if abs(stamp - self._window_start) >= RATE_WINDOW:
            self._window_start, self._window_count = stamp, 0
        if self._window_count > self._max_rate:
            raise UnusableMessageError(
                "rate too high",
                f"'{self.name}' sends over {self._max_rate:,} messages for each second of its "
                "stamps; the rest are dropped. Lower its rate, and check that its stamps advance.",
            )

    @property
    def rate(self) -> float:
        """Recent messages for each second of their stamps; 0 until there are two."""
        return len(self._intervals) / sum(self._intervals) if self._intervals else 0.0

    @property
    def period(self) -> float:
        """The median of the recent intervals, which a gap does not sway; 0 until there is one."""
        return median_low(self._intervals) if self._intervals else 0.0

    def compare(self, odometry: Stream) -> None:
        """Compare the last stamp with the odometry's, unless that has fallen silent."""
        if odometry.count > self._odometry_count:
            self._odometry_count = odometry.count
            self._offset = self.stamp - odometry.stamp
            self._times_offset = self._times_offset + 1 if abs(self._offset) > LARGEST_OFFSET else 0

    @property
    def clock_offset(self) -> float | None:
        """How far its stamps are ahead of the odometry's, if that is lastingly too far."""
        return self._offset if self._times_offset >= PERSISTENT else None
