"""What sensors send: a `LaserScan` as any driver fills it, or a `PointCloud2` of landmarks."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ekf_localizer.arrays import Floats
from ekf_localizer.messages.fields import Message, stamp_of
from ekf_localizer.messages.findings import UnusableMessageError
from ekf_localizer.messages.frames import Transform
from ekf_localizer.messages.limits import MAX_BEAMS, MAX_OBSERVATIONS, MAX_RANGE
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import NO_ID, Observations, Scan

LEAST_RANGE = 1e-3  # m; many drivers send 0 for no return, and a `range_min` of 0 with it
JUST_UNDER = 1 - 1e-6  # Others send `range_max`, rounded to 32 bits.
LEAST_INCREMENT = 1e-6  # rad
WIDEST_SWEEP = 1.25 * math.tau  # A spinning lidar may overlap its own start.
LONGEST_SWEEP = 1.0  # s
LEVEL_WITHIN = 1e-3  # rad
# Ranges are projected to the floor exactly, but bearings are left up to tilt² / 4 off.
MAX_TILT = math.radians(15)

# By the constants of `sensor_msgs/PointField`.
FORMATS = {
    1: "i1",
    2: "u1",
    3: "i2",
    4: "u2",
    5: "i4",
    6: "u4",
    7: "f4",
    8: "f8",
    9: "i8",
    10: "u8",
}
LARGEST_ID = 2**53  # Beyond it, a float skips whole numbers.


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


def read_cloud(message: Message, sensor: str, mount: Transform) -> Observations:
    """Return the points as seen from above, without those that are not finite."""
    stamp = stamp_of(message)
    count = message.width * message.height
    if not count:
        return Observations.from_points(stamp, (), sensor=sensor, mount=mount.planar)
    if count > MAX_OBSERVATIONS:
        raise UnusableMessageError(
            "too many observations",
            f"A cloud from '{sensor}' has {count:,} points; the limit is {MAX_OBSERVATIONS:,}. "
            "Send one point for each landmark, not the sensor's raw cloud.",
        )
    records = _records(message, sensor)
    names = records.dtype.names or ()
    # For so few points, plain Python is faster than numpy.
    xs, ys = records["x"].tolist(), records["y"].tolist()
    zs = records["z"].tolist() if "z" in names else [0.0] * count
    labels = records["id"].tolist() if "id" in names else [NO_ID] * count
    by_x, by_y, by_z = mount.flattening
    ranges, bearings, ids = [], [], []
    for x, y, z, id_ in zip(xs, ys, zs, labels, strict=True):
        point = x * by_x + y * by_y + z * by_z
        distance = math.hypot(point.real, point.imag)
        if LEAST_RANGE < distance < MAX_RANGE and _is_id(id_):
            ranges.append(distance)
            bearings.append(math.atan2(point.imag, point.real))
            ids.append(id_)
    return Observations(
        stamp, sensor, mount.planar, np.array(ranges), np.array(bearings), np.array(ids, np.int64)
    )


def _is_id(value: float) -> bool:
    return abs(value) < LARGEST_ID and value == int(value)


def _records(message: Message, sensor: str) -> NDArray[np.void]:
    fields = tuple((field.name, field.offset, field.datatype) for field in message.fields)
    step = message.point_step
    try:
        row_step = max(message.row_step, step * message.width)  # Hand-made clouds leave it 0.
        data = np.frombuffer(message.data, np.uint8, message.height * row_step)
        rows = data.reshape(message.height, row_step)[:, : step * message.width]
        return rows.ravel().view(_layout(fields, step, message.is_bigendian))
    except (KeyError, TypeError, ValueError):
        raise UnusableMessageError(
            "malformed cloud",
            f"A cloud from '{sensor}' has the fields {[name for name, _, _ in fields]} and "
            f"{len(message.data)} bytes for {message.width * message.height} points of {step}. "
            "Send the fields x, y and z, and optionally id.",
        ) from None


@lru_cache(maxsize=32)
def _layout(
    fields: tuple[tuple[str, int, int], ...], point_step: int, big_endian: bool
) -> np.dtype[np.void]:
    # numpy's own check of the offsets overflows near 2³¹, and it then reads outside the data.
    by_name = {name: (min(offset, point_step), datatype) for name, offset, datatype in fields}
    names = ["x", "y", *(name for name in ("z", "id") if name in by_name)]
    order = ">" if big_endian else "<"
    return np.dtype(
        {
            "names": names,
            "formats": [order + FORMATS[by_name[name][1]] for name in names],
            "offsets": [by_name[name][0] for name in names],
            "itemsize": point_step,
        }
    )
