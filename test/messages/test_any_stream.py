"""Whatever arrives, nothing raises, and a published pose is finite and its covariance positive."""

import copy
import math
from dataclasses import is_dataclass, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ekf_localizer.messages.diagnostics import Diagnostics
from test.messages import build
from test.messages.drive import SCENARIO, messages, new_pipeline

ODD_FLOATS = [0.0, -0.0, 1e-320, 1e-9, -1.0, 3.0, 25.0, 123.0, 1e7, 1e30, 1e308, -1e308]
ODD_FLOATS += [math.nan, math.inf, -math.inf]
ODD_INTEGERS = [0, 1, 7, 999, 1001, 1003, 1500, 4000, 2**31 - 1]
ODD_TEXTS = ["", "/", "odom", "base_link", "laser", "map", "x", "id"]


def healthy_stream():
    stream = messages(replace(SCENARIO, duration=1.5).with_lidar(beams=360))
    start, landmark_map = SCENARIO.initial_pose, SCENARIO.landmark_map
    points = np.column_stack([start.inverse().transform(landmark_map.positions[:4]), np.zeros(4)])
    for index, stamp in ((10, 1000.08), (30, 1000.25), (50, 1000.45)):
        stream.insert(index, ("cloud", build.cloud(stamp, points, [1, 2, -1, 777], "base_link")))
    stream.insert(40, ("initialpose", build.initial_pose(start, covariance=np.eye(6) / 10)))
    return stream


HEALTHY = healthy_stream()


def leaves(value):
    """Yield the owner and name of every plain field of a message."""
    for name, item in vars(value).items():
        if is_dataclass(item) or isinstance(item, list):
            for child in item if isinstance(item, list) else [item]:
                yield from leaves(child)
        elif name[0].islower():
            yield value, name


def spoil(message, random):
    fields = list(leaves(message))
    owner, name = fields[random.integers(len(fields))]
    value = getattr(owner, name)
    if isinstance(value, np.ndarray):
        value = (
            value.copy() if name == "covariance" else value[: random.choice([0, 2, 9999])].copy()
        )
        with np.errstate(all="ignore"):
            odd = ODD_FLOATS if value.dtype.kind == "f" else range(256)
            value[random.random(len(value)) < random.random()] = random.choice(odd)
    else:
        choices = {float: ODD_FLOATS, str: ODD_TEXTS}.get(type(value), ODD_INTEGERS)
        value = type(value)(random.choice(choices))
    setattr(owner, name, value)


def spoilt_stream(seed, share):
    random, stream = np.random.default_rng(seed), []
    for topic, message in HEALTHY:
        if random.random() < (share if topic != "tf_static" else share / 4):
            message = copy.deepcopy(message)
            for _ in range(random.integers(1, 4)):
                spoil(message, random)
        copies = random.choice([0, 1, 2], p=[share / 4, 1 - share / 2, share / 4])
        for _ in range(copies):
            late = random.integers(60) if random.random() < share / 4 else 0
            stream.insert(max(len(stream) - late, 0), (topic, message))
    return stream


def check_stream(stream, pipeline):
    diagnostics = Diagnostics(pipeline)
    handlers = {
        "scan": pipeline.on_scan,
        "cloud": pipeline.on_observations,
        "initialpose": pipeline.on_initial_pose,
        "tf": lambda message: pipeline.on_tf(message, static=False),
        "tf_static": lambda message: pipeline.on_tf(message, static=True),
    }
    for count, (topic, message) in enumerate(stream):
        if topic != "odom":
            handlers[topic](message)
        elif estimate := pipeline.on_odometry(message):
            assert np.isfinite([*estimate.pose, *(pipeline.map_to_odom(estimate) or ())]).all()
            assert np.linalg.eigvalsh(estimate.covariance)[0] > 0
        pipeline.take_results()
        if count % 50 == 0:
            assert diagnostics.report(count / 10).values


@pytest.mark.parametrize("parameters", [{}, {"set_initial_pose": False, "base_frame_id": "laser"}])
@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(seeds=st.lists(st.integers(0, 2**32), min_size=1, max_size=2), share=st.floats(0.02, 1))
def test_any_stream_gives_only_sound_poses(parameters, seeds, share):
    stream = [sent for seed in seeds for sent in spoilt_stream(seed, share)]
    check_stream(stream, new_pipeline(**parameters))
