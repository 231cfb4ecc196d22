"""How odometry's clock relates to the world's.

The filter learns a sensor's latency against the odometry, which cannot say which of the two is
off. Drivers mean to stamp a scan's first or last beam, and reported speeds tend to trail the
motion. So where the latency fits one of those two stamps, the rest is put down to the odometry.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from ekf_localizer.localization.belief import Belief, Clock
from ekf_localizer.localization.priors import SENSOR_PRIORS
from ekf_localizer.localization.sensor import LATENCY, SWEEP_ERROR, Sensor
from ekf_localizer.localization.timing import sweep_time

USUAL_LAG = 0.005  # s, either way
DOUBTED_SHARE = 0.4  # of a latency that fits no stamp may be the odometry's after all
PROMPT = 0.05  # s from its last beam within which a scan usually arrives, by odometry's clock
CAUTION = 3.0  # on the variance of a latency, whose early estimates have heavy tails


class _Habit(NamedTuple):
    """The odds that a kind of sensor stamps exactly, and how far odometry may then be off."""

    odds: float
    trailing: float
    leading: float


LIKELY_BEAM = _Habit(6.0, 0.015, 0.005)
POSSIBLE_BEAM = _Habit(4.5, 0.015, 0.005)
UNLIKELY_BEAM = _Habit(0.7, 0.015, 0.005)
SNAPSHOT = _Habit(20.0, 0.02, 0.02)
UNTIMED = _Habit(1.0, 0.015, 0.005)


class Lag(NamedTuple):
    """How far odometry trails the motion."""

    seconds: float
    clock: Clock
    """How `seconds` moves with the state."""
    variance: float


def odometry_lag(belief: Belief) -> Lag:
    """Return the mean over the ways in which the stamps may be meant, and its spread."""
    latencies = [abs(belief.mean.item(s.first_state + LATENCY)) for s in belief.sensors.values()]
    doubt = math.hypot(USUAL_LAG, DOUBTED_SHARE * min(latencies, default=0.0))
    ways = [(1.0, Lag(0.0, (), doubt**2))]
    for sensor in belief.sensors.values():
        ways += _exact_stamps(belief, sensor)
    # Cubed odds follow a clear favourite exactly, and still pass smoothly from one to another.
    total = sum(odds**3 for odds, _ in ways)
    ways = [(odds**3 / total, lag) for odds, lag in ways]
    mean = sum(weight * lag.seconds for weight, lag in ways)
    variance = sum(weight * (lag.variance + (lag.seconds - mean) ** 2) for weight, lag in ways)
    clock = tuple((state, weight * slope) for weight, lag in ways for state, slope in lag.clock)
    return Lag(mean, clock, variance)


def _exact_stamps(belief: Belief, sensor: Sensor) -> Iterator[tuple[float, Lag]]:
    """Yield the lag for each stamp that the driver may intend, with its odds against none."""
    state = sensor.first_state + LATENCY
    latency, variance = belief.mean.item(state), CAUTION * belief.covariance.item(state, state)
    by_latency = ((state, -1.0),)
    if sensor.sweep:
        sweep = sweep_time(belief, sensor, sensor.sweep)
        by_sweep = ((sensor.first_state + SWEEP_ERROR, math.copysign(1.0, sweep)),)
        first, last = _beam_habits(sensor.age, max(abs(sweep), sensor.sweep))
        stamps = [
            (first, -latency, by_latency),
            (last, abs(sweep) - latency, by_latency + by_sweep),
        ]
    else:
        stamps = [(SNAPSHOT if sensor.is_snapshot else UNTIMED, -latency, by_latency)]
    for (odds, trailing, leading), lag, clock in stamps:
        slop = trailing if lag > 0 else leading
        sharpness = (SENSOR_PRIORS["latency"].std ** 2 + variance) / (
            ((trailing + leading) / 2) ** 2 + variance
        )
        fit = math.sqrt(sharpness) * math.exp(-(lag**2) / (2 * (slop**2 + variance)))
        yield odds * fit, Lag(lag, clock, 0.0)


def _beam_habits(age: float, sweep: float) -> tuple[_Habit, _Habit]:
    """Judge the first and the last beam by how long after its stamp a scan arrived."""
    if abs(age) < min(PROMPT, sweep / 2):
        return UNLIKELY_BEAM, LIKELY_BEAM
    return LIKELY_BEAM, UNLIKELY_BEAM if 0 < age < sweep + PROMPT else POSSIBLE_BEAM
