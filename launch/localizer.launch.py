"""The localizer on a robot: ros2 launch ekf_localizer localizer.launch.py map:=FILE"""

from ament_index_python.packages import get_packages_with_prefixes
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

from ekf_localizer.ros.launching import overriding_file

CONFIG = PathJoinSubstitution([FindPackageShare("ekf_localizer"), "config"])
USE_SIM_TIME = ParameterValue(LaunchConfiguration("use_sim_time"), value_type=bool)


def localizer(context: LaunchContext) -> list[Action]:
    overrides = overriding_file(
        map_file=LaunchConfiguration("map").perform(context),
        use_sim_time=USE_SIM_TIME.evaluate(context),
    )
    node = Node(
        package="ekf_localizer",
        executable="localizer_node",
        namespace=LaunchConfiguration("namespace"),
        # Listed under `parameters`, a file that does not exist would be passed over.
        ros_arguments=["--params-file", LaunchConfiguration("params_file")],
        parameters=[overrides],
        output="screen",
    )
    return [node]


def rviz(_: LaunchContext) -> list[Action]:
    if "rviz2" not in get_packages_with_prefixes():
        return [LogInfo(msg="RViz is missing. To get it: sudo apt install ros-$ROS_DISTRO-rviz2")]
    node = Node(
        package="rviz2",
        executable="rviz2",
        namespace=LaunchConfiguration("namespace"),
        arguments=["-d", PathJoinSubstitution([CONFIG, "localizer.rviz"])],
        parameters=[{"use_sim_time": USE_SIM_TIME}],
    )
    return [node]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "map",
                default_value="",
                description="A map or grid; by default, the one on the topic `map`",
            ),
            DeclareLaunchArgument(
                "params_file",
                default_value=PathJoinSubstitution([CONFIG, "params.yaml"]),
                description="A ROS parameter file, such as `ekf-localizer calibrate` writes",
            ),
            DeclareLaunchArgument(
                "use_sim_time", default_value="false", description="Whether time is simulated"
            ),
            DeclareLaunchArgument(
                "namespace", default_value="", description="The robot's namespace"
            ),
            DeclareLaunchArgument("rviz", default_value="false", description="Also start RViz"),
            OpaqueFunction(function=localizer),
            OpaqueFunction(function=rviz, condition=IfCondition(LaunchConfiguration("rviz"))),
        ]
    )
