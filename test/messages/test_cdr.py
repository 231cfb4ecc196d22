"""Against rosbags' serializer."""

from dataclasses import asdict

import numpy as np
import pytest
from rosbags.typesys import Stores, get_typestore

from ekf_localizer.geometry import Pose
from ekf_localizer.messages.cdr import MALFORMED, decode_transforms
from ekf_localizer.simulation.messages import MessageMaker

STORE = get_typestore(Stores.LATEST)
MAKER = MessageMaker(STORE.types.__getitem__, np.float32)
LINKS = [("p" * n, "é" + "c" * m, Pose(n, -m, 0.1 * n)) for n in range(9) for m in range(9)]


def serialized(message, little_endian=True):
    return bytes(STORE.serialize_cdr(message, message.__msgtype__, little_endian=little_endian))


def assert_same(decoded, expected):
    for name, value in expected.items():
        if isinstance(value, dict):
            assert_same(getattr(decoded, name), value)
        elif name != "__msgtype__":
            assert getattr(decoded, name) == value


@pytest.mark.parametrize("little_endian", [True, False])
def test_transforms_are_read_at_every_alignment(little_endian):
    message = MAKER.transforms(12.5, LINKS)
    decoded = decode_transforms(serialized(message, little_endian))
    for link, expected in zip(decoded.transforms, message.transforms, strict=True):
        assert_same(link, asdict(expected))


def test_transforms_that_are_cut_short_are_refused():
    data = serialized(MAKER.transforms(12.5, LINKS[:2]))
    for length in range(len(data)):
        with pytest.raises(MALFORMED):
            decode_transforms(data[:length])
