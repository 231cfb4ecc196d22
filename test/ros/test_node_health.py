"""When nothing is published, the log and the diagnostics say why."""

import signal
from dataclasses import replace

from diagnostic_msgs.msg import DiagnosticStatus

from test.ros.rig import YARD, messages, starting_at

SHORT = replace(YARD, duration=1.0)


def test_missing_inputs_are_named_with_the_topics_that_might_be_meant(start):
    rig = start({"use_sim_time": True, "scan_topic": "lidar"})
    for finding in ("No odometry", "nothing publishes /clock", "listens on /lidar", "on /scan"):
        rig.wait_for_finding(finding)
    assert rig.diagnosis().level == DiagnosticStatus.ERROR
    assert rig.statuses == ["waiting"]
    assert rig.node.count_subscribers("/clock") == 0
    assert rig.log.count("No odometry") == 1


def test_a_missing_mount_is_named_and_odometry_that_stops_means_waiting(start):
    rig = start(starting_at(SHORT.initial_pose))
    rig.wait_until_heard()
    rig.drive(messages(SHORT)[1:])
    rig.wait_for_finding("sensor_pose")
    assert "base_link" in rig.log
    assert "laser" in rig.log
    rig.wait_for_finding("Nothing has come from 'odometry'")
    rig.wait_for(lambda: rig.status == "waiting")


def test_bytes_that_are_no_message_are_dropped_and_counted(start):
    rig = start()
    rig.wait_until_heard()
    rig.robot.publishers["odom"].publish(b"\x00\x01\x00\x00cut short")
    rig.wait_for_finding("not plain CDR")


def test_a_node_that_falls_behind_drops_the_oldest_scans_and_says_so(start):
    dense = replace(YARD.with_lidar(beams=5000, rate=50.0), duration=0.5)
    stream = messages(dense)
    rig = start(starting_at(dense.initial_pose), dense)
    rig.wait_until_heard()
    rig.drive(stream[:20])

    def is_starved_into_dropping():
        """Leave the node a fiftieth of a core, however fast the machine is."""
        rig.process.send_signal(signal.SIGSTOP)
        for sent in stream[20:]:
            rig.robot.send(sent)
        rig.robot.wait_until(lambda: False, 0.25)
        rig.process.send_signal(signal.SIGCONT)
        rig.robot.wait_until(lambda: False, 0.005)
        return "the oldest are dropped" in rig.log

    rig.wait_for(is_starved_into_dropping)
    assert int(rig.next_values()["dropped: overload"]) > 0
