"""The recent odometry, integrated once, so that the travel between any two times costs the same."""

from __future__ import annotations

import math
from bisect import bisect_left
from dataclasses import dataclass
from itertools import repeat
from operator import add, mul, sub

from ekf_localizer.motion.arc import arc_between, follow_arc
from ekf_localizer.motion.bicycle import Travel, cornering_rate
from ekf_localizer.readings import Odometry

SMOOTHING_TIME = 0.05  # s
JITTER_TIME = 2.0  # s
FIRST_READINGS = 10
LEAST_JITTER = 1e-4
SLACK = 4.0  # in standard deviations of the smoothed value
EARLIER = (0.8, 0.25)  # s ago
STAND_IN = 3.0  # jitters, beyond which a difference is plain
LEAST_CHANGE = 1.5  # jitters; noise alone moves the steady value less
LONGEST_PERIOD = 0.25  # s; a longer silence is a gap, in which the vehicle may have done anything
GAP_CHANGE_TIME = 2.0  # s in which the velocity may change by the most that it has ever been
GAP_YAW_RATE = 0.5  # rad/s, for a vehicle that has not yet turned

Totals = tuple[float, ...]
"""The raw pose with its yaw unwrapped, then the running sums of `Travel`'s other fields."""
_STANDSTILL = (0.0,) * len(Travel._fields[3:])


@dataclass(slots=True)
class _Signal:
    """Speed or yaw rate, with a steady version that noise alone does not move."""

    raw: float = 0.0
    smooth: float = 0.0
    steady: float = 0.0
    change: float = 0.0
    jitter: float = 0.0
    """The standard deviation of the noise in one reading."""
    samples: int = 0
    top: float = 0.0

    def follow(self, raw: float, elapsed: float) -> _Signal:
        steady, jitter, samples = self.steady, self.jitter, self.samples
        weight = elapsed / (elapsed + SMOOTHING_TIME)
        smooth = self.smooth + weight * (raw - self.smooth)
        change, slack = raw - self.raw, 0.0
        if raw:
            # Second differences of white noise average twice its σ. Real steps are rare: clip them.
            samples += 1
            kink = abs(change - self.change) / 2
            kink = min(kink, 3 * jitter + LEAST_JITTER) if samples > FIRST_READINGS else kink
            jitter += max(1 / samples, elapsed / (elapsed + JITTER_TIME)) * (kink - jitter)
            slack = SLACK * jitter * math.sqrt(weight / 2)
        if abs(smooth) <= slack:
            steady = 0.0
        elif abs(steady - smooth) > slack:
            steady = smooth + math.copysign(slack, steady - smooth)
        return _Signal(raw, smooth, steady, change, jitter, samples, max(self.top, abs(smooth)))

    def trusted_change(self, present: float, earlier: float, share: float) -> float:
        """Return the `present` change if it is plain, else a `share` of an `earlier` one."""
        stand_in = share * earlier if abs(earlier) > LEAST_CHANGE * self.jitter else 0.0
        return stand_in if abs(present - stand_in) < STAND_IN * self.jitter else present


@dataclass(slots=True)
class _Entry:
    odometry: Odometry
    speed: _Signal
    yaw_rate: _Signal
    rates: Totals
    """How fast each of the running sums grew since the reading before."""
    totals: Totals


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
            entries.append(_Entry(odometry, *signals, _STANDSTILL, (0.0, 0.0, 0.0, *_STANDSTILL)))
            stamps.append(odometry.stamp)
            return True
        place = len(stamps) if odometry.stamp > stamps[-1] else bisect_left(stamps, odometry.stamp)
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
        if elapsed := time - entry.odometry.stamp:
            return _carry(entry.totals, entry.odometry, entry.rates, elapsed)
        return entry.totals

    def steady_velocity(self, time: float) -> tuple[float, float]:
        """Return the speed and yaw rate at `time`, smoothed."""
        entry = self._entry(time)
        return entry.speed.steady, entry.yaw_rate.steady

    def velocity_change(self, start: float, end: float) -> tuple[float, float]:
        """Return about how speed and yaw rate changed, with none of the noise between these times.

        A latency is learnt by comparing changes of velocity with the filter's corrections. Noise
        that is in both would pass for a latency, so an earlier change stands in unless the
        difference is plain.
        """
        first, last = self._entry(start), self._entry(end)
        speed, yaw_rate = last.speed, last.yaw_rate
        changes = speed.steady - first.speed.steady, yaw_rate.steady - first.yaw_rate.steady
        older, newer = self._entry(end - EARLIER[0]), self._entry(end - EARLIER[1])
        span = newer.odometry.stamp - older.odometry.stamp
        share = (end - start) / span if span else 0.0
        return (
            speed.trusted_change(changes[0], newer.speed.steady - older.speed.steady, share),
            yaw_rate.trusted_change(
                changes[1], newer.yaw_rate.steady - older.yaw_rate.steady, share
            ),
        )

    def forget_before(self, time: float) -> None:
        count = max(bisect_left(self.stamps, time - EARLIER[0]) - 1, 0)
        del self.stamps[:count], self._entries[:count]

    def _entry(self, time: float) -> _Entry:
        return self._entries[bisect_left(self.stamps, time, 0, len(self.stamps) - 1)]


def travel_between(start: Totals, end: Totals) -> Travel:
    """Return the one arc that joins two totals, which must be less than a full turn apart."""
    return Travel(*arc_between(start[:3], end[:3]), *map(sub, end[3:], start[3:]))


def _extend(previous: _Entry, odometry: Odometry) -> _Entry:
    stamp, speed, yaw_rate, lateral_speed = odometry
    elapsed = stamp - previous.odometry.stamp
    speeds = previous.speed.follow(speed, elapsed)
    yaw_rates = previous.yaw_rate.follow(yaw_rate, elapsed)
    rates: Totals = _STANDSTILL
    if speed or yaw_rate or lateral_speed:
        unseen = (0.0, 0.0) if elapsed <= LONGEST_PERIOD else _unseen(elapsed, speeds, yaw_rates)
        steady, turning = speeds.steady, yaw_rates.steady
        surge, swerve = (speed - speeds.smooth) ** 2, (yaw_rate - yaw_rates.smooth) ** 2
        rates = (1.0, steady, turning, cornering_rate(steady, turning), surge, swerve, *unseen)
    totals = _carry(previous.totals, odometry, rates, elapsed)
    return _Entry(odometry, speeds, yaw_rates, rates, totals)


def _unseen(gap: float, speeds: _Signal, yaw_rates: _Signal) -> tuple[float, float]:
    """Return the variances of shift and turn that each second of a gap adds."""
    silence = gap - LONGEST_PERIOD
    share = min(silence / GAP_CHANGE_TIME, 1.0) * silence / 2
    shift, turn = speeds.top * share, min(max(yaw_rates.top, GAP_YAW_RATE) * share, math.pi)
    return shift**2 / gap, turn**2 / gap


def _carry(totals: Totals, odometry: Odometry, rates: Totals, elapsed: float) -> Totals:
    _, speed, yaw_rate, lateral_speed = odometry
    pose = follow_arc(totals[:3], speed * elapsed, lateral_speed * elapsed, yaw_rate * elapsed)
    return (*pose, *map(add, totals[3:], map(mul, rates, repeat(elapsed))))
