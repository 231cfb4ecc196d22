"""The localizer on the built-in simulator: ros2 launch ekf_localizer demo.launch.py"""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, SetEnvironmentVariable
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.substitutions import FindPackageShare

WHEELBASE = 0.6  # m, of the simulated car


def generate_launch_description() -> LaunchDescription:
    config = PathJoinSubstitution([FindPackageShare("ekf_localizer"), "config"])
    site = {"map_file": PathJoinSubstitution([config, "example_map.yaml"])}
    return LaunchDescription(
        [
            DeclareLaunchArgument("rviz", default_value="true", description="Also start RViz"),
            # Keeps the simulated /odom and /scan away from real robots on the network.
            SetEnvironmentVariable("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST"),
            Node(package="ekf_localizer", executable="simulator_node", parameters=[site]),
            Node(
                package="ekf_localizer",
                executable="localizer_node",
                parameters=[{**site, "wheelbase": WHEELBASE}],
                output="screen",
            ),
            Node(
                package="rviz2",
                executable="rviz2",
                arguments=["-d", PathJoinSubstitution([config, "localizer.rviz"])],
                condition=IfCondition(LaunchConfiguration("rviz")),
            ),
        ]
    )
