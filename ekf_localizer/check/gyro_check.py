"""The gyro against the wheels, which needs no map."""

from __future__ import annotations

from array import array
from collections.abc import Mapping

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.bags.bag import Bag, read_readings
from ekf_localizer.bags.topics import Role
from ekf_localizer.messages.fields import Message
from ekf_localizer.messages.findings import Finding, Level, Section
from ekf_localizer.messages.intake import Intake
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import Gyro, Odometry

WINDOW = 0.5  # s over which the two turns are compared
FEWEST_WINDOWS = 10
LEAST_SWERVE = 0.05  # rad/s by which the wheels' yaw rate must vary, to tell a scale from a bias
FROZEN = 1e-6  # rad/s
PLAUSIBLE_SCALES = 0.5, 4.0  # Skidding wheels report up to a few times the true turn.


class _GyroIntake(Intake):
    def __init__(self, parameters: Parameters) -> None:
        super().__init__(parameters)
        self.rates = array("d")

    def on_imu(self, message: Message) -> Gyro | None:
        if gyro := super().on_imu(message):
            self.rates.extend(gyro)
        return gyro


def check_gyro(bag: Bag, roles: Mapping[str, Role], parameters: Parameters) -> Section:
    intake, steps = _GyroIntake(parameters), array("d")
    moving = {name: role for name, role in roles.items() if role is not Role.SCAN}
    for reading in read_readings(bag, moving, intake):
        if isinstance(reading, Odometry):
            steps.extend((reading.stamp, reading.yaw_rate))
    title, facts = f"Gyro {intake.gyro_frame!r}", [f"{intake.gyro_stream.rate:.1f} Hz"]
    by_gyro, by_wheels = _rates(_in_order(intake.rates), _in_order(steps))
    if len(by_gyro) < FEWEST_WINDOWS:
        return Section(title, [*facts, "too little of it to compare with the odometry"], [])
    if by_wheels.std() < LEAST_SWERVE:
        bias = f"bias {np.mean(by_wheels - by_gyro):.4f} rad/s"
        return Section(title, [*facts, f"against the odometry: {bias}; no scale without turns"], [])
    if by_gyro.std() < FROZEN:
        message = "The gyro's rate never changes, though the vehicle turns. Check its driver."
        return Section(title, facts, [Finding("gyro stands still", message, Level.ERROR)])
    (scale, bias), covariance = np.polyfit(by_gyro, by_wheels, 1, cov=True)
    scale_std, bias_std = np.sqrt(covariance.diagonal())
    facts.append(
        f"against the odometry: scale {scale:.3f} ± {scale_std:.3f}, "
        f"bias {bias:.4f} ± {bias_std:.4f} rad/s"
    )
    if PLAUSIBLE_SCALES[0] < scale < PLAUSIBLE_SCALES[1]:
        return Section(title, facts, [])
    message = (
        f"The odometry turns {scale:.2g} times as far as the gyro says. Check which way up TF has "
        f"{intake.gyro_frame!r}, and that its driver gives rad/s."
    )
    return Section(title, facts, [Finding("gyro contradicts the odometry", message, Level.ERROR)])


def _in_order(values: array[float]) -> Floats:
    """Return rows of stamp and rate, one for each stamp."""
    rows = np.asarray(values).reshape(-1, 2)
    return rows[np.unique(rows[:, 0], return_index=True)[1]]


def _rates(gyro: Floats, wheels: Floats) -> tuple[Floats, Floats]:
    """Return the two mean yaw rates, for each window in which neither has a gap."""
    if min(len(gyro), len(wheels)) < 2:
        return np.empty(0), np.empty(0)
    edges = np.arange(max(gyro[0, 0], wheels[0, 0]), min(gyro[-1, 0], wheels[-1, 0]), WINDOW)
    is_whole, rates = np.ones_like(edges[1:], bool), []
    for stamps, yaw_rates in (gyro.T, wheels.T):
        intervals = np.diff(stamps, prepend=stamps[0])
        angle, gaps = np.cumsum(yaw_rates * intervals), np.cumsum(intervals > WINDOW)
        is_whole &= np.diff(np.interp(edges, stamps, gaps)) == 0
        rates.append(np.diff(np.interp(edges, stamps, angle)) / WINDOW)
    return rates[0][is_whole], rates[1][is_whole]
