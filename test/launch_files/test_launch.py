"""These need a full ROS: launch_ros, and this package built by colcon and sourced."""

import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from ekf_localizer.ros.loopback import stay_on_loopback

pytest.importorskip("launch_ros", reason="launch_ros comes only with a ROS install")
packages = pytest.importorskip("ament_index_python.packages")
if "ekf_localizer" not in packages.get_packages_with_prefixes():
    pytest.skip("ekf_localizer is not built and sourced", allow_module_level=True)

ROOT = Path(__file__).resolve().parents[2]
PATIENCE = 60.0  # s


@contextmanager
def launched(log, *arguments):
    stay_on_loopback()
    command = ["ros2", "launch", "ekf_localizer", *arguments]
    with log.open("wb") as out, subprocess.Popen(command, stdout=out, stderr=out) as process:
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


def test_the_demo_tracks(tmp_path):
    log = tmp_path / "log"
    with launched(log, "demo.launch.py", "rviz:=false"):
        wait_for(log, "Status: tracking")
    assert log.read_text().count("process has finished cleanly") == 2
