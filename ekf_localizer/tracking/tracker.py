"""The filter that follows the object, and the track that it makes of a whole log."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from typing import NamedTuple, TextIO

import numpy as np
from scipy.special import chdtri

from ekf_localizer.arrays import Floats
from ekf_localizer.errors import InputError
from ekf_localizer.filtering.kalman import Gaussian
from ekf_localizer.filtering.nonlinear import Fit, correct, tangent_fit, transform, unscented_fit
from ekf_localizer.tracking.measurements import (
    POSITION,
    Measurement,
    Sensor,
    SensorNoise,
    interpret,
    position_spread,
)
from ekf_localizer.tracking.motions import (
    FROM_KINEMATICS,
    HEADING,
    ConstantVelocity,
    TrackedBicycle,
)

UNKNOWN_POSITION = 1000.0
UNKNOWN_VELOCITY = 8.0
UNKNOWN_TURN_RATE = 0.3
"""Standard deviations of what has not been measured yet, in m, m/s and rad/s."""
HEADING_FOUND = 0.5
HEADING_LOST = 1.0
"""The heading's standard deviations, in radians, at which the bicycle takes and leaves a track."""
OUTLIER_NIS = 30.0  # Noise alone exceeds it about once in a million measurements.
LONGEST_WATCH = 2.0  # s unseen, after which the object may truly be far from the prediction

BICYCLE = TrackedBicycle(acceleration_noise=0.25, turn_noise=0.15)
POINT = ConstantVelocity(acceleration_noise=1.0)
"""Noisier than the bicycle, since its noise must also cover the turns."""

KINEMATICS = ("x", "y", "vx", "vy")
COLUMNS = ("t", *KINEMATICS, *(f"std_{name}" for name in KINEMATICS), "sensor", "nis")
ROW = "%.6f," * 9 + "%s,%s\n"
NIS_TAIL = 0.05


class Settings(NamedTuple):
    fit: Fit = unscented_fit
    bicycle: TrackedBicycle | None = BICYCLE
    """None tracks with `point` throughout."""
    point: ConstantVelocity = POINT
    noise: SensorNoise = SensorNoise()


class TrackPoint(NamedTuple):
    """The estimate at the time of a measurement."""

    measurement: Measurement
    kinematics: Gaussian
    """Over x, y, vx, vy."""
    nis: float | None = None
    """None where nothing was predicted and then measured."""
    degrees_of_freedom: int = 0
    """0 for a measurement that was not used."""


class _Belief(NamedTuple):
    stamp: float
    model: ConstantVelocity | TrackedBicycle
    state: Gaussian

    def predict(self, stamp: float, fit: Fit) -> _Belief:
        duration = stamp - self.stamp
        noise = self.model.noise(self.state.mean, duration)
        state = transform(self.state, self.model.motion(duration), fit, noise)
        return _Belief(stamp, self.model, state)

    def kinematics(self, fit: Fit) -> Gaussian:
        return transform(self.state, self.model.kinematics, fit)


