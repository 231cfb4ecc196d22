"""The recent odometry, integrated once, so that any span of it costs the same. Compiled."""

import math

from ekf_localizer.arcs import arc_between, arc_end, scaled
from ekf_localizer.arrays import Motion
from ekf_localizer.motion.bicycle import STILL, Travel, cornering_rate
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

Totals = Travel
"""All travel since the start: its `motion` is the raw pose, with the yaw unwrapped."""


class _Signal:
    """One part of the velocity, with a steady version that noise alone does not move."""

    def __init__(self, rate: float) -> None:
        self.raw = self.smooth = self.smoother = self.steady = rate
        self.change = self.top = self.samples = 0.0
        self.jitter = self.spread = 0.0
        """The standard deviations of the noise in one reading, and in `smooth`."""

    def follow(self, raw: float, elapsed: float) -> "_Signal":
        if not (raw or self.smooth):
            return self
        new, weight = _Signal.__new__(_Signal), elapsed / (elapsed + SMOOTHING_TIME)
        new.raw, new.change, new.samples = raw, raw - self.raw, self.samples + (raw != 0)
        new.smooth = smooth = self.smooth + weight * (raw - self.smooth)
        new.smoother = self.smoother + weight * (smooth - self.smoother)
        new.jitter, new.spread, new.top = self.jitter, 0.0, max(self.top, abs(smooth))
        if raw:
            # Second differences of white noise average twice its σ. Real steps are rare: clip them.
            kink = abs(new.change - self.change) / 2
            if new.samples > FIRST_READINGS:
                kink = min(kink, 3 * self.jitter + LEAST_JITTER)
            share = max(1 / new.samples, elapsed / (elapsed + JITTER_TIME))
            new.jitter += share * (kink - self.jitter)
            new.spread = new.jitter * math.sqrt(weight / (2 - weight))
        slack = SLACK * new.spread
        new.steady = min(max(self.steady, smooth - slack), smooth + slack)
        if abs(smooth) <= slack:
            new.steady = 0.0
        return new

    def present(self) -> float:
        """The smoothed value, without the smoothing's lag."""
        return 2 * self.smooth - self.smoother if self.raw else 0.0

    def plain(self, faint: float) -> float:
        """A rate that bias and noise could explain says nothing about a scale."""
        return self.steady if abs(self.steady) > faint + SLACK * self.spread else 0.0


class _Entry:
    """One reading. Its `rates` are how fast the `totals` grew since the one before."""

    def __init__(self, odometry: Odometry, previous: "_Entry | None") -> None:
        self.odometry, self.stamp = odometry, odometry.stamp
        self.rates = Travel(odometry.velocity, 0.0, STILL)
        speed, sideways, yaw_rate = self.rates.motion
        self.rates.duration = 1.0 if speed or sideways or yaw_rate else 0.0
        if previous is None:
            self.ahead, self.left, self.turn = _Signal(speed), _Signal(sideways), _Signal(yaw_rate)
            self.totals, self.rates.steady = Travel(STILL, 0.0, STILL), self.rates.motion
        else:
            self._follow(previous)

    def _follow(self, previous: "_Entry") -> None:
        rates = self.rates
        speed, sideways, yaw_rate = rates.motion
        elapsed = self.stamp - previous.stamp
        self.ahead = previous.ahead.follow(speed, elapsed)
        self.left = previous.left.follow(sideways, elapsed)
        self.turn = previous.turn.follow(yaw_rate, elapsed)
        if rates.duration:
            speed, yaw_rate = self.ahead.plain(FAINT_SPEED), self.turn.plain(FAINT_YAW_RATE)
            rates.steady = speed, self.left.steady, yaw_rate
            rates.cornering = cornering_rate(speed, yaw_rate)
            rates.surge = (self.ahead.smooth - self.ahead.smoother) ** 2
            rates.swerve = (self.turn.smooth - self.turn.smoother) ** 2
            if elapsed > LONGEST_PERIOD:
                self._allow_for_gap(elapsed)
        self.totals = _carry(previous.totals, rates.motion, rates, elapsed)

    def signal(self, axis: int) -> _Signal:
        return self.ahead if axis == 0 else self.left if axis == 1 else self.turn

    def _allow_for_gap(self, gap: float) -> None:
        """Note the variances of shift and turn that each second of it adds, at the top rates."""
        silence = gap - LONGEST_PERIOD
        seconds = min(silence / GAP_CHANGE_TIME, 1.0) * silence / 2
        shift = max(self.ahead.top, self.left.top) * seconds
        turn = min(max(self.turn.top, GAP_YAW_RATE) * seconds, math.pi)
        share = COUNTED_ERROR if self.odometry.is_counted else 1.0
        self.rates.unseen_shift = (share * shift) ** 2 / gap
        self.rates.unseen_turn = (share * turn) ** 2 / gap


