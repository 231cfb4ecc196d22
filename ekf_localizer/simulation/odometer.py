"""Odometry with the biases and noise of wheel encoders and a steering sensor."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.geometry import wrap


@dataclass(frozen=True)
class Odometer:
    """The scales and biases are those that the localizer learns: true = scale · reported + bias.

    Noise is a density, so its effect does not depend on the rate. There is none at rest.
    """

    rate: float = 50.0
    speed_scale: float = 1.02
    speed_bias: float = 0.0
    turn_scale: float = 0.97
    turn_bias: float = 0.0
    steering_bias: float = 0.003
    """Radians added to a car's steering angle."""
    speed_noise: float = 0.005
    """m/√s."""
    steering_noise: float = 0.001
    """rad·√s, of a car."""
    turn_noise: float = 0.003
    """rad/√s, of a differential drive."""

    def report(
        self, before: Floats, after: Floats, wheelbase: float, random: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Return the mean speeds and yaw rates between the rear axle's (n, 3) poses."""
        dx, dy, turns = (after - before).T
        turns = wrap(turns)
        headings = before[:, 2] + turns / 2
        chords = dx * np.cos(headings) + dy * np.sin(headings)
        speeds, yaw_rates = chords / np.sinc(turns / math.tau) * self.rate, turns * self.rate
        is_moving = np.abs(speeds) + np.abs(yaw_rates) > 1e-9
        white = random.standard_normal((len(speeds), 2)).T * math.sqrt(self.rate) * is_moving
        if wheelbase:
            steering = np.arctan(wheelbase * yaw_rates / np.where(is_moving, speeds, 1.0))
            steering += self.steering_bias + self.steering_noise * white[1]
            yaw_rates = speeds * np.tan(steering) / wheelbase
        else:
            yaw_rates = yaw_rates + self.turn_noise * white[1]
        speeds = speeds + self.speed_noise * white[0]
        return (
            (speeds - self.speed_bias) / self.speed_scale,
            (yaw_rates - self.turn_bias) / self.turn_scale,
        )
