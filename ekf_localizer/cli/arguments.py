"""The arguments that several commands share, and what they stand for."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path

from ekf_localizer.bags.bag import Bag
from ekf_localizer.bags.topics import Role, TopicChoice, choose_topics, grid_topic
from ekf_localizer.errors import InputError
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.landmarks.map_file import load_map
from ekf_localizer.messages.findings import Finding
from ekf_localizer.messages.pipeline import read_grid
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.parameters.parameter_file import load_parameters

BAG_HELP = "a rosbag2 folder, a .mcap or .db3 file, or a ROS 1 .bag file"


def add_map_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--map", type=Path, help="the map or grid; by default, map_file")


def add_parameter_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("parameters")
    group.add_argument(
        "--initial-pose",
        nargs=3,
        metavar=("X", "Y", "YAW"),
        help="where the base frame starts in the map, in metres and radians",
    )
    group.add_argument("--params", type=Path, metavar="FILE", help="the node's parameter file")
    group.add_argument(
        "-p",
        "--param",
        action="append",
        default=[],
        metavar="NAME:=VALUE",
        help="set one parameter, over the file's value; may be repeated",
    )


def add_topic_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "topics", "By default found by type and by their usual names."
    )
    group.add_argument("--odom-topic", default="", metavar="TOPIC", help="the Odometry to read")
    for flag, purpose in (
        ("--scan-topic", "a LaserScan to read; repeat it for several lidars"),
        ("--observations-topic", "a PointCloud2 of landmark centres to read; may be repeated"),
    ):
        group.add_argument(flag, action="append", default=[], metavar="TOPIC", help=purpose)


def read_parameters(arguments: argparse.Namespace) -> Parameters:
    """Return the file's parameters, overridden by `-p` and then by `--initial-pose`."""
    assignments = list(arguments.param)
    if arguments.initial_pose:
        x, y, yaw = (value.strip("[],") for value in arguments.initial_pose)  # Pasted from a list.
        assignments += [f"initial_pose.x:={x}", f"initial_pose.y:={y}", f"initial_pose.yaw:={yaw}"]
        assignments.append("set_initial_pose:=true")
    parameters, notes = load_parameters(arguments.params, assignments)
    warn(notes)
    return parameters


def read_map(
    arguments: argparse.Namespace, parameters: Parameters, bag: Bag, roles: dict[str, Role]
) -> tuple[LandmarkMap, str]:
    """Return the map and its name. With no file named, it is the first grid in the bag.

    If further grids follow, their topic is added to `roles`.
    """
    if file := arguments.map or parameters.map_file:
        return load_map(file), str(file)
    topic = grid_topic(bag.topics, parameters.map_topic, next(iter(roles)))
    if bag.topics[topic].messages > 1 and not parameters.first_map_only:
        roles[topic] = Role.MAP
    for _, message in bag.messages([topic]):
        return read_grid(message, topic), topic
    raise InputError(f"The grid on {topic} is damaged. Give --map FILE.")


def read_roles(arguments: argparse.Namespace, bag: Bag, parameters: Parameters) -> dict[str, Role]:
    """Return the topics to read, each with what it is for."""
    choice = TopicChoice(arguments.odom_topic, arguments.scan_topic, arguments.observations_topic)
    return choose_topics(
        bag.topics,
        choice,
        parameters.scan_topic,
        bag.notes,
        parameters.odom_topic,
        parameters.imu_topic,
    )


def warn(notes: Iterable[str | Finding]) -> None:
    for note in notes:
        print(note if isinstance(note, Finding) else f"note: {note}", file=sys.stderr)
