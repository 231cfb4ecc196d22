"""The base frame's velocity: from the steps of the odometry's pose, or else from its twist.

Drivers integrate the pose from the encoders, and smooth, delay or botch the twist.
Compiled.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator
from math import degrees
from statistics import median

import numpy as np

from ekf_localizer.arcs import arc_between
from ekf_localizer.arrays import Values
from ekf_localizer.geometry import Pose, follow_arc, wrap
from ekf_localizer.messages.fields import MAX_SPEED, MAX_YAW_RATE, Link, from_above
from ekf_localizer.messages.findings import Finding, UnusableMessageError
from ekf_localizer.messages.frames import IDENTITY, Transform
from ekf_localizer.motion.odometer import LONGEST_PERIOD
from ekf_localizer.readings import Odometry

inf = math.inf  # as a C double

# A change of velocity is a spike if it exceeds a step, plus an acceleration times the interval.
SPEED_STEP, ACCELERATION = 1.0, 20.0  # m/s, m/s²
YAW_RATE_STEP, YAW_ACCELERATION = 3.0, 30.0  # rad/s, rad/s²
STAMP_JITTER = 0.05  # s by which a pose may be older or newer than its stamp
UNSEEN_SPEED = 0.5  # m/s beyond its top speed at which a vehicle may have driven in a gap
AT_THE_ORIGIN = 1e-3  # m
RECENT_UPDATES = 8  # of the pose, which show how often the driver repeats one

CHECK_TIME = 0.5  # s over which twist and pose are compared, so that their timing does not matter
LEAST_MOTION = 0.01  # m or rad in that time
FEWEST_CHECKS, MOST_CHECKS = 4, 15
LARGEST_RATIO = 1.3
LARGEST_SKEW = 0.3  # rad between the directions of twist and pose

TWIST_PARTS = (
    ("speed", "linear.x in m/s, forwards"),
    ("yaw rate", "angular.z in rad/s, to the left"),
)

POSE_JUMP = Finding(
    "odometry pose jump",
    "The odometry's pose jumped, and that step is left out. If that was not meant, see whether its "
    "driver restarted.",
)


class Sample:
    """One message, moved to the base frame but not yet compared with any other."""

    def __init__(self, twist: Odometry, pose: Pose | None) -> None:
        self.twist, self.pose = twist, pose


def read_sample(link: Link, base_in_child: Transform) -> Sample:
    """Return the twist and the pose. The covariances are so seldom right that none is read."""
    speed, lateral_speed, _, _, _, yaw_rate = link.twist
    pose = from_above(link.place)
    if base_in_child is not IDENTITY:
        speed, lateral_speed, yaw_rate = _twist_of_base(link.twist, base_in_child)
        x, y, _, *turn = link.place
        pose = pose and Transform.from_values((x, y, 0.0, *turn)).compose(base_in_child).planar
    return Sample(Odometry(link.stamp, speed, yaw_rate, lateral_speed), pose)


def _twist_of_base(twist: Values, base_in_child: Transform) -> Values:
    vx, vy, vz, wx, wy, wz = twist
    x, y, z = base_in_child.translation.tolist()
    linear = vx + wy * z - wz * y, vy + wz * x - wx * z, vz + wx * y - wy * x
    with np.errstate(invalid="ignore", over="ignore"):
        turned = np.array([linear, (wx, wy, wz)]) @ base_in_child.rotation
    (speed, lateral_speed, _), (_, _, yaw_rate) = turned.tolist()
    return speed, lateral_speed, yaw_rate


def carry(pose: Pose, odometry: Odometry, duration: float) -> Pose:
    """Return the pose after moving at the velocity of `odometry`."""
    _, ahead, turn, left, _ = odometry
    return follow_arc(pose, ahead * duration, left * duration, turn * duration)


def velocity_between(start: Pose, end: Pose, stamp: float, duration: float) -> Odometry:
    """Return the velocity with which `carry` leads from `start` to `end`, the short way round."""
    x, y, yaw = end
    ahead, left, turn = arc_between(start, (x, y, start.yaw + wrap(yaw - start.yaw)))
    return Odometry(stamp, ahead / duration, turn / duration, left / duration, True)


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
        self._repeats = Repeats()
        self._velocity: Odometry | None = None
        """As `newest`, but without what that makes up for after repeats of a pose."""
        self._reckoned: Pose | None = None
        """Where the readings have led while a pose is repeated."""

    def read(self, sample: Sample) -> Odometry:
        """Return the mean velocity up to this sample, or raise `UnusableMessageError`."""
        twist, previous = sample.twist, self._previous
        if previous and twist.stamp <= previous.twist.stamp:
            return self._read_late(twist)
        self._require_pose(sample)
        self._previous = sample
        odometry = self._step(previous, sample) if previous else None
        if odometry is None:
            odometry = self._velocity = self._from_twist(twist)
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
        start, end, twist = previous.pose, sample.pose, sample.twist
        reckoned, self._reckoned = self._reckoned, None
        if start is None or end is None:
            return None
        self._has_moved = self._has_moved or start[:2] != end[:2]
        is_repeat = start == end
        self._has_turned = self._has_turned or start.yaw != end.yaw
        interval = twist.stamp - previous.twist.stamp
        span = self._repeats.span(twist, interval, is_repeat)
        if (not self._has_moved and abs(twist.speed) + abs(twist.lateral_speed) > 0) or (
            not self._has_turned and abs(twist.yaw_rate) > 0
        ):
            # If the pose is only slow, its first update holds what the twists have told.
            if is_repeat and self._repeats.age <= LONGEST_PERIOD and _is_possible(twist, 1.0):
                self._reckoned = carry(reckoned or start, twist, interval)
            return None
        if span is None:
            step = self._bridge(twist)
            self._reckoned = carry(reckoned or start, step, interval)
        else:
            mean = velocity_between(start, end, twist.stamp, span)
            if self._is_restart(mean, end, span) or self._is_spike(mean, twist, span):
                self._report(POSE_JUMP)
                self._velocity = (self._velocity or mean)._replace(
                    stamp=twist.stamp, is_counted=False
                )
                return self._velocity
            self._top_speed = max(self._top_speed, _speed(mean) * span / (span + STAMP_JITTER))
            step = self._velocity = mean
            if reckoned or span != interval:  # The readings must add up to the pose.
                step = velocity_between(reckoned or start, end, twist.stamp, interval)
        self.twist_check.add(twist, step, interval)
        return step

    def _bridge(self, twist: Odometry) -> Odometry:
        """Return the velocity to go on with until the pose is updated."""
        if self._velocity is None or self._repeats.twist_has_stopped:
            return Odometry(twist.stamp, 0.0, 0.0)
        return self._velocity._replace(stamp=twist.stamp, is_counted=False)

    def _from_twist(self, twist: Odometry) -> Odometry:
        if self.newest is None and not _is_possible(twist, 1.0):
            return Odometry(twist.stamp, 0.0, 0.0)  # The first only says when the clock starts.
        if self._is_spike(twist, None, inf):
            raise UnusableMessageError(
                "odometry spike" if math.isfinite(sum(twist.velocity)) else "odometry NaN",
                f"Odometry gave {twist.speed:.3g} m/s and {twist.yaw_rate:.3g} rad/s, which the "
                "vehicle cannot have reached. One such message is harmless; with many, check the "
                "driver.",
            )
        return twist

    def _is_restart(self, step: Odometry, end: Pose, interval: float) -> bool:
        """Tell whether a step over a gap is the driver starting anew at zero, and no drive."""
        if interval <= LONGEST_PERIOD:
            return False
        from_origin = math.hypot(end.x, end.y)
        is_leap = from_origin < AT_THE_ORIGIN or _speed(step) > self._top_speed + UNSEEN_SPEED
        return is_leap and 4 * from_origin < _speed(step) * interval

    def _is_spike(self, odometry: Odometry, twist: Odometry | None, interval: float) -> bool:
        """Refuse the impossible, and a sudden change that nothing else bears out."""
        share = 1 / (1 + STAMP_JITTER / interval)
        witnesses, self._spike = (self._velocity, self._spike, twist), None
        if not _is_possible(odometry, share):
            return True
        if self.newest is None:
            return False
        for witness in witnesses:
            if witness and _follows(odometry, witness, share):
                return False
        self._spike = odometry
        return True


class Repeats:
    """Tells a standstill from a driver that publishes its pose more often than it updates it."""

    def __init__(self) -> None:
        self.twist_has_stopped = False
        """Whether the twist is zero, from a driver that does fill it in."""
        self.age = 0.0
        """The seconds since the pose last changed."""
        self._has_twist = False
        self._counts = deque([0], maxlen=RECENT_UPDATES)
        self._count = self._usual = 0

    def span(self, twist: Odometry, interval: float, is_repeat: bool) -> float | None:
        """Return the seconds that the pose's step took; None if the next update is not yet due."""
        claims_to_move = bool(twist.speed or twist.yaw_rate or twist.lateral_speed)
        self._has_twist |= claims_to_move
        self.twist_has_stopped = self._has_twist and not claims_to_move
        count, age, usual = self._count, self.age + interval, self._usual
        if is_repeat:
            self._count, self.age = count + 1, age
            return None if count < usual and age <= LONGEST_PERIOD else interval
        self._count, self.age = 0, 0.0
        if age <= LONGEST_PERIOD:
            self._counts.append(count)
            self._usual = max(self._counts) if count or usual else 0
        elif count > usual:  # It stood, and set off within the last update.
            return max(interval, min((usual + 1) * interval, LONGEST_PERIOD))
        return age


