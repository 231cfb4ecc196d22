"""Stands in for Nav2's localization_launch.py: the map server, and the localizer as `amcl`.

ros2 launch ekf_localizer nav2_localization.launch.py map:=GRID [landmark_map:=FILE]
"""

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterFile
from launch_ros.substitutions import FindPackageShare

from ekf_localizer.ros.launching import file_in_namespace, full_namespace, overriding_file

TF_IN_NAMESPACE = [("/tf", "tf"), ("/tf_static", "tf_static")]
"""Nav2 gives each robot a frame tree of its own."""


def nodes(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    namespace = full_namespace(given.get("ros_namespace", ""), given["namespace"])
    params_file = file_in_namespace(given["params_file"], namespace)

    def is_set(name: str) -> bool:
        return IfCondition(LaunchConfiguration(name)).evaluate(context)

    def node(package: str, executable: str, name: str, settings: dict, *remappings: tuple) -> Node:
        return Node(
            package=package,
            executable=executable,
            name=name,
            namespace=namespace,
            parameters=[
                ParameterFile(params_file, allow_substs=True),
                overriding_file(use_sim_time=is_set("use_sim_time"), **settings),
            ],
            remappings=[*TF_IN_NAMESPACE, *remappings],
            ros_arguments=["--log-level", given["log_level"]],
            respawn=is_set("use_respawn"),
            respawn_delay=2.0,
            output="screen",
        )

    grid = {"yaml_filename": given["map"]}
    landmarks = {"map_file": given["landmark_map"], "autostart": False}
    managed = {"node_names": ["map_server", "amcl"], "autostart": is_set("autostart")}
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
            DeclareLaunchArgument("map", description="The occupancy grid's YAML file"),
            DeclareLaunchArgument(
                "landmark_map", default_value="", description="A map to use in the grid's place"
            ),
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
            DeclareLaunchArgument(
                "use_respawn", default_value="false", description="Restart a node that ends"
            ),
            DeclareLaunchArgument("log_level", default_value="info", description="Of every node"),
            OpaqueFunction(function=nodes),
        ]
    )
