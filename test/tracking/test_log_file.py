import numpy as np
import pytest
from numpy.testing import assert_equal

from ekf_localizer.errors import InputError
from ekf_localizer.tracking.log_file import read_log
from ekf_localizer.tracking.measurements import Sensor

LIDAR = "L\t1.5\t-2.5\t1477010443000000\t1\t2\t3\t4\n"
RADAR = "R\t3.5\t3.2\t-0.5\t1477010443050000\t5\t6\t7\t8\n"
CLEAN = LIDAR + RADAR


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "log.txt").write_bytes(text.encode())
        return read_log(tmp_path / "log.txt")

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\t", "  ").lower(),
        CLEAN.replace("\t", ","),
        CLEAN.replace("\t", ";"),
        '"' + CLEAN.strip().replace("\t", '","').replace("\n", '"\n"') + '"',
        CLEAN.replace("-", "\N{MINUS SIGN}"),
        CLEAN.replace("\n", "\t0.1\t0.2\n"),
        CLEAN.replace("1477010443050000", "1.477010443050000000e+15"),
        f"Ride of 3 May\nsensor\tx\ty\tstamp\n\n{LIDAR}\t\t\n# the radar\n{RADAR}\n",
    ],
)
def test_a_log_reads_the_same_however_it_was_saved(read, text):
    (lidar, radar), truth = read(text)
    assert_equal(tuple(lidar), (1477010443.0, Sensor.LIDAR, [1.5, -2.5]))
    assert_equal(tuple(radar), (1477010443.05, Sensor.RADAR, [3.5, 3.2, -0.5]))
    assert_equal(truth, [[1, 2, 3, 4], [5, 6, 7, 8]])


def test_the_truth_may_be_absent_from_some_lines_or_all(read):
    assert read("L 1 2 0\nR 1 2 3 0").truth is None
    assert_equal(read("L 1 2 0\n" + RADAR).truth, [[np.nan] * 4, [5, 6, 7, 8]])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (RADAR.replace("R", "X"), "Start with L for lidar or R"),
        ("R\t3.5\t3.2\n", "too short"),
        (RADAR.replace("3.5", "3,5"), "range is '3,5'.*decimal comma"),
        (RADAR.replace("3.5", "nan"), "finite"),
        (RADAR.replace("3.2", "183"), "bearing is 183.*rad"),
        (RADAR.replace("3.2", ""), "range_rate is .*out of range"),
        (RADAR.replace("1477010443050000", "1 477 010 443 050 000"), "thousands separator"),
        (RADAR.replace("\t8", ""), "3 columns after the stamp"),
        (RADAR.replace("1477010443050000", "1477010442000000"), "earlier"),
        (RADAR.replace("1477010443050000", "1477010443.05"), "whole microseconds"),
        (RADAR.replace("1477010443050000", "1.47702E+15"), "all their digits"),
        (RADAR.replace("1477010443050000", "1477010443050000000"), "microseconds"),
    ],
)
def test_a_bad_line_is_named_by_its_number(read, line, cause):
    with pytest.raises(InputError, match=f"log.txt: line 3: .*{cause}"):
        read(LIDAR + "\n" + line)


def test_a_bad_first_line_is_not_taken_for_a_heading(read):
    with pytest.raises(InputError, match="line 1"):
        read(CLEAN.replace("L", "K"))


@pytest.mark.parametrize("text", ["", "some\nprose\n"])
def test_a_file_with_no_measurement_is_refused(read, text):
    with pytest.raises(InputError, match="no line that starts with L or R"):
        read(text)
