"""The recent odometry, integrated once, so that the travel between any two times costs the same."""

from __future__ import annotations

import math
from bisect import bisect_left
from dataclasses import dataclass
from itertools import repeat
from operator import add, mul, sub

from ekf_localizer.geometry import arc_between, follow_arc
from ekf_localizer.motion.bicycle import Motion, Travel, cornering_rate
from ekf_localizer.readings import Odometry

SMOOTHING_TIME = 0.05  # s
JITTER_TIME = 2.0  # s
FIRST_READINGS = 10
LEAST_JITTER = 1e-4
SLACK = 3.0  # in standard deviations of the smoothed value
FAINT_SPEED, FAINT_YAW_RATE = 0.01, 0.02  # m/s and rad/s that a sensor's bias may show at rest
EARLIER = ((0.3, 0.1, 6.0), (0.65, 0.2, 1.5))
"""From and until so many seconds ago, and the change in those deviations that is then plain."""
STAND_IN = 4.0  # jitters, beyond which a difference is plain
LONGEST_PERIOD = 0.25  # s; a longer silence is a gap, in which the vehicle may have done anything
GAP_CHANGE_TIME = 2.0  # s in which the velocity may change by the most that it has ever been
GAP_YAW_RATE = 0.5  # rad/s, for a vehicle that has not yet turned
COUNTED_ERROR = 0.05  # of what was done in a gap, if the wheels went on counting

Totals = tuple[float, ...]
"""The raw pose with its yaw unwrapped, then the running sums of `Travel`'s other fields."""
_STANDSTILL = (0.0,) * len(Travel._fields[3:])


@dataclass(slots=True)
class _Signal:
    """One part of the velocity, with a steady version that noise alone does not move."""

    raw: float = 0.0
    smooth: float = 0.0
    smoother: float = 0.0
    steady: float = 0.0
    change: float = 0.0
    jitter: float = 0.0
    """The standard deviation of the noise in one reading."""
    spread: float = 0.0
    """That of the noise in `smooth`."""
    samples: int = 0
    top: float = 0.0

    def follow(self, raw: float, elapsed: float) -> _Signal:
        if not (raw or self.smooth):
            return self
        steady, jitter, samples = self.steady, self.jitter, self.samples
        weight = elapsed / (elapsed + SMOOTHING_TIME)
        smooth = self.smooth + weight * (raw - self.smooth)
        smoother = self.smoother + weight * (smooth - self.smoother)
        change, spread = raw - self.raw, 0.0
        if raw:
            # Second differences of white noise average twice its σ. Real steps are rare: clip them.
            samples += 1
            kink = abs(change - self.change) / 2
            kink = min(kink, 3 * jitter + LEAST_JITTER) if samples > FIRST_READINGS else kink
            jitter += max(1 / samples, elapsed / (elapsed + JITTER_TIME)) * (kink - jitter)
            spread = jitter * math.sqrt(weight / (2 - weight))
        slack = SLACK * spread
        if abs(smooth) <= slack:
            steady = 0.0
        elif abs(steady - smooth) > slack:
            steady = smooth + math.copysign(slack, steady - smooth)
        top = max(self.top, abs(smooth))
        return _Signal(raw, smooth, smoother, steady, change, jitter, spread, samples, top)

    @property
    def present(self) -> float:
        """The smoothed value, without the smoothing's lag."""
        return 2 * self.smooth - self.smoother if self.raw else 0.0

    def trusted_change(self, first: _Signal, seconds: float, earlier: list[_Span]) -> float:
        """Return the change since `first` if it is plain, else that at the latest plain slope."""
        if self.samples <= FIRST_READINGS:  # The noise is not known yet.
            return 0.0
        stand_in = 0.0
        for older, newer, span, plain in earlier:
            if abs(newer.steady - older.steady) > plain * self.spread:
                stand_in = (newer.smooth - older.smooth) * seconds / span
                break
        present = self.steady - first.steady
        return stand_in if abs(present - stand_in) < STAND_IN * self.jitter else present


_Span = tuple[_Signal, _Signal, float, float]
"""A signal at two times, the seconds between them, and the change that is plain over those."""


@dataclass(slots=True)
class _Entry:
    odometry: Odometry
    signals: tuple[_Signal, _Signal, _Signal]
    """Ahead, left and round."""
    rates: Totals
    """How fast each of the running sums grew since the reading before."""
    totals: Totals


