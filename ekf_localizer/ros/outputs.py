"""The publishers of a configured node, and what goes out on them."""

from __future__ import annotations

import numpy as np
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseWithCovarianceStamped, TransformStamped
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import QoSProfile
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from ekf_localizer.localization.results import Estimate, ScanResult, State
from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.readings import NO_ID, UNMATCHED
from ekf_localizer.ros import conversions
from ekf_localizer.ros.markers import map_markers, match_markers
from ekf_localizer.ros.runtime import NO_PUBLISHER_EVENTS, latched, reliable


class Outputs:
    def __init__(self, node: Node, pipeline: Pipeline) -> None:
        self._node = node
        self._pipeline = pipeline
        self._publishers: list[Publisher] = []
        self._poses = self._advertise(PoseWithCovarianceStamped, "pose", latched())
        self._tf = self._advertise(TFMessage, "/tf", reliable(100))
        self._status = self._advertise(String, "status", latched())
        self._detected = self._advertise(PointCloud2, "landmarks/detected", reliable(10))
        self._markers = self._advertise(MarkerArray, "landmarks/markers", reliable(10))
        self.diagnostics = self._advertise(DiagnosticArray, "/diagnostics", reliable(10))
        self.state: State | None = None
        """As last published."""
        self._pose = PoseWithCovarianceStamped()
        self._pose.header.frame_id = pipeline.map_frame
        self._transforms = TFMessage()
        self._map_to_odom, self._odom_to_base = TransformStamped(), TransformStamped()
        self._cloud = conversions.empty_cloud()

    def _advertise(self, kind: type, topic: str, qos: QoSProfile) -> Publisher:
        publisher = self._node.create_publisher(
            kind, topic, qos, event_callbacks=NO_PUBLISHER_EVENTS
        )
        self._publishers.append(publisher)
        return publisher

    def close(self) -> None:
        """Withdraw the topics, and with them the latched pose."""
        for publisher in self._publishers:
            self._node.destroy_publisher(publisher)

    def send_state(self, state: State) -> None:
        if state is not self.state:
            self.state = state
            self._status.publish(String(data=state.value))
            self._node.get_logger().info(f"Status: {state.value}")

    def send_pose(self, stamp: Time, estimate: Estimate) -> None:
        conversions.fill_stamp(self._pose.header.stamp, stamp)
        conversions.fill_estimate(self._pose, estimate)
        self._poses.publish(self._pose)

    def send_transforms(self, stamp: Time, estimate: Estimate | None) -> None:
        """Send what is due of map → odom and odom → base for one odometry message."""
        pipeline, links = self._pipeline, []
        if estimate and (odom_in_map := pipeline.map_to_odom(estimate)):
            link = self._map_to_odom
            conversions.fill_stamp(link.header.stamp, stamp, pipeline.transform_tolerance)
            conversions.fill_transform(link, pipeline.map_frame, pipeline.odom_frame, odom_in_map)
            links.append(link)
        if pipeline.parameters.publish_odom_tf:
            link, base_in_odom = self._odom_to_base, pipeline.odom_to_base()
            conversions.fill_stamp(link.header.stamp, stamp)
            conversions.fill_transform(link, pipeline.odom_frame, pipeline.base_frame, base_in_odom)
            links.append(link)
        if links:
            self._transforms.transforms = links
            self._tf.publish(self._transforms)

    def send_result(self, stamp: Time, result: ScanResult) -> None:
        if self._detected.get_subscription_count():
            self._send_detected(stamp, result)
        if self._markers.get_subscription_count():
            self._markers.publish(match_markers(self._pipeline, result))

    def send_map(self) -> None:
        if self._markers.get_subscription_count():
            self._markers.publish(map_markers(self._pipeline))

    def _send_detected(self, stamp: Time, result: ScanResult) -> None:
        """The base frame is always level, whichever way up the sensor is."""
        observations, indices = result.observations, result.landmarks
        ids = self._pipeline.localizer.landmark_map.ids[indices]
        points = observations.mount.transform(observations.points)
        conversions.fill_cloud(self._cloud, points, np.where(indices == UNMATCHED, NO_ID, ids))
        self._cloud.header.stamp = stamp
        self._cloud.header.frame_id = self._pipeline.base_frame
        self._detected.publish(self._cloud)
