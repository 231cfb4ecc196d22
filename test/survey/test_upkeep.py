import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from benchmarks.survey import from_true_start, map_error, rms
from ekf_localizer.landmarks.map import Landmark, LandmarkMap
from ekf_localizer.survey import drive, following
from ekf_localizer.survey.drive import legs
from ekf_localizer.survey.surveyor import survey
from test.survey.drives import everything, gather, sighted, yard, yard_drive

SITE = everything(yard())
START = from_true_start(yard())
POLE = next(each for each in SITE.landmarks if each.radius and not each.reflective)
REFLECTOR = next(each for each in SITE.landmarks if each.radius and each.reflective)
STRIP = next(each for each in SITE.landmarks if each.width)


def with_entry(entry, site=SITE):
    return LandmarkMap(entry if each.id == entry.id else each for each in site.landmarks)


def shifted(landmark, distance):
    """A strip slides along its wall."""
    yaw = (landmark.facing or 0.0) + math.pi / 2
    x, y = landmark.x + distance * math.cos(yaw), landmark.y + distance * math.sin(yaw)
    return landmark._replace(x=x, y=y, name="dock")


def test_a_map_that_is_right_is_left_as_it_is():
    result = survey(yard_drive(), START, SITE)
    assert (result.landmark_map.landmarks, result.changes) == (SITE.landmarks, [])


@pytest.mark.parametrize(
    ("landmark", "distance"),
    [(POLE, 0.1), (POLE, 0.4), (REFLECTOR, 0.2), (REFLECTOR, 0.9), (STRIP, 0.4)],
)
def test_a_landmark_that_was_moved_keeps_its_id_and_name_and_bends_nothing(landmark, distance):
    stale = shifted(landmark, distance)
    result = survey(yard_drive(), START, with_entry(stale))
    ((old, new),) = result.changes
    assert (old, new.id, new.name) == (stale, stale.id, "dock")
    assert (new.x, new.y) == pytest.approx((landmark.x, landmark.y), abs=0.012)
    assert f"{stale.id} (dock) by {distance:.2f} m" in str(result.changes[0])


@pytest.mark.parametrize("with_ids", [False, True])
def test_a_detectors_landmark_is_moved_too(with_ids):
    site = yard().landmark_map
    stale = with_entry(shifted(POLE, 0.4), site)
    ((_, new),) = survey(gather(sighted(yard(), with_ids=with_ids)), START, stale).changes
    assert new[:3] == pytest.approx(POLE[:3], abs=0.03)


def test_what_is_gone_is_removed_and_its_id_is_not_given_again():
    ghost = Landmark(500, 0.3, 0.2, 0.06, reflective=True)
    result = survey(yard_drive(), START, LandmarkMap([*SITE.landmarks[1:], ghost]))
    removed, added = result.changes
    assert (removed, added.new.id) == ((ghost, None), 501)
    assert str(removed).startswith("Removed landmark 500")
    assert len(result.landmark_map) == len(SITE)


def test_what_no_beam_could_have_met_is_kept():
    x, y = np.cos(STRIP.facing), np.sin(STRIP.facing)
    back = STRIP._replace(
        id=500, x=STRIP.x - 0.1 * x, y=STRIP.y - 0.1 * y, facing=math.atan2(-y, -x)
    )
    next_room = Landmark(501, STRIP.x - 2 * x, STRIP.y - 2 * y, 0.1)
    assert not survey(yard_drive(), START, LandmarkMap([*SITE.landmarks, back, next_room])).changes


def test_reflectors_only_adds_no_plain_pole():
    found = survey(yard_drive(), START, reflectors_only=True).landmark_map
    assert found.reflective.tolist() == [1] * int(SITE.reflective.sum())


def laps(duration):
    scenario = yard(duration=duration, odometer=replace(yard().odometer, rate=10.0))
    return scenario, sighted(scenario, reach=7.0, rate=2.0)


def test_a_long_drive_comes_in_legs_that_do_not_grow_and_gives_one_map_and_path(monkeypatch):
    monkeypatch.setattr(drive, "LEG_BYTES", 4e6)
    scenario, readings = laps(280.0)
    drives = list(legs(readings, START))
    assert max(np.ptp(each.odometer.stamps) for each in drives) < 100
    result = survey(drives, START)
    error, path = map_error(result.landmark_map, scenario.landmark_map), result.path
    assert (error.rmse < 0.006, error.extra, result.notes) == (True, 0, [])
    assert np.diff(path.times).max() < 1 < 279 < np.ptp(path.times)
    assert rms(path.poses[:, :2] - scenario.truth(path.times)[:, :2]) < 0.06


def laps_among_plenty(duration, **options):
    scenario = yard(duration=duration, odometer=replace(yard().odometer, rate=20.0))
    return scenario, sighted(scenario, reach=20.0, noise=0.005, rate=8.0, **options)


@pytest.mark.parametrize("with_ids", [False, True])
def test_later_laps_skip_the_filter_but_count_in_full(with_ids, monkeypatch):
    scenario, readings = laps_among_plenty(70.0, with_ids=with_ids)
    laps = gather(readings)
    is_skipped = laps.followed.is_skipped
    assert not is_skipped[: 15 * 8].any()
    assert is_skipped[-15 * 8 :].mean() > 0.7
    found, _, path, *_ = survey(laps, START)
    between = scenario.start_stamp + np.arange(55, 69, 0.03)
    places = np.transpose([np.interp(between, path.times, axis) for axis in path.poses.T[:2]])
    assert rms(places - scenario.truth(between)[:, :2]) < 0.01

    monkeypatch.setattr(following, "STRIDE", 0.0)
    in_full = survey(gather(readings), START).landmark_map
    assert found.positions == pytest.approx(in_full.positions, abs=2e-4)


def test_a_leg_that_ends_on_a_skipped_scan_is_joined_by_the_next(monkeypatch):
    monkeypatch.setattr(drive, "LEG_BYTES", 2e7)
    drives = list(legs(laps_among_plenty(120.0)[1], START))
    assert any(each.followed.is_skipped[-1] for each in drives[:-1])
    for earlier, later in pairwise(drives):
        assert later.looks[0].stamp == pytest.approx(earlier.looks[-1].stamp, abs=0.02)


def test_a_leg_does_not_end_before_its_loop_is_closed(monkeypatch):
    monkeypatch.setattr(drive, "LEG_BYTES", 5e5)
    first = next(legs(laps(150.0)[1], START))
    turned = first.odometer.totals(first.looks[-1].stamp).motion[2]
    assert 1.2 < abs(turned) / math.tau < 3
