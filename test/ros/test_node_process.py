import signal
import subprocess
import sys
import time

import pytest

from test.ros.rig import PATIENCE, YARD, messages, starting_at


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_under_load_ends_it_cleanly_even_if_repeated(start, number):
    stream = messages()
    rig = start(starting_at(YARD.initial_pose))
    rig.wait_until_heard()
    rig.drive(stream[:50])
    for count, sent in enumerate(stream[50:]):
        rig.robot.send(sent)
        if count > 100:
            rig.process.send_signal(number)
    deadline = time.monotonic() + PATIENCE
    while rig.process.poll() is None and time.monotonic() < deadline:  # Every moment is tried.
        rig.process.send_signal(number)
    assert rig.process.wait(PATIENCE) == 0
    assert "Traceback" not in rig.log


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({"map_file": "nowhere.yaml"}, [], "nowhere.yaml"),
        ({"map_topic": "the map"}, [], "not a topic name"),
        ({"wheelbse": 1.0}, [], "Did you mean wheelbase"),
        ({"scan_topic": "front scan"}, [], "not a topic name"),
        ({}, ["--params-file", "nowhere.yaml"], "nowhere.yaml"),
    ],
)
def test_unusable_input_ends_it_with_a_message(start, parameters, arguments, message):
    rig = start(parameters, arguments=arguments)
    assert rig.process.wait(PATIENCE) == 2
    assert message in rig.log
    assert "Traceback" not in rig.log


def after_start_up(expression):
    script = f"""
import os, sys
from ekf_localizer.cli.nodes import prepare_process
prepare_process()
import ekf_localizer.ros.node, ekf_localizer.ros.simulator
print({expression})
"""
    return subprocess.check_output([sys.executable, "-c", script], text=True).split()


def test_it_imports_only_what_rosdep_installs():
    assert not {"rosbags", "tqdm", "matplotlib", "jinja2"} & set(after_start_up("*sys.modules"))


def test_more_cores_start_no_more_threads(monkeypatch):
    counts = []
    for threads in ("1", "8"):
        monkeypatch.setenv("OPENBLAS_NUM_THREADS", threads)
        counts += after_start_up("len(os.listdir('/proc/self/task'))")
    assert counts[0] == counts[1]
