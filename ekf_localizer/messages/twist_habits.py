"""What a driver means by its twist, learnt by comparing that with the steps of its own pose."""

from __future__ import annotations

import math

from ekf_localizer.messages.findings import Finding
from ekf_localizer.readings import Odometry

CLEARLY_LESS = 0.3
NOTICEABLE_SHARE = 0.05  # of the speed
FULL_TRUST, FULL_DOUBT = -5, 10  # The bounds of the tally of votes.

PRIOR_WEIGHT = 1e-6  # (m/s)², so that the first real change of velocity outweighs it
MEMORY = 0.999  # for each change of velocity
SAMPLING_LAG = 0.01  # s

ZERO_TWIST = Finding(
    "odometry twist is zero",
    "The odometry's twist is zero while its pose moves, so the pose's increments are used. "
    "Have the driver fill in the twist.",
)
WORLD_TWIST = Finding(
    "odometry twist in the world frame",
    "The odometry's twist is in the odom frame, so the pose's increments are used. "
    "Have the driver give the twist in child_frame_id.",
)


class TwistTrust:
    """Each message votes for or against the twist, so that a single odd one changes nothing."""

    def __init__(self) -> None:
        self.doubted = False
        self.fault: Finding | None = None
        """What is wrong with the twist, once that is beyond doubt."""
        self._tally = 0
        self._suspicion = ZERO_TWIST

    def vote(self, twist: Odometry, step: Odometry, east: float, north: float) -> None:
        """`step` is the pose's velocity in the base frame; `east` and `north` in the odom frame."""
        _, speed, yaw_rate, lateral_speed = twist
        as_body = math.hypot(speed - step.speed, lateral_speed - step.lateral_speed)
        as_world = math.hypot(speed - east, lateral_speed - north)
        if not (speed or yaw_rate or lateral_speed):
            self._vote_against(ZERO_TWIST)
        elif as_world < CLEARLY_LESS * as_body and as_body > NOTICEABLE_SHARE * abs(step.speed):
            self._vote_against(WORLD_TWIST)
        elif self._tally > FULL_TRUST and (
            self._suspicion is ZERO_TWIST or as_body < CLEARLY_LESS * as_world
        ):
            self._tally -= 1
            if self._tally <= 0:
                self.doubted, self.fault = False, None

    def _vote_against(self, suspicion: Finding) -> None:
        self._suspicion = suspicion
        self._tally = min(self._tally + 1, FULL_DOUBT)
        self.doubted = self._tally > 0
        if self._tally == FULL_DOUBT:
            self.fault = suspicion


class TwistTiming:
    """Some drivers report the velocity since the last message, and some that until the next.

    The mean over an interval lies a share of the way back from the twist at its end to the twist
    at its start. That share is fitted to the pose's steps by least squares.
    """

    def __init__(self) -> None:
        self._weight, self._weighted_share = PRIOR_WEIGHT, PRIOR_WEIGHT / 2

    def learn(self, start: Odometry, end: Odometry, step: Odometry) -> None:
        speed_change, yaw_rate_change = end.speed - start.speed, end.yaw_rate - start.yaw_rate
        weight = speed_change * speed_change + yaw_rate_change * yaw_rate_change
        lag = (end.speed - step.speed) * speed_change + (
            end.yaw_rate - step.yaw_rate
        ) * yaw_rate_change
        if weight and -weight <= lag <= 2 * weight:  # Otherwise the step is off for another reason.
            self._weight = MEMORY * self._weight + weight
            self._weighted_share = MEMORY * self._weighted_share + lag

    def mean(self, start: Odometry, end: Odometry) -> Odometry:
        """Return the mean velocity between two twists."""
        if start[1:] == end[1:]:
            return end
        share = min(max(self._weighted_share / self._weight, 0.0), 1.0)
        stamp, speed, yaw_rate, lateral_speed = end
        # A driver that holds a sample until the next trails the motion by half a short period.
        share *= 1 - SAMPLING_LAG / max(stamp - start.stamp, 2 * SAMPLING_LAG)
        return Odometry(
            stamp,
            speed + share * (start.speed - speed),
            yaw_rate + share * (start.yaw_rate - yaw_rate),
            lateral_speed + share * (start.lateral_speed - lateral_speed),
        )