class Odometer:
    def __init__(self) -> None:
        self.stamps: list[float] = []
        self._entries: list[_Entry] = []
        self.gyro: Odometer | None = None
        """The same for a gyro, once there is one."""

    def add(self, odometry: Odometry) -> bool:
        """Take a reading in its place by stamp. Refuse a duplicate, or one before all others."""
        stamps, entries, stamp = self.stamps, self._entries, odometry.stamp
        place = len(stamps)
        if place and stamp <= stamps[place - 1]:
            place = self._place(stamp)
            if place == 0 or stamps[place] == stamp:
                return False
        stamps.insert(place, stamp)
        entries.insert(place, _Entry(odometry, entries[place - 1] if place else None))
        for later in range(place + 1, len(entries)):
            entries[later] = _Entry(entries[later].odometry, entries[later - 1])
        return True

    def totals(self, time: float) -> Travel:
        """Return the `Totals` at `time`. Beyond either end, the velocity there holds."""
        entry = self._entry(time)
        elapsed, velocity = time - entry.stamp, entry.rates.motion
        if elapsed > 0:
            velocity = entry.ahead.present(), entry.left.present(), entry.turn.present()
        return _carry(entry.totals, velocity, entry.rates, elapsed) if elapsed else entry.totals

    def travel(self, start: float, end: float) -> Travel:
        return travel_between(self.totals(start), self.totals(end))

    def steady_second(self, time: float) -> Travel:
        """Return a second's travel at the velocity of `time`, without its noise."""
        rates = self._entry(time).rates
        second = rates.plus(rates, 0.0)
        ahead, left, turn = rates.steady
        second.motion = rates.steady
        second.duration = 1.0 if ahead or left or turn else 0.0
        return second

    def velocity_change(self, start: float, end: float, axis: int) -> float:
        """Return about how one part of the velocity changed, with none of the noise meanwhile.

        A latency is learnt by comparing changes of velocity with the filter's corrections. Noise
        that is in both would pass for a latency, so an earlier change stands in unless the
        difference is plain.
        """
        last = self._entry(end).signal(axis)
        if last.samples <= FIRST_READINGS:  # The noise is not known yet.
            return 0.0
        stand_in = 0.0
        for since, until, plain in EARLIER:
            older, newer = self._entry(end - since), self._entry(end - until)
            old, new = older.signal(axis), newer.signal(axis)
            if abs(new.steady - old.steady) > plain * last.spread:
                stand_in = (new.smooth - old.smooth) * (end - start) / (newer.stamp - older.stamp)
                break
        present = last.steady - self._entry(start).signal(axis).steady
        return stand_in if abs(present - stand_in) < STAND_IN * last.jitter else present

    def newest(self) -> float:
        return self.stamps[len(self.stamps) - 1]

    def silence_around(self, time: float) -> float:
        """Return the seconds between the readings before and after `time`."""
        place = self._place(time)
        return self.stamps[place] - self.stamps[max(place - 1, 0)]

    def forget_before(self, time: float) -> None:
        count = max(self._place(time - EARLIER[1][0]) - 1, 0)
        del self.stamps[:count], self._entries[:count]
        if self.gyro:
            self.gyro.forget_before(time - LONGEST_PERIOD)

    def _place(self, time: float) -> int:
        """Return that of the first reading at or after `time`, or else of the last."""
        low, high = 0, len(self._entries) - 1
        while low < high:  # `bisect` would box and compare Python floats.
            middle = (low + high) // 2
            entry = self._entries[middle]
            low, high = (middle + 1, high) if entry.stamp < time else (low, middle)
        return low

    def _entry(self, time: float) -> _Entry:
        return self._entries[self._place(time)]


def travel_between(start: Travel, end: Travel) -> Travel:
    """Return the one arc that joins two `Totals`, which must be less than a full turn apart."""
    travel = end.plus(start, -1.0)
    travel.motion = arc_between(start.motion, end.motion)
    return travel


def _carry(totals: Travel, velocity: Motion, rates: Travel, elapsed: float) -> Travel:
    carried = totals.plus(rates, elapsed)
    carried.motion = arc_end(totals.motion, scaled(velocity, elapsed))
    return carried
