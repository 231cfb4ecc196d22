"""Play a bag into the node: ros2 launch ekf_localizer replay.launch.py bag:=BAG map:=FILE"""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, IncludeLaunchDescription, Shutdown
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration, ThisLaunchFileDir

SECONDS_FOR_THE_NODE_TO_START = "3"


def generate_launch_description() -> LaunchDescription:
    localizer = IncludeLaunchDescription(
        PythonLaunchDescriptionSource([ThisLaunchFileDir(), "/localizer.launch.py"]),
        launch_arguments=[("map", LaunchConfiguration("map")), ("use_sim_time", "true")],
    )
    options = ["--clock", "--delay", SECONDS_FOR_THE_NODE_TO_START]
    player = ExecuteProcess(
        cmd=["ros2", "bag", "play", LaunchConfiguration("bag"), *options],
        output="screen",
        on_exit=Shutdown(reason="the bag has ended"),
    )
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="The rosbag2 to play"),
            DeclareLaunchArgument("map", description="The landmark map, a YAML file"),
            localizer,
            player,
        ]
    )
