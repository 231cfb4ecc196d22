"""Against rosbags' serializer."""

import numpy as np
import pytest

from ekf_localizer.geometry import Pose
from ekf_localizer.localization.results import Estimate, State
from ekf_localizer.messages import cdr
from ekf_localizer.messages.fields import odometry_link, stamp_of, tf_links
from test.messages import build
from test.messages.build import MAKER, STORE

FRAMES = [("/" + "p" * n, "é" + "c" * m) for n in range(9) for m in range(9)]
LINKS = [(*frames, Pose(n, -n, 0.1 * n)) for n, frames in enumerate(FRAMES)]
POSE = Pose(3.0, 4.0, 0.5)
NANOSECONDS = 1_800_000_000_123_456_789
BYTE_ORDERS = pytest.mark.parametrize("little_endian", [True, False])


def serialized(message, little_endian=True):
    return bytes(STORE.serialize_cdr(message, message.__msgtype__, little_endian=little_endian))


def stamped(message):
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(NANOSECONDS, 10**9)
    return message


@BYTE_ORDERS
def test_transforms_are_read_at_every_alignment(little_endian):
    message = MAKER.transforms(12.5, LINKS)
    links = cdr.decode_transforms(serialized(message, little_endian))
    assert [link[:6] for link in links] == [link[:6] for link in tf_links(message)]
    assert links[10][:5] == (12.5, 12, 500_000_000, "p", "éc")
    assert links[10].place == pytest.approx((10, -10, 0, 0, 0, np.sin(0.5), np.cos(0.5)))


@BYTE_ORDERS
def test_odometry_is_read_at_every_alignment(little_endian):
    for frames in FRAMES:
        message = build.odometry(12.5, 1.0, 2.0, POSE, 6.0, frames)
        link = cdr.decode_odometry(serialized(message, little_endian))
        assert link == odometry_link(message)
        assert link.twist == (1.0, 6.0, 0.0, 0.0, 0.0, 2.0)


@BYTE_ORDERS
def test_a_gyro_is_read_at_every_alignment(little_endian):
    for length in range(9):
        message = build.imu(12.5, (1.0, 2.0, 3.0), "i" * length, variance=-1.0)
        read = cdr.decode_imu(serialized(message, little_endian))
        assert (stamp_of(read), read.header.frame_id) == (12.5, "i" * length)
        assert vars(read.angular_velocity) == {"x": 1.0, "y": 2.0, "z": 3.0}
        assert read.angular_velocity_covariance[0] == -1


@BYTE_ORDERS
@pytest.mark.parametrize("intensities", [[], [4.0, 5.0, 6.0]])
def test_a_scan_is_read_at_every_alignment(little_endian, intensities):
    limits = {"angle_min": -1.5, "angle_increment": 0.25, "range_min": 0.5, "range_max": 8.0}
    for length in range(5):
        message = build.scan(12.5, frame="l" * length, time_increment=0.125, **limits)
        message.intensities = np.array(intensities, np.float32)
        read = cdr.decode_scan(serialized(message, little_endian))
        assert (stamp_of(read), read.header.frame_id) == (12.5, "l" * length)
        assert (list(read.ranges), list(read.intensities)) == ([1, 2, 3], intensities)
        assert vars(read).items() >= {"time_increment": 0.125, **limits}.items()


@BYTE_ORDERS
@pytest.mark.parametrize("real", ["<f4", ">f8"])
def test_a_cloud_is_read_at_every_alignment(little_endian, real):
    for length in range(5):
        message = build.cloud(12.5, np.arange(6), [7, 8], "l" * length, real)
        message.fields[2].name = "z" * length
        read = cdr.decode_cloud(serialized(message, little_endian))
        assert (stamp_of(read), read.header.frame_id) == (12.5, "l" * length)
        for name in ("height", "width", "is_bigendian", "point_step", "row_step"):
            assert getattr(read, name) == getattr(message, name)
        assert bytes(read.data) == bytes(message.data)
        for field, sent in zip(read.fields, message.fields, strict=True):
            assert vars(field).items() <= vars(sent).items()


@pytest.mark.parametrize("count", [0, 2])
def test_a_cloud_is_written_at_every_alignment(count):
    points, rows = [(1 + 2j, 7), (3 - 4j, -1)][:count], [(1, 2, 0), (3, -4, 0)][:count]
    for frame in ("b" * length for length in range(5)):
        message = stamped(build.cloud(0.0, rows, [7, -1][:count], frame))
        assert cdr.encode_cloud(NANOSECONDS, frame, points) == serialized(message)


@pytest.mark.parametrize(
    ("decode", "message"),
    [
        (cdr.decode_transforms, MAKER.transforms(12.5, LINKS[:2])),
        (cdr.decode_odometry, build.odometry(12.5)),
        (cdr.decode_imu, build.imu(12.5)),
        (cdr.decode_scan, build.scan(12.5)),
        (cdr.decode_cloud, build.cloud(12.5, (1, 2, 3))),
    ],
)
def test_a_message_that_is_cut_short_is_refused(decode, message):
    data = serialized(message)
    for length in range(len(data)):
        with pytest.raises(cdr.MALFORMED):
            decode(data[:length])


def test_transforms_are_written_at_every_alignment():
    message = MAKER.transforms(0.0, LINKS)
    message.transforms = list(map(stamped, message.transforms))
    links = [(NANOSECONDS, (parent, child), pose) for parent, child, pose in LINKS]
    assert cdr.encode_transforms(links) == serialized(message)


def test_a_pose_and_an_odometry_are_written_at_every_alignment():
    planar = np.arange(1.0, 10.0).reshape(3, 3)
    covariance = np.zeros((6, 6))
    covariance[np.ix_([0, 1, 5], [0, 1, 5])] = planar
    estimate = Estimate(0.0, POSE, planar, State.TRACKING, (1.0, 6.0, 2.0), (0.1, 0.2, 0.3))
    for frame, child in FRAMES:
        pose = stamped(build.initial_pose(POSE, frame=frame, covariance=covariance))
        assert cdr.encode_pose(NANOSECONDS, estimate, frame) == serialized(pose)
        odometry = stamped(build.odometry(0.0, 1.0, 2.0, POSE, 6.0, (frame, child)))
        odometry.pose, odometry.twist.covariance = (
            pose.pose,
            np.diag([0.1, 0.2, 0, 0, 0, 0.3]).ravel(),
        )
        assert cdr.encode_pose(NANOSECONDS, estimate, frame, child) == serialized(odometry)
