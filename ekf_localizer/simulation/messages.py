"""A scenario as the ROS messages that its robot would send, in anyone's message classes."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.geometry import Pose, follow_arc
from ekf_localizer.readings import Odometry, Scan

if TYPE_CHECKING:
    from ekf_localizer.simulation.scenario import Scenario

ODOM_FRAME, BASE_FRAME = "odom", "base_link"
TOPIC_TYPES = {
    "tf_static": "tf2_msgs/msg/TFMessage",
    "tf": "tf2_msgs/msg/TFMessage",
    "odom": "nav_msgs/msg/Odometry",
    "scan": "sensor_msgs/msg/LaserScan",
}
NANOSECONDS = 1_000_000_000


class Sent(NamedTuple):
    arrival: float
    topic: str
    message: Any


class MessageMaker:
    """Builds messages from the classes that `class_of("nav_msgs/msg/Odometry")` gives.

    `float32s` turns an array into the sequence that those classes take for a `float32[]`.
    """

    def __init__(self, class_of: Callable[[str], Any], float32s: Callable[[Floats], Any]) -> None:
        self._class_of = class_of
        self._float32s = float32s

    def stream(
        self, scenario: Scenario, arrivals: Iterable[tuple[float, Odometry | Scan]] | None = None
    ) -> Iterator[Sent]:
        """Yield the mounts, then odometry with its transform, and scans, as they arrive.

        `arrivals` stand in for the scenario's own.
        """
        stamp = scenario.start_stamp
        mounts = [(BASE_FRAME, lidar.frame, lidar.mount) for lidar in scenario.lidars]
        yield Sent(stamp, "tf_static", self.transforms(stamp, mounts))
        base_in_odom = Pose()
        for arrival, reading in scenario.arrivals() if arrivals is None else arrivals:
            if isinstance(reading, Scan):
                yield Sent(arrival, "scan", self.scan(reading))
                continue
            elapsed, stamp = reading.stamp - stamp, reading.stamp
            base_in_odom = follow_arc(base_in_odom, *(rate * elapsed for rate in reading.velocity))
            link = (ODOM_FRAME, BASE_FRAME, base_in_odom)
            yield Sent(arrival, "tf", self.transforms(stamp, [link]))
            yield Sent(arrival, "odom", self.odometry(reading, base_in_odom))

    def scan(self, scan: Scan) -> Any:
        count = len(scan.ranges)
        return self._class_of(TOPIC_TYPES["scan"])(
            header=self._header(scan.stamp, scan.sensor),
            angle_min=scan.angle_min,
            angle_max=scan.angle_min + (count - 1) * scan.angle_increment,
            angle_increment=scan.angle_increment,
            time_increment=scan.time_increment,
            scan_time=scan.time_increment * math.tau / abs(scan.angle_increment),
            range_min=float(scan.range_min),
            range_max=float(scan.range_max),
            ranges=self._float32s(scan.ranges),
            intensities=self._float32s(
                np.zeros(0) if scan.intensities is None else scan.intensities
            ),
        )

    def odometry(self, reading: Odometry, base_in_odom: Pose) -> Any:
        position = self._geometry("Point", x=base_in_odom.x, y=base_in_odom.y, z=0.0)
        pose = self._geometry("Pose", position=position, orientation=self._turn(base_in_odom.yaw))
        linear = self._vector(reading.speed, reading.lateral_speed, 0.0)
        twist = self._geometry("Twist", linear=linear, angular=self._vector(0, 0, reading.yaw_rate))
        return self._class_of(TOPIC_TYPES["odom"])(
            header=self._header(reading.stamp, ODOM_FRAME),
            child_frame_id=BASE_FRAME,
            pose=self._geometry("PoseWithCovariance", pose=pose, covariance=np.zeros(36)),
            twist=self._geometry("TwistWithCovariance", twist=twist, covariance=np.zeros(36)),
        )

    def transforms(self, stamp: float, links: list[tuple[str, str, Pose]]) -> Any:
        """Return a TFMessage of (parent, child, child in parent) links."""
        transforms = [
            self._geometry(
                "TransformStamped",
                header=self._header(stamp, parent),
                child_frame_id=child,
                transform=self._geometry(
                    "Transform", translation=self._vector(x, y, 0.0), rotation=self._turn(yaw)
                ),
            )
            for parent, child, (x, y, yaw) in links
        ]
        return self._class_of(TOPIC_TYPES["tf"])(transforms=transforms)

    def _header(self, stamp: float, frame: str) -> Any:
        sec, nanosec = divmod(round(stamp * NANOSECONDS), NANOSECONDS)
        time = self._class_of("builtin_interfaces/msg/Time")(sec=sec, nanosec=nanosec)
        return self._class_of("std_msgs/msg/Header")(stamp=time, frame_id=frame)

    def _vector(self, x: float, y: float, z: float) -> Any:
        return self._geometry("Vector3", x=float(x), y=float(y), z=float(z))

    def _turn(self, yaw: float) -> Any:
        return self._geometry("Quaternion", x=0.0, y=0.0, z=math.sin(yaw / 2), w=math.cos(yaw / 2))

    def _geometry(self, name: str, **fields: object) -> Any:
        return self._class_of(f"geometry_msgs/msg/{name}")(**fields)
