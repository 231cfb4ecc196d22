from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import chi2

from ekf_localizer.landmarks.map import LandmarkMap, Wall
from ekf_localizer.localization.results import State
from ekf_localizer.replay.evaluation import compare
from ekf_localizer.replay.run import Scans
from ekf_localizer.replay.site import landmark_offsets
from ekf_localizer.report.path_chart import path_chart
from ekf_localizer.report.time_charts import (
    COLUMNS,
    TimeAxis,
    error_chart,
    nis_windows,
    state_spells,
)
from test.report.runs import FAR, NEAR, healthy, moved

YEAR = 3.15e7


def run_over(stamps):
    run, _ = healthy()
    return replace(
        run,
        trajectory=run.trajectory._replace(stamps=stamps),
        scans=run.scans._replace(stamps=stamps),
        state_changes=[(stamps[0], State.TRACKING)],
        span=(stamps[0], stamps[-1]),
    )


def test_thinning_keeps_every_lone_spike_at_its_time():
    stamps = 1000 + np.arange(500_000) / 100
    values = np.random.default_rng(0).uniform(-1, 1, len(stamps))
    spikes = np.arange(7, len(stamps), 9973)
    values[spikes] = np.resize([5, -5], len(spikes))
    seconds, kept = TimeAxis(run_over(stamps)).extremes(stamps, values)
    assert len(kept) <= 2 * COLUMNS
    np.testing.assert_allclose(seconds[np.abs(kept) == 5], spikes / 100)


def test_no_line_crosses_a_gap():
    stamps = 1000 + np.concatenate([np.arange(0, 10, 0.1), np.arange(20, 30, 0.1)])
    seconds, _ = TimeAxis(run_over(stamps)).line(stamps, np.ones(len(stamps)))
    assert np.flatnonzero(np.isnan(seconds)).tolist() == [100]


def test_a_clock_that_is_set_a_year_on_does_not_squeeze_the_charts():
    stamps = 1000 + np.concatenate([np.arange(10.0), YEAR + np.arange(10.0)])
    assert TimeAxis(run_over(stamps)).duration == 18


def test_a_tenth_of_a_second_lost_in_an_hour_shows():
    changes = [(1000.0, State.TRACKING), (2000.0, State.LOST), (2000.1, State.TRACKING)]
    run = replace(run_over(1000 + np.arange(3601.0)), state_changes=changes)
    ((start, length),) = state_spells(run, State.LOST, TimeAxis(run))
    assert start <= 1000 < start + length
    assert length == pytest.approx(3600 / COLUMNS)


def test_the_error_chart_reaches_a_spike_and_marks_it():
    run, _ = healthy()
    errors = compare(run)
    errors.errors[20, 0] = 7.0
    row = error_chart(errors, TimeAxis(run)).axes[0]
    assert row.get_ylim()[1] > 7
    assert all(line.get_ydata().max() == 7 for line in row.lines)


def test_the_nis_band_is_that_of_chi_square():
    counts = np.full(4000, 3)
    nis = np.random.default_rng(1).chisquare(6, 4000)
    _, means, lows, highs = nis_windows(Scans(np.arange(4000.0), counts, counts, nis))
    freedom = 6 * 4000 / len(means)
    assert (lows[0], highs[0]) == pytest.approx(np.divide(chi2.interval(0.95, freedom), freedom))
    assert 0.88 < np.mean((lows < means) & (means < highs)) < 1


def test_the_ellipses_are_those_of_the_covariance_times_the_stated_factor():
    run, _ = healthy()
    along_the_diagonal = np.array([[5.0, 4.0, 0.0], [4.0, 5.0, 0.0], [0.0, 0.0, 1.0]]) * 1e-4
    covariances = np.broadcast_to(along_the_diagonal, run.trajectory.covariances.shape)
    run = replace(run, trajectory=run.trajectory._replace(covariances=covariances))
    (axes,) = path_chart(run).axes
    (label,) = (text for text in axes.get_legend_handles_labels()[1] if "ellipse" in text)
    scale = 2 * int(label.partition("× ")[2]) * np.sqrt(chi2.ppf(0.95, 2))
    ellipse = axes.patches[0]
    shape = ellipse.width / scale, ellipse.height / scale, ellipse.angle % 180
    assert shape == pytest.approx((0.03, 0.01, 45))


def test_moved_landmarks_come_first_with_how_they_moved_even_if_never_matched():
    far, near, *others = landmark_offsets(moved()[0])
    assert (far.landmark.id, far.dx, far.dy) == pytest.approx(FAR, abs=0.02)
    assert (near.landmark.id, near.dx, near.dy) == pytest.approx(NEAR, abs=0.02)
    assert (far.misplaced, far.matched, near.misplaced) == (True, False, True)
    assert not any(offset.misplaced for offset in others)


def test_people_walking_past_a_true_map_make_no_landmark_misplaced():
    offsets = landmark_offsets(healthy()[0])
    assert len(offsets) > 15
    assert not any(offset.misplaced for offset in offsets)


def test_a_map_of_walls_alone_is_drawn_and_framed_near_the_path():
    run, _ = healthy()
    corner = run.trajectory.poses[:, :2].min(axis=0) - 3
    wall = Wall(corner + np.array([[0.0, 900.0], [0.0, 0.0], [900.0, 0.0]]))
    nothing = run.residuals._make(column[:0] for column in run.residuals)
    run = replace(run, landmark_map=LandmarkMap([], walls=[wall]), residuals=nothing)
    (axes,) = path_chart(run).axes
    lines = {line.get_label(): line.get_xydata() for line in axes.lines}
    np.testing.assert_array_equal(lines["wall"][:3], wall.points)
    assert "landmark" not in lines
    assert axes.viewLim.contains(*corner)
    assert axes.viewLim.width < 200
