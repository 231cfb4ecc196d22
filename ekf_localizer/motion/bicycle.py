"""The kinematic bicycle, driven by odometry whose errors are part of the state.

For a reported distance s, sideways distance l and turn θ in a time t:

    rolled = speed_scale · s + speed_bias · t − cornering_loss · ∫ cornering_rate dt
    ahead  = rolled − crab · speed_scale · l − side_offset · θ + slip
    left   = speed_scale · l + crab · rolled + axle_offset · θ + slip
    turn   = turn_scale · θ + turn_bias · t + veer · rolled + slip

The pose then follows that arc. `slip` is what a passing error of velocity adds.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.filtering.blocks import Prior
from ekf_localizer.geometry import Pose, chord_ratio, chord_ratio_slope, follow_arc
from ekf_localizer.parameters.definitions import Parameters

CALIBRATION = (
    "speed_scale",
    "speed_bias",
    "cornering_loss",
    "crab",
    "axle_offset",
    "side_offset",
    "turn_scale",
    "turn_bias",
    "veer",
)
NOISES = (
    "speed_noise",
    "surge_noise",
    "slip_noise",
    "turn_noise",
    "cornering_noise",
    "swerve_noise",
)
NOISE_AXES = np.eye(3)[[0, 0, 1, 2, 2, 2]]
"""Whether each of `NOISES` disturbs the motion ahead, left or round."""
CORNERING_SPEED = 1.0  # m/s

# Generous for most vehicles, since the levels are learnt downwards faster than upwards.
SPEED_NOISE = 0.02  # m/√s
SLIP_NOISE = 0.015  # m/√m
YAW_RATE_NOISE = 0.015  # rad/√s
STEERING_NOISE = 0.01  # rad·√s
GYRO_SHARE = 0.1  # of that variance remains for a car, whose yaw rate may be a gyro's
CORNERING_NOISE = 0.015  # rad/√rad
RESPONSE_NOISE = 0.3  # √s: the share of a sudden change that the vehicle does not follow

Motion = tuple[float, float, float]
"""Ahead, left and round, in the turning base frame; or the rates of those."""
STILL: Motion = (0.0, 0.0, 0.0)


class Travel(NamedTuple):
    """What odometry reported over a short time, negative when that time runs backwards."""

    ahead: float
    left: float
    turn: float
    duration: float
    """Less the time for which odometry read exactly zero: a standstill has no bias or noise."""
    steady_ahead: float
    """`ahead` without its noise. Regressing on noise would shrink the scale towards zero."""
    steady_left: float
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

    @property
    def unseen(self) -> Motion:
        return abs(self.unseen_shift), abs(self.unseen_shift), abs(self.unseen_turn)


def priors(parameters: Parameters) -> dict[str, Prior]:
    """Return the prior of each of `CALIBRATION`, in that order."""
    usual = {
        "speed_scale": Prior(1.0, 0.05, 0.05),
        "speed_bias": Prior(0.0, 0.015, 0.005),
        "cornering_loss": Prior(0.0, 0.03, 0.01),
        "crab": Prior(0.0, 0.04, 0.01),
        "axle_offset": Prior(parameters.rear_axle_offset, 0.1, 0.005),
        "side_offset": Prior(0.0, 0.02, 0.002),
        "turn_scale": Prior(1.0, 0.1, 0.1),
        "turn_bias": Prior(0.0, 0.01, 0.02),
        "veer": Prior(0.0, 0.1, 0.05),
    }
    if not parameters.wheelbase:
        return usual
    # A car's wheels roll where they point. Its yaw errors are the steering's, and none at rest.
    return usual | {
        "crab": Prior(0.0, 0.02, 0.005),
        "turn_bias": Prior(0.0, 0.001, 0.001),
        "veer": Prior(0.0, 0.01 / parameters.wheelbase, 0.005 / parameters.wheelbase),
    }


def cornering_rate(speed: float, yaw_rate: float) -> float:
    """Return what the speed lost in a turn goes with. Only slow robots lose a large share."""
    return min(max(speed, -CORNERING_SPEED), CORNERING_SPEED) * abs(yaw_rate)


def true_motion(calibration: Sequence[float], travel: Travel, slip: Motion = STILL) -> Motion:
    """Return how far the base frame went."""
    scale, bias, loss, crab, axle_offset, side_offset, turn_scale, turn_bias, veer = calibration
    distance, left, turn, duration = travel[:4]
    rolled = scale * distance + bias * duration - loss * travel.cornering
    return (
        rolled - crab * scale * left - side_offset * turn + slip[0],
        scale * left + crab * rolled + axle_offset * turn + slip[1],
        turn_scale * turn + turn_bias * duration + veer * rolled + slip[2],
    )


def motion_jacobian(calibration: Sequence[float], travel: Travel) -> Floats:
    """Return the Jacobian of `true_motion` by the calibration, taken at the steady travel."""
    scale, bias, loss, crab, _, _, _, _, veer = calibration
    t, s, left, turn, cornering = travel[3:8]
    rolled, lost = scale * s + bias * t * bool(s) - loss * cornering, -cornering
    # fmt: off
    return np.array((
        s - crab * left, t,        lost,        -scale * left, 0.0,  -turn, 0.0,  0.0, 0.0,
        left + crab * s, crab * t, crab * lost, rolled,        turn, 0.0,   0.0,  0.0, 0.0,
        veer * s,        veer * t, veer * lost, 0.0,           0.0,  0.0,   turn, t,   rolled,
    )).reshape(3, -1)
    # fmt: on


def move(start: Sequence[float], motion: Motion) -> tuple[Pose, Floats, Floats]:
    """Return the pose after a motion, and its Jacobians by the start and by that motion."""
    x, y, yaw = start
    pose, turn = follow_arc(start, *motion), motion[2]
    dx, dy, ratio = pose.x - x, pose.y - y, chord_ratio(turn)
    cos, sin = ratio * math.cos(yaw + turn / 2), ratio * math.sin(yaw + turn / 2)
    stretch = chord_ratio_slope(turn) / ratio
    # fmt: off
    jacobians = np.array((
        1.0, 0.0, -dy,   cos, -sin, stretch * dx - dy / 2,
        0.0, 1.0, dx,    sin, cos,  stretch * dy + dx / 2,
        0.0, 0.0, 1.0,   0.0, 0.0,  1.0,
    )).reshape(3, -1)
    # fmt: on
    return pose, jacobians[:, :3], jacobians[:, 3:]


def noise_variances(travel: Travel, wheelbase: float) -> Floats:
    """Return the (NOISES, 3) variance that each adds to the motion at its nominal level.

    Each is a density times a time or a distance, so the sum does not depend on the message rate.
    """
    duration, turned = abs(travel.duration), abs(travel.steady_turn)
    distance = math.hypot(travel.steady_ahead, travel.steady_left)
    turn_variance = YAW_RATE_NOISE**2 * duration
    if wheelbase and duration:  # A steering error turns a car only as fast as it drives.
        steered = (STEERING_NOISE * distance / wheelbase) ** 2 / duration
        turn_variance = steered + GYRO_SHARE * turn_variance
    variances = (
        SPEED_NOISE**2 * duration,
        RESPONSE_NOISE**2 * abs(travel.surge),
        SLIP_NOISE**2 * (distance + 0.1 * turned),  # Turning on the spot scrubs sideways too.
        turn_variance,
        CORNERING_NOISE**2 * turned,
        RESPONSE_NOISE**2 * abs(travel.swerve),
    )
    shares: Floats = np.array(variances)[:, None] * NOISE_AXES
    return shares
