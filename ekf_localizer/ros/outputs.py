"""The publishers of a configured node, and their messages."""

from __future__ import annotations

import cmath
from functools import lru_cache

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Point, PoseWithCovarianceStamped, Vector3
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import QoSProfile
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import ColorRGBA, Header, String
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker, MarkerArray

from ekf_localizer.arrays import Floats
from ekf_localizer.landmarks.map import Landmark, LandmarkMap
from ekf_localizer.localization.results import Estimate, ScanResult, State
from ekf_localizer.messages.cdr import NANOSECONDS, encode_cloud, encode_pose, encode_transforms
from ekf_localizer.messages.fields import Link, Message
from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.readings import NO_ID, UNMATCHED
from ekf_localizer.ros.runtime import NO_PUBLISHER_EVENTS, latched, reliable

# Of a large map, only the landmarks and the pieces of wall nearest to the robot are drawn.
MOST_DRAWN = 2_000
MOST_LABELLED = 50

BLUE = ColorRGBA(r=0.35, g=0.6, b=1.0, a=0.6)
GREEN = ColorRGBA(r=0.2, g=0.9, b=0.4, a=1.0)
RED = ColorRGBA(r=1.0, g=0.25, b=0.2, a=1.0)
WHITE = ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0)
LANDMARK_SIZE, DETECTION_SIZE, RAY_WIDTH, TEXT_HEIGHT = 0.35, 0.2, 0.015, 0.3  # m
WALL_WIDTH = 0.04  # m
ABOVE_THE_MAP = 0.25  # m, so that a detection shows on top of its landmark


class Outputs:
    def __init__(self, node: Node, pipeline: Pipeline) -> None:
        self._node = node
        self._pipeline = pipeline
        self._publishers: list[Publisher] = []
        self._poses = self._advertise(PoseWithCovarianceStamped, "pose", latched())
        self._odometry = self._advertise(Odometry, "odometry/localized", reliable(10))
        self._tf = self._advertise(TFMessage, "/tf", reliable(100))
        self._status = self._advertise(String, "status", latched())
        self._detected = self._advertise(PointCloud2, "landmarks/detected", reliable(10))
        self._markers = self._advertise(MarkerArray, "landmarks/markers", reliable(10))
        self.diagnostics = self._advertise(DiagnosticArray, "/diagnostics", reliable(10))
        self.state: State | None = None
        """As last published."""
        self._drawn = pipeline.landmark_map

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

    def send_odometry(self, odometry: Link, estimate: Estimate | None) -> None:
        """Send what is due for one odometry message: the transforms, and then the pose."""
        pipeline, links = self._pipeline, []
        stamp, map_frame = odometry.sec * NANOSECONDS + odometry.nanosec, pipeline.map_frame
        if estimate and (odom_in_map := pipeline.map_to_odom(estimate)):
            later = stamp + round(pipeline.transform_tolerance * NANOSECONDS)
            links.append((later, (map_frame, pipeline.odom_frame), odom_in_map))
        if pipeline.parameters.publish_odom_tf:
            frames = pipeline.odom_frame, pipeline.base_frame
            links.append((stamp, frames, pipeline.intake.odometry.pose))
        if links:
            self._tf.publish(encode_transforms(links))
        if estimate:
            self._poses.publish(encode_pose(stamp, estimate, map_frame))
            if estimate.velocity:
                self._odometry.publish(encode_pose(stamp, estimate, map_frame, pipeline.base_frame))
        pipeline.wants_velocity = bool(self._odometry.get_subscription_count())

    def send_result(self, stamp: Message, result: ScanResult) -> None:
        if self._detected.get_subscription_count():
            self._send_detected(stamp, result)
        if self._markers.get_subscription_count():
            self._markers.publish(match_markers(self._pipeline, result))

    def send_map(self) -> None:
        if self._markers.get_subscription_count():
            if self._drawn is not self._pipeline.landmark_map:
                self._drawn = self._pipeline.landmark_map
                self._markers.publish(MarkerArray(markers=[Marker(action=Marker.DELETEALL)]))
            self._markers.publish(map_markers(self._pipeline))

    def _send_detected(self, stamp: Message, result: ScanResult) -> None:
        """The base frame is always level, whichever way up the sensor is."""
        seen, landmarks = result.observations, self._pipeline.landmark_map.landmarks
        (x, y, yaw), columns = seen.mount, (seen.ranges, seen.bearings, result.landmarks)
        points = [  # For so few, plain Python is faster than numpy.
            (
                complex(x, y) + cmath.rect(distance, yaw + bearing),
                NO_ID if index == UNMATCHED else landmarks[index].id,
            )
            for distance, bearing, index in zip(*(it.tolist() for it in columns), strict=True)
        ]
        nanoseconds = stamp.sec * NANOSECONDS + stamp.nanosec
        self._detected.publish(encode_cloud(nanoseconds, self._pipeline.base_frame, points))


