"""The kinematic bicycle, driven by odometry whose errors are part of the state. Compiled.

For a reported distance s, sideways distance l and turn θ in a time t:

    rolled = speed_scale · s + speed_bias · t − cornering_loss · ∫ cornering_rate dt
    ahead  = rolled − crab · speed_scale · l − side_offset · θ + slip
    left   = speed_scale · l + crab · rolled + axle_offset · θ + slip
    turn   = turn_scale · θ + turn_bias · t + veer · rolled + slip

The pose then follows that arc. `slip` is what a passing error of velocity adds.
"""

import math

import numpy as np

from ekf_localizer.arcs import Arc
from ekf_localizer.arrays import Floats, Motion, Place, Values
from ekf_localizer.filtering.kalman import Prior
from ekf_localizer.geometry import Pose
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
NOISE_AXES = (0, 0, 1, 2, 2, 2)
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

STILL = (0.0, 0.0, 0.0)
AXES = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)


class Travel:
    """What odometry reported over a short time, negative when that time runs backwards."""

    def __init__(
        self, motion: Motion, duration: float, steady: Motion, cornering: float = 0.0
    ) -> None:
        self.motion = motion
        self.duration = duration
        """Less the time for which odometry read exactly zero: a standstill has no bias or noise."""
        self.steady = steady
        """`motion` without its noise. Regressing on noise would shrink the scale towards zero."""
        self.cornering = cornering
        """∫ `cornering_rate` dt."""
        self.surge = self.swerve = 0.0
        """∫ (speed − its recent mean)² dt, and the same of the yaw rate."""
        self.unseen_shift = self.unseen_turn = 0.0
        """The variances of what the vehicle may have done while messages were missing."""

    def unseen(self) -> Motion:
        return abs(self.unseen_shift), abs(self.unseen_shift), abs(self.unseen_turn)

    def plus(self, other: "Travel", factor: float) -> "Travel":
        """Return the sums of all but the `motion`, which is no sum."""
        ahead, left, turn = self.steady
        total = Travel.__new__(Travel)
        total.motion, total.duration = self.motion, self.duration + factor * other.duration
        total.steady = (
            ahead + factor * other.steady[0],
            left + factor * other.steady[1],
            turn + factor * other.steady[2],
        )
        total.cornering = self.cornering + factor * other.cornering
        total.surge = self.surge + factor * other.surge
        total.swerve = self.swerve + factor * other.swerve
        total.unseen_shift = self.unseen_shift + factor * other.unseen_shift
        total.unseen_turn = self.unseen_turn + factor * other.unseen_turn
        return total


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


def true_motion(calibration: Values, travel: Travel, slip: Motion) -> Motion:
    """Return how far the base frame went."""
    scale, bias, loss, crab, axle_offset, side_offset, turn_scale, turn_bias, veer = calibration
    distance, left, turn = travel.motion
    rolled = scale * distance + bias * travel.duration - loss * travel.cornering
    return (
        rolled - crab * scale * left - side_offset * turn + slip[0],
        scale * left + crab * rolled + axle_offset * turn + slip[1],
        turn_scale * turn + turn_bias * travel.duration + veer * rolled + slip[2],
    )


def motion_jacobian(calibration: Values, travel: Travel) -> tuple[Values, Values, Values]:
    """Return the Jacobian of `true_motion` by the calibration, taken at the steady travel."""
    scale, bias, loss, crab, _, _, _, _, veer = calibration
    s, left, turn = travel.steady
    t, lost = travel.duration, -travel.cornering
    rolled = scale * s + bias * t * (s != 0) + loss * lost
    # fmt: off
    return (
        (s - crab * left, t,        lost,        -scale * left, 0.0,  -turn, 0.0,  0.0, 0.0),
        (left + crab * s, crab * t, crab * lost, rolled,        turn, 0.0,   0.0,  0.0, 0.0),
        (veer * s,        veer * t, veer * lost, 0.0,           0.0,  0.0,   turn, t,   rolled),
    )
    # fmt: on


def move(start: Place, motion: Motion) -> tuple[Pose, Floats, Floats]:
    """Return the pose after a motion, and its Jacobians by the start and by that motion."""
    arc = Arc(start, motion)
    columns = np.array([arc.by_start(axis) for axis in AXES] + [arc.by_motion(it) for it in AXES])
    return Pose(*arc.end), columns[:3].T, columns[3:].T


def noise_variances(travel: Travel, wheelbase: float) -> Values:
    """Return the variance that each of `NOISES` adds to the motion at its nominal level.

    Each is a density times a time or a distance, so the sum does not depend on the message rate.
    """
    duration, turned = abs(travel.duration), abs(travel.steady[2])
    distance = math.hypot(travel.steady[0], travel.steady[1])
    turn_variance = YAW_RATE_NOISE**2 * duration
    if wheelbase and duration:  # A steering error turns a car only as fast as it drives.
        steered = (STEERING_NOISE * distance / wheelbase) ** 2 / duration
        turn_variance = steered + GYRO_SHARE * turn_variance
    return (
        SPEED_NOISE**2 * duration,
        RESPONSE_NOISE**2 * abs(travel.surge),
        SLIP_NOISE**2 * (distance + 0.1 * turned),  # Turning on the spot scrubs sideways too.
        turn_variance,
        CORNERING_NOISE**2 * turned,
        RESPONSE_NOISE**2 * abs(travel.swerve),
    )