class Odometer:
    def __init__(self) -> None:
        self.stamps: list[float] = []
        self._entries: list[_Entry] = []
        self.gyro: Odometer | None = None
        """The same for a gyro, once there is one."""

    def add(self, odometry: Odometry) -> bool:
        """Take a reading in its place by stamp. Refuse a duplicate, or one before all others."""
        stamps, entries = self.stamps, self._entries
        if not stamps:
            ahead, left, turn = (_Signal(rate, rate, rate, rate) for rate in odometry.velocity)
            totals = (0.0, 0.0, 0.0, *_STANDSTILL)
            rates = (
                (1.0, *odometry.velocity, *_STANDSTILL[4:])
                if any(odometry.velocity)
                else _STANDSTILL
            )
            entries.append(_Entry(odometry, (ahead, left, turn), rates, totals))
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
        """Return the totals at `time`. Beyond either end, the velocity there holds."""
        entry = self._entry(time)
        elapsed = time - entry.odometry.stamp
        if elapsed > 0:
            ahead, left, turn = entry.signals
            velocity = ahead.present, left.present, turn.present
            return _carry(entry.totals, velocity, entry.rates, elapsed)
        if elapsed < 0:
            return _carry(entry.totals, entry.odometry.velocity, entry.rates, elapsed)
        return entry.totals

    def travel(self, start: float, end: float) -> Travel:
        return travel_between(self.totals(start), self.totals(end))

    def steady_second(self, time: float) -> Travel:
        """Return a second's travel at the velocity of `time`, without its noise."""
        _, ahead, left, turn, cornering, *_ = self._entry(time).rates
        is_moving = any((ahead, left, turn))
        return Travel(ahead, left, turn, is_moving, ahead, left, turn, cornering)

    def velocity_change(self, start: float, end: float) -> list[float]:
        """Return about how the velocity changed, with none of the noise between these times.

        A latency is learnt by comparing changes of velocity with the filter's corrections. Noise
        that is in both would pass for a latency, so an earlier change stands in unless the
        difference is plain.
        """
        earlier: list[list[_Span]] = [[], [], []]
        for since, until, plain in EARLIER:
            older, newer = self._entry(end - since), self._entry(end - until)
            span = newer.odometry.stamp - older.odometry.stamp
            for spans, old, new in zip(earlier, older.signals, newer.signals, strict=True):
                spans.append((old, new, span, plain))
        parts = zip(self._entry(start).signals, self._entry(end).signals, earlier, strict=True)
        return [last.trusted_change(first, end - start, spans) for first, last, spans in parts]

    def silence_around(self, time: float) -> float:
        """Return the seconds between the readings before and after `time`."""
        place = bisect_left(self.stamps, time, 0, len(self.stamps) - 1)
        return self.stamps[place] - self.stamps[max(place - 1, 0)]

    def forget_before(self, time: float) -> None:
        count = max(bisect_left(self.stamps, time - EARLIER[-1][0]) - 1, 0)
        del self.stamps[:count], self._entries[:count]
        if self.gyro:
            self.gyro.forget_before(time - LONGEST_PERIOD)

    def _entry(self, time: float) -> _Entry:
        return self._entries[bisect_left(self.stamps, time, 0, len(self.stamps) - 1)]


def travel_between(start: Totals, end: Totals) -> Travel:
    """Return the one arc that joins two totals, which must be less than a full turn apart."""
    return Travel(*arc_between(start[:3], end[:3]), *map(sub, end[3:], start[3:]))


def _extend(previous: _Entry, odometry: Odometry) -> _Entry:
    elapsed, velocity = odometry.stamp - previous.odometry.stamp, odometry.velocity
    ahead, left, turn = previous.signals
    ahead = ahead.follow(velocity[0], elapsed)
    left = left.follow(velocity[1], elapsed)
    turn = turn.follow(velocity[2], elapsed)
    rates: Totals = _STANDSTILL
    if any(velocity):
        speed, yaw_rate = _plain(ahead, FAINT_SPEED), _plain(turn, FAINT_YAW_RATE)
        steady = speed, left.steady, yaw_rate, cornering_rate(speed, yaw_rate)
        sudden = (ahead.smooth - ahead.smoother) ** 2, (turn.smooth - turn.smoother) ** 2
        unseen = (0.0, 0.0)
        if elapsed > LONGEST_PERIOD:
            unseen = _unseen(elapsed, max(ahead.top, left.top), turn.top, odometry.is_counted)
        rates = (1.0, *steady, *sudden, *unseen)
    totals = _carry(previous.totals, velocity, rates, elapsed)
    return _Entry(odometry, (ahead, left, turn), rates, totals)


def _plain(rate: _Signal, faint: float) -> float:
    """A rate that bias and noise could explain says nothing about a scale."""
    return rate.steady if abs(rate.steady) > faint + SLACK * rate.spread else 0.0


def _unseen(gap: float, speed: float, yaw_rate: float, is_counted: bool) -> tuple[float, float]:
    """Return the variances of shift and turn that each second of a gap adds, at these top rates."""
    silence = gap - LONGEST_PERIOD
    seconds = min(silence / GAP_CHANGE_TIME, 1.0) * silence / 2
    shift, turn = speed * seconds, min(max(yaw_rate, GAP_YAW_RATE) * seconds, math.pi)
    share = COUNTED_ERROR if is_counted else 1.0
    return (share * shift) ** 2 / gap, (share * turn) ** 2 / gap


def _carry(totals: Totals, velocity: Motion, rates: Totals, elapsed: float) -> Totals:
    ahead, left, turn = velocity
    pose = follow_arc(totals[:3], ahead * elapsed, left * elapsed, turn * elapsed)
    return (*pose, *map(add, totals[3:], map(mul, rates, repeat(elapsed))))
