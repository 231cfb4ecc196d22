"""A point that keeps its velocity, but for random acceleration. The state is x, y, vx, vy."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats, identity
from ekf_localizer.filtering.nonlinear import Model

RATES = np.eye(4, k=2)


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
