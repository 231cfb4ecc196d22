"""From a `sensor_msgs/LaserScan`, as any driver fills it, to a `Scan`."""

from __future__ import annotations

import math

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.messages.fields import Message, stamp_of
from ekf_localizer.messages.findings import UnusableMessageError
from ekf_localizer.messages.limits import MAX_BEAMS, MAX_RANGE
from ekf_localizer.messages.transform import Transform
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import Scan

LEAST_RANGE = 1e-3  # m; many drivers send 0 for no return, and a `range_min` of 0 with it
JUST_UNDER = 1 - 1e-6  # Others send `range_max`, rounded to 32 bits.
LEAST_INCREMENT = 1e-6  # rad
WIDEST_SWEEP = 1.25 * math.tau  # A spinning lidar may overlap its own start.
LONGEST_SWEEP = 1.0  # s
LEVEL_WITHIN = 1e-3  # rad
# Ranges are projected to the floor exactly, but bearings are left up to tilt² / 4 off.
MAX_TILT = math.radians(15)


def read_scan(message: Message, sensor: str, mount: Transform, parameters: Parameters) -> Scan:
    """Return the scan as seen from above, with its missing returns told apart."""
    _check_layout(message, sensor, mount)
    nearest, farthest = _range_limits(message, parameters)
    with np.errstate(invalid="ignore"):  # Widening a signalling NaN would warn.
        ranges = np.array(message.ranges, dtype=np.float64)
        intensities = _intensities(message)
    ranges[ranges >= farthest * JUST_UNDER] = np.inf
    (too_near,) = (ranges < nearest).nonzero()
    # Under the lidar's own limit, drivers mean anything: 0 for no return, or a code of error.
    is_blocked = np.isinf(ranges[too_near]) | (
        ranges[too_near] > max(LEAST_RANGE, message.range_min)
    )
    ranges[too_near] = np.where(is_blocked, -np.inf, np.nan)
    if mount.tilt > LEVEL_WITHIN:
        ranges *= _level_shares(message, mount)
    sense = -1.0 if mount.upside_down else 1.0
    timed = abs(message.time_increment) * len(ranges) <= LONGEST_SWEEP
    return Scan(
        stamp=stamp_of(message),
        sensor=sensor,
        mount=mount.planar,
        angle_min=sense * message.angle_min,
        angle_increment=sense * message.angle_increment,
        ranges=ranges,
        intensities=intensities,
        time_increment=message.time_increment if timed else 0.0,
        range_min=nearest,
        range_max=farthest,
    )


def _check_layout(message: Message, sensor: str, mount: Transform) -> None:
    beams, step = len(message.ranges), abs(message.angle_increment)
    if not beams:
        raise UnusableMessageError(
            "empty scan", f"A scan from '{sensor}' has no beams. Check the lidar's driver."
        )
    if beams > MAX_BEAMS:
        raise UnusableMessageError(
            "too many beams",
            f"A scan from '{sensor}' has {beams:,} beams; the limit is {MAX_BEAMS:,}. "
            "Lower the lidar's resolution.",
        )
    sweep_fits = step >= LEAST_INCREMENT and step * (beams - 1) <= WIDEST_SWEEP
    if not (sweep_fits and abs(message.angle_min) <= 2 * math.tau):
        raise UnusableMessageError(
            "impossible scan angles",
            f"A scan from '{sensor}' has {beams} beams, {message.angle_increment:g} apart, from "
            f"{message.angle_min:g}. Have the driver give its angles in radians.",
        )
    if mount.tilt > MAX_TILT:
        raise UnusableMessageError(
            "lidar not level",
            f"TF has '{sensor}' tilted by {math.degrees(mount.tilt):.0f}°; the limit is "
            f"{math.degrees(MAX_TILT):.0f}°. Level the lidar, or correct its transform.",
        )


def _range_limits(message: Message, parameters: Parameters) -> tuple[float, float]:
    """Return the tightest of the limits that are set. NaN fails each comparison, so is not set."""
    lower = [
        limit for limit in (message.range_min, parameters.laser_min_range) if limit < MAX_RANGE
    ]
    upper = [limit for limit in (message.range_max, parameters.laser_max_range) if limit > 0]
    return max([LEAST_RANGE, *lower]), min([MAX_RANGE, *upper])


def _intensities(message: Message) -> Floats | None:
    if len(message.intensities) != len(message.ranges):
        return None
    intensities = np.array(message.intensities, dtype=np.float64)
    intensities[~np.isfinite(intensities)] = 0.0
    return intensities


def _level_shares(message: Message, mount: Transform) -> Floats:
    """Return the share of each beam's length that is horizontal."""
    angles = message.angle_min + message.angle_increment * np.arange(len(message.ranges))
    rise = mount.rotation[2, 0] * np.cos(angles) + mount.rotation[2, 1] * np.sin(angles)
    shares: Floats = np.sqrt(1 - rise * rise)
    return shares
