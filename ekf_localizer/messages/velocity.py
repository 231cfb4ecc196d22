"""The base frame's velocity: from the steps of the odometry's pose, or else from its twist.

Drivers integrate the pose from the encoders, and smooth, delay or botch the twist.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterator
from statistics import median

from ekf_localizer.geometry import Pose
from ekf_localizer.messages.findings import Finding, UnusableMessageError
from ekf_localizer.messages.limits import MAX_SPEED, MAX_YAW_RATE
from ekf_localizer.messages.odometry import Sample, carry, velocity_between
from ekf_localizer.motion.odometer import LONGEST_PERIOD
from ekf_localizer.readings import Odometry

# A change of velocity is a spike if it exceeds a step, plus an acceleration times the interval.
SPEED_STEP, ACCELERATION = 1.0, 20.0  # m/s, m/s²
YAW_RATE_STEP, YAW_ACCELERATION = 3.0, 30.0  # rad/s, rad/s²
STAMP_JITTER = 0.05  # s by which a pose may be older or newer than its stamp
UNSEEN_SPEED = 0.5  # m/s beyond its top speed at which a vehicle may have driven in a gap
AT_THE_ORIGIN = 1e-3  # m

CHECK_TIME = 0.5  # s over which twist and pose are compared, so that their timing does not matter
LEAST_MOTION = 0.01  # m or rad in that time
FEWEST_CHECKS, MOST_CHECKS = 4, 15
LARGEST_RATIO = 1.3

POSE_JUMP = Finding(
    "odometry pose jump",
    "The odometry's pose jumped, and that step is left out. If that was not meant, see whether its "
    "driver restarted.",
)


class VelocitySource:
    def __init__(self, report: Callable[[Finding], None]) -> None:
        self._report = report
        self.newest: Odometry | None = None
        self.pose = Pose()
        """The base in the odom frame, at the stamp of `newest`."""
        self.twist_check = TwistCheck()
        self._previous: Sample | None = None
        self._has_moved = self._has_turned = False
        self._was_invalid = False
        self._spike: Odometry | None = None
        self._top_speed = 0.0

    def read(self, sample: Sample) -> Odometry:
        """Return the mean velocity up to this sample, or raise `UnusableMessageError`."""
        twist, previous = sample.twist, self._previous
        if previous and twist.stamp <= previous.twist.stamp:
            return self._read_late(twist)
        self._require_pose(sample)
        self._previous = sample
        step = self._step(previous, sample) if previous else None
        odometry = self._from_twist(twist) if step is None else step
        elapsed = odometry.stamp - self.newest.stamp if self.newest else 0.0
        self.pose = sample.pose or carry(self.pose, odometry, elapsed)
        self.newest = odometry
        return odometry

    def _read_late(self, twist: Odometry) -> Odometry:
        if self.newest and twist.stamp == self.newest.stamp:
            return self.newest
        if self._has_moved or self._has_turned:
            raise UnusableMessageError(
                "odometry out of order",
                "Odometry came out of order; the pose's increments already cover it. "
                "Check that only one node publishes it.",
            )
        return self._from_twist(twist)

    def _require_pose(self, sample: Sample) -> None:
        """Skip one message without a pose, which the next makes up for. After more, use twists."""
        was_invalid, self._was_invalid = self._was_invalid, sample.pose is None
        if self._was_invalid and not was_invalid and self._has_moved:
            raise UnusableMessageError(
                "invalid odometry pose",
                "An odometry pose is not finite, or has a zero quaternion. Check the driver.",
            )

    def _step(self, previous: Sample, sample: Sample) -> Odometry | None:
        """Return the velocity by the two poses, if the driver fills them in."""
        start, (twist, end) = previous.pose, sample
        if start is None or end is None:
            return None
        self._has_moved |= start[:2] != end[:2]
        self._has_turned |= start.yaw != end.yaw
        claims_to_move = abs(twist.speed) + abs(twist.lateral_speed) > 0
        if claims_to_move > self._has_moved or (abs(twist.yaw_rate) > 0) > self._has_turned:
            return None
        interval = twist.stamp - previous.twist.stamp
        step = velocity_between(start, end, twist.stamp, interval)
        if self._is_restart(step, end, interval) or self._is_spike(step, twist, interval):
            self._report(POSE_JUMP)
            return (self.newest or step)._replace(stamp=twist.stamp, is_counted=False)
        self._top_speed = max(self._top_speed, _speed(step) * interval / (interval + STAMP_JITTER))
        self.twist_check.add(twist, step, interval)
        return step

    def _from_twist(self, twist: Odometry) -> Odometry:
        if self.newest is None and not _is_possible(twist):
            return Odometry(twist.stamp, 0.0, 0.0)  # The first only says when the clock starts.
        if self._is_spike(twist):
            raise UnusableMessageError(
                "odometry spike" if math.isfinite(sum(twist.velocity)) else "odometry NaN",
                f"Odometry gave {twist.speed:.3g} m/s and {twist.yaw_rate:.3g} rad/s, which the "
                "vehicle cannot have reached. One such message is harmless; with many, check the "
                "driver.",
            )
        return twist

    def _is_restart(self, step: Odometry, end: Pose, interval: float) -> bool:
        """Tell whether a step over a gap is the driver starting anew at zero, and no drive."""
        from_origin = math.hypot(end.x, end.y)
        is_leap = from_origin < AT_THE_ORIGIN or _speed(step) > self._top_speed + UNSEEN_SPEED
        return interval > LONGEST_PERIOD and is_leap and 4 * from_origin < _speed(step) * interval

    def _is_spike(
        self, odometry: Odometry, twist: Odometry | None = None, interval: float = math.inf
    ) -> bool:
        """Refuse the impossible, and a sudden change that nothing else bears out."""
        share = 1 / (1 + STAMP_JITTER / interval)
        witnesses, self._spike = (self.newest, self._spike, twist), None
        if not _is_possible(odometry, share):
            return True
        if self.newest is None or any(
            each and _follows(odometry, each, share) for each in witnesses
        ):
            return False
        self._spike = odometry
        return True


class TwistCheck:
    """Compares the twist with the pose. Localizing does without it, but controllers do not."""

    PARTS = ("speed", "linear.x in m/s, forwards"), ("yaw rate", "angular.z in rad/s, to the left")

    def __init__(self) -> None:
        self._sums = [0.0] * 5
        self._ratios: list[deque[float]] = [deque(maxlen=MOST_CHECKS) for _ in self.PARTS]

    def add(self, twist: Odometry, step: Odometry, interval: float) -> None:
        rates = 1.0, twist.speed, twist.yaw_rate, step.speed, step.yaw_rate
        sums = [total + rate * interval for total, rate in zip(self._sums, rates, strict=True)]
        self._sums = sums if sums[0] < CHECK_TIME else [0.0] * 5
        if sums[0] >= CHECK_TIME > interval:
            for ratios, by_twist, by_pose in zip(self._ratios, sums[1:3], sums[3:], strict=True):
                if abs(by_pose) > LEAST_MOTION and math.isfinite(by_twist):
                    ratios.append(by_twist / by_pose)

    def findings(self) -> Iterator[Finding]:
        for (name, convention), ratios in zip(self.PARTS, self._ratios, strict=True):
            ratio = median(ratios) if len(ratios) >= FEWEST_CHECKS else 1.0
            if not 1 / LARGEST_RATIO < ratio < LARGEST_RATIO:
                yield Finding(
                    f"{name} disagrees with the pose",
                    f"The {name} in the odometry's twist is {ratio:.2g} times what its own pose "
                    f"shows, and the pose is what is used. Have the driver give {convention}.",
                )


def _speed(odometry: Odometry) -> float:
    return math.hypot(odometry.speed, odometry.lateral_speed)


def _is_possible(odometry: Odometry, share: float = 1.0) -> bool:
    return share * _speed(odometry) < MAX_SPEED and share * abs(odometry.yaw_rate) < MAX_YAW_RATE


def _follows(odometry: Odometry, earlier: Odometry, share: float) -> bool:
    """Only a `share` of a differenced velocity is sure, as its stamps may be bunched."""
    (ahead, left, turn), interval = earlier.velocity, abs(odometry.stamp - earlier.stamp)
    change = math.hypot(odometry.speed - ahead, odometry.lateral_speed - left)
    return (
        share * change < SPEED_STEP + (1 - share) * _speed(earlier) + ACCELERATION * interval
        and share * abs(odometry.yaw_rate - turn) < YAW_RATE_STEP + YAW_ACCELERATION * interval
    )