class Travel:
    """Velocities added up over time."""

    def __init__(self) -> None:
        self.ahead = self.left = self.turn = 0.0

    def add(self, odometry: Odometry, interval: float) -> None:
        self.ahead += interval * odometry.speed
        self.left += interval * odometry.lateral_speed
        self.turn += interval * odometry.yaw_rate

    def has_direction(self) -> bool:
        return LEAST_MOTION < math.hypot(self.ahead, self.left) < inf


class TwistCheck:
    """Compares the twist with the pose. Localizing does without it, but controllers do not."""

    def __init__(self) -> None:
        self._seconds = 0.0
        self._by_twist, self._by_pose = Travel(), Travel()
        self._ratios: list[deque[float]] = [deque(maxlen=MOST_CHECKS), deque(maxlen=MOST_CHECKS)]
        self._skews: deque[float] = deque(maxlen=MOST_CHECKS)

    def add(self, twist: Odometry, step: Odometry, interval: float) -> None:
        self._seconds += interval
        self._by_twist.add(twist, interval)
        self._by_pose.add(step, interval)
        if self._seconds >= CHECK_TIME:
            if interval < CHECK_TIME:
                self._compare(self._by_twist, self._by_pose)
            self._seconds, self._by_twist, self._by_pose = 0.0, Travel(), Travel()

    def _compare(self, claimed: Travel, shown: Travel) -> None:
        if abs(shown.ahead) > LEAST_MOTION and math.isfinite(claimed.ahead):
            self._ratios[0].append(claimed.ahead / shown.ahead)
        if abs(shown.turn) > LEAST_MOTION and math.isfinite(claimed.turn):
            self._ratios[1].append(claimed.turn / shown.turn)
        if claimed.has_direction() and shown.has_direction():
            skew = math.atan2(claimed.left, claimed.ahead) - math.atan2(shown.left, shown.ahead)
            self._skews.append(abs(wrap(skew)))

    def findings(self) -> "Iterator[Finding]":
        skew = median(self._skews) if len(self._skews) >= FEWEST_CHECKS else 0.0
        for (name, convention), ratios in zip(TWIST_PARTS, self._ratios, strict=True):
            ratio = median(ratios) if len(ratios) >= FEWEST_CHECKS else 1.0
            if not 1 / LARGEST_RATIO < ratio < LARGEST_RATIO:
                fault, remedy = f"is {ratio:.2g} times", convention
            elif name == "speed" and skew > LARGEST_SKEW:
                fault = f"points {degrees(skew):.0f}° away from"
                remedy = "linear.x and linear.y in its child frame, not in the odom frame"
            else:
                continue
            yield Finding(
                f"{name} disagrees with the pose",
                f"The {name} in the odometry's twist {fault} what its own pose shows, and the "
                f"pose is what is used. Have the driver give {remedy}.",
            )


def _speed(odometry: Odometry) -> float:
    return math.hypot(odometry.speed, odometry.lateral_speed)


def _is_possible(odometry: Odometry, share: float) -> bool:
    return share * _speed(odometry) < MAX_SPEED and share * abs(odometry.yaw_rate) < MAX_YAW_RATE


def _follows(odometry: Odometry, earlier: Odometry, share: float) -> bool:
    """Only a `share` of a differenced velocity is sure, as its stamps may be bunched."""
    stamp, ahead, turn, left, _ = earlier
    interval = abs(odometry.stamp - stamp)
    change = math.hypot(odometry.speed - ahead, odometry.lateral_speed - left)
    return (
        share * change < SPEED_STEP + (1 - share) * _speed(earlier) + ACCELERATION * interval
        and share * abs(odometry.yaw_rate - turn) < YAW_RATE_STEP + YAW_ACCELERATION * interval
    )
