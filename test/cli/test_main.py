import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from ekf_localizer.cli.main import COMMANDS, main


def python(script):
    environment = {name: value for name, value in os.environ.items() if "THREADS" not in name}
    script = f"import os, sys; from ekf_localizer.cli.main import main\n{script}"
    return subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env=environment
    )


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_explains_itself(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"usage: ekf-localizer {command}" in capsys.readouterr().out


def test_blas_is_held_to_one_thread_before_numpy_loads():
    done = python(
        "try: main(['--help'])\n"
        "finally: print('numpy' in sys.modules, os.environ['OPENBLAS_NUM_THREADS'])"
    )
    assert done.stdout.endswith("False 1\n")


def test_a_missing_rosbags_is_named_with_the_way_to_get_it():
    done = python("sys.modules['rosbags'] = None; sys.exit(main(['replay']))")
    assert done.returncode == 2
    assert "'rosbags'" in done.stderr
    assert "pipx install" in done.stderr


def test_a_terminal_that_is_not_utf_8_gets_its_output(monkeypatch, tmp_path):
    pytest.importorskip("rosbags")  # conftest.py does not reach into the other process.
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    path = tmp_path / "map.yaml"
    path.write_text("landmarks: [{x: 0, y: 0}]")
    done = python(f"main(['check', '--map', {str(path)!r}])")
    assert (done.stdout.splitlines()[-1], done.stderr) == ("1 finding.", "")


def test_the_version_is_that_of_the_manifest(capsys):
    manifest = ElementTree.parse(Path(__file__).parents[2] / "package.xml")
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"ekf-localizer {manifest.findtext('version')}\n"
