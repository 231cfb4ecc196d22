"""A gyro's account of a turn. Its errors are part of the state, as the wheels' are.

For a reported turn θ in a time t, read `latency` later: turn = scale · θ + bias · t.
"""

from __future__ import annotations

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
