import math
import re
from dataclasses import replace

import numpy as np
import pytest

from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.messages.diagnostics import Diagnostics
from ekf_localizer.messages.findings import Level
from ekf_localizer.parameters.definitions import OdometryErrors
from test.messages import build
from test.messages.drive import SCENARIO, messages, new_pipeline, on, run_of

DRIVE = replace(SCENARIO, duration=15.0)
(FRONT,) = DRIVE.lidars
REAR = replace(FRONT, frame="rear", mount=Pose(-0.3, -0.1, 3.0))
ERROR = Pose(0.03, -0.02, math.radians(1.5))


def findings(stream, landmark_map=None, **parameters):
    pipeline = new_pipeline(DRIVE, **parameters)
    if landmark_map:
        pipeline.change_map(landmark_map)
    run_of(stream, pipeline, DRIVE)
    return {each.cause: each for each in Diagnostics(pipeline, live=False).report().findings}


def misdeclared(lidars, wrong):
    """Return a drive whose TF has one lidar's mount off."""
    stream = [sent for sent in messages(replace(DRIVE, lidars=lidars)) if sent[0] != "tf_static"]
    for lidar in lidars:
        x, y, yaw = lidar.mount.compose(ERROR) if lidar is wrong else lidar.mount
        stream.insert(0, ("tf_static", build.tf("base_link", lidar.frame, (x, y, 0), (0, 0, yaw))))
    return stream


@pytest.mark.parametrize(
    ("lidars", "wrong"), [((FRONT,), FRONT), ((FRONT, REAR), REAR), ((FRONT, REAR), FRONT)]
)
def test_a_crooked_mount_is_named_with_the_one_to_enter(lidars, wrong):
    found = findings(misdeclared(lidars, wrong))
    assert list(found) == [f"{wrong.frame} mount"]
    message = found[f"{wrong.frame} mount"].message
    x, y, yaw = map(float, re.search(r"x (\S+) m, y (\S+) m, yaw (\S+) rad", message).groups())
    assert math.dist((x, y), wrong.mount[:2]) < 0.012
    assert yaw == pytest.approx(wrong.mount.yaw, abs=math.radians(0.2))


def test_a_base_ahead_of_the_axle_is_no_fault_once_that_is_said():
    stream = messages(replace(DRIVE, rear_axle_offset=0.2))
    assert "rear_axle_offset" in findings(stream)["laser mount"].message
    assert not findings(stream, rear_axle_offset=0.2)


def test_a_crab_that_was_calibrated_is_only_a_note():
    found = findings(misdeclared((FRONT,), FRONT), odometry=OdometryErrors(crab=ERROR.yaw))
    assert found["laser mount"].level is Level.OK


def test_an_untimed_sweep_is_named_with_its_time_increment():
    stream = messages(DRIVE)
    for scan in on("scan", stream):
        scan.time_increment = 0.0
    (finding,) = findings(stream).values()
    given = float(re.search(r"time_increment of (\S+) s", finding.message)[1])
    assert given == pytest.approx(FRONT.time_increment, rel=0.05)


def test_a_latency_is_a_fault_until_a_clock_is_trusted():
    stream = messages(DRIVE.with_lidar(latency=0.2))
    (finding,) = findings(stream).values()
    assert float(re.search(r"latency of (\S+) s", finding.message)[1]) == pytest.approx(
        0.2, abs=0.02
    )
    assert finding.level is Level.WARN
    assert findings(stream, trusted_clock="odometry")["laser latency"].level is Level.OK


def test_stamps_at_the_end_of_the_sweep_are_no_latency():
    assert not findings(messages(DRIVE.with_lidar(latency=FRONT.sweep_time)))


def test_the_error_that_a_map_does_not_state_is_given_as_its_std():
    stated = replace(DRIVE, map_error=0.03).landmark_map
    silent = LandmarkMap(each._replace(std=None) for each in stated.landmarks)
    (finding,) = findings(messages(DRIVE), silent).values()
    real = np.std(stated.positions - DRIVE.landmark_map.positions)
    given = float(re.search(r"`std` of ([\d.]+\d)", finding.message)[1])
    assert given == pytest.approx(real, rel=0.3)
    assert not findings(messages(DRIVE), stated)
