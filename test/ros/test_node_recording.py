"""A real AGV's drive over DDS, with its grid on `map` and no parameter but `use_sim_time`."""

import array

import numpy as np
from nav_msgs.msg import OccupancyGrid, Odometry
from PIL import Image
from rclpy.serialization import deserialize_message
from rosbags.highlevel import AnyReader
from sensor_msgs.msg import LaserScan
from tf2_msgs.msg import TFMessage

from ekf_localizer.geometry import Pose
from ekf_localizer.messages.fields import stamp_of
from ekf_localizer.ros.runtime import latched
from ekf_localizer.simulation.messages import Sent
from test.ros.rig import fill_pose, pose_of
from test.shared_data import shared

KINDS = {"odom": Odometry, "scan": LaserScan, "tf": TFMessage, "tf_static": TFMessage}
SETTLED = 2.0  # s


def recorded(folder):
    with AnyReader([folder / "bag"]) as bag:
        for connection, arrival, data in bag.messages():
            topic = connection.topic.strip("/")
            yield Sent(arrival / 1e9, topic, deserialize_message(bytes(data), KINDS[topic]))


def grid_of(folder):
    """As the map server sends it."""
    darkness = 1 - np.asarray(Image.open(folder / "grid.pgm"))[::-1] / 255
    cells = np.select([darkness > 0.65, darkness < 0.196], [100, 0], -1).astype(np.int8)
    grid = OccupancyGrid(data=array.array("b", cells.tobytes()))
    grid.info.height, grid.info.width, grid.info.resolution = *cells.shape, 0.05
    fill_pose(grid.info.origin.position, grid.info.origin.orientation, Pose(-16.013, -15.021))
    return grid


def at(stamps, messages):
    """Interpolate, as tf2 does."""
    x, y, yaw = np.transpose([pose_of(message) for message in messages])
    times = [stamp_of(message) for message in messages]
    columns = (np.interp(stamps, times, column) for column in (x, y, np.unwrap(yaw)))
    return [Pose(*row) for row in zip(*columns, strict=True)]


def test_it_finds_itself_and_stays_within_15_mm_also_through_tf(start):
    folder = shared("recordings/agv_hall")
    rig = start({"map_file": None, "wheelbase": None, "use_sim_time": True})
    rig.node.create_publisher(OccupancyGrid, "map", latched()).publish(grid_of(folder))
    rig.wait_for(lambda: "walls from the topic" in rig.log)
    rig.wait_until_heard()
    stream = list(recorded(folder))
    rig.drive(stream)
    assert rig.statuses[:3] == ["waiting", "searching", "tracking"]
    assert "lost" not in rig.statuses

    odometry = [sent.message for sent in stream if sent.topic == "odom"]
    truth = np.loadtxt(folder / "truth.csv", delimiter=",", skiprows=1)
    begin = max(stamp_of(odometry[0]) + SETTLED, stamp_of(rig.poses[0]))
    truth = truth[(begin <= truth[:, 0]) & (truth[:, 0] <= stamp_of(odometry[-1]))]
    assert len(rig.poses) > 0.9 * len(odometry)
    stamps, frames = truth[:, 0], (odometry[0].header.frame_id, odometry[0].child_frame_id)
    links = at(stamps, rig.transforms("map", frames[0])), at(stamps, rig.transforms(*frames))
    for poses in (at(stamps, rig.poses), list(map(Pose.compose, *links))):
        errors = np.hypot(*(np.array(poses)[:, :2] - truth[:, 1:3]).T)
        assert np.sqrt(np.mean(errors**2)) < 0.015
