"""The errors of the odometry and the sensors, which a survey estimates along with the map."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.localization.priors import SENSOR_PRIORS, Prior, odometry_priors
from ekf_localizer.localization.sensor import PARTS
from ekf_localizer.motion import bicycle
from ekf_localizer.parameters.definitions import Parameters, SensorErrors, sensor_key
from ekf_localizer.survey.drive import Drive

ODOMETRY_VALUES = len(bicycle.CALIBRATION)
SENSOR_VALUES = ("range_bias", "latency", "sweep_error")
"""Not `range_scale`: the ranges are the survey's only ruler."""
TRUSTED_RANGES = {"range_bias": Prior(0.0, 1e-5, 0.0)}
"""A scan's centres are placed by a guess at the radius, which may be off. The user's detector is
taken at its word: to fit a line to ranges that are right on the whole would tilt the ruler."""
WIDEST_LEVEL = 5.0**2  # With more noise than this allowed for, anything would seem to stand still.


class Calibration(NamedTuple):
    values: Floats
    """`bicycle.CALIBRATION`, then `SENSOR_VALUES` for each sensor."""
    odometry_levels: Floats
    """Factors on the nominal variances of `bicycle.NOISES`."""
    sensor_levels: Floats
    """(sensors, PARTS), likewise."""


class Assumptions(NamedTuple):
    """What is known before the drive."""

    calibration: Calibration
    stds: Floats
    """Of the calibration's values."""
    range_scales: Floats
    wheelbase: float

    @classmethod
    def of(cls, parameters: Parameters, drive: Drive) -> Assumptions:
        odometry = parameters.odometry
        keys = map(sensor_key, drive.sensor_names)
        sensors = [parameters.sensors.get(key, SensorErrors()) for key in keys]
        priors = [
            prior.given(getattr(odometry, name))
            for name, prior in odometry_priors(parameters).items()
        ]
        lidars = {look.sensor for look in drive.looks if look.outlines}
        for frame, sensor in zip(drive.sensor_names, sensors, strict=True):
            usual = SENSOR_PRIORS if frame in lidars else SENSOR_PRIORS | TRUSTED_RANGES
            priors += [usual[name].given(getattr(sensor, name)) for name in SENSOR_VALUES]
        means, stds = np.array([(prior.mean, prior.std) for prior in priors]).T
        levels = np.ones(len(bicycle.NOISES)), np.ones((len(sensors), len(PARTS)))
        scales = np.array([sensor.range_scale or 1.0 for sensor in sensors])
        return cls(Calibration(means, *levels), stds, scales, parameters.wheelbase)

    def widened_to(self, learnt: Calibration) -> Assumptions:
        pairs = zip(learnt[1:], self.calibration[1:], strict=True)
        levels = (np.clip(shown, assumed, WIDEST_LEVEL) for shown, assumed in pairs)
        return self._replace(calibration=Calibration(self.calibration.values, *levels))


def sensor_columns(sensors: Integers) -> Integers:
    """Return where the `SENSOR_VALUES` of each of these sensors lie in the values."""
    first = ODOMETRY_VALUES + len(SENSOR_VALUES) * sensors
    columns: Integers = first[..., None] + np.arange(len(SENSOR_VALUES))
    return columns
