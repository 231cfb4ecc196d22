"""The kinematic bicycle, driven by odometry whose errors are part of the state.

    ahead = speed_scale · s + speed_bias · t − cornering_loss · ∫ cornering_rate dt
    left  = lateral + crab · ahead + axle_offset · θ
    turn  = turn_scale · θ + turn_bias · t + veer · ahead

for a reported distance s and turn θ in a time t. The pose then follows that arc.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.geometry import Pose
from ekf_localizer.motion.arc import chord_ratio, chord_ratio_slope, follow_arc

CALIBRATION = (
    "speed_scale",
    "speed_bias",
    "cornering_loss",
    "crab",
    "axle_offset",
    "turn_scale",
    "turn_bias",
    "veer",
)
"""The state is x, y, yaw and then these."""
SIZE = 3 + len(CALIBRATION)
NOISES = (
    "speed_noise",
    "surge_noise",
    "slip_noise",
    "turn_noise",
    "cornering_noise",
    "swerve_noise",
)
CORNERING_SPEED = 1.0  # m/s

# Generous for most vehicles, since the levels are learnt downwards faster than upwards.
SPEED_NOISE = 0.02  # m/√s
SLIP_NOISE = 0.015  # m/√m
YAW_RATE_NOISE = 0.015  # rad/√s
STEERING_NOISE = 0.01  # rad·√s
CORNERING_NOISE = 0.015  # rad/√rad
RESPONSE_NOISE = 0.3  # √s: the share of a sudden change that the vehicle does not follow


class Travel(NamedTuple):
    """What odometry reported over a short time, negative when that time runs backwards."""

    ahead: float
    left: float
    turn: float
    duration: float
    """Less the time for which odometry read exactly zero: a standstill has no bias or noise."""
    steady_ahead: float
    """`ahead` without its noise. Regressing on noise would shrink the scale towards zero."""
    steady_turn: float
    cornering: float = 0.0
    """∫ `cornering_rate` dt."""
    surge: float = 0.0
    """∫ (speed − its recent mean)² dt."""
    swerve: float = 0.0
    """∫ (yaw rate − its recent mean)² dt."""
    unseen_shift: float = 0.0
    """The variance of what the vehicle may have done while messages were missing."""
    unseen_turn: float = 0.0


def cornering_rate(speed: float, yaw_rate: float) -> float:
    """Return what the speed lost in a turn goes with. Only slow robots lose a large share."""
    return min(max(speed, -CORNERING_SPEED), CORNERING_SPEED) * abs(yaw_rate)


def true_motion(calibration: Sequence[float], travel: Travel) -> tuple[float, float, float]:
    """Return how far the base frame went ahead, left and round."""
    speed_scale, speed_bias, loss, crab, axle_offset, turn_scale, turn_bias, veer = calibration
    distance, left, turn, duration = travel[:4]
    ahead = speed_scale * distance + speed_bias * duration - loss * travel.cornering
    return (
        ahead,
        left + crab * ahead + axle_offset * turn,
        turn_scale * turn + turn_bias * duration + veer * ahead,
    )


def move(state: Sequence[float], travel: Travel) -> tuple[Pose, Floats, Floats]:
    """Return the new pose, and its Jacobians by the state (3, SIZE) and by the motion (3, 3)."""
    pose, jacobian = linearize_move(state, travel)
    return pose, jacobian[:, :SIZE], jacobian[:, SIZE:]


def linearize_move(state: Sequence[float], travel: Travel) -> tuple[Pose, Floats]:
    """Return the new pose, and the two Jacobians of `move` side by side."""
    x, y, yaw, speed_scale, speed_bias, loss, crab, _, _, _, veer = state
    ahead, left, turn = true_motion(state[3:], travel)
    pose = follow_arc((x, y, yaw), ahead, left, turn)
    dx, dy = pose.x - x, pose.y - y
    ratio = chord_ratio(turn)
    cos, sin = ratio * math.cos(yaw + turn / 2), ratio * math.sin(yaw + turn / 2)
    stretch = chord_ratio_slope(turn) / ratio
    # `x_turn` is ∂x/∂turn, and so on.
    x_turn, y_turn = stretch * dx - dy / 2, stretch * dy + dx / 2
    x_ahead, y_ahead = cos - crab * sin + veer * x_turn, sin + crab * cos + veer * y_turn
    t, s, a, c = travel.duration, travel.steady_ahead, travel.steady_turn, -travel.cornering
    d = speed_scale * s + speed_bias * t + loss * c
    # Each row: by the pose, by the errors of distance, by those of turning, by the motion.
    # fmt: off
    jacobian = np.array((
        1.0, 0.0, -dy,
        x_ahead * s, x_ahead * t, x_ahead * c, -sin * d, -sin * a,
        x_turn * a, x_turn * t, x_turn * d,
        cos, -sin, x_turn,

        0.0, 1.0, dx,
        y_ahead * s, y_ahead * t, y_ahead * c, cos * d, cos * a,
        y_turn * a, y_turn * t, y_turn * d,
        sin, cos, y_turn,

        0.0, 0.0, 1.0,
        veer * s, veer * t, veer * c, 0.0, 0.0,
        a, t, d,
        0.0, 0.0, 1.0,
    )).reshape(3, -1)
    # fmt: on
    return pose, jacobian


NOISE_AXES = (0, 0, 1, 2, 2, 2)
"""Whether each of `NOISES` disturbs the motion ahead, left or round."""


def noise_variances(travel: Travel, wheelbase: float) -> tuple[float, ...]:
    """Return the variance that each of `NOISES` adds at its nominal level.

    Each is a density times a time or a distance, so the sum does not depend on the message rate.
    """
    duration, distance, turned = (
        abs(travel.duration),
        abs(travel.steady_ahead),
        abs(travel.steady_turn),
    )
    if wheelbase and duration:  # A steering error turns a car only as fast as it drives.
        turn_variance = (STEERING_NOISE * distance / wheelbase) ** 2 / duration
    else:
        turn_variance = YAW_RATE_NOISE**2 * duration
    return (
        SPEED_NOISE**2 * duration,
        RESPONSE_NOISE**2 * abs(travel.surge),
        SLIP_NOISE**2 * (distance + 0.1 * turned),  # Turning on the spot scrubs sideways too.
        turn_variance,
        CORNERING_NOISE**2 * turned,
        RESPONSE_NOISE**2 * abs(travel.swerve),
    )
