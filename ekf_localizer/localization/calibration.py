"""Between the calibration in a belief and the parameters that name it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ekf_localizer.localization import sensor as sensor_model
from ekf_localizer.localization.belief import Belief
from ekf_localizer.localization.priors import DETECTOR_PRIORS, SENSOR_PRIORS, Prior, odometry_priors
from ekf_localizer.localization.results import Learnt
from ekf_localizer.localization.sensor import PARTS, Sensor, declared_sweep
from ekf_localizer.motion import bicycle
from ekf_localizer.motion.odometer import Totals
from ekf_localizer.parameters.definitions import (
    OdometryErrors,
    Parameters,
    SensorErrors,
    sensor_key,
)
from ekf_localizer.readings import Observations

DETERMINED_SHARE = 0.6  # of the prior standard deviation
DETERMINED_EVIDENCE = 2.0  # degrees of freedom


class _Group(NamedTuple):
    """The odometry or one sensor: its parameters, and its place in a belief."""

    prefix: str
    given: OdometryErrors | SensorErrors
    priors: dict[str, Prior]
    noises: tuple[str, ...]
    first_state: int
    first_level: int
    idle: tuple[str, ...] = ()
    """The values that this kind of sensor gives no way to learn."""

    def starting_priors(self) -> list[Prior]:
        return [prior.given(getattr(self.given, name)) for name, prior in self.priors.items()]

    def starting_levels(self) -> list[float | None]:
        return [getattr(self.given, name) for name in self.noises]


def first_belief(parameters: Parameters, time: float, totals: Totals) -> Belief:
    belief = Belief.without_calibration(time, totals)
    group = _odometry_group(parameters)
    belief.extend(group.starting_priors(), group.starting_levels())
    return belief


def add_sensor(
    belief: Belief, observations: Observations, age: float, parameters: Parameters
) -> Belief:
    """Return the belief with room for a sensor whose first message was `age` seconds old."""
    sweep = declared_sweep(observations)
    sensor = Sensor(
        first_state=len(belief.mean),
        first_level=len(belief.noise.factors),
        sweep=sweep,
        is_lidar=observations.outlines is not None,
        is_snapshot=observations.outlines is not None and observations.outlines.scan.is_snapshot,
        age=age,
    )
    group = _sensor_group(parameters, observations.sensor, sensor)
    levels = group.starting_levels()
    belief = belief.copy()
    belief.extend(group.starting_priors(), levels + levels[: len(PARTS)])
    belief.sensors = {**belief.sensors, observations.sensor: sensor}
    return belief


def retuned(belief: Belief, old: Parameters, new: Parameters) -> Belief:
    """Return the belief with each value whose parameter changed started afresh."""
    belief = belief.copy()
    factors = belief.noise.factors.copy()
    for before, after in zip(_groups(belief, old), _groups(belief, new), strict=True):
        priors = zip(before.starting_priors(), after.starting_priors(), strict=True)
        for state, (was, prior) in enumerate(priors, after.first_state):
            if prior != was:
                belief.restart([state], np.array([prior.mean]), np.array([[prior.std**2]]))
        levels = zip(before.starting_levels(), after.starting_levels(), strict=True)
        for index, (was_level, level) in enumerate(levels, after.first_level):
            if level != was_level:
                factors[index] = (level or 1.0) ** 2
    belief.noise = belief.noise._replace(factors=factors)
    return belief


def learnt(belief: Belief, parameters: Parameters) -> dict[str, Learnt]:
    """Return every calibration value and noise level under its parameter's name."""
    values = {}
    for group in _groups(belief, parameters):
        starts = group.starting_priors()
        for offset, (name, prior) in enumerate(group.priors.items()):
            if name in group.idle:
                continue
            state = group.first_state + offset
            std = math.sqrt(belief.covariance.item(state, state))
            determined = std < min(DETERMINED_SHARE * prior.std, starts[offset].std)
            values[f"{group.prefix}.{name}"] = Learnt(belief.mean.item(state), std, determined)
        for index, name in enumerate(group.noises, group.first_level):
            level, evidence = (
                math.sqrt(belief.noise.factors[index]),
                belief.noise.evidence.item(index),
            )
            determined = evidence > DETERMINED_EVIDENCE or level < DETERMINED_SHARE
            std = level / math.sqrt(1 + 2 * evidence)
            values[f"{group.prefix}.{name}"] = Learnt(level, std, determined)
    return values


def _groups(belief: Belief, parameters: Parameters) -> Iterator[_Group]:
    yield _odometry_group(parameters)
    for frame, sensor in belief.sensors.items():
        yield _sensor_group(parameters, frame, sensor)


def _odometry_group(parameters: Parameters) -> _Group:
    return _Group(
        "odometry", parameters.odometry, odometry_priors(parameters), bicycle.NOISES, 3, 0
    )


def _sensor_group(parameters: Parameters, frame: str, sensor: Sensor) -> _Group:
    key = sensor_key(frame)
    priors = dict(SENSOR_PRIORS if sensor.is_lidar else DETECTOR_PRIORS)
    priors["latency"] = priors["latency"]._replace(mean=abs(sensor.sweep) / 2)
    idle = ("sweep_error",) * (not sensor.sweep) + ("sideways_offset",) * sensor.is_lidar
    given = parameters.sensors.get(key, SensorErrors())
    return _Group(
        f"sensors.{key}",
        given,
        priors,
        sensor_model.NOISES,
        sensor.first_state,
        sensor.first_level,
        idle,
    )
