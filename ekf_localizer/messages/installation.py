"""What the learnt calibration says of the installation: mounts, stamps and the map's error."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.geometry import Pose
from ekf_localizer.localization.results import Learnt, Statistics
from ekf_localizer.messages.findings import Finding, Level
from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.motion import bicycle
from ekf_localizer.parameters.definitions import Parameters, sensor_key
from ekf_localizer.readings import Observations

PLAIN = 4.0  # standard deviations
# What is less than these does no harm.
MOUNT_ERRORS = np.array([0.01, 0.01, math.radians(0.2)])
TIMING_ERROR, HARMFUL_LATENCY = 0.02, 0.05  # s
MAP_ERROR = 0.012  # m

CROOKED_MOUNT = 0.03  # m by which one that is off tends to be so
VEHICLE_OFFSETS = ("axle_offset", "side_offset", "crab")
SENSOR_OFFSETS = ("forward_offset", "sideways_offset", "yaw_offset")
SELDOM = ("cornering_loss", "speed_bias")
"""Most vehicles have none, and a short drive cannot tell them from a side offset."""


def installation_findings(pipeline: Pipeline, statistics: Statistics) -> Iterator[Finding]:
    learnt, parameters = pipeline.localizer.learnt(), pipeline.parameters
    if statistics.odometry_covariance is None or not statistics.latest:
        return
    first = next(iter(statistics.latest.values()))
    base, stds = _seeming_base(learnt, statistics.odometry_covariance, first.mount, parameters)
    for frame, seen in statistics.latest.items():
        prefix = f"sensors.{sensor_key(frame)}."
        own = {name.removeprefix(prefix): value for name, value in learnt.items()}
        yield from _mount_findings(seen, own, base, stds, pipeline)
        yield from _timing_findings(seen, own, parameters)
    stated = np.sqrt(pipeline.landmark_map.variances.sum() / max(len(pipeline.landmark_map), 1))
    if statistics.map_error > max(MAP_ERROR, stated):
        yield Finding(
            "inexact map",
            f"The landmarks stand about {100 * statistics.map_error:.1f} cm from where the map has "
            "them, beyond any `std` that it states. Survey the site, or give each a `std` of "
            f"{statistics.map_error:.3f}{' more' * bool(stated)}.",
        )


def _seeming_base(
    learnt: Mapping[str, Learnt], covariance: Floats, mount: Pose, parameters: Parameters
) -> tuple[Pose, Floats]:
    """Return where the first sensor's mount puts the base, in the frame that the wheels move.

    A vehicle that seems to crab, or to turn about another point, has that mount elsewhere than TF
    says. The result is the origin unless that is plain. Also return its standard deviations.
    """
    names, priors = bicycle.CALIBRATION, bicycle.priors(parameters)
    mean = np.array([learnt.get(f"odometry.{name}", (0.0,))[0] for name in names])
    for index in map(names.index, SELDOM):
        if mean[index] ** 2 < (PLAIN / 2) ** 2 * covariance[index, index]:
            gain = covariance[index] / covariance[index, index]
            mean, covariance = (
                mean - gain * mean[index],
                covariance - np.outer(gain, covariance[index]),
            )
    indices = list(map(names.index, VEHICLE_OFFSETS))
    (ahead, left, crab), variances = mean[indices], covariance.diagonal()[indices]
    ahead -= parameters.rear_axle_offset
    if not _is_plain(np.array([ahead, left, crab]), np.sqrt(variances)):
        return Pose(), np.zeros(3)
    # What the drive has not shown of the side offset goes by the prior of a mount, not a vehicle's.
    shown = max(1 / variances[1] - priors["side_offset"].std ** -2, 0.0)
    pull = left / variances[1] + crab * (mount.x + ahead) / CROOKED_MOUNT**2
    variances[1] = 1 / (shown + CROOKED_MOUNT**-2)
    return Pose(-ahead, -pull * variances[1], crab).inverse(), np.sqrt(variances)


def _mount_findings(
    seen: Observations, own: Mapping[str, Learnt], base: Pose, stds: Floats, pipeline: Pipeline
) -> Iterator[Finding]:
    offsets, own_stds = np.transpose([own.get(name, (0.0, 0.0))[:2] for name in SENSOR_OFFSETS])
    mount, stds = base.compose(Pose(*(offsets + seen.mount))), np.hypot(stds, own_stds)
    ahead, left, turn = error = np.array(mount.relative_to(seen.mount))
    if not (_is_plain(error, stds) or (any(base) and not offsets.any())):
        return
    otherwise = (
        " If TF is right, the vehicle itself crabs or turns about another point: set "
        "rear_axle_offset, or load what `ekf-localizer calibrate` writes."
    )
    is_known = pipeline.parameters.odometry.crab is not None and any(base)
    yield Finding(
        f"{seen.sensor} mount",
        f"The mount of '{seen.sensor}' is {100 * math.hypot(ahead, left):.1f} cm and "
        f"{abs(math.degrees(turn)):.2f}° from where TF has it. In '{pipeline.base_frame}', enter "
        f"x {mount.x:.4f} m, y {mount.y:.4f} m, yaw {mount.yaw:.5f} rad "
        f"({math.degrees(mount.yaw):.2f}°). That is good to {1000 * stds[:2].max():.0f} mm and "
        f"{math.degrees(stds[2]):.1g}°.{otherwise * any(base)}",
        Level.OK if is_known else Level.WARN,
    )


def _timing_findings(
    seen: Observations, own: Mapping[str, Learnt], parameters: Parameters
) -> Iterator[Finding]:
    error, std = own.get("sweep_error", (0.0, 0.0))[:2]
    sweep, frame = seen.declared_sweep + error, seen.sensor
    if seen.outlines and abs(error) > max(TIMING_ERROR, PLAIN * std):
        increment = sweep / max(len(seen.outlines.scan.ranges) - 1, 1)
        remedy = f"Have its driver send a time_increment of {abs(increment):.3g} s"
        if abs(sweep) < TIMING_ERROR:
            remedy = "Have its driver send a time_increment of 0"
        elif sweep < 0:
            remedy += ", and list the beams in the order that they are taken"
        given = parameters.sensors.get(sensor_key(frame))
        yield Finding(
            f"{frame} sweep time",
            f"A sweep of '{frame}' takes {sweep:.3f} s, and its time_increment says "
            f"{seen.declared_sweep:.3f} s, so the first turns of a run are skewed. {remedy}, or "
            f"set sensors.{sensor_key(frame)}.sweep_error to {error:.3f}.",
            Level.OK if given and given.sweep_error else Level.WARN,
        )
    latency, std, _ = own["latency"]
    miss = min(abs(latency), abs(latency - abs(sweep)))  # Either end of a sweep may be stamped.
    if miss > max(TIMING_ERROR, PLAIN * std):
        is_open = parameters.trusted_clock == "unknown"
        remedy = (
            "The pose is off by the speed times that if the wrong clock is believed. Set "
            "trusted_clock to odometry or sensors, whichever has exact stamps."
        )
        yield Finding(
            f"{frame} latency",
            f"'{frame}' has a latency of {latency:.3f} s against the odometry. "
            + (remedy if is_open else "That is allowed for."),
            Level.WARN if is_open and miss > HARMFUL_LATENCY else Level.OK,
        )


def _is_plain(errors: Floats, stds: Floats) -> bool:
    return bool((np.abs(errors) > np.maximum(MOUNT_ERRORS, PLAIN * stds)).any())
