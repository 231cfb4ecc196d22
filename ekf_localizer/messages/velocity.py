"""The base frame's velocity, from whichever part of the odometry can be believed."""

from __future__ import annotations

import math

from ekf_localizer.geometry import Pose
from ekf_localizer.messages.findings import UnusableMessageError
from ekf_localizer.messages.limits import MAX_SPEED, MAX_YAW_RATE
from ekf_localizer.messages.odometry import Sample, carry, velocity_between
from ekf_localizer.messages.twist_habits import TwistTiming, TwistTrust
from ekf_localizer.readings import Odometry

# A change of velocity is a spike if it exceeds a step, plus an acceleration times the interval.
SPEED_STEP, ACCELERATION = 1.0, 20.0  # m/s, m/s²
YAW_RATE_STEP, YAW_ACCELERATION = 3.0, 30.0  # rad/s, rad/s²
SPEED_JITTER = 0.3  # Share of the speed: uneven stamps make a differenced speed uneven.

MOVING = 0.01  # m/s or rad/s
GAP = 0.3  # s; the twists at its ends say little of what happened within
UNSEEN_SPEED = 0.5  # m/s that the vehicle may have gained between two messages


class VelocitySource:
    """Takes the twist where it is sound, and the pose's increments where it is not."""

    def __init__(self) -> None:
        self.newest: Odometry | None = None
        self.pose = Pose()
        """The base in the odom frame, at the stamp of `newest`."""
        self.trust = TwistTrust()
        self._timing = TwistTiming()
        self._previous: Sample | None = None
        self._accepted: Odometry | None = None  # The last twist, or increment, that was no spike.
        self._spike: Odometry | None = None

    def read(self, sample: Sample) -> Odometry:
        """Return the mean velocity up to this sample, or raise `UnusableMessageError`."""
        twist, previous = sample.twist, self._previous
        if previous and twist.stamp <= previous.twist.stamp:
            return self._read_late(twist)
        self._previous = sample
        step = self._step(previous, sample) if previous else None
        before = self._accepted
        odometry = self._accepted = self._checked(step if step and self.trust.doubted else twist)
        if before and odometry is twist:
            odometry = self._mean(before, twist, step, sample.pose)
        elapsed = odometry.stamp - self.newest.stamp if self.newest else 0.0
        self.pose = sample.pose or carry(self.pose, odometry, elapsed)
        self.newest = odometry
        return odometry

    def _read_late(self, twist: Odometry) -> Odometry:
        if self.trust.doubted:
            raise UnusableMessageError(
                "odometry out of order",
                "Odometry came twice or out of order; the pose's increments already cover it. "
                "Check that only one node publishes it.",
            )
        self._checked(twist)
        if self._accepted and twist.stamp == self._accepted.stamp:
            self._accepted = twist  # Of two with one stamp, the second holds from then on.
        return twist

    def _step(self, previous: Sample, sample: Sample) -> Odometry | None:
        """Return the velocity by the two poses, and weigh the twist against it."""
        start, (twist, end) = previous.pose, sample
        if start is None:  # A driver that never fills in the pose is served by its twist.
            return None
        if end is None:
            raise UnusableMessageError(
                "invalid odometry pose",
                "An odometry pose is not finite, or has a zero quaternion. Check the driver.",
            )
        interval = twist.stamp - previous.twist.stamp
        step = velocity_between(start, end, twist.stamp, interval)
        just_stopped = not any(twist[1:]) and any(previous.twist[1:])
        if _is_moving(step) and not just_stopped:
            self.trust.vote(twist, step, (end.x - start.x) / interval, (end.y - start.y) / interval)
        if self.trust.doubted and self.newest:
            fastest = _fastest_after(self.newest)
            if _speed(step) > fastest > math.hypot(end.x, end.y) / interval:
                raise UnusableMessageError(
                    "odometry pose reset",
                    "The odometry's pose leapt to zero, and that step is left out. "
                    "If that was not meant, see whether its driver restarted.",
                )
        return step

    def _mean(
        self, before: Odometry, twist: Odometry, step: Odometry | None, end: Pose | None
    ) -> Odometry:
        if step and end and _is_moving(step):
            if twist.stamp - before.stamp > GAP and _bridges_gap(before, twist, step, end):
                return step
            self._timing.learn(before, twist, step)
        return self._timing.mean(before, twist)

    def _checked(self, odometry: Odometry) -> Odometry:
        """Refuse the impossible, and a sudden change until a second message repeats it."""
        _, speed, yaw_rate, lateral_speed = odometry
        possible = math.hypot(speed, lateral_speed) < MAX_SPEED and abs(yaw_rate) < MAX_YAW_RATE
        accepted, spike, self._spike = self._accepted, self._spike, None
        if possible and (
            not accepted or _follows(odometry, accepted) or (spike and _follows(odometry, spike))
        ):
            return odometry
        self._spike = odometry if possible else None
        raise UnusableMessageError(
            "odometry spike" if math.isfinite(speed + yaw_rate + lateral_speed) else "odometry NaN",
            f"Odometry gave {speed:.3g} m/s and {yaw_rate:.3g} rad/s, which the vehicle cannot "
            "have reached. One such message is harmless; with many, check the driver.",
        )


def _speed(odometry: Odometry) -> float:
    return math.hypot(odometry.speed, odometry.lateral_speed)


def _fastest_after(odometry: Odometry) -> float:
    return (1 + SPEED_JITTER) * _speed(odometry) + UNSEEN_SPEED


def _is_moving(step: Odometry) -> bool:
    return abs(step.speed) + abs(step.lateral_speed) + abs(step.yaw_rate) > MOVING


def _follows(odometry: Odometry, earlier: Odometry) -> bool:
    stamp, speed, yaw_rate, lateral_speed = earlier
    interval = abs(odometry.stamp - stamp)
    change = math.hypot(odometry.speed - speed, odometry.lateral_speed - lateral_speed)
    return (
        change < SPEED_STEP + SPEED_JITTER * abs(speed) + ACCELERATION * interval
        and abs(odometry.yaw_rate - yaw_rate) < YAW_RATE_STEP + YAW_ACCELERATION * interval
    )


def _bridges_gap(before: Odometry, after: Odometry, step: Odometry, end: Pose) -> bool:
    """Whether the pose's step over a gap is a drive, and not the driver starting anew at zero."""
    duration = after.stamp - before.stamp
    fastest = max(_fastest_after(before), _fastest_after(after))
    could_hide_a_turn = max(abs(before.yaw_rate), abs(after.yaw_rate)) * duration > math.pi
    return (
        _speed(step) < fastest < math.hypot(end.x, end.y) / duration
        and abs(step.yaw_rate) < MAX_YAW_RATE
        and not could_hide_a_turn
    )