def map_markers(pipeline: Pipeline) -> MarkerArray:
    landmark_map, frame = pipeline.landmark_map, pipeline.map_frame
    centre = pipeline.estimate.pose[:2] if pipeline.estimate else landmark_map.extent.mean(axis=0)
    nearest = np.hypot(*(landmark_map.positions - centre).T).argsort()[:MOST_DRAWN]
    pieces = _wall_pieces(landmark_map)
    pieces = pieces[np.linalg.norm(pieces - centre, axis=2).min(axis=1).argsort()[:MOST_DRAWN]]
    walls = _at(_marker(frame, "walls", Marker.LINE_LIST, WALL_WIDTH, BLUE), pieces.reshape(-1, 2))
    spheres = _marker(frame, "map", Marker.SPHERE_LIST, LANDMARK_SIZE, BLUE)
    labels = (
        _label(frame, place, landmark_map.landmarks[index])
        for place, index in enumerate(nearest[:MOST_LABELLED])
    )
    return MarkerArray(markers=[_at(spheres, landmark_map.positions[nearest]), *labels, walls])


@lru_cache(maxsize=1)
def _wall_pieces(landmark_map: LandmarkMap) -> Floats:
    """Return the (n, 2, 2) ends of each straight piece."""
    pieces = (np.stack([wall.points[:-1], wall.points[1:]], axis=1) for wall in landmark_map.walls)
    return np.concatenate([np.empty((0, 2, 2)), *pieces])


def match_markers(pipeline: Pipeline, result: ScanResult) -> MarkerArray:
    """Return one sensor's matched and rejected detections, which replace its last ones."""
    frame, observations = pipeline.map_frame, result.observations
    matched = result.landmarks != UNMATCHED
    if result.points is None or pipeline.estimate is None:
        frame, sensor = pipeline.base_frame, observations.mount
        points = sensor.transform(observations.points)
    else:
        sensor, points = pipeline.estimate.pose.compose(observations.mount), result.points
    rays = np.repeat(points[matched], 2, axis=0)
    rays[::2] = sensor[:2]
    name = observations.sensor
    accepted = _marker(frame, f"matched/{name}", Marker.SPHERE_LIST, DETECTION_SIZE, GREEN)
    rejected = _marker(frame, f"rejected/{name}", Marker.SPHERE_LIST, DETECTION_SIZE, RED)
    lines = _marker(frame, f"rays/{name}", Marker.LINE_LIST, RAY_WIDTH, GREEN)
    return MarkerArray(
        markers=[
            _at(accepted, points[matched], ABOVE_THE_MAP),
            _at(rejected, points[~matched], ABOVE_THE_MAP),
            _at(lines, rays),
        ]
    )


def _marker(frame: str, name: str, kind: int, size: float, colour: ColorRGBA) -> Marker:
    scale = Vector3(x=size, y=size, z=size)
    return Marker(header=Header(frame_id=frame), ns=name, type=kind, scale=scale, color=colour)


def _at(marker: Marker, points: Floats, height: float = 0.0) -> Marker:
    marker.points = [Point(x=x, y=y, z=height) for x, y in points.tolist()]
    marker.action = Marker.ADD if marker.points else Marker.DELETE
    return marker


def _label(frame: str, place: int, landmark: Landmark) -> Marker:
    label = _marker(frame, "labels", Marker.TEXT_VIEW_FACING, TEXT_HEIGHT, WHITE)
    label.id, label.text = place, landmark.name or str(landmark.id)
    label.pose.position = Point(x=float(landmark.x), y=landmark.y + LANDMARK_SIZE)
    return label
