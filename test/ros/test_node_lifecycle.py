"""The node as Nav2's lifecycle manager and Simple Commander treat it."""

from dataclasses import replace
from itertools import islice

from bond.msg import Status
from geometry_msgs.msg import PoseWithCovarianceStamped

from ekf_localizer.ros.runtime import latched
from ekf_localizer.ros.simulator import MESSAGES
from test.ros.rig import YARD, fill_pose, messages, starting_at

MANAGED = {"autostart": False}
CYCLES = 1_000


def test_it_stands_in_for_amcl(start):
    rig = start(MANAGED, name="amcl", pose="amcl_pose")
    beats = rig.listen(Status, "bond")
    assert rig.lifecycle_state() == "unconfigured"
    assert rig.transition("configure")
    assert rig.lifecycle_state() == "inactive"
    assert not beats
    assert rig.transition("activate")
    assert rig.lifecycle_state() == "active"
    rig.wait_for(lambda: len(beats) > 1)
    assert {(beat.id, beat.active, beat.instance_id) for beat in beats} == {
        ("amcl", True, beats[0].instance_id)
    }

    # Stamped 0 and with no covariance, until a pose comes back. No scan helps.
    initial = PoseWithCovarianceStamped()
    initial.header.frame_id = "map"
    fill_pose(initial.pose.pose.position, initial.pose.pose.orientation, YARD.initial_pose)
    publisher = rig.publisher(PoseWithCovarianceStamped, "initialpose")
    rig.wait_until_heard()
    for sent in messages():
        if sent.topic != "scan" and not rig.poses:
            publisher.publish(initial)
            rig.drive([sent])
    assert rig.error(YARD) < 0.1
    assert rig.poses[0].pose.covariance[0] > 0
    late = rig.listen(PoseWithCovarianceStamped, "amcl_pose", latched())
    rig.wait_for(lambda: late)


def test_invalid_transitions_are_refused_and_survived(start):
    rig = start()
    rig.wait_until_heard()
    assert not any(map(rig.transition, ["configure", "activate", "cleanup", "destroy"]))
    assert rig.lifecycle_state() == "active"
    assert rig.transition("active_shutdown")
    assert not rig.transition("configure")
    assert rig.lifecycle_state() == "finalized"


def test_each_configure_reads_the_map_and_says_why_it_failed(start):
    rig = start(MANAGED)
    good = rig.map_file.read_text()
    rig.map_file.write_text("landmarks:\n- {x: 1}\n")
    assert not rig.transition("configure")
    assert rig.lifecycle_state() == "unconfigured"
    assert str(rig.map_file) in rig.log
    assert "Traceback" not in rig.log

    rig.map_file.write_text("landmarks:\n- {x: 1, y: 2}\n- {x: 3, y: 4}\n")
    assert all(map(rig.transition, ["configure", "cleanup"]))
    assert "Read 2 landmarks" in rig.log
    rig.map_file.write_text(good)
    assert all(map(rig.transition, ["configure", "activate"]))
    assert f"Read {len(YARD.landmark_map)} landmarks" in rig.log


def test_it_survives_cycles_under_traffic_and_tracks_again(start):
    stream = messages()
    rig = start()
    rig.wait_until_heard()
    rig.robot.send(stream[0])
    for _ in range(10):
        for transition in ("deactivate", "cleanup", "configure", "activate"):
            for sent in stream[1:30]:
                rig.robot.send(sent)
            assert rig.transition(transition)
    rig.next_values()
    rig.drive(stream[30:])  # The mount was sent once, long ago.
    assert rig.status == "tracking"
    assert rig.error(YARD) < 0.03

    assert rig.transition("deactivate")
    rig.wait_for(lambda: rig.status == "waiting")
    rig.wait_for(lambda: not rig.robot.publishers["odom"].get_subscription_count())


def test_messages_that_are_queued_behind_a_transition_are_not_handled(start):
    """Every cycle ends with messages on their way, and every second one is cleaned up at once."""
    stream = MESSAGES.stream(replace(YARD, duration=1e4))
    rig = start(starting_at(YARD.initial_pose))
    rig.wait_until_heard()
    for cycle in range(CYCLES):
        while rig.status == "waiting":
            rig.drive([next(stream)])
        down = ["deactivate", "cleanup"][: 1 + cycle % 2]
        requests = []
        for transition in down:
            for sent in islice(stream, 10):
                rig.robot.send(sent)
            requests.append(rig.request_transition(transition))
        for sent in islice(stream, 10):
            rig.robot.send(sent)
        assert all(rig.answer_to(request).success for request in requests)
        assert rig.lifecycle_state() == ("unconfigured" if cycle % 2 else "inactive")
        assert rig.log.endswith("Status: waiting\n")
        assert all(map(rig.transition, ["configure", "activate"][-len(down) :]))
        rig.wait_for(lambda: rig.status == "waiting")
