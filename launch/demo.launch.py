"""The localizer on the built-in simulator: ros2 launch ekf_localizer demo.launch.py"""

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, LogInfo, OpaqueFunction
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import PathJoinSubstitution, ThisLaunchFileDir
from launch_ros.actions import Node, SetParameter
from launch_ros.substitutions import FindPackageShare

from ekf_localizer.ros.launching import stay_on_loopback

WHEELBASE = 0.6  # m, of the simulated car


def keep_from_real_robots(_: LaunchContext) -> list[Action]:
    return [LogInfo(msg=f"To join from another terminal: {stay_on_loopback()}")]


def generate_launch_description() -> LaunchDescription:
    site = PathJoinSubstitution([FindPackageShare("ekf_localizer"), "config", "example_map.yaml"])
    return LaunchDescription(
        [
            DeclareLaunchArgument("rviz", default_value="true", description="Also start RViz"),
            OpaqueFunction(function=keep_from_real_robots),
            Node(
                package="ekf_localizer",
                executable="simulator_node",
                parameters=[{"map_file": site}],
            ),
            SetParameter("wheelbase", WHEELBASE),
            IncludeLaunchDescription(
                PythonLaunchDescriptionSource([ThisLaunchFileDir(), "/localizer.launch.py"]),
                launch_arguments=[("map", site)],
            ),
        ]
    )
