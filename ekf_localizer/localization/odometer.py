"""The recent odometry, integrated once, so that the travel between any two times costs the same."""

from __future__ import annotations

import math
from bisect import bisect_left
from operator import sub
from typing import NamedTuple

from ekf_localizer.models.arc import arc_between, follow_arc
from ekf_localizer.models.bicycle import Travel
from ekf_localizer.readings import Odometry

SMOOTHING_TIME = 0.05  # s
JITTER_TIME = 2.0  # s
SLACK = 3.0  # in standard deviations of the smoothed value
EARLIER = (0.6, 0.15)  # s ago
STAND_IN = 25.0  # jitters by which the earlier mean may differ from the present
LONGEST_PERIOD = 0.25  # s; a longer silence is a gap, in which the vehicle may have done anything
GAP_CHANGE_TIME = 2.0  # s in which the velocity may change by the most that it has ever been
GAP_YAW_RATE = 0.5  # rad/s, for a vehicle that has not yet turned

Totals = tuple[float, ...]
"""The raw pose with its yaw unwrapped, then the running sums of `Travel`'s other fields."""


class _Signal(NamedTuple):
    """Speed or yaw rate, with a steady version that noise alone does not move."""

    raw: float = 0.0
    smooth: float = 0.0
    steady: float = 0.0
    change: float = 0.0
    zigzag: float = 0.0
    """The mean of −change · next change: the variance of white noise, but not of motion."""
    jitter: float = 0.0
    top: float = 0.0

    def follow(self, raw: float, elapsed: float) -> _Signal:
        previous, smooth, steady, change, zigzag, _, top = self
        weight = elapsed / (elapsed + SMOOTHING_TIME)
        smooth += weight * (raw - smooth)
        zigzag += elapsed / (elapsed + JITTER_TIME) * (change * (previous - raw) - zigzag)
        jitter = math.sqrt(zigzag) if zigzag > 0 and raw else 0.0
        slack = SLACK * jitter * math.sqrt(weight / 2)
        steady = min(max(steady, smooth - slack), smooth + slack)
        return _Signal(raw, smooth, steady, raw - previous, zigzag, jitter, max(top, abs(smooth)))

    def nearest_to(self, earlier: float) -> float:
        slack = STAND_IN * self.jitter
        return min(max(earlier, self.steady - slack), self.steady + slack)


class _Entry(NamedTuple):
    odometry: Odometry
    speed: _Signal
    yaw_rate: _Signal
    totals: Totals
    unseen: tuple[float, float] = (0.0, 0.0)
    """After a gap, the variances of shift and turn for each second of it."""


class Odometer:
    def __init__(self) -> None:
        self.stamps: list[float] = []
        self._entries: list[_Entry] = []

    def add(self, odometry: Odometry) -> bool:
        """Take a reading in its place by stamp. Refuse a duplicate, or one before all others."""
        stamps, entries = self.stamps, self._entries
        if not stamps:
            _, speed, yaw_rate, _ = odometry
            signals = _Signal(speed, speed, speed), _Signal(yaw_rate, yaw_rate, yaw_rate)
            entries.append(_Entry(odometry, *signals, (0.0,) * len(Travel._fields)))
            stamps.append(odometry.stamp)
            return True
        place = bisect_left(stamps, odometry.stamp)
        if place == 0 or (place < len(stamps) and stamps[place] == odometry.stamp):
            return False
        stamps.insert(place, odometry.stamp)
        entries.insert(place, _extend(entries[place - 1], odometry))
        for later in range(place + 1, len(entries)):
            entries[later] = _extend(entries[later - 1], entries[later].odometry)
        return True

    def totals(self, time: float) -> Totals:
        """Return the totals at `time`. Beyond either end, the nearest reading holds."""
        entry = self._entry(time)
        return _carry(entry.totals, entry, time - entry.odometry.stamp)

    def steady_velocity(self, time: float) -> tuple[float, float]:
        """Return the speed and yaw rate at `time`, smoothed."""
        entry = self._entry(time)
        return entry.speed.steady, entry.yaw_rate.steady

    def independent_velocity(self, time: float) -> tuple[float, float]:
        """Return about the speed and yaw rate at `time`, with none of that moment's noise.

        A latency is learnt by comparing changes of velocity with the filter's corrections. Noise
        that is in both would pass for a latency, so an earlier mean stands in where it can.
        """
        start, end = self.totals(time - EARLIER[0]), self.totals(time - EARLIER[1])
        span, entry = EARLIER[0] - EARLIER[1], self._entry(time)
        speed, yaw_rate = (end[4] - start[4]) / span, (end[5] - start[5]) / span
        return entry.speed.nearest_to(speed), entry.yaw_rate.nearest_to(yaw_rate)

    def forget_before(self, time: float) -> None:
        count = max(bisect_left(self.stamps, time - EARLIER[0]) - 1, 0)
        del self.stamps[:count], self._entries[:count]

    def _entry(self, time: float) -> _Entry:
        return self._entries[bisect_left(self.stamps, time, 0, len(self.stamps) - 1)]


def travel_between(start: Totals, end: Totals) -> Travel:
    """Return the one arc that joins two totals, which must be less than a full turn apart."""
    return Travel(*arc_between(start[:3], end[:3]), *map(sub, end[3:], start[3:]))


def _extend(previous: _Entry, odometry: Odometry) -> _Entry:
    elapsed = odometry.stamp - previous.odometry.stamp
    speed = previous.speed.follow(odometry.speed, elapsed)
    yaw_rate = previous.yaw_rate.follow(odometry.yaw_rate, elapsed)
    unseen = 0.0, 0.0
    if elapsed > LONGEST_PERIOD and any(odometry[1:]):
        silence = elapsed - LONGEST_PERIOD
        share = min(silence / GAP_CHANGE_TIME, 1.0) * silence / 2
        shift, turn = speed.top * share, min(max(yaw_rate.top, GAP_YAW_RATE) * share, math.pi)
        unseen = shift**2 / elapsed, turn**2 / elapsed
    totals = _carry(previous.totals, (odometry, speed, yaw_rate, (), unseen), elapsed)
    return _Entry(odometry, speed, yaw_rate, totals, unseen)


def _carry(
    totals: Totals,
    entry: tuple[Odometry, _Signal, _Signal, Totals, tuple[float, float]],
    elapsed: float,
) -> Totals:
    """Return `totals` after `elapsed` seconds at the entry's velocity."""
    x, y, yaw, duration, steady_ahead, steady_turn, surge, swerve, unseen_shift, unseen_turn = (
        totals
    )
    (_, speed, yaw_rate, lateral_speed), speeds, yaw_rates, _, (shift_rate, turn_rate) = entry
    return (
        *follow_arc((x, y, yaw), speed * elapsed, lateral_speed * elapsed, yaw_rate * elapsed),
        duration + elapsed if speed or yaw_rate or lateral_speed else duration,
        steady_ahead + speeds.steady * elapsed,
        steady_turn + yaw_rates.steady * elapsed,
        surge + (speed - speeds.smooth) ** 2 * elapsed,
        swerve + (yaw_rate - yaw_rates.smooth) ** 2 * elapsed,
        unseen_shift + shift_rate * elapsed,
        unseen_turn + turn_rate * elapsed,
    )
