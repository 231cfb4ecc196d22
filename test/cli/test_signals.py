"""A command that is told to stop leaves all of its files or none, and no draft."""

import signal
import subprocess
import sys
from dataclasses import replace

import pytest

from ekf_localizer.bags.recording import write_recording
from ekf_localizer.simulation.catalogue import make_scenario

SCRIPT = """
import dataclasses, pathlib, signal, sys
from ekf_localizer.cli import main, simulate
from ekf_localizer.report import survey_files
from matplotlib.figure import Figure
from rosbags.rosbag2 import Writer
make = simulate.make_scenario
simulate.make_scenario = lambda *choice: dataclasses.replace(make(*choice), duration=0.2)
signal.signal(signal.{name}, signal.{before})
step = {step}
{step} = lambda *given, **named: (signal.raise_signal(signal.{name}), step(*given, **named))[1]
sys.exit(main.main())
"""
RECORDING = ["bag", "map.yaml", "recording.yaml", "truth.csv"]


def stopped(words, step, name="SIGTERM", before="SIG_DFL"):
    script = SCRIPT.format(step=step, name=name, before=before)
    done = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done.returncode


def names_in(folder):
    return sorted(file.name for file in folder.iterdir())


@pytest.mark.parametrize(
    ("name", "step", "left"),
    [
        ("SIGTERM", "Writer.write", []),
        ("SIGHUP", "Writer.write", []),
        ("SIGTERM", "pathlib.Path.rename", RECORDING),
    ],
)
def test_simulate_leaves_all_or_nothing(tmp_path, name, step, left):
    assert stopped(["simulate", "--output", tmp_path], step, name) == 128 + signal.Signals[name]
    assert names_in(tmp_path) == left


def test_under_nohup_a_hangup_stops_nothing(tmp_path):
    assert stopped(["simulate", "--output", tmp_path], "Writer.write", "SIGHUP", "SIG_IGN") == 0
    assert names_in(tmp_path) == RECORDING


@pytest.mark.parametrize(
    ("step", "is_whole"), [("Figure.savefig", False), ("pathlib.Path.replace", True)]
)
def test_survey_leaves_all_or_nothing(tmp_path, step, is_whole):
    write_recording(replace(make_scenario(), duration=6.0), tmp_path / "drive")
    words = ["survey", tmp_path / "drive/bag", "--output", tmp_path / "out/site.yaml"]
    assert stopped(words, step) == 128 + signal.SIGTERM
    assert names_in(tmp_path / "out") == (["site.png", "site.yaml"] if is_whole else [])
