"""The robots that people have: odometry in TF alone, two lidars, a gyro, and AMCL's services."""

from dataclasses import replace

import numpy as np
import pytest
from geometry_msgs.msg import PoseWithCovarianceStamped, Vector3
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu, LaserScan
from std_srvs.srv import Empty

from ekf_localizer.geometry import Pose
from ekf_localizer.messages.fields import stamp_of
from ekf_localizer.ros.simulator import MESSAGES
from ekf_localizer.simulation.messages import Sent
from test.gyro import GYRO_BIAS, gyro_rates
from test.ros.rig import YARD, fill_pose, messages, nanoseconds, pose_of, starting_at


def test_tf_alone_is_odometry_and_the_localized_odometry_has_its_twist(start):
    rig = start(starting_at(YARD.initial_pose))
    localized = rig.listen(Odometry, "odometry/localized")
    rig.wait_until_heard()
    rig.drive([sent for sent in messages() if sent.topic != "odom"], answered="tf")
    assert rig.status == "tracking"
    assert rig.error(YARD) < 0.03

    stamp = nanoseconds(rig.poses[-1])
    rig.wait_for(lambda: len(rig.transforms("map", "odom")) == len(rig.poses))
    rig.wait_for(lambda: localized and nanoseconds(localized[-1]) == stamp)
    by_tf = pose_of(rig.transforms("map", "odom")[-1]).compose(
        pose_of(rig.transforms("odom", "base_link")[-1])
    )
    assert by_tf.relative_to(pose_of(rig.poses[-1])) == pytest.approx((0, 0, 0), abs=1e-6)
    last, recent = localized[-1], localized[-25:]
    assert (last.header.frame_id, last.child_frame_id) == ("map", "base_link")
    assert last.pose == rig.poses[-1].pose
    begin, end = stamp_of(recent[0]), stamp_of(last)
    step = YARD.pose_at(end).relative_to(YARD.pose_at(begin))
    speed = np.mean([each.twist.twist.linear.x for each in recent])
    assert speed == pytest.approx(np.hypot(step.x, step.y) / (end - begin), rel=0.05)
    variances = last.twist.covariance.reshape(6, 6).diagonal()[[0, 1, 5]]
    assert np.count_nonzero(last.twist.covariance) == 3
    assert ((variances > 1e-4**2) & (variances < 0.2**2)).all()


def test_two_scan_topics_and_a_renamed_odometry_are_all_read(start):
    rig = start({"scan_topic": "[scan, scan_rear]", "odom_topic": "wheels"})
    rig.robot.publishers["odom"] = rig.publisher(Odometry, "wheels")
    rig.robot.publishers["scan_rear"] = rig.publisher(LaserScan, "scan_rear")
    rig.wait_until_heard()
    mounts = {"laser": YARD.lidars[0].mount, "rear": Pose(-0.3, 0.0, np.pi)}
    stream = [sent for sent in messages() if sent.topic in ("odom", "scan")]
    for sent in messages(YARD.with_lidar(mount=mounts["rear"])):
        if sent.topic == "scan":
            sent.message.header.frame_id = "rear"
            stream.append(sent._replace(topic="scan_rear"))
    links = [("base_link", name, mount) for name, mount in mounts.items()]
    rig.robot.publishers["tf_static"].publish(MESSAGES.transforms(YARD.start_stamp, links))
    rig.drive(sorted(stream, key=lambda sent: sent.arrival))
    assert rig.status == "tracking"
    assert rig.error(YARD) < 0.03
    assert {"sensors.laser.latency", "sensors.rear.latency"} <= set(rig.next_values())


def test_a_gyro_is_learnt_in_its_mounting_and_when_it_stops_the_wheels_carry_on(start):
    drive = replace(YARD, duration=8.0)
    rig = start({"imu_topic": "imu/data", **starting_at(drive.initial_pose)})
    rig.robot.publishers["imu"] = rig.publisher(Imu, "imu/data")
    rig.wait_until_heard()
    stream = messages(drive)
    mount = MESSAGES.transforms(0.0, [("base_link", "imu", Pose())]).transforms[0]
    mount.transform.rotation.x, mount.transform.rotation.w = 1.0, 0.0
    stream[0].message.transforms.append(mount)
    for stamp, rate in gyro_rates(drive, until=6.0):
        header = MESSAGES.transforms(stamp, [("imu", "", Pose())]).transforms[0].header
        stream.append(Sent(stamp, "imu", Imu(header=header, angular_velocity=Vector3(z=rate))))
    rig.drive(sorted(stream, key=lambda sent: sent.arrival))
    assert rig.status == "tracking"
    assert rig.error(drive) < 0.03
    assert float(rig.next_values()["gyro.bias"].split()[0]) == pytest.approx(-GYRO_BIAS, abs=0.004)
    rig.wait_for_finding("The gyro has stopped")


def test_a_gyro_that_never_comes_is_said(start):
    rig = start({"imu_topic": "imu", **starting_at(YARD.initial_pose)})
    rig.wait_until_heard()
    rig.drive(messages())
    assert rig.error(YARD) < 0.03
    rig.wait_for_finding("Nothing has come on imu_topic")


def test_amcls_services_answer_and_set_the_pose(start):
    services = pytest.importorskip("nav2_msgs.srv")
    rig = start()
    rig.wait_until_heard()
    rig.call(Empty, "request_nomotion_update")
    given = PoseWithCovarianceStamped()
    fill_pose(given.pose.pose.position, given.pose.pose.orientation, YARD.initial_pose)
    rig.call(services.SetInitialPose, "set_initial_pose", pose=given)
    rig.drive(sent for sent in messages()[:20] if sent.topic != "scan")
    assert rig.error(YARD) < 0.1
