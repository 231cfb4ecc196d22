"""The localizer on a car in Gazebo Harmonic: ros2 launch ekf_localizer gazebo.launch.py"""

import shlex
from pathlib import Path
from tempfile import NamedTemporaryFile

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    IncludeLaunchDescription,
    LogInfo,
    OpaqueFunction,
    RegisterEventHandler,
    SetEnvironmentVariable,
)
from launch.conditions import IfCondition
from launch.event_handlers import OnShutdown
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.substitutions import FindPackageShare

from ekf_localizer.ros.launching import stay_on_loopback
from ekf_localizer.simulation.gazebo import LIDAR, build_world

FILES = PathJoinSubstitution([FindPackageShare("ekf_localizer"), "gazebo"])


def include(package: str, name: str, **arguments: object) -> IncludeLaunchDescription:
    path = PathJoinSubstitution([FindPackageShare(package), "launch", name])
    return IncludeLaunchDescription(
        PythonLaunchDescriptionSource(path), launch_arguments=arguments.items()
    )


def gz_sim(*arguments: str) -> IncludeLaunchDescription:
    for_a_shell = shlex.join(arguments)
    return include("ros_gz_sim", "gz_sim.launch.py", gz_args=for_a_shell, on_exit_shutdown="true")


def keep_from_real_robots(_: LaunchContext) -> list[Action]:
    return [LogInfo(msg=f"To join from another terminal: {stay_on_loopback()}")]


def gazebo(context: LaunchContext) -> list[Action]:
    sdf = build_world(Path(FILES.perform(context)))
    world = NamedTemporaryFile("w", encoding="utf-8", suffix=".sdf")  # noqa: SIM115
    print(sdf, file=world, flush=True)
    remove_world = RegisterEventHandler(OnShutdown(on_shutdown=lambda *_: world.close()))
    server = ["-s", "-r", world.name]
    if not IfCondition(LaunchConfiguration("gui")).evaluate(context):
        return [remove_world, gz_sim(*server, "--headless-rendering")]
    # Started as one command, the server waits for word from the window, and can miss it.
    return [remove_world, gz_sim(*server), gz_sim("-g")]


def generate_launch_description() -> LaunchDescription:
    bridge = Node(
        package="ros_gz_bridge",
        executable="parameter_bridge",
        parameters=[{"config_file": PathJoinSubstitution([FILES, "bridge.yaml"])}],
        output="screen",
    )
    frames = ["--frame-id", "base_link", "--child-frame-id", LIDAR.frame]
    lidar_mount = Node(
        package="tf2_ros",
        executable="static_transform_publisher",
        arguments=["--x", str(LIDAR.x), "--z", str(LIDAR.z), *frames],
    )
    driver = Node(
        package="ekf_localizer",
        executable="route_driver_node",
        condition=IfCondition(LaunchConfiguration("drive")),
    )
    localizer = include(
        "ekf_localizer",
        "localizer.launch.py",
        map=PathJoinSubstitution([FILES, "landmarks.yaml"]),
        params_file=LaunchConfiguration("params_file"),
        rviz=LaunchConfiguration("rviz"),
        use_sim_time="true",
    )
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "drive", default_value="true", description="Drive the route; false obeys cmd_vel"
            ),
            DeclareLaunchArgument("gui", default_value="true", description="Show Gazebo's window"),
            DeclareLaunchArgument("rviz", default_value="true", description="Also start RViz"),
            DeclareLaunchArgument(
                "params_file",
                default_value=PathJoinSubstitution([FILES, "params.yaml"]),
                description="The localizer's parameter file",
            ),
            OpaqueFunction(function=keep_from_real_robots),
            SetEnvironmentVariable("GZ_IP", "127.0.0.1"),
            OpaqueFunction(function=gazebo),
            bridge,
            lidar_mount,
            driver,
            localizer,
        ]
    )
