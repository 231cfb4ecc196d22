import pytest

from ekf_localizer.geometry import Pose
from ekf_localizer.messages.diagnostics import Diagnostics
from ekf_localizer.messages.intake import Intake
from ekf_localizer.parameters.definitions import Parameters
from test.messages.build import odometry, planar_tf, scan, tf
from test.messages.drive import accuracy, clean_accuracy, messages, new_pipeline


def drive(intake, parent, child, speed=1.0):
    links = (
        planar_tf(parent, child, Pose(speed * step / 10), 100 + step / 10) for step in range(10)
    )
    return [reading for link in links for reading in intake.on_tf(link, static=False)]


def test_tf_alone_is_as_good_as_the_messages_and_gives_no_finding():
    pipeline = new_pipeline()
    result = accuracy([sent for sent in messages() if sent[0] != "odom"], pipeline)
    assert result.position_rmse == pytest.approx(clean_accuracy().position_rmse, rel=0.2)
    assert not Diagnostics(pipeline, live=False).report().level


@pytest.mark.parametrize(
    ("parent", "child", "parameters", "base"),
    [
        ("odom", "base_footprint", {}, "base_footprint"),
        ("/odom", "/base_link", {}, "base_link"),
        ("odom", "chassis", {}, "chassis"),
        ("r1/odom", "chassis", {"odom_frame_id": "r1/odom", "base_frame_id": "laser"}, "laser"),
    ],
)
def test_the_link_that_leads_to_the_vehicle_is_taken_whole(parent, child, parameters, base):
    intake = Intake(Parameters(**parameters))
    intake.on_tf(tf("chassis", "laser"), static=True)
    intake.on_scan(scan(100.0))
    assert not drive(intake, parent, "pallet")
    assert [each.speed for each in drive(intake, parent, child)] == pytest.approx([0] + [1] * 9)
    assert intake.base_frame == base


def test_messages_take_over_for_good_with_no_step_between_the_two_poses():
    intake = Intake(Parameters())
    drive(intake, "odom", "base_link")
    (reading,) = intake.on_odometry(odometry(101.0, 1.0, pose=Pose(50.0, 20.0)))
    assert (reading.speed, intake.dropped) == (1.0, {})
    assert not intake.on_tf(planar_tf("odom", "base_link", Pose(1.1), 101.1), static=False)


def test_our_own_transform_is_no_odometry():
    assert not drive(Intake(Parameters(publish_odom_tf=True)), "odom", "base_link")
