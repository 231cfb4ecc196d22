from dataclasses import replace

import numpy as np
import pytest

from ekf_localizer.landmarks.map import Wall
from ekf_localizer.replay import sweeps
from ekf_localizer.simulation.catalogue import make_scenario
from test.report.runs import Page, localize

HALL = replace(make_scenario("hall", seed=1), duration=6.0)
GONE = Wall(np.array([[-1.0, -4.5], [2.0, -4.5]]))


def with_mapped(*walls):
    return replace(HALL, mapped_walls=(*HALL.mapped_walls, *walls))


def test_crates_people_and_fast_turns_leave_a_true_map_unmarked():
    fast = replace(HALL, route=replace(HALL.route, top_speed=5.0, acceleration=3.0))
    run, summary = localize(fast)
    page = Page(run, summary)
    assert len(run.sweeps) > 15
    assert summary.stale_walls == []
    assert b"no longer fits" not in page.charts[0]
    assert "Sightings matched" not in page.text
    assert "calibration" in page.values("section", "id")


def test_a_wall_that_is_gone_is_marked_and_no_other():
    run, summary = localize(with_mapped(GONE))
    x, y = np.concatenate([wall.points for wall in summary.stale_walls]).T
    assert y == pytest.approx(-4.5)
    assert (x.min(), x.max()) == pytest.approx((-1, 2))
    page = Page(run, summary)
    assert "Beams pass through 3.0 m of the map's walls" in page.text
    assert b"no longer fits" in page.charts[0]


def test_walls_that_no_beam_could_meet_are_not_marked():
    from_behind = Wall(GONE.points[::-1], one_sided=True)
    next_room = Wall(np.array([[-3.0, -7.0], [3.0, -7.0]]))
    _, summary = localize(with_mapped(from_behind, next_room).with_lidar(dropouts=0.15))
    assert summary.stale_walls == []


def test_a_wall_that_is_gone_is_marked_though_nothing_lies_behind_it():
    west, _, *others = HALL.site.walls
    _, summary = localize(replace(HALL, site=replace(HALL.site, walls=(west, *others))))
    stale = summary.stale_walls
    assert np.concatenate([wall.points for wall in stale])[:, 1] == pytest.approx(-6)
    assert sum(wall.length for wall in stale) > 12


def test_a_long_run_keeps_few_scans_of_each_lidar_from_all_of_it(monkeypatch):
    monkeypatch.setattr(sweeps, "MOST_SWEEPS", 8)
    (front,) = HALL.lidars
    run, _ = localize(replace(HALL, lidars=(front, replace(front, frame="rear"))))
    for frame in (front.frame, "rear"):
        stamps = [sweep.scan.stamp for sweep in run.sweeps if sweep.scan.sensor == frame]
        assert 4 <= len(stamps) <= 8
        assert np.ptp(stamps) > 4
