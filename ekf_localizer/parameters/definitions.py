"""Every parameter, defined once. The node, the commands and the reference page derive from this.

A nested class gives dotted names (`initial_pose.x`), and `sensors` one group for each sensor
frame (`sensors.laser.latency`). A default of None means that the data supplies the value.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

LEVEL_UNIT = "× nominal"
FARTHEST = 1e8  # m from the origin of a map; ten times the largest coordinate in UTM


class Description(NamedTuple):
    text: str
    unit: str = ""
    low: float = -math.inf
    high: float = math.inf
    tunable: bool = False
    """Whether it may change while the node runs."""
    choices: tuple[str, ...] = ()
    takes_list: bool = False


def parameter(
    default: object,
    text: str,
    unit: str = "",
    low: float = -math.inf,
    high: float = math.inf,
    tunable: bool = False,
    choices: tuple[str, ...] = (),
    takes_list: bool = False,
) -> Any:
    """Define a dataclass field that carries its `Description`."""
    description = Description(text, unit, low, high, tunable, choices, takes_list)
    return field(default=default, metadata={"description": description})


def learnt(text: str, unit: str, low: float, high: float) -> Any:
    """Define the starting value of something that the filter goes on learning."""
    return parameter(None, text, unit, low, high, tunable=True)


def level(text: str) -> Any:
    """Define the starting value of a noise level, as a factor on its nominal size."""
    return learnt(text, LEVEL_UNIT, 0.01, 100)


@dataclass(frozen=True)
class InitialPose:
    x: float = parameter(0.0, "Where the base starts in the map", "m", -FARTHEST, FARTHEST)
    y: float = parameter(0.0, "Where the base starts in the map", "m", -FARTHEST, FARTHEST)
    yaw: float = parameter(0.0, "Its heading at the start", "rad")


@dataclass(frozen=True)
class SensorPose:
    x: float | None = parameter(None, "The sensor's mount, where TF has none", "m", -100, 100)
    y: float | None = parameter(None, "The sensor's mount, where TF has none", "m", -100, 100)
    yaw: float | None = parameter(None, "The sensor's heading, where TF has none", "rad")


@dataclass(frozen=True)
class OdometryErrors:
    speed_scale: float | None = learnt("True speed over reported speed", "", 0.2, 5)
    speed_bias: float | None = learnt("Added to the reported speed", "m/s", -1, 1)
    cornering_loss: float | None = learnt("Share of the first m/s lost for each rad/s", "s", -5, 5)
    crab: float | None = learnt("Angle from the heading to the direction of travel", "rad", -1, 1)
    axle_offset: float | None = learnt("`rear_axle_offset`, as the drive shows it", "m", -50, 50)
    side_offset: float | None = learnt(
        "How far the base lies left of its wheels' middle", "m", -5, 5
    )
    turn_scale: float | None = learnt("True yaw rate over reported yaw rate", "", 0.2, 5)
    turn_bias: float | None = learnt("Added to the reported yaw rate", "rad/s", -1, 1)
    veer: float | None = learnt("Unreported turn for each metre driven", "rad/m", -2, 2)
    speed_noise: float | None = level("Noise in the speed")
    surge_noise: float | None = level("Extra noise while the speed changes")
    slip_noise: float | None = level("Sideways slip")
    turn_noise: float | None = level("Noise in the yaw rate, or in a car's steering")
    cornering_noise: float | None = level("Extra yaw noise while turning")
    swerve_noise: float | None = level("Extra yaw noise while the yaw rate changes")


@dataclass(frozen=True)
class GyroErrors:
    scale: float | None = learnt("True yaw rate over the gyro's", "", -5, 5)
    bias: float | None = learnt("Added to the gyro's yaw rate", "rad/s", -1, 1)
    latency: float | None = learnt("How late its stamps are, by odometry's clock", "s", -0.5, 0.5)
    noise: float | None = level("Noise in the gyro's yaw rate")
    grip_noise: float | None = level("How far the wheels' yaw rate strays from the gyro's in turns")


@dataclass(frozen=True)
class SensorErrors:
    range_scale: float | None = learnt("Measured range over true range", "", 0.5, 2)
    range_bias: float | None = learnt("What the sensor adds to every range", "m", -1, 1)
    latency: float | None = learnt("How late its stamps are, by odometry's clock", "s", -0.5, 0.5)
    sweep_error: float | None = learnt("True sweep time less the declared one", "s", -1, 1)
    forward_offset: float | None = learnt("How far ahead of its mount it sits", "m", -1, 1)
    sideways_offset: float | None = learnt("How far left of its mount it sits", "m", -1, 1)
    yaw_offset: float | None = learnt("How far it is turned left of its mount", "rad", -1, 1)
    range_noise: float | None = level("Range noise")
    far_range_noise: float | None = level("Range noise that grows with distance")
    bearing_noise: float | None = level("Bearing noise")
    near_bearing_noise: float | None = level("Bearing noise that shrinks with distance")
    range_distortion: float | None = level("Range error that lasts from scan to scan")
    far_range_distortion: float | None = level("Lasting range error that grows with distance")
    bearing_distortion: float | None = level("Bearing error that lasts from scan to scan")
    near_bearing_distortion: float | None = level(
        "Lasting bearing error that shrinks with distance"
    )


@dataclass(frozen=True)
class Parameters:
    map_file: str = parameter(
        "", "The map, or an occupancy grid's YAML file; empty takes `map_topic`", tunable=True
    )
    map_topic: str = parameter("map", "The latched OccupancyGrid, where `map_file` is empty")
    first_map_only: bool = parameter(False, "Ignore further grids on `map_topic`", tunable=True)
    state_file: str = parameter("", "Where the pose and the calibration are kept across restarts")
    wheelbase: float = parameter(
        0.0, "From rear to front axle; 0 for a differential drive", "m", 0, 50, tunable=True
    )
    rear_axle_offset: float = parameter(
        0.0, "How far the base frame lies ahead of the rear axle", "m", -50, 50, tunable=True
    )
    auto_relocalize: bool = parameter(
        True, "Search for the pose when lost; otherwise wait to be told", tunable=True
    )
    max_position_std: float = parameter(
        1.0, "Dead reckoning that is less sure than this is `lost`", "m", 0.01, 1e6, tunable=True
    )
    trusted_clock: str = parameter(
        "unknown",
        "Whose stamps are exact. With `odometry` or `sensors`, the covariance need not allow for "
        "the other",
        tunable=True,
        choices=("unknown", "odometry", "sensors"),
    )
    autostart: bool = parameter(True, "Activate at once; false leaves it to a lifecycle manager")
    publish_odom_tf: bool = parameter(False, "Also send odom → base, where nothing else does")
    global_frame_id: str = parameter("", "The map frame; empty takes the map's `frame_id`")
    odom_frame_id: str = parameter("", "The odom frame; empty takes the odometry's, or `odom`")
    base_frame_id: str = parameter("", "The base frame; empty takes the odometry's child frame")
    odom_topic: str = parameter("odom", "The Odometry topic; empty takes odom → base from TF alone")
    scan_topic: str | tuple[str, ...] = parameter(
        "scan", "The LaserScan topic, or a list of them", takes_list=True
    )
    imu_topic: str = parameter("", "The Imu topic, for its gyro; empty uses none")
    tf_broadcast: bool = parameter(True, "Send map → odom", tunable=True)
    transform_tolerance: float | None = parameter(
        None,
        "How far map → odom is post-dated; by default three odometry periods, and at least 0.1 s",
        "s",
        0,
        60,
        tunable=True,
    )
    set_initial_pose: bool = parameter(False, "Start at `initial_pose` rather than search")
    laser_min_range: float = parameter(
        -1.0, "Ignore nearer returns; 0 or less takes the scan's own limit", "m", tunable=True
    )
    laser_max_range: float = parameter(
        -1.0, "Ignore farther returns; 0 or less takes the scan's own limit", "m", tunable=True
    )
    initial_pose: InitialPose = InitialPose()
    sensor_pose: SensorPose = SensorPose()
    odometry: OdometryErrors = OdometryErrors()
    gyro: GyroErrors = GyroErrors()
    sensors: Mapping[str, SensorErrors] = field(default_factory=dict)

    @property
    def scan_topics(self) -> tuple[str, ...]:
        return (self.scan_topic,) if isinstance(self.scan_topic, str) else self.scan_topic


def sensor_key(frame: str) -> str:
    """Return the name under `sensors` for a frame: `r1/laser` becomes `r1_laser`."""
    return re.sub(r"\W+", "_", frame).strip("_") or "sensor"
