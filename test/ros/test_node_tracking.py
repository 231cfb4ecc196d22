"""One drive from no initial pose, and all that the node published on it."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from sensor_msgs.msg import PointCloud2
from visualization_msgs.msg import MarkerArray

from ekf_localizer.landmarks.map_file import load_map
from ekf_localizer.messages.fields import stamp_of
from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.replay.replay import replay_scenario
from test.ros.rig import YARD, messages, nanoseconds, pose_of, running_rig

# Stamps of today's size have more digits than a float holds.
DRIVE = replace(YARD, duration=10.0, start_stamp=1_800_000_000.123)


@pytest.fixture(scope="module")
def run(executor, tmp_path_factory):
    stream = messages(DRIVE)
    for sent in stream:
        if sent.topic == "scan":
            sent.message.header.stamp.nanosec |= 1
    with running_rig(executor, tmp_path_factory.mktemp("node"), scenario=DRIVE) as rig:
        clouds = rig.listen(PointCloud2, "landmarks/detected")
        markers = rig.listen(MarkerArray, "landmarks/markers")
        rig.wait_until_heard()
        rig.drive(stream)
        statuses = rig.statuses
        values = rig.next_values()
    sent = {
        topic: [each.message for each in stream if each.topic == topic]
        for topic in ("odom", "scan")
    }
    return SimpleNamespace(
        rig=rig, clouds=clouds, markers=markers, statuses=statuses, values=values, **sent
    )


def test_it_finds_itself_and_keeps_tracking(run):
    assert run.statuses == ["waiting", "searching", "tracking"]
    assert run.rig.error(DRIVE) < 0.03


def test_nine_in_ten_odometry_stamps_get_a_pose(run):
    stamps = [nanoseconds(pose) for pose in run.rig.poses]
    assert set(stamps) <= {nanoseconds(odometry) for odometry in run.odom}
    assert len(set(stamps)) == len(stamps) >= 0.9 * len(run.odom)


def test_poses_are_within_a_centimetre_of_replay(run):
    pipeline = Pipeline(load_map(run.rig.map_file), Parameters(wheelbase=DRIVE.wheelbase))
    stamps, poses, _, _ = replay_scenario(DRIVE, pipeline).trajectory
    replayed = dict(zip(stamps.round(3), poses, strict=True))
    close = [
        math.dist(pose_of(pose)[:2], replayed[stamp][:2]) < 0.01
        for pose in run.rig.poses
        if (stamp := round(stamp_of(pose), 3)) in replayed
    ]
    assert sum(close) >= 0.9 * len(run.odom)


def test_the_covariance_has_its_cross_terms_in_the_planar_axes(run):
    covariance = run.rig.poses[-1].pose.covariance.reshape(6, 6)
    planar = covariance[np.ix_([0, 1, 5], [0, 1, 5])]
    assert np.count_nonzero(covariance) == np.count_nonzero(planar) == 9
    assert planar == pytest.approx(planar.T)
    assert 0 < np.linalg.eigvalsh(planar)[0] < np.trace(planar) < 0.1**2


def test_each_map_to_odom_composed_with_its_odom_to_base_gives_the_pose(run):
    base_in_odom = {nanoseconds(odometry): pose_of(odometry) for odometry in run.odom}
    corrections = run.rig.transforms("map", "odom")
    for pose, correction in zip(run.rig.poses, corrections, strict=True):
        composed = pose_of(correction).compose(base_in_odom[nanoseconds(pose)])
        assert composed.relative_to(pose_of(pose)) == pytest.approx((0, 0, 0), abs=1e-6)
        assert nanoseconds(correction) - nanoseconds(pose) == 10**8
        assert pose.header.frame_id == "map"


def test_detections_carry_the_stamp_of_their_scan_and_the_ids_of_the_map(run):
    assert {nanoseconds(cloud) for cloud in run.clouds} <= {nanoseconds(scan) for scan in run.scan}
    assert len(run.clouds) >= 0.9 * len(run.scan)
    cloud = run.clouds[5]  # The car is still at rest.
    assert [field.name for field in cloud.fields] == ["x", "y", "z", "id"]
    assert cloud.header.frame_id == "base_link"
    points = np.frombuffer(cloud.data, "<f4,<f4,<f4,<i4").tolist()
    places = {landmark.id: landmark[1:3] for landmark in DRIVE.site.landmarks}
    matched = [(x, y, number) for x, y, _, number in points if number != -1]
    assert len(matched) >= 5
    for x, y, number in matched:
        assert math.dist(DRIVE.initial_pose.transform(np.array([x, y])), places[number]) < 0.15


def test_markers_show_the_map_and_the_matches(run):
    last = {marker.ns: marker for message in run.markers for marker in message.markers}
    assert len(last["map"].points) == len(DRIVE.landmark_map)
    assert len(last["rays/laser"].points) == 2 * len(last["matched/laser"].points) > 0
    assert {"labels", "rejected/laser"} <= set(last)


def test_diagnostics_give_rates_and_calibration(run):
    assert float(run.values["odometry rate (Hz)"]) == pytest.approx(50, rel=0.1)
    assert float(run.values["laser rate (Hz)"]) == pytest.approx(10, rel=0.2)
    assert float(run.values["odometry.speed_scale"].split()[0]) == pytest.approx(1.02, abs=0.01)
