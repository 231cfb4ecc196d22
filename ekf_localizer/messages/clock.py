"""Time as the stamps tell it: which of them to believe, and when the clock itself has jumped."""

from __future__ import annotations

import math
from typing import NamedTuple

IN_STEP = 1.5  # s; stamps that differ by more are not from one moment of one clock
LONGEST_PERIOD = 10.0  # s between two odometry messages that bear each other out
LONGEST_GAP = 3600.0  # s; a longer leap ahead is the clock being set, not a silence
NEAR_THE_START = 2.0  # s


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
