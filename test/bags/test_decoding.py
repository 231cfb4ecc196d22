import pytest

from ekf_localizer.bags.bag import UNREADABLE, decoder
from ekf_localizer.bags.topics import ODOMETRY
from ekf_localizer.geometry import Pose
from test.messages.build import STORE, odometry


def assert_has_fields(decoded, original):
    for name, value in vars(decoded).items():
        if hasattr(value, "__dict__"):
            assert_has_fields(value, getattr(original, name))
        elif name != "covariance":
            assert value == getattr(original, name)


@pytest.mark.parametrize("little_endian", [True, False])
def test_odometry_that_rosbags_wrote_is_read_back_at_every_alignment(little_endian):
    for length in range(81):
        frames = "o" * (length // 9), "b" * (length % 9)
        message = odometry(12.5, 1.0, 2.0, Pose(3.0, 4.0, 0.5), 6.0, frames)
        data = bytes(STORE.serialize_cdr(message, ODOMETRY, little_endian=little_endian))
        assert_has_fields(decoder(ODOMETRY, ros1=False)(data), message)
        with pytest.raises(UNREADABLE):
            decoder(ODOMETRY, ros1=False)(data[: 8 * length])
