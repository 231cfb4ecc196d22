"""These need a full ROS: launch_ros, and this package built by colcon and sourced."""

import os
import re
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from ekf_localizer.ros.launching import stay_on_loopback

pytest.importorskip("launch_ros", reason="launch_ros comes only with a ROS install")
packages = pytest.importorskip("ament_index_python.packages")
if "ekf_localizer" not in packages.get_packages_with_prefixes():
    pytest.skip("ekf_localizer is not built and sourced", allow_module_level=True)

ROOT = Path(__file__).resolve().parents[2]
PATIENCE = 60.0  # s


@contextmanager
def launched(log, file, *arguments, **variables):
    stay_on_loopback()
    package = [] if isinstance(file, Path) else ["ekf_localizer"]
    command, environment = ["ros2", "launch", *package, file, *arguments], os.environ | variables
    with (
        log.open("wb") as out,
        subprocess.Popen(command, stdout=out, stderr=out, env=environment) as process,
    ):
        try:
            yield
        finally:
            process.send_signal(signal.SIGINT)


def wait_for(log, text):
    deadline = time.monotonic() + PATIENCE
    while text not in log.read_text():
        assert time.monotonic() < deadline, log.read_text()
        time.sleep(0.1)


@pytest.mark.parametrize("name", sorted(path.name for path in ROOT.glob("launch/*.launch.py")))
def test_each_launch_file_loads(name):
    shown = subprocess.check_output(["ros2", "launch", "-s", "ekf_localizer", name], text=True)
    assert "Arguments" in shown


def test_the_localizer_starts_in_a_namespace_and_ends_cleanly(tmp_path):
    log, arguments = tmp_path / "log", [f"map:={ROOT}/config/example_map.yaml", "namespace:=r1"]
    with launched(log, "localizer.launch.py", *arguments):
        wait_for(log, "[r1.ekf_localizer]: Status: waiting")
    assert "process has finished cleanly" in log.read_text()


def test_the_map_argument_wins_over_the_parameter_file(tmp_path):
    log, params = tmp_path / "log", tmp_path / "params.yaml"
    params.write_text(
        "/**: {ros__parameters: {wheelbase: 1.0}}\n"
        "ekf_localizer: {ros__parameters: {map_file: old.yaml}}"
    )
    arguments = [f"map:={ROOT}/config/example_map.yaml", f"params_file:={params}"]
    with launched(log, "localizer.launch.py", *arguments):
        wait_for(log, "Status: waiting")
    assert "example_map.yaml" in log.read_text()


def test_the_demo_tracks_on_loopback(tmp_path):
    log = tmp_path / "log"
    with launched(log, "demo.launch.py", "rviz:=false", ROS_STATIC_PEERS="127.0.0.1"):
        wait_for(log, "Status: tracking")
        nodes = re.findall(r"started with pid \[(\d+)", log.read_text())
        environments = [Path(f"/proc/{pid}/environ").read_bytes() for pid in nodes]
    assert [b"ROS_STATIC_PEERS" in each for each in environments] == [False, False]
    assert "unset ROS_STATIC_PEERS" in log.read_text()
    assert log.read_text().count("process has finished cleanly") == 2


@pytest.mark.skipif("rviz2" in packages.get_packages_with_prefixes(), reason="RViz is installed")
def test_without_rviz_the_demo_runs_and_says_so(tmp_path):
    log = tmp_path / "log"
    with launched(log, "demo.launch.py"):
        wait_for(log, "Status: tracking")
    assert "RViz is missing" in log.read_text()
    assert log.read_text().count("process has finished cleanly") == 2


SAYS_ITS_PEERS = '#!/bin/sh\necho "peers [$ROS_STATIC_PEERS] $ROS_AUTOMATIC_DISCOVERY_RANGE $GZ_IP"'
GAZEBO_STAND_INS = {
    "lib/ros_gz_bridge/parameter_bridge": SAYS_ITS_PEERS,
    "share/ros_gz_sim/launch/gz_sim.launch.py": f"""
from launch import LaunchDescription, actions
def generate_launch_description():
    run = actions.ExecuteProcess(cmd=["sh", "-c", {SAYS_ITS_PEERS!r}], output="screen")
    return LaunchDescription([run])
""",
    "lib/tf2_ros/static_transform_publisher": "#!/bin/sh",
}


def test_gazebo_and_its_bridge_are_started_on_loopback(tmp_path):
    for name, text in GAZEBO_STAND_INS.items():
        marker = f"share/ament_index/resource_index/packages/{name.split('/')[1]}"
        for path in (tmp_path / name, tmp_path / marker):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            path.chmod(0o755)
    log, prefixes = tmp_path / "log", f"{tmp_path}:{os.environ['AMENT_PREFIX_PATH']}"
    variables = {"AMENT_PREFIX_PATH": prefixes, "ROS_STATIC_PEERS": "127.0.0.1"}
    with launched(log, "gazebo.launch.py", "gui:=false", "rviz:=false", **variables):
        wait_for(log, "Status: waiting")
    assert log.read_text().count("peers [] LOCALHOST 127.0.0.1") == 2


BRINGUP = """
launch:
- push_ros_namespace: {namespace: r1}
- let: {name: lidar, value: front_scan}
- include:
    file: $(find-pkg-share ekf_localizer)/launch/nav2_localization.launch.py
    arg: [{name: namespace, value: r1}, {name: map, value: %s}, {name: params_file, value: %s}]
"""


@pytest.mark.skipif(
    not {"nav2_map_server", "nav2_lifecycle_manager"}
    <= packages.get_packages_with_prefixes().keys(),
    reason="Nav2 is not installed",
)
def test_included_as_by_nav2s_bringup_it_is_amcl_with_its_expanded_block(tmp_path):
    log, params, bringup = tmp_path / "log", tmp_path / "nav2.yaml", tmp_path / "a.launch.yaml"
    params.write_text("# $(var undefined)\namcl: {ros__parameters: {$(var lidar): 1}}")
    bringup.write_text(BRINGUP % (ROOT / "config/example_map.yaml", params))
    with launched(log, bringup):
        wait_for(log, "[r1.amcl]: These parameters are unknown")
    assert "ignored: 'front_scan'" in log.read_text()
