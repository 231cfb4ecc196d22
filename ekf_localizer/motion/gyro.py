"""A gyro's account of a turn. Its errors are part of the state, as the wheels' are.

For a reported turn θ in a time t, read `latency` later: turn = scale · θ + bias · t.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from ekf_localizer.filtering.kalman import Prior
from ekf_localizer.motion.odometer import LONGEST_PERIOD, Odometer

PRIORS = {
    "scale": Prior(1.0, 0.03, 0.005),
    "bias": Prior(0.0, 0.02, 0.01),
    "latency": Prior(0.0, 0.03, 0.005),
}
NOISES = ("noise", "grip_noise")
NOISE = 0.004  # rad/√s and rad/√rad
GRIP_NOISE = 0.1  # of the yaw rate, by which the wheels' grip makes theirs differ for a while
LARGEST_LATENCY = 0.25  # s
SWERVE = 2.0  # rad/s² by which the rate may have changed since the last reading
PLAIN_TURNING = 0.05  # rad/s; more than any bias


class Watch:
    """Notices the faults of a gyro that no Gaussian allows for, by comparing it with the wheels."""

    def __init__(self) -> None:
        self.is_stuck = False
        """Whether it has repeated one rate, as when frozen or saturated, while theirs changed."""
        self._rate = self._wheels_then = self._agreement = 0.0

    def add(self, rate: float, by_wheels: float) -> None:
        if rate != self._rate or not rate:  # Zero may be true, with wheels that spin.
            self._rate, self._wheels_then, self.is_stuck = rate, by_wheels, False
        self.is_stuck |= abs(by_wheels - self._wheels_then) > PLAIN_TURNING
        if min(abs(by_wheels), abs(rate)) > PLAIN_TURNING and not self.is_stuck:
            self._agreement += math.copysign(1.0, by_wheels * rate)

    @property
    def is_reversed(self) -> bool:
        """Whether it has mostly turned against them."""
        return self._agreement < 0


class Turn(NamedTuple):
    angle: float
    jacobian: tuple[float, float, float]
    """By the values of `PRIORS`."""
    noise: float
    """The variance at the nominal level."""
    unseen: float
    """The further variance for readings that are missing."""


def turn_between(
    gyro: Odometer, calibration: Sequence[float], start: float, end: float
) -> Turn | None:
    """Return the turn between two times by odometry's clock, if the gyro has readings for them."""
    scale, bias, latency = calibration
    seconds, latency = end - start, min(max(latency, -LARGEST_LATENCY), LARGEST_LATENCY)
    start, end = start + latency, end + latency
    if not seconds or min(start, end) < gyro.stamps[0]:
        return None
    overdue = max(max(start, end) - gyro.newest(), 0.0)
    if max(overdue, gyro.silence_around(start), gyro.silence_around(end)) > LONGEST_PERIOD:
        return None
    travel = gyro.travel(start, end)
    return Turn(
        scale * travel.motion[2] + bias * seconds,
        (travel.steady[2], seconds, scale * gyro.velocity_change(start, end, 2)),
        NOISE**2 * (abs(seconds) + abs(travel.steady[2])),
        abs(travel.unseen_turn) + (SWERVE * overdue**2 / 2) ** 2,
    )
