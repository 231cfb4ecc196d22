"""What sensors send: a `LaserScan` as any driver fills it, a `PointCloud2` of landmarks, an `Imu`.

Compiled.
"""

import math
from functools import lru_cache
from math import degrees, radians, tau

import numpy as np
from numpy.typing import NDArray

from ekf_localizer.arrays import Floats, Values
from ekf_localizer.messages.fields import (
    MAX_BEAMS,
    MAX_OBSERVATIONS,
    MAX_RANGE,
    MAX_YAW_RATE,
    Message,
    PointFields,
    stamp_of,
)
from ekf_localizer.messages.findings import UnusableMessageError
from ekf_localizer.messages.frames import Transform
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import NO_ID, Gyro, Observations, Scan

inf, nan = np.inf, np.nan  # as C doubles

LEAST_RANGE = 1e-3  # m; many drivers send 0 for no return, and a `range_min` of 0 with it
JUST_UNDER = 1 - 1e-6  # Others send `range_max`, rounded to 32 bits.
LEAST_INCREMENT = 1e-6  # rad
WIDEST_SWEEP = 1.25 * tau  # A spinning lidar may overlap its own start.
LONGEST_SWEEP = 1.0  # s
LEVEL_WITHIN = 1e-3  # rad
MAX_TILT = radians(15)

# By the constants of `sensor_msgs/PointField`.
FORMATS = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "i8", "u8"), 1))
LARGEST_ID = 2**53  # Beyond it, a float skips whole numbers.

NOT_MEASURED = -1  # As the first value of a covariance, by REP 145.
LEVEL_AXIS = 0.05  # rad from the horizontal, within which a gyro's axis may be left NaN


def read_scan(message: Message, sensor: str, mount: Transform, parameters: Parameters) -> Scan:
    """Return the scan as seen from above, with its missing returns told apart."""
    _check_layout(message, sensor, mount)
    nearest, farthest = _range_limits(message, parameters)
    ranges = _ranges(np.asarray(message.ranges, np.float32), message.range_min, nearest, farthest)
    intensities = None
    if len(message.intensities) == len(ranges):
        intensities = _intensities(np.asarray(message.intensities, np.float32))
    sense, warp = -1.0 if mount.upside_down else 1.0, 0j
    if mount.tilt > LEVEL_WITHIN:
        ahead, left, _ = mount.flattening
        angles = message.angle_min + message.angle_increment * np.arange(len(ranges))
        ranges *= np.abs(ahead * np.cos(angles) + left * np.sin(angles))
        warp = (ahead + 1j * sense * left) / (ahead - 1j * sense * left)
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
        warp=warp,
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
    if not (sweep_fits and abs(message.angle_min) <= 2 * tau):
        raise UnusableMessageError(
            "impossible scan angles",
            f"A scan from '{sensor}' has {beams} beams, {message.angle_increment:g} apart, from "
            f"{message.angle_min:g}. Have the driver give its angles in radians.",
        )
    if mount.tilt > MAX_TILT:
        raise UnusableMessageError(
            "lidar not level",
            f"TF has '{sensor}' tilted by {degrees(mount.tilt):.0f}°; the limit is "
            f"{degrees(MAX_TILT):.0f}°. Level the lidar, or correct its transform.",
        )


def _range_limits(message: Message, parameters: Parameters) -> Values:
    """Return the tightest of the limits that are set. NaN fails each comparison, so is not set."""
    nearest, farthest = LEAST_RANGE, MAX_RANGE
    for limit in (message.range_min, parameters.laser_min_range):
        if nearest < limit < MAX_RANGE:
            nearest = limit
    for limit in (message.range_max, parameters.laser_max_range):
        if 0 < limit < farthest:
            farthest = limit
    return nearest, farthest


def _ranges(sent: NDArray[np.float32], range_min: float, nearest: float, farthest: float) -> Floats:
    """Return them as `Scan.ranges` has them."""
    ranges = np.empty(sent.shape[0])
    beams = ranges
    for beam in range(sent.shape[0]):
        distance = float(sent[beam])
        if distance >= farthest * JUST_UNDER:
            distance = inf
        elif distance < nearest:
            # Under the lidar's own limit, drivers mean anything: 0 for no return, or an error code.
            is_blocked = distance == -inf or distance > max(LEAST_RANGE, range_min)
            distance = -inf if is_blocked else nan
        beams[beam] = distance
    return ranges


def _intensities(sent: NDArray[np.float32]) -> Floats:
    intensities = np.empty(sent.shape[0])
    beams = intensities
    for beam in range(sent.shape[0]):
        beams[beam] = sent[beam] if math.isfinite(sent[beam]) else 0.0
    return intensities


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


def _records(message: Message, sensor: str) -> "NDArray[np.void]":
    fields = tuple([(field.name, field.offset, field.datatype) for field in message.fields])
    step = message.point_step
    try:
        row_step = max(message.row_step, step * message.width)  # Hand-made clouds leave it 0.
        data = np.frombuffer(message.data, np.uint8, message.height * row_step)
        layout, shape = _layout(fields, step, message.is_bigendian), (message.height, message.width)
        return np.ndarray(shape, layout, data, 0, (row_step, step)).ravel()
    except (KeyError, TypeError, ValueError):
        raise UnusableMessageError(
            "malformed cloud",
            f"A cloud from '{sensor}' has the fields {[name for name, _, _ in fields]} and "
            f"{len(message.data)} bytes for {message.width * message.height} points of {step}. "
            "Send the fields x, y and z, and optionally id.",
        ) from None


@lru_cache(maxsize=32)
def _layout(fields: PointFields, point_step: int, big_endian: bool) -> "np.dtype[np.void]":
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


def read_gyro(message: Message, stamp: float, mount: Transform) -> Gyro:
    """Return a `sensor_msgs/Imu`'s rate about the base's vertical."""
    if message.angular_velocity_covariance[0] == NOT_MEASURED:
        raise UnusableMessageError(
            "IMU without a gyro",
            "The IMU marks its angular velocity as not measured, with a covariance of -1. Name a "
            "topic that has it as imu_topic, or leave that empty.",
        )
    rates, yaw_rate = message.angular_velocity, 0.0
    for share, rate in zip(mount.vertical, (rates.x, rates.y, rates.z), strict=True):
        if abs(share) > LEVEL_AXIS or math.isfinite(rate):
            yaw_rate += share * rate
    if not abs(yaw_rate) < MAX_YAW_RATE:
        raise UnusableMessageError(
            "impossible gyro rate",
            f"The gyro gave {yaw_rate:.3g} rad/s. One such message is harmless; with many, check "
            "its driver, and that it gives radians rather than degrees.",
        )
    return Gyro(stamp, yaw_rate)
