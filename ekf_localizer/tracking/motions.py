"""How the object may move: as a point that keeps its velocity, or as a bicycle."""

from __future__ import annotations

import math
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from ekf_localizer.arcs import Arc, arc_end
from ekf_localizer.arrays import Floats, identity
from ekf_localizer.filtering.nonlinear import Model

SPEED, HEADING, TURN_RATE = 2, 3, 4
RATES = np.eye(4, k=2)


@lru_cache(maxsize=64)  # A log has few different steps.
def integrated_noise(duration: float) -> Floats:
    """Return the covariance of unit white noise integrated three times, twice and once."""
    t = duration
    return np.array(
        [
            [t**5 / 20, t**4 / 8, t**3 / 6],
            [t**4 / 8, t**3 / 3, t**2 / 2],
            [t**3 / 6, t**2 / 2, t],
        ]
    )


class ConstantVelocity(NamedTuple):
    """A point with random acceleration. The state is x, y, vx, vy."""

    acceleration_noise: float
    """How far each part of the velocity wanders in one second, as a standard deviation in m/s."""

    @property
    def kinematics(self) -> Model:
        """From the state to x, y, vx, vy."""
        return Model.linear(identity(4))

    def motion(self, duration: float) -> Model:
        return Model.linear(identity(4) + duration * RATES)

    def noise(self, state: Floats, duration: float) -> Floats:
        """Return the covariance that `duration` adds. Many short steps add up to one long one."""
        noise = np.zeros((4, 4))
        noise[::2, ::2] = noise[1::2, 1::2] = integrated_noise(duration)[1:, 1:]
        return self.acceleration_noise**2 * noise


class TrackedBicycle(NamedTuple):
    """Seen from outside, with no odometry. The state is x, y, speed, heading, turn rate."""

    acceleration_noise: float
    """How far the speed wanders in one second, as a standard deviation in m/s."""
    turn_noise: float
    """The same for the turn rate, in rad/s."""

    @property
    def kinematics(self) -> Model:
        """From the state to x, y, vx, vy."""
        return TO_KINEMATICS

    def motion(self, duration: float) -> Model:
        """Follow the arc. The heading is never wrapped, so that sigma points may span any turn."""
        return Model(partial(_move, duration), partial(_move_jacobian, duration))

    def noise(self, state: Floats, duration: float) -> Floats:
        """Return the covariance that `duration` adds, along and across the arc's chord."""
        _, _, speed, heading, turn_rate = state.tolist()
        course = heading + turn_rate * duration / 2
        cos, sin = math.cos(course), math.sin(course)
        # What the three integrals of each noise are to the state, in three columns for each.
        along, across = self.acceleration_noise, self.turn_noise
        effects = np.zeros((5, 6))
        effects[0, 1], effects[1, 1], effects[SPEED, 2] = along * cos, along * sin, along
        effects[0, 3], effects[1, 3] = -across * speed * sin, across * speed * cos
        effects[HEADING, 4] = effects[TURN_RATE, 5] = across
        spread = effects.reshape(10, 3).dot(integrated_noise(duration)).reshape(5, 6)
        noise: Floats = spread.dot(effects.T)
        return noise


def _move(duration: float, states: Floats) -> Floats:
    ends: list[float] = []
    for x, y, speed, heading, turn_rate in states.reshape(5, -1).T.tolist():
        x, y, heading = arc_end((x, y, heading), (speed * duration, 0.0, turn_rate * duration))
        ends += x, y, speed, heading, turn_rate
    return np.array(ends).reshape(states.shape[::-1]).T


def _move_jacobian(duration: float, state: Floats) -> Floats:
    x, y, speed, heading, turn_rate = state.tolist()
    arc = Arc((x, y, heading), (speed * duration, 0.0, turn_rate * duration))
    jacobian, pose = identity(5).copy(), [0, 1, HEADING]
    jacobian[pose, SPEED] = arc.by_motion((duration, 0.0, 0.0))
    jacobian[pose, HEADING] = arc.by_start((0.0, 0.0, 1.0))
    jacobian[pose, TURN_RATE] = arc.by_motion((0.0, 0.0, duration))
    return jacobian


def _kinematics(state: Floats) -> Floats:
    speed, heading, kinematics = state[SPEED], state[HEADING], state[:4].copy()
    kinematics[2], kinematics[3] = speed * np.cos(heading), speed * np.sin(heading)
    return kinematics


def _kinematics_jacobian(state: Floats) -> Floats:
    speed, cos, sin = state[SPEED], math.cos(state[HEADING]), math.sin(state[HEADING])
    jacobian = identity(5)[:4].copy()
    jacobian[2:, 2:4] = [[cos, -speed * sin], [sin, speed * cos]]
    return jacobian


def _from_kinematics(kinematics: Floats) -> Floats:
    x, y, vx, vy = kinematics
    return np.array([x, y, np.hypot(vx, vy), np.arctan2(vy, vx), np.zeros_like(x)])


def _from_kinematics_jacobian(kinematics: Floats) -> Floats:
    _, _, vx, vy = kinematics.tolist()
    speed = math.hypot(vx, vy)
    jacobian = np.eye(5, 4)
    jacobian[2:4, 2:] = [[vx / speed, vy / speed], [-vy / speed**2, vx / speed**2]]
    return jacobian


TO_KINEMATICS = Model(_kinematics, _kinematics_jacobian)
FROM_KINEMATICS = Model(_from_kinematics, _from_kinematics_jacobian, angles=(HEADING,))
"""From x, y, vx, vy of something that moves to the state of a bicycle that goes straight on."""
