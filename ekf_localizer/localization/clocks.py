"""How odometry's clock relates to the world's. Compiled.

The filter learns a sensor's latency against the odometry, which cannot say which of the two is
off. But drivers mean to stamp a scan's first or last beam, and odometry often trails the motion a
little. Each way in which the stamps may be meant is a hypothesis, and the prior is their mixture.
"""

import math
from collections.abc import Mapping

from ekf_localizer.arrays import Values
from ekf_localizer.localization.belief import Belief
from ekf_localizer.localization.results import Age
from ekf_localizer.measurements.range_bearing import SENSOR_VALUES

# A mixture has the weight, mean and standard deviation of each of its Gaussians.
ODOMETRY_LAGS = {
    "unknown": ((0.55, 0.0, 0.001), (0.4, 0.01, 0.03), (0.05, 0.0, 0.15)),
    "odometry": ((1.0, 0.0, 0.001),),
    "sensors": ((0.3, 0.0, 0.001), (0.6, 0.02, 0.04), (0.1, 0.0, 0.15)),
}
"""Seconds by which odometry trails the motion, for each value of `trusted_clock`."""
STAMPED_BEAMS = ((0.65, 0.0), (0.05, 0.5), (0.3, 1.0))
"""How often drivers stamp the beam at each share of the sweep."""
LOOSE_STAMPS = ((0.85, 0.05, 0.15), (0.15, 0.2, 0.4))
"""Seconds by which stamps are late that are meant for no beam, and how often they are:"""
LOOSE_LIDARS, LOOSE_DETECTORS, LOOSE_IF_DISTRUSTED = 0.1, 0.5, 0.8
DELAYS = ((0.75, 0.015, 0.03), (0.25, 0.05, 0.25))
"""Seconds from a scan's last beam to its arrival."""
BOTH_OFF = 0.01  # s by which odometry may be off as well, where a sensor's stamps are loose
CAUTION = 2.0  # on the variance of a latency, whose early estimates have heavy tails
PLAIN = 4.0  # standard deviations
SHARPNESS = 3  # Odds to this power follow a clear favourite exactly, and still change smoothly.
UNSHOWN_SHARE = 0.38  # of its doubt, by which a latency that seems to be none is allowed for
CREDIBLE = 0.03  # The probability from which the covariance holds an alternative,
HELD_WITHIN = 1.45  # within so many standard deviations.
LATENCY, SWEEP_ERROR = SENSOR_VALUES.index("latency"), SENSOR_VALUES.index("sweep_error")


class Lag:
    """How far odometry trails the motion."""

    def __init__(self, seconds: float, variance: float, exactness: "dict[str, float]") -> None:
        self.seconds, self.variance = seconds, variance
        self.exactness = exactness
        """How far that rests on each sensor's stamps, and so moves against its latency."""


class _Hypothesis:
    def __init__(self, odds: float, lag: float, exact_sensor: "str | None", std: float) -> None:
        self.odds, self.lag, self.exact_sensor = odds, lag, exact_sensor
        self.std = std
        """Of the latency that it rests on."""


