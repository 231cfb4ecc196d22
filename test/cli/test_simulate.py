import shlex
from dataclasses import replace

import numpy as np
import pytest
import yaml
from rosbags.interfaces import QosDurability
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_typestore

from ekf_localizer.bags.recording import write_recording
from ekf_localizer.cli.main import main
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map_file import load_map
from ekf_localizer.readings import Scan
from ekf_localizer.simulation.catalogue import make_scenario


def test_the_command_that_it_prints_localizes_in_the_recording(tmp_path, capsys):
    folder = tmp_path / "a drive"
    assert main(["simulate", "--output", str(folder), "--seed", "4"]) == 0
    assert main(shlex.split(capsys.readouterr().out.splitlines()[-1])[1:]) == 0
    poses = np.genfromtxt(folder / "replay/poses.csv", delimiter=",", names=True)
    truth = np.genfromtxt(folder / "truth.csv", delimiter=",", names=True)
    assert poses[-1]["t"] == truth[-1]["t"]
    assert [poses[-1]["x"], poses[-1]["y"]] == pytest.approx(list(truth[-1])[1:3], abs=0.03)


def test_the_map_of_the_hall_holds_its_walls_but_not_its_crates(tmp_path):
    scenario = replace(make_scenario("hall"), duration=1.0)
    write_recording(scenario, tmp_path)
    written, standing = load_map(tmp_path / "map.yaml"), scenario.site.outlines()
    assert (len(written), len(written.walls), len(standing)) == (0, 5, 9)
    for wall, true in zip(written.walls, standing, strict=False):
        assert wall.points == pytest.approx(true.points)


def test_the_recording_holds_the_scenario(tmp_path):
    scenario = replace(make_scenario(), duration=4.0)
    write_recording(scenario, tmp_path)
    store, last = get_typestore(Stores.ROS2_JAZZY), {}
    with Reader(tmp_path / "bag") as reader:
        for connection, _, data in reader.messages():
            last[connection.topic] = store.deserialize_cdr(data, connection.msgtype)
        (mount_qos,) = reader.topics["/tf_static"].connections[0].ext.offered_qos_profiles

    scan = [reading for reading in scenario.readings() if isinstance(reading, Scan)][-1]
    assert last["/scan"].ranges == pytest.approx(scan.ranges)
    assert mount_qos.durability == QosDurability.TRANSIENT_LOCAL
    travel, place = (
        scenario.pose_at(1004).relative_to(scenario.initial_pose),
        last["/odom"].pose.pose.position,
    )
    assert (place.x, place.y) == pytest.approx(travel[:2], abs=0.15)
    assert last["/tf"].transforms[0].transform.translation.x == place.x
    assert load_map(tmp_path / "map.yaml").positions == pytest.approx(
        scenario.landmark_map.positions, abs=1e-4
    )
    facts = yaml.safe_load((tmp_path / "recording.yaml").read_text())
    assert Pose(*facts["initial_pose"]) == pytest.approx(scenario.initial_pose, abs=1e-6)


def test_the_metadata_has_the_form_that_humble_reads(tmp_path):
    """It takes each topic's QoS as text, its policies as numbers, and has no MCAP by default."""
    write_recording(replace(make_scenario(), duration=1.0), tmp_path)
    (metadata,) = yaml.safe_load((tmp_path / "bag/metadata.yaml").read_text()).values()
    topics = [each["topic_metadata"] for each in metadata["topics_with_message_count"]]
    profiles = {topic["name"]: topic["offered_qos_profiles"] for topic in topics}
    (latched,) = yaml.safe_load(profiles.pop("/tf_static"))
    policies = ("history", "reliability", "durability", "liveliness")
    assert [latched[policy] for policy in policies] == [1, 1, 1, 1]
    assert (set(profiles.values()), metadata["storage_identifier"]) == ({""}, "sqlite3")


@pytest.mark.parametrize("name", ["bag", "map.yaml", "truth.csv", "recording.yaml"])
def test_nothing_of_the_users_is_overwritten(name, tmp_path, capsys):
    (tmp_path / name).write_text("mine")
    assert main(["simulate", "--output", str(tmp_path)]) == 2
    assert f"{name} exists already" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_file_given_as_the_folder_is_refused(tmp_path, capsys):
    (tmp_path / "notes").write_text("mine")
    assert main(["simulate", "--output", str(tmp_path / "notes")]) == 2
    assert "is a file" in capsys.readouterr().err
