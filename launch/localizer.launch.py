"""The localizer on a robot: ros2 launch ekf_localizer localizer.launch.py map:=FILE"""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare


def generate_launch_description() -> LaunchDescription:
    config = PathJoinSubstitution([FindPackageShare("ekf_localizer"), "config"])
    use_sim_time = ParameterValue(LaunchConfiguration("use_sim_time"), value_type=bool)
    map_file = ParameterValue(LaunchConfiguration("map"), value_type=str)
    localizer = Node(
        package="ekf_localizer",
        executable="localizer_node",
        namespace=LaunchConfiguration("namespace"),
        # Listed under `parameters`, a file that does not exist would be passed over.
        ros_arguments=["--params-file", LaunchConfiguration("params_file")],
        parameters=[{"map_file": map_file, "use_sim_time": use_sim_time}],
        output="screen",
    )
    rviz = Node(
        package="rviz2",
        executable="rviz2",
        namespace=LaunchConfiguration("namespace"),
        arguments=["-d", PathJoinSubstitution([config, "localizer.rviz"])],
        parameters=[{"use_sim_time": use_sim_time}],
        condition=IfCondition(LaunchConfiguration("rviz")),
    )
    return LaunchDescription(
        [
            DeclareLaunchArgument("map", description="The landmark map, a YAML file"),
            DeclareLaunchArgument(
                "params_file",
                default_value=PathJoinSubstitution([config, "params.yaml"]),
                description="A ROS parameter file, such as `ekf-localizer calibrate` writes",
            ),
            DeclareLaunchArgument(
                "use_sim_time", default_value="false", description="Whether time is simulated"
            ),
            DeclareLaunchArgument(
                "namespace", default_value="", description="The robot's namespace"
            ),
            DeclareLaunchArgument("rviz", default_value="false", description="Also start RViz"),
            localizer,
            rviz,
        ]
    )
