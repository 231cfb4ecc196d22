"""The picture of a tracked object's path, speed and innovations."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ekf_localizer.arrays import Floats
from ekf_localizer.tracking.measurements import Sensor
from ekf_localizer.tracking.tracker import NIS_TAIL, TrackPoint, consistency, means

SENSOR_COLOURS = {Sensor.LIDAR: "tab:orange", Sensor.RADAR: "tab:green"}


def plot_track(path: Path, track: list[TrackPoint], truth: Floats | None) -> None:
    figure = Figure(figsize=(11, 5.5))
    grid = figure.add_gridspec(2, 2, left=0.08, right=0.985, bottom=0.09, top=0.93, hspace=0.15)
    ground, speed = figure.add_subplot(grid[:, 0]), figure.add_subplot(grid[0, 1])
    innovations = figure.add_subplot(grid[1, 1], sharex=speed)
    stamps = np.array([point.measurement.stamp for point in track])

    _draw_measurements(ground, track)
    for label, kinematics, style in (("truth", truth, "k--"), ("estimate", means(track), "C0-")):
        if kinematics is not None:
            x, y, vx, vy = kinematics.T
            ground.plot(x, y, style, linewidth=1, label=label)
            speed.plot(stamps - stamps[0], np.hypot(vx, vy), style, linewidth=1)
    _draw_innovations(innovations, track)

    ground.set(xlabel="x (m)", ylabel="y (m)")
    ground.set_aspect("equal", adjustable="datalim")
    ground.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncol=4, frameon=False)
    speed.set(ylabel="speed (m/s)")
    figure.savefig(path, dpi=110)


def _draw_measurements(axes: Axes, track: list[TrackPoint]) -> None:
    used = [point.measurement for point in track if point.degrees_of_freedom]
    for sensor, colour in SENSOR_COLOURS.items():
        if seen := [measurement.position for measurement in used if measurement.sensor is sensor]:
            axes.plot(*np.array(seen).T, ".", color=colour, markersize=3, label=sensor.value)


def _draw_innovations(axes: Axes, track: list[TrackPoint]) -> None:
    for sensor, fit in consistency(track).items():
        times = fit.stamps - track[0].measurement.stamp
        axes.plot(times, fit.nis, ".", color=SENSOR_COLOURS[sensor], markersize=3)
        axes.plot(times, fit.bounds, color=SENSOR_COLOURS[sensor], linewidth=1)
    axes.set(xlabel="time (s)", ylabel=f"NIS and its {100 * (1 - NIS_TAIL):.0f} % bound")
