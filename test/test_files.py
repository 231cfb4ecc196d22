import signal
import subprocess
import sys

import pytest

from ekf_localizer.errors import InputError
from ekf_localizer.files.safe import read_bytes, write_text, writing


@pytest.fixture
def precious(tmp_path):
    path = tmp_path / "map.yaml"
    path.write_text("old")
    return path


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_missing_folders_are_made_and_no_scratch_is_left(tmp_path):
    write_text(tmp_path / "a/b/new.txt", "new")
    assert contents(tmp_path / "a/b") == {"new.txt": "new"}


def test_an_existing_file_is_refused(precious):
    with pytest.raises(InputError, match="exists already"):
        write_text(precious, "new")
    assert contents(precious.parent) == {"map.yaml": "old"}


def test_a_file_that_appears_during_the_work_is_not_replaced(tmp_path):
    with pytest.raises(InputError, match="exists already"), writing(tmp_path / "map.yaml"):
        (tmp_path / "map.yaml").write_text("theirs")
    assert contents(tmp_path) == {"map.yaml": "theirs"}


def test_overwriting_keeps_each_version_that_differs(precious):
    precious.chmod(0o640)
    for text in ("second", "second", "third"):
        write_text(precious, text, overwrite=True)
    expected = {"map.yaml": "third", "map.yaml.1.bak": "old", "map.yaml.2.bak": "second"}
    assert contents(precious.parent) == expected
    assert precious.stat().st_mode & 0o777 == 0o640


def test_a_link_stays_a_link(precious):
    link = precious.with_name("link.yaml")
    link.symlink_to(precious)
    write_text(link, "new", overwrite=True)
    assert link.is_symlink()
    assert precious.read_text() == "new"


def test_a_failure_halfway_changes_nothing(precious):
    with pytest.raises(TypeError), writing(precious, overwrite=True) as stream:
        stream.writelines(["half", None])
    assert contents(precious.parent) == {"map.yaml": "old"}


def test_being_killed_halfway_leaves_the_old_file_whole(precious):
    script = f"""
import os, pathlib
from ekf_localizer.files.safe import writing
with writing(pathlib.Path({str(precious)!r}), overwrite=True) as stream:
    stream.write("half")
    stream.flush()
    os.kill(os.getpid(), {int(signal.SIGKILL)})
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert precious.read_text() == "old"


def test_a_path_that_cannot_be_written_gets_a_message(precious):
    with pytest.raises(InputError, match="Cannot write"):
        write_text(precious / "below.txt", "new")
    with pytest.raises(InputError, match="is a folder"):
        write_text(precious.parent, "new", overwrite=True)


def test_reading_stops_at_the_limit(tmp_path):
    path = tmp_path / "large"
    path.write_bytes(bytes(2**20 + 1))
    assert len(read_bytes(path, 2)) == 2**20 + 1
    with pytest.raises(InputError, match="limit of 1 MiB"):
        read_bytes(path, 1)
