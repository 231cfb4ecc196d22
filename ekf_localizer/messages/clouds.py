"""From a `sensor_msgs/PointCloud2` of landmark centres to `Observations`."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ekf_localizer.messages.fields import Message, stamp_of
from ekf_localizer.messages.findings import UnusableMessageError
from ekf_localizer.messages.limits import MAX_OBSERVATIONS, MAX_RANGE
from ekf_localizer.messages.scans import LEAST_RANGE
from ekf_localizer.messages.transform import Transform
from ekf_localizer.readings import NO_ID, Observations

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
