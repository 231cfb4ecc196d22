"""The filter's calibration and noise levels, under the names of the parameters that start them."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ekf_localizer.filtering.blocks import BlockState
from ekf_localizer.filtering.kalman import FIXED, Prior
from ekf_localizer.localization.layout import GYRO, ODOMETRY
from ekf_localizer.localization.results import Learnt
from ekf_localizer.localization.sensor import Sensor, SensorValues
from ekf_localizer.measurements import posts
from ekf_localizer.motion import bicycle, gyro
from ekf_localizer.parameters.definitions import Parameters, SensorErrors, sensor_key

GIVEN_SHARE = 0.1  # of the doubt remains, or an hour's drift if that is less
DETERMINED_SHARE = 0.6  # of the prior standard deviation
DETERMINED_EVIDENCE = 2.0  # degrees of freedom


def retune(
    state: BlockState, sensors: Mapping[str, Sensor], old: Parameters, new: Parameters
) -> None:
    """Start afresh each value whose parameter changed."""
    for before, after in zip(groups(old, sensors), groups(new, sensors), strict=True):
        states = state.indices([after.block])[:, None]
        for at, was, prior in zip(states, before.starts, after.starts, strict=True):
            if prior != was:
                state.restart(at, np.array([prior.mean]), np.array([[prior.std**2]]))
        given = np.array([(level or 1.0) ** 2 for level in after.levels])
        changed = [was != level for was, level in zip(before.levels, after.levels, strict=True)]
        factors = np.where(changed, given, state.noise.of(after.block))
        state.restart_levels(state.noise.with_factors(after.block, factors))


def learnt(
    state: BlockState, sensors: Mapping[str, Sensor], parameters: Parameters
) -> dict[str, Learnt]:
    """Return every calibration value and noise level under its parameter's name."""
    values = {
        f"{group.prefix}.{name}": value
        for group in groups(parameters, sensors)
        for name, value in group.learnt(state)
    }
    for frame, sensor in sensors.items():
        name = f"sensors.{sensor_key(frame)}.latency"
        start = sensor.values(state).head_start(sensor.last.declared_sweep)
        values[name] = values[name]._replace(value=values[name].value + start)
    return values


def groups(parameters: Parameters, sensors: Mapping[str, Sensor]) -> Iterator[Group]:
    yield _motion_group(ODOMETRY, bicycle.priors(parameters), bicycle.NOISES, parameters.odometry)
    yield _motion_group(GYRO, gyro.PRIORS, gyro.NOISES, parameters.gyro)
    for sensor in sensors.values():
        yield sensor_group(parameters, sensor)


def starting_prior(usual: Prior, value: float | None) -> Prior:
    """Start from a value that `calibrate` or the user supplied, if there is one."""
    if value is None:
        return usual
    return Prior(value, max(min(usual.std * GIVEN_SHARE, usual.drift), FIXED.std), usual.drift)


class Group(NamedTuple):
    """The odometry, the gyro or a sensor: its parameters, and its values and noise levels."""

    prefix: str
    block: Hashable
    usual: dict[str, Prior]
    starts: list[Prior]
    noises: tuple[str, ...]
    levels: list[float | None]

    def add_to(self, state: BlockState) -> None:
        state.add_levels(self.block, self.levels)
        state.add(self.block, self.starts)

    def learnt(self, state: BlockState) -> Iterator[tuple[str, Learnt]]:
        stds = np.sqrt(state.covariance_of(self.block).diagonal()).tolist()
        rows = zip(self.usual.items(), self.starts, state[self.block].tolist(), stds, strict=True)
        for (name, usual), start, value, std in rows:
            if usual is not FIXED:
                yield name, Learnt(value, std, std < min(DETERMINED_SHARE * usual.std, start.std))
        noise, span = state.noise, state.noise.spans[self.block]
        levels, evidences = np.sqrt(noise.factors[span]).tolist(), noise.evidence[span].tolist()
        for name, level, evidence in zip(self.noises, levels, evidences, strict=False):
            determined = evidence > DETERMINED_EVIDENCE or level < DETERMINED_SHARE
            yield name, Learnt(level, level / math.sqrt(1 + 2 * evidence), determined)


def _motion_group(
    block: str, usual: dict[str, Prior], noises: tuple[str, ...], given: object
) -> Group:
    starts = [starting_prior(prior, getattr(given, name)) for name, prior in usual.items()]
    return Group(block, block, usual, starts, noises, [getattr(given, name) for name in noises])


def sensor_group(parameters: Parameters, sensor: Sensor) -> Group:
    key, usual = sensor_key(sensor.last.sensor), sensor.priors
    given = parameters.sensors.get(key, SensorErrors())
    starts = {name: starting_prior(prior, getattr(given, name)) for name, prior in usual.items()}
    if given.latency is not None:
        values = SensorValues(np.array([prior.mean for prior in starts.values()]))
        latency = given.latency - values.head_start(sensor.last.declared_sweep)
        starts["latency"] = starts["latency"]._replace(mean=latency)
    levels = [getattr(given, name) for name in posts.NOISES]
    levels += levels[: len(posts.PARTS)]
    return Group(f"sensors.{key}", sensor.block, usual, list(starts.values()), posts.NOISES, levels)