def odometry_lag(belief: Belief, ages: "Mapping[str, Age]", trusted_clock: str) -> Lag:
    """Return the likeliest lag, with a variance that holds the others.

    `ages` are by sensor, where they are known.
    """
    sensors = [_Stamps(belief, frame, ages.get(frame), trusted_clock) for frame in belief.sensors]
    if not sensors:
        return Lag(0.0, 0.0, {})
    all_loose = float(trusted_clock != "sensors")
    hypotheses = [*_hypotheses(sensors, trusted_clock), _Hypothesis(all_loose, 0.0, None, 0.0)]
    best, total = max([each.odds for each in hypotheses]), sum([each.odds for each in hypotheses])
    scale = 1 / sum([math.pow(each.odds / best, SHARPNESS) for each in hypotheses])
    seconds, latency_std, exactness = 0.0, 0.0, dict.fromkeys(belief.sensors, 0.0)
    for each in hypotheses:
        weight = scale * math.pow(each.odds / best, SHARPNESS)
        seconds, latency_std = seconds + weight * each.lag, latency_std + weight * each.std
        if each.exact_sensor is not None:
            exactness[each.exact_sensor] += weight

    # The odometry's being right always stays credible, since its distance is what is learnt.
    distance = all_loose * math.hypot(seconds, UNSHOWN_SHARE * latency_std)
    for each in hypotheses:
        credence = each.odds / (each.odds + CREDIBLE * total)
        distance = max(distance, credence * abs(each.lag - seconds))
    variance = (distance / HELD_WITHIN) ** 2
    if trusted_clock == "unknown":
        variance += scale * math.pow(all_loose / best, SHARPNESS) * BOTH_OFF**2
    return Lag(seconds, variance, exactness)


def _hypotheses(sensors: "list[_Stamps]", trusted_clock: str) -> list[_Hypothesis]:
    """Return one for each beam of each sensor that its stamps may be exact for."""
    found = []
    for sensor in sensors:
        for usual, share in STAMPED_BEAMS:
            lag = share * sensor.sweep - sensor.latency
            odds = usual * (1 - sensor.loose_chance) * sensor.arrival(lag, 0.0)
            odds *= _density(ODOMETRY_LAGS[trusted_clock], lag, CAUTION * sensor.variance)
            for other in sensors:
                odds *= (1.0 if other is sensor else other.if_loose(lag)) / other.if_loose(0.0)
            found.append(_Hypothesis(odds, lag, sensor.frame, math.sqrt(sensor.variance)))
    return found


class _Stamps:
    """What has been learnt of one sensor's stamps."""

    def __init__(self, belief: Belief, frame: str, age: "Age | None", trusted_clock: str) -> None:
        self.frame = frame
        self._read(belief, age, trusted_clock)

    def _read(self, belief: Belief, age: "Age | None", trusted_clock: str) -> None:
        sensor, values = belief.sensor(self.frame), belief.values_of(self.frame)
        # The declared sweep time is taken as right until the drive plainly shows another.
        declared, square = sensor.last.declared_sweep, values.sweep_error**2
        doubt = PLAIN**2 * sensor.variance(belief.state, SWEEP_ERROR)
        values.sweep_error *= square**2 / (square**2 + doubt**2)
        self.variance = sensor.variance(belief.state, LATENCY)
        self.latency = values.latency + values.head_start(declared)
        self.sweep = abs(values.sweep(declared))
        loose = LOOSE_LIDARS if sensor.is_lidar else LOOSE_DETECTORS
        self.loose_chance = LOOSE_IF_DISTRUSTED if trusted_clock == "odometry" else loose
        # A detector takes what time it likes, so its arrival says nothing.
        self._has_age = age is not None and sensor.is_lidar
        self._least_age, self._period = age or (0.0, 0.0)

    def arrival(self, lag: float, variance: float) -> float:
        """Return how likely the scans' age is, if odometry trails by `lag`."""
        if not self._has_age:
            return 1.0
        delay = self._least_age + self._period / 2 + self.latency + lag - self.sweep
        return _density(DELAYS, delay, variance + (self._period / 2) ** 2)

    def if_loose(self, lag: float) -> float:
        """Return how likely the stamps are to be loose and as they are, given that `lag`."""
        variance = CAUTION * self.variance
        stamps = _density(LOOSE_STAMPS, self.latency + lag, variance)
        return self.loose_chance * stamps * self.arrival(lag, variance)


def _density(mixture: "tuple[Values, ...]", value: float, variance: float) -> float:
    """Return the density of a value that was measured with this variance. It is never zero."""
    density = 1e-9
    for weight, mean, std in mixture:
        spread = std * std + variance
        density += weight * math.exp(-((value - mean) ** 2) / (2 * spread)) / math.sqrt(spread)
    return density
