import pytest

from ekf_localizer.geometry import Pose, follow_arc
from ekf_localizer.localization.results import State
from test.messages.build import odometry, planar_tf, scan, tf
from test.messages.drive import new_pipeline

SPEED, YAW_RATE = 1.0, 0.5
ELSEWHERE = Pose(7.0, -3.0, 2.9)


def circling(stamp, start=Pose()):
    return follow_arc(start, SPEED * (stamp - 100), 0.0, YAW_RATE * (stamp - 100))


def started_pipeline(**parameters):
    pipeline = new_pipeline(**parameters)
    pipeline.on_tf(tf("base_link", "laser"), static=True)
    pipeline.on_odometry(odometry(100.0, SPEED, YAW_RATE))
    pipeline.on_scan(scan(100.0))
    return pipeline


def step(pipeline, stamp):
    return pipeline.on_odometry(odometry(stamp, SPEED, YAW_RATE, circling(stamp)))


def assert_fits(pipeline, estimate, base_in_odom, tolerance=1e-9):
    composed = pipeline.map_to_odom(estimate).compose(base_in_odom)
    assert composed.relative_to(estimate.pose) == pytest.approx((0, 0, 0), abs=tolerance)


@pytest.mark.parametrize("start", [Pose(), ELSEWHERE], ids=["the driver", "another node"])
@pytest.mark.parametrize("lead", [0.0, -0.02, -0.09, 0.033])
def test_map_to_odom_composed_with_tf_is_the_pose_whoever_sends_it_and_when(start, lead):
    pipeline = started_pipeline()
    for count in range(1, 50):
        stamp = 100 + count * 0.02
        sent = circling(stamp + lead, start)
        pipeline.on_tf(planar_tf("odom", "base_link", sent, stamp + lead), static=False)
        estimate = step(pipeline, stamp)
        if count > 3:
            assert_fits(pipeline, estimate, circling(stamp, start), 1e-4)


def test_links_between_the_odom_frame_and_the_base_are_followed():
    pipeline = started_pipeline()
    pipeline.on_tf(tf("footprint", "base_link", (0.3, 0, 0.1)), static=True)
    pipeline.on_tf(planar_tf("odom", "footprint", ELSEWHERE, 100.02), static=False)
    pipeline.on_tf(planar_tf("odom", "a pallet", Pose(), 100.03), static=False)
    assert_fits(pipeline, step(pipeline, 100.02), ELSEWHERE.compose(Pose(0.3)))


def test_a_pose_reset_is_followed_before_its_transform_comes():
    pipeline = started_pipeline()
    pipeline.map_to_odom(step(pipeline, 100.2))
    pipeline.on_tf(planar_tf("odom", "base_link", circling(100.2), 100.2), static=False)
    assert_fits(pipeline, pipeline.on_odometry(odometry(100.22, SPEED, YAW_RATE)), Pose())


def test_without_tf_the_odometrys_pose_is_used_and_offered_for_publishing():
    pipeline = started_pipeline(publish_odom_tf=True)
    assert_fits(pipeline, step(pipeline, 100.1), circling(100.1))
    assert pipeline.intake.odometry.pose == pytest.approx(circling(100.1))


def test_no_transform_is_sent_when_lost_or_turned_off():
    pipeline, silent = started_pipeline(), started_pipeline(tf_broadcast=False)
    assert pipeline.map_to_odom(step(pipeline, 100.1)._replace(state=State.LOST)) is None
    assert silent.map_to_odom(step(silent, 100.1)) is None


@pytest.mark.parametrize(
    ("period", "given", "expected"), [(0.1, None, 0.3), (0.01, None, 0.1), (0.1, 1.0, 1.0)]
)
def test_the_tolerance_is_three_periods_from_the_second_message_on(period, given, expected):
    pipeline = started_pipeline(transform_tolerance=given)
    for count in range(1, 30):
        step(pipeline, 100 + count * period)
        assert pipeline.transform_tolerance == pytest.approx(expected)


def test_neither_the_first_message_nor_a_gap_post_dates_a_transform_far():
    pipeline = started_pipeline()
    for stamp in (100.02, 100.04, 105.0, 105.02):
        assert pipeline.transform_tolerance == 0.1
        step(pipeline, stamp)


def test_only_the_links_in_use_are_wanted_once_all_are_known():
    pipeline = started_pipeline()
    assert pipeline.wanted_links() is None
    for parent, child in (("odom", "base_link"), ("base_link", "wheel"), ("base_link", "laser")):
        pipeline.on_tf(tf(parent, child, stamp=100.0), static=False)
    assert pipeline.wanted_links() == {("odom", "base_link"), ("base_link", "laser")}
    pipeline.on_scan(scan(100.0, frame="rear"))
    assert pipeline.wanted_links() is None
