"""Maps that come and change while the node runs, and the state that outlasts it."""

import array
import math
from dataclasses import replace

import numpy as np
import pytest
from nav_msgs.msg import OccupancyGrid
from PIL import Image
from sensor_msgs.msg import PointCloud2
from visualization_msgs.msg import MarkerArray

from ekf_localizer.errors import InputError
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.landmarks.map_file import format_map, load_map
from ekf_localizer.messages.fields import planar_pose, stamp_of
from ekf_localizer.messages.memory import read_state
from ekf_localizer.messages.pipeline import read_grid
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.ros.runtime import latched
from ekf_localizer.simulation.catalogue import make_scenario
from test.ros.rig import YARD, fill_pose, messages, pose_of, starting_at

LATTICE = replace(make_scenario("lattice"), duration=12.0)
TF_IN_NAMESPACE = ["-r", "/tf:=tf", "-r", "/tf_static:=tf_static"]
SCALE = "odometry.speed_scale"


def room(width=80, origin=Pose(-1.0, 2.0, 0.5)):
    cells = np.pad(np.zeros((60, width), np.int8), 1, constant_values=100)
    grid = OccupancyGrid(data=array.array("b", cells.tobytes()))
    grid.info.height, grid.info.width = cells.shape
    grid.info.resolution = float(np.float32(0.05))
    fill_pose(grid.info.origin.position, grid.info.origin.orientation, origin)
    return grid


def between(stream, begin, end, scenario=LATTICE):
    return [sent for sent in stream if begin <= sent.arrival - scenario.start_stamp < end]


def test_a_grid_gives_the_walls_of_its_file(tmp_path):
    grid = room()
    grid.data[500] = grid.data[501] = 100
    cells = np.reshape(grid.data, (grid.info.height, -1))
    Image.fromarray(np.where(cells[::-1], 0, 254).astype(np.uint8)).save(tmp_path / "grid.png")
    (tmp_path / "grid.yaml").write_text(
        "{image: grid.png, resolution: 0.05, origin: [-1, 2, 0.5], negate: 0, "
        "occupied_thresh: 0.65, free_thresh: 0.196}"
    )
    assert format_map(read_grid(grid, "map")) == format_map(load_map(tmp_path / "grid.yaml"))


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [("width", 7, "one for each cell"), ("resolution", math.nan, "resolution")],
)
def test_a_malformed_grid_is_refused(field, value, words):
    grid = room()
    setattr(grid.info, field, value)
    with pytest.raises(InputError, match=words):
        read_grid(grid, "map")


@pytest.mark.parametrize("first_only", [False, True])
def test_grids_on_the_topic_are_the_map_and_a_bad_one_is_refused(start, first_only):
    rig = start({"map_file": "''", "first_map_only": first_only, **starting_at(YARD.initial_pose)})
    markers = rig.listen(MarkerArray, "landmarks/markers")
    clouds = rig.listen(PointCloud2, "landmarks/detected")
    maps = rig.node.create_publisher(OccupancyGrid, "map", latched())

    def drawn_width():
        walls = [each for array in markers for each in array.markers if each.ns == "walls"]
        points = walls[-1].points if walls else []
        return round(max((point.x for point in points), default=0))

    rig.wait_until_heard()
    if not first_only:
        rig.wait_for_finding("No usable grid")
    maps.publish(room(80, Pose()))
    rig.wait_for(lambda: drawn_width() == 4)
    stream = messages()
    rig.drive(stream[:50])
    rig.wait_for(lambda: clouds and rig.poses)
    maps.publish(room(120, Pose()))
    rig.drive(stream[50:100])
    if not first_only:
        rig.wait_for(lambda: drawn_width() == 6)
        maps.publish(OccupancyGrid())
        rig.wait_for_finding("It is refused")
    rig.next_values()
    assert drawn_width() == (4 if first_only else 6)


def test_a_change_of_map_under_traffic_keeps_the_pose_on_a_lattice(start, tmp_path):
    stream, other = messages(LATTICE), tmp_path / "other.yaml"
    rig = start(starting_at(LATTICE.initial_pose), LATTICE)
    rig.wait_until_heard()
    rig.drive(between(stream, -1, 6))
    other.write_text("landmarks: [{x: 1}]")
    assert "y is missing" in rig.set_parameter("map_file", str(other)).reason
    rig.drive(between(stream, 6, 7))
    assert rig.status == "tracking"

    landmarks = [each._replace(id=each.id + 1000) for each in LATTICE.landmark_map.landmarks]
    other.write_text(format_map(LandmarkMap(landmarks)))
    clouds = rig.listen(PointCloud2, "landmarks/detected")
    before = float(rig.next_values()[SCALE].split()[0])
    for sent in between(stream, 7, 7.2):
        rig.robot.send(sent)
    assert rig.set_parameter("map_file", str(other)).successful
    rig.drive(between(stream, 7.2, 8.2))
    assert rig.status == "tracking"
    assert rig.error(LATTICE) < 0.05
    assert np.frombuffer(clouds[-1].data, "<i4")[3::4].max() >= 1000
    assert float(rig.next_values()[SCALE].split()[0]) == pytest.approx(before, abs=0.003)


@pytest.mark.parametrize("absence", [0.0, 4.0], ids=["power cut", "driving on"])
def test_killed_on_a_lattice_it_tracks_again_within_a_second(start, tmp_path, absence):
    stream, state = messages(LATTICE), tmp_path / "state.json"
    # DDS is slow to forget a dead node, whose name must not meet a living one's.
    settings = {"state_file": state, **starting_at(LATTICE.initial_pose)}
    rig = start(settings, LATTICE, arguments=TF_IN_NAMESPACE, namespace=f"killed_{absence:.0f}")
    rig.wait_until_heard()
    rig.drive(between(stream, -1, 6))

    def saved():
        return read_state(LATTICE.landmark_map, Parameters(state_file=str(state)))

    end = LATTICE.pose_at(stamp_of(rig.poses[-1]))
    rig.wait_for(lambda: state.exists() and math.dist(saved().guess.pose[:2], end[:2]) < 0.1)
    scale = saved().calibration[SCALE]
    rig.process.kill()
    rig.process.wait()

    rest = between(stream, 6 + absence, 7 + absence)
    if not absence:  # As after a power cut, the odometry begins anew.
        zero = next(pose_of(sent.message) for sent in rest if sent.topic == "odom")
        rest = [sent for sent in rest if sent.topic != "tf"]
        for placed in (sent.message.pose.pose for sent in rest if sent.topic == "odom"):
            anew = planar_pose(placed.position, placed.orientation).relative_to(zero)
            fill_pose(placed.position, placed.orientation, anew)
    rig = start({"state_file": state}, LATTICE)
    rig.wait_until_heard()
    rig.robot.send(stream[0])
    first = next(place for place, sent in enumerate(rest) if sent.topic == "odom") + 1
    rig.drive(rest[:first])
    assert float(rig.next_values()[SCALE].split()[0]) == pytest.approx(scale, abs=0.001)
    rig.drive(rest[first:])
    assert rig.status == "tracking"
    assert rig.error(LATTICE) < 0.05


def test_a_state_file_that_cannot_be_read_or_written_is_said_and_stops_nothing(start, tmp_path):
    rig = start({"state_file": tmp_path})
    rig.wait_until_heard()
    rig.drive(messages())
    rig.wait_for_finding("Cannot write the state file")
    assert "It is ignored" in rig.log
    assert "tracking" in rig.statuses
