"""Stands in for Nav2's localization_launch.py: the map server, and the localizer as `amcl`.

ros2 launch ekf_localizer nav2_localization.launch.py map:=GRID landmark_map:=FILE
"""

from pathlib import Path

import yaml
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

TF_IN_NAMESPACE = [("/tf", "tf"), ("/tf_static", "tf_static")]
"""Nav2 gives each robot a frame tree of its own."""


def argument(name: str, kind: type) -> ParameterValue:
    return ParameterValue(LaunchConfiguration(name), value_type=kind)


def nodes(context: LaunchContext) -> list[Node]:
    params_file = Path(LaunchConfiguration("params_file").perform(context))
    blocks = yaml.safe_load(params_file.read_bytes())

    def node(package: str, executable: str, name: str, settings: dict, *remappings: tuple) -> Node:
        # Nav2's files are keyed by bare node names, which ROS does not match inside a namespace.
        block = blocks.get(name, {}).get("ros__parameters", {})
        overrides = {"use_sim_time": argument("use_sim_time", bool), **settings}
        return Node(
            package=package,
            executable=executable,
            name=name,
            namespace=LaunchConfiguration("namespace"),
            parameters=[params_file, block, overrides],
            remappings=[*TF_IN_NAMESPACE, *remappings],
            output="screen",
        )

    grid = {"yaml_filename": argument("map", str)}
    landmarks = {"map_file": argument("landmark_map", str), "autostart": False}
    managed = {"node_names": ["map_server", "amcl"], "autostart": argument("autostart", bool)}
    return [
        node("nav2_map_server", "map_server", "map_server", grid),
        node("ekf_localizer", "localizer_node", "amcl", landmarks, ("pose", "amcl_pose")),
        node(
            "nav2_lifecycle_manager", "lifecycle_manager", "lifecycle_manager_localization", managed
        ),
    ]


def generate_launch_description() -> LaunchDescription:
    defaults = PathJoinSubstitution([FindPackageShare("ekf_localizer"), "config", "params.yaml"])
    return LaunchDescription(
        [
            DeclareLaunchArgument("map", description="The occupancy grid's YAML, for the costmaps"),
            DeclareLaunchArgument("landmark_map", description="The landmark map, in that frame"),
            DeclareLaunchArgument(
                "params_file", default_value=defaults, description="Nav2's parameter file"
            ),
            DeclareLaunchArgument(
                "use_sim_time", default_value="false", description="Whether time is simulated"
            ),
            DeclareLaunchArgument(
                "namespace", default_value="", description="The robot's namespace"
            ),
            DeclareLaunchArgument(
                "autostart", default_value="true", description="Activate both nodes at once"
            ),
            OpaqueFunction(function=nodes),
        ]
    )
