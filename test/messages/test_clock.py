import numpy as np
import pytest

from ekf_localizer.messages.clock import ClockJump
from ekf_localizer.messages.diagnostics import input_findings
from ekf_localizer.messages.fields import MAX_ODOMETRY_RATE
from test.messages.build import odometry, scan, started_intake

YEAR = 365 * 86400.0
FIVE_SECONDS = (100 + np.arange(1, 51) / 10).tolist()


def feed(intake, stamps):
    """Return the stamps of the readings, and the jumps, that odometry with these stamps gives."""
    events = [event for stamp in stamps for event in intake.on_odometry(odometry(stamp))]
    return [event if isinstance(event, ClockJump) else round(event.stamp, 6) for event in events]


@pytest.mark.parametrize(
    ("stray", "cause"),
    [(YEAR, "stamp out of step"), (50.0, "stamp out of step"), (0, "zero stamp")],
)
def test_one_stray_stamp_is_dropped_and_time_goes_on(stray, cause):
    intake = started_intake()
    assert feed(intake, [100.1, stray, 100.2]) == [100.1, 100.2]
    assert intake.on_scan(scan(stray)) is None
    assert intake.on_scan(scan(100.2))
    assert intake.dropped == {cause: 2}


def test_late_and_repeated_stamps_are_passed_on_with_no_jump():
    stamps = [100.2, 100.1, 100.2, 100.7, 100.2, 100.8]
    assert feed(started_intake(), stamps) == stamps


def test_a_gap_loses_no_reading():
    assert feed(started_intake(), [100.1, 103.0, 103.1]) == [100.1, 103.0, 103.1]


def test_odometry_resumes_at_once_when_scans_have_kept_the_time():
    intake = started_intake()
    assert all(intake.on_scan(scan(stamp)) for stamp in FIVE_SECONDS)
    assert feed(intake, [105.0]) == [105.0]
    assert not list(input_findings(intake))


def test_a_loop_is_one_restart_even_with_a_straggler():
    intake = started_intake()
    feed(intake, FIVE_SECONDS)
    events = feed(intake, [100.0, 100.1, 105.1, 100.2])
    assert events == [ClockJump(-5.0, restarted=True), 100.0, 100.1, 100.2]


def test_a_scan_that_comes_with_the_first_odometry_after_a_jump_is_kept():
    intake = started_intake()
    feed(intake, [*FIVE_SECONDS, 100.0])
    assert intake.on_scan(scan(100.05)) is None
    assert feed(intake, [100.1])[1:] == [100.0, 100.05, 100.1]


@pytest.mark.parametrize("stamp", [103.0, YEAR])
def test_a_clock_that_is_set_is_a_jump_but_no_restart(stamp):
    intake = started_intake()
    feed(intake, FIVE_SECONDS)
    assert feed(intake, [stamp, stamp + 0.1])[0] == ClockJump(stamp - 105, restarted=False)


@pytest.mark.parametrize(
    ("offset", "words"), [(37.0, "37.000 s ahead of"), (-1.2, "1.200 s behind")]
)
def test_a_lidar_on_another_clock_is_named_with_the_offset(offset, words):
    intake = started_intake()
    for stamp in FIVE_SECONDS:
        assert feed(intake, [stamp]) == [stamp]
        intake.on_scan(scan(stamp + offset))
    (finding,) = input_findings(intake)
    assert words in finding.message


def test_messages_past_the_rate_limit_are_dropped_until_the_next_second():
    intake = started_intake()
    feed(intake, [100.5] * (MAX_ODOMETRY_RATE + 10))
    assert intake.dropped == {"rate too high": 10}
    assert feed(intake, [101.0]) == [101.0]
