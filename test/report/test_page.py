import math
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.replay.run import Scans, Trajectory, Truth
from ekf_localizer.simulation.scenario import Carry
from test.messages.drive import SCENARIO, messages
from test.report.runs import FAR, NEAR, Page, healthy, localize, moved

SHORT = replace(SCENARIO, duration=3.0)


@pytest.fixture(scope="module")
def page():
    return Page(*healthy())


def test_the_verdict_comes_first_and_every_panel_follows(page):
    assert page.text.startswith("Localized Of 8.0 s")
    assert page.values("header", "class") == ["ok"]
    sections = ["path", "error", "nis", "state", "calibration", "landmarks"]
    assert page.values("section", "id") == sections
    assert f"Position RMSE {1000 * healthy()[1].accuracy.position_rmse:.1f} mm" in page.text
    assert "odometry.speed_scale" in page.text


def test_the_page_needs_no_other_file(page):
    assert not {"script", "link", "iframe", "a"} & {tag for tag, _ in page.elements}
    assert all(source.startswith("data:image/svg+xml") for source in page.values("img", "src"))
    links = [
        value
        for chart in page.charts
        for element in ElementTree.fromstring(chart).iter()
        for name, value in element.items()
        if name.endswith("href")
    ]
    assert links
    assert all(link.startswith(("#", "data:")) for link in links)


def test_the_same_run_gives_the_same_page_whatever_the_users_matplotlibrc(page):
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        assert Page(*healthy()).source == page.source


def test_a_misplaced_landmark_is_named_at_the_top_and_marked_in_the_table():
    page = Page(*moved())
    assert page.values("header", "class") == ["warn"]
    assert f"moved: {FAR.id} by 0.40 m, {NEAR.id} by 0.06 m" in page.text.partition("Path")[0]
    assert page.values("tr", "class").count("error") == 2


def test_a_stretch_with_no_landmark_in_reach_is_named_and_drawn():
    scenario = replace(SCENARIO, duration=22.0).with_lidar(rate=5.0, range_max=6.0)
    far = scenario.pose_at(1015.0)
    kept = tuple(each for each in scenario.site.landmarks if math.dist(each[1:3], far[:2]) > 9.5)
    site = replace(scenario.site, landmarks=kept, unmapped=(), people=())
    poor = replace(scenario.odometer, speed_noise=0.03, steering_noise=0.005)
    run, summary = localize(replace(scenario, site=site, odometer=poor))
    (stretch,) = summary.weak_stretches
    assert math.dist(stretch.middle, far[:2]) < 4
    page = Page(run, summary)
    assert "around ({:.1f}, {:.1f}). A reflector would help".format(*stretch.middle) in page.text
    assert b"a reflector would help" in page.charts[0]
    assert not healthy()[1].weak_stretches


def test_names_stay_text():
    name = '<b>dock</b> & "door" $\\frac{$ {{ 7 * 7 }} 倉庫'
    landmarks = tuple(landmark._replace(name=name) for landmark in SHORT.site.landmarks)
    scenario = replace(SHORT, site=replace(SHORT.site, landmarks=landmarks))
    page = Page(*localize(scenario.with_lidar(frame="<i>$laser_$")), title="<u>bag\udcff")
    assert name in page.text
    assert "<u>bag?" in page.text
    assert not {"i", "u"} & {tag for tag, _ in page.elements}


def test_with_no_truth_the_other_panels_remain():
    run, summary = healthy()
    page = Page(replace(run, truth=None), summary._replace(accuracy=None))
    assert "No truth was given" in page.text
    assert "RMSE" not in page.text
    assert len(page.charts) == 4


def test_a_truth_with_no_yaw_gets_no_yaw_row():
    run, summary = healthy()
    truth = run.truth._replace(poses=run.truth.poses * (1, 1, np.nan))
    charts = b"".join(Page(replace(run, truth=truth), summary).charts)
    assert b"x error" in charts
    assert b"yaw error" not in charts


@pytest.mark.parametrize("left_out", [["tf_static"], ["scan"], ["odom", "tf"]])
def test_with_no_pose_the_page_says_why_and_shows_the_map(left_out):
    stream = [(topic, message) for topic, message in messages(SHORT) if topic not in left_out]
    run, summary = localize(SHORT, stream, set_initial_pose=False)
    page = Page(run, summary)
    assert page.text.startswith("No pose was found no scan could be used.")
    assert page.values("header", "class") == ["error"]
    assert " ".join(summary.findings[0].message.split()) in page.text
    assert b"landmark" in page.charts[0]


def test_a_spell_of_being_lost_is_pointed_out_though_the_run_ends_well():
    page = Page(*localize(replace(SCENARIO, carried=Carry(5.0))))
    assert "The vehicle was lost for" in page.text
    assert b"while lost" in page.charts[0]


def test_a_bag_that_loops_is_drawn():
    page = Page(*localize(SHORT, messages(SHORT) + messages(SHORT)))
    assert page.text.startswith("Localized Of 6.0 s")
    assert len(page.charts) == 5


def test_an_hour_on_a_large_map_makes_a_small_file():
    run, summary = healthy()
    random = np.random.default_rng(0)
    stamps = run.span[0] + np.arange(180_000) / 50
    poses = np.column_stack([9 * np.sin(stamps / 20), 6 * np.sin(stamps / 31), stamps * 0])
    covariances = np.tile(1e-4 * np.eye(3), (len(stamps), 1, 1))
    counts = random.integers(1, 20, len(stamps) // 5)
    far = random.uniform(-1000, 1000, (20_000, 2)).tolist()
    landmarks = run.landmark_map.landmarks
    more = [landmarks[0]._replace(id=id_, x=x, y=y) for id_, (x, y) in enumerate(far, 1000)]
    long_run = replace(
        run,
        landmark_map=LandmarkMap([*landmarks, *more]),
        trajectory=Trajectory(
            stamps, poses, covariances, np.resize(run.trajectory.states[-1], 180_000)
        ),
        dead_reckoning=1.2 * poses,
        scans=Scans(stamps[::5], counts, counts, random.chisquare(2 * counts)),
        truth=Truth(stamps, poses + random.normal(0, 0.01, poses.shape)),
        span=(stamps[0], stamps[-1]),
    )
    assert len(Page(long_run, summary).source) < 2_000_000
