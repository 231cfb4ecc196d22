"""Simulated logs, made without the product's models."""

import numpy as np

from ekf_localizer.tracking.log_file import Log
from ekf_localizer.tracking.measurements import Measurement, Sensor


def weave(start=(20, -10), heading=0.0, speed=5.0, turn_rate=0.4):
    """Return the truth of a rider who turns left and right, as a function of time."""
    times = np.arange(0, 200, 0.001)
    headings = heading + 4 * turn_rate * np.sin(times / 4)
    velocities = speed * (1 + 0.1 * np.sin(times / 2)) * np.exp(1j * headings)
    places = complex(*start) + 0.001 * np.cumsum(velocities)
    columns = (places.real, places.imag, velocities.real, velocities.imag)
    return lambda stamps: np.transpose([np.interp(stamps, times, column) for column in columns])


def observe(ride, stamps, seed=0):
    """Return a log in which the lidar and the radar take turns."""
    rng, truth = np.random.default_rng(seed), ride(stamps)
    measurements = []
    for index, (stamp, (x, y, vx, vy)) in enumerate(zip(stamps, truth, strict=True)):
        bearing = np.arctan2(y, x)
        radar = (np.hypot(x, y), bearing, vx * np.cos(bearing) + vy * np.sin(bearing))
        if index % 2:
            measurement = Measurement(stamp, Sensor.RADAR, rng.normal(radar, (0.3, 0.03, 0.3)))
        else:
            measurement = Measurement(stamp, Sensor.LIDAR, rng.normal((x, y), 0.15))
        measurements.append(measurement)
    return Log(measurements, truth)


def as_text(log, with_truth=True):
    lines = []
    for (stamp, sensor, values), truth in zip(*log, strict=True):
        cells = [sensor.name[0], *values, round(1e6 * stamp), *(truth if with_truth else ())]
        lines.append("\t".join(map(str, cells)) + "\n")
    return "".join(lines)