class Tracker:
    """Takes measurements in the order of their stamps.

    A Gaussian cannot say "any heading", and a guess would favour one direction. So the object
    is a point with a velocity until that shows its heading, and again whenever the heading is lost.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._belief: _Belief | None = None
        self._last_fitted: dict[Sensor, float] = {}
        """The stamp of each sensor's latest measurement, if that was no outlier."""

    def add(self, measurement: Measurement) -> TrackPoint:
        """Correct the track with a measurement, or start it there. Pass over a lone outlier."""
        fit = self.settings.fit
        predicted = self._predict(measurement.stamp)
        prior = predicted or self._unknown(measurement)
        model, values, noise = interpret(measurement, self.settings.noise, prior.state)
        is_linear = model is POSITION  # Then its tangent is exact, and far cheaper.
        model = model if is_linear else model.after(prior.model.kinematics)
        correction = correct(prior.state, model, tangent_fit if is_linear else fit, values, noise)
        nis = correction.nis if predicted else None
        unseen = measurement.stamp - self._last_fitted.pop(measurement.sensor, -math.inf)
        posterior = _Belief(prior.stamp, prior.model, correction.posterior)
        if nis is None or nis < OUTLIER_NIS:
            self._last_fitted[measurement.sensor] = measurement.stamp
        elif unseen < LONGEST_WATCH:
            posterior = prior
        self._belief = self._with_heading(posterior)
        return TrackPoint(measurement, posterior.kinematics(fit), nis, len(values))

    def skip(self, measurement: Measurement) -> TrackPoint:
        """Return the prediction for the time of a measurement, which leaves no trace in the track.

        While there is no track to predict from, the measurement stands for itself.
        """
        belief = self._predict(measurement.stamp) or self._unknown(measurement)
        return TrackPoint(measurement, belief.kinematics(self.settings.fit))

    def _unknown(self, measurement: Measurement) -> _Belief:
        deviations = np.repeat([UNKNOWN_POSITION, UNKNOWN_VELOCITY], 2)
        state = Gaussian(np.append(measurement.position, [0.0, 0.0]), np.diag(deviations**2))
        return _Belief(measurement.stamp, self.settings.point, state)

    def _predict(self, stamp: float) -> _Belief | None:
        """Return None if there is no track, or the gap is so long that nothing is left of it."""
        belief, fit = self._belief, self.settings.fit
        if belief is None:
            return None
        predicted = belief.predict(stamp, fit)
        is_bicycle = isinstance(belief.model, TrackedBicycle)
        if is_bicycle and predicted.state.covariance[HEADING, HEADING] >= HEADING_LOST**2:
            point = _Belief(belief.stamp, self.settings.point, belief.kinematics(fit))
            predicted = point.predict(stamp, fit)
        return predicted if position_spread(predicted.state) < UNKNOWN_POSITION else None

    def _with_heading(self, belief: _Belief) -> _Belief:
        """Hand a point whose heading has become clear to the bicycle."""
        bicycle = self.settings.bicycle
        if bicycle is None or belief.model is bicycle:
            return belief
        velocity_spread = math.sqrt(np.trace(belief.state.covariance[2:, 2:]))
        if velocity_spread >= HEADING_FOUND * math.hypot(*belief.state.mean[2:]):
            return belief
        turn_rate = np.diag([0, 0, 0, 0, UNKNOWN_TURN_RATE**2])
        state = transform(belief.state, FROM_KINEMATICS, tangent_fit, turn_rate)
        return _Belief(belief.stamp, bicycle, state)


class Consistency(NamedTuple):
    """One sensor's normalized innovations squared."""

    stamps: Floats
    nis: Floats
    degrees_of_freedom: Floats

    @property
    def bounds(self) -> Floats:
        """What only `NIS_TAIL` of them exceed when the noise settings are right."""
        sizes, places = np.unique(self.degrees_of_freedom, return_inverse=True)
        return np.asarray(chdtri(sizes, NIS_TAIL)[places])


def follow(
    measurements: Iterable[Measurement],
    settings: Settings,
    sensors: Collection[Sensor] = tuple(Sensor),
) -> list[TrackPoint]:
    """Return a point for each measurement; for those of other sensors, the prediction."""
    tracker = Tracker(settings)
    track = []
    for measurement in measurements:
        step = tracker.add if measurement.sensor in sensors else tracker.skip
        try:
            track.append(step(measurement))
        except np.linalg.LinAlgError as error:
            raise InputError(
                f"The covariance collapsed at t = {measurement.stamp:.6f} s. The noise settings "
                "are far from what the measurements show: bring them nearer to the defaults."
            ) from error
    return track


def means(track: list[TrackPoint]) -> Floats:
    """Return the (n, 4) x, y, vx, vy."""
    return np.array([point.kinematics.mean for point in track])


def rmse(track: list[TrackPoint], truth: Floats) -> Floats:
    """Return the root mean square error of x, y, vx, vy over all lines that have a truth."""
    return np.asarray(np.sqrt(np.nanmean((means(track) - truth) ** 2, axis=0)))


def consistency(track: list[TrackPoint]) -> dict[Sensor, Consistency]:
    """Return the innovations of each sensor that has any."""
    rows: dict[Sensor, list[tuple[float, float, int]]] = {sensor: [] for sensor in Sensor}
    for point in track:
        if point.nis is not None:
            stamp, sensor, _ = point.measurement
            rows[sensor].append((stamp, point.nis, point.degrees_of_freedom))
    return {sensor: Consistency(*np.array(table).T) for sensor, table in rows.items() if table}


def write_track(stream: TextIO, track: list[TrackPoint]) -> None:
    stream.write(",".join(COLUMNS) + "\n")
    stds = np.sqrt([point.kinematics.covariance.diagonal() for point in track])
    for point, numbers in zip(track, np.hstack([means(track), stds]).tolist(), strict=True):
        stamp, sensor, _ = point.measurement
        nis = "" if point.nis is None else f"{point.nis:.4f}"
        stream.write(ROW % (stamp, *numbers, sensor.value, nis))
