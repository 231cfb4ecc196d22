"""Follow a moving object through a log of lidar and radar measurements."""

from __future__ import annotations

import argparse
from pathlib import Path

from ekf_localizer.arrays import Floats
from ekf_localizer.errors import InputError
from ekf_localizer.files import safe
from ekf_localizer.files.user_text import to_number
from ekf_localizer.filtering.nonlinear import tangent_fit, unscented_fit
from ekf_localizer.report.track_plot import plot_track
from ekf_localizer.tracking.log_file import read_log
from ekf_localizer.tracking.measurements import Sensor, SensorNoise
from ekf_localizer.tracking.motions import ConstantVelocity, TrackedBicycle
from ekf_localizer.tracking.tracker import (
    BICYCLE,
    COLUMNS,
    KINEMATICS,
    NIS_TAIL,
    POINT,
    Settings,
    TrackPoint,
    consistency,
    follow,
    rmse,
    write_track,
)

FILTERS = {"ekf": tangent_fit, "ukf": unscented_fit}
SENSORS = {"lidar": [Sensor.LIDAR], "radar": [Sensor.RADAR], "both": list(Sensor)}
NOISES = {
    "lidar": (SensorNoise().lidar, "of the lidar's x and y, in m"),
    "range": (SensorNoise().range, "of the radar's range, in m"),
    "bearing": (SensorNoise().bearing, "of the radar's bearing, in rad"),
    "range-rate": (SensorNoise().range_rate, "of the radar's range rate, in m/s"),
    "velocity": (POINT.acceleration_noise, "of a second's change in vx and vy, in m/s"),
    "speed": (BICYCLE.acceleration_noise, "of a second's change in a bicycle's speed, in m/s"),
    "turn": (BICYCLE.turn_noise, "of a second's change in a bicycle's turn rate, in rad/s"),
}
NOISE_RANGE = (1e-3, 100)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="the log, with or without truth")
    parser.add_argument(
        "--output",
        type=Path,
        required=True,
        metavar="TRACK.csv",
        help="where to write the track; its plot goes beside it, as TRACK.png",
    )
    for flag, choices, default, text in (
        ("--model", ("bicycle", "constant-velocity"), "bicycle", "how the object moves"),
        ("--filter", FILTERS, "ukf", "the extended or the unscented filter"),
        ("--sensors", SENSORS, "both", "whose lines to use"),
    ):
        parser.add_argument(flag, choices=choices, default=default, help=f"{text} ({default})")
    group = parser.add_argument_group("noise, as standard deviations")
    for name, (std, text) in NOISES.items():
        group.add_argument(f"--{name}-noise", default=std, metavar="STD", help=f"{text} ({std})")


def run(arguments: argparse.Namespace) -> int:
    settings, sensors = _settings(arguments), SENSORS[arguments.sensors]
    output = arguments.output
    _check_output(output)
    measurements, truth = read_log(arguments.file)
    if not any(measurement.sensor in sensors for measurement in measurements):
        raise InputError(f"Log {arguments.file} has no {arguments.sensors} line. Omit --sensors.")
    track = follow(measurements, settings, sensors)

    with safe.writing(output, overwrite=True) as stream:
        write_track(stream, track)
    plot = output.with_suffix(".png")
    with safe.staged(plot, overwrite=True) as draft:
        plot_track(draft, track, truth)
    _print_summary(track, truth)
    print(f"Wrote {len(track)} rows to {output}, and {plot}")
    return 0


def _settings(arguments: argparse.Namespace) -> Settings:
    def noise(name: str) -> float:
        value = getattr(arguments, f"{name}_noise".replace("-", "_"))
        return to_number(f"--{name}-noise", value, *NOISE_RANGE)

    bicycle = TrackedBicycle(noise("speed"), noise("turn"))
    return Settings(
        fit=FILTERS[arguments.filter],
        bicycle=bicycle if arguments.model == "bicycle" else None,
        point=ConstantVelocity(noise("velocity")),
        noise=SensorNoise(noise("lidar"), noise("range"), noise("bearing"), noise("range-rate")),
    )


def _check_output(path: Path) -> None:
    """Only an earlier track may be replaced, so that a slip of the hand displaces no log or map."""
    if path.suffix.lower() == ".png":
        raise InputError(f"--output {path} would be the plot's name too. End it in .csv.")
    if not safe.is_free_or_begins_with(path, ",".join(COLUMNS)):
        raise InputError(f"{path} exists already, and is no track. Choose another --output.")


def _print_summary(track: list[TrackPoint], truth: Floats | None) -> None:
    if truth is not None:
        errors = zip(KINEMATICS, rmse(track, truth), ("m", "m", "m/s", "m/s"), strict=True)
        print("RMSE:", ", ".join(f"{name} {error:.4f} {unit}" for name, error, unit in errors))
    for sensor, fit in consistency(track).items():
        print(
            f"NIS, {sensor.value}: mean {fit.nis.mean():.2f} "
            f"(ideally {fit.degrees_of_freedom.mean():.0f}), "
            f"{(fit.nis > fit.bounds).mean():.1%} over the bound (ideally {NIS_TAIL:.0%})"
        )
