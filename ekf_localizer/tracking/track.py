"""A whole log's track: making it, judging it and writing it."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple, TextIO

import numpy as np
from scipy.special import chdtri

from ekf_localizer.arrays import Floats
from ekf_localizer.errors import InputError
from ekf_localizer.tracking.measurements import Measurement, Sensor
from ekf_localizer.tracking.tracker import Settings, Tracker, TrackPoint

KINEMATICS = ("x", "y", "vx", "vy")
COLUMNS = ("t", *KINEMATICS, *(f"std_{name}" for name in KINEMATICS), "sensor", "nis")
ROW = "%.6f," * 9 + "%s,%s\n"
NIS_TAIL = 0.05


class Consistency(NamedTuple):
    """One sensor's normalized innovations squared."""

    stamps: Floats
    nis: Floats
    degrees_of_freedom: Floats

    @property
    def bounds(self) -> Floats:
        """What only `NIS_TAIL` of them exceed when the noise settings are right."""
        return np.asarray(chdtri(self.degrees_of_freedom, NIS_TAIL))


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
