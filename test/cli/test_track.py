import csv
import re

import numpy as np
import pytest

from ekf_localizer.cli.main import main
from test.tracking.rides import as_text, observe, weave

LOG = observe(weave(), np.arange(0, 4, 0.05))
TEXT = as_text(LOG)


@pytest.fixture
def track(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*options, text=TEXT):
        (tmp_path / "log.txt").write_text(text)
        return main(["track", "log.txt", "--output", "track.csv", *options])

    return run


def table(path):
    with path.open() as stream:
        header, *rows = csv.reader(stream)
    assert header[:5] == ["t", "x", "y", "vx", "vy"]
    return np.array([row[:9] for row in rows], float)


@pytest.mark.parametrize(
    "options",
    [(), ("--model", "constant-velocity", "--filter", "ekf"), ("--sensors", "radar")],
)
def test_each_line_gets_a_row_and_the_printed_rmse_is_theirs(track, tmp_path, capsys, options):
    assert track(*options) == 0
    rows = table(tmp_path / "track.csv")
    assert rows[:, 0] == pytest.approx([measurement.stamp for measurement in LOG.measurements])
    printed = [float(text) for text in re.findall(r"([\d.]+) m\b", capsys.readouterr().out)]
    assert printed == pytest.approx(np.sqrt(((rows[:, 1:5] - LOG.truth) ** 2).mean(0)), abs=1e-4)
    assert (tmp_path / "track.png").read_bytes().startswith(b"\x89PNG")


def test_the_truth_changes_nothing_but_the_summary(track, tmp_path, capsys):
    track(text=as_text(LOG, with_truth=False))
    summary, blind = capsys.readouterr().out, (tmp_path / "track.csv").read_text()
    assert "NIS, radar" in summary
    assert "RMSE" not in summary
    track()
    assert (tmp_path / "track.csv").read_text() == blind


def test_a_noise_setting_reaches_the_filter_and_the_earlier_track_is_kept(track, tmp_path):
    track(text="L 1 2 0")
    track("--lidar-noise", "0.5", text="L 1 2 0")
    assert table(tmp_path / "track.csv")[0, 5] == pytest.approx(0.5)
    assert table(tmp_path / "track.csv.1.bak")[0, 5] == pytest.approx(0.15)


@pytest.mark.parametrize(
    ("options", "text", "cause"),
    [
        ((), "L 1 2 0\nL 1 two 5", "line 2: y is 'two'"),
        (("--sensors", "radar"), "L 1 2 0", "no radar line"),
        (("--turn-noise", "0"), "L 1 2 0", "--turn-noise is 0"),
        (("--output", "log.txt"), "L 1 2 0", "exists already"),
        (("--output", "."), "L 1 2 0", "exists already"),
        (("--output", "track.png"), "L 1 2 0", "End it in .csv"),
    ],
)
def test_unusable_input_is_named_and_nothing_written(track, tmp_path, capsys, options, text, cause):
    assert track(*options, text=text) == 2
    assert cause in capsys.readouterr().err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"log.txt": text}
