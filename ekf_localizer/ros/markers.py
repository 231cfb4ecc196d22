"""The map and the current matches, as RViz draws them."""

from __future__ import annotations

import numpy as np
from geometry_msgs.msg import Point, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from ekf_localizer.arrays import Floats
from ekf_localizer.landmarks.map import Landmark
from ekf_localizer.localization.results import ScanResult
from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.readings import UNMATCHED

# Of a large map, only the landmarks nearest to the robot are drawn.
MOST_DRAWN = 2_000
MOST_LABELLED = 50

BLUE = ColorRGBA(r=0.35, g=0.6, b=1.0, a=0.6)
GREEN = ColorRGBA(r=0.2, g=0.9, b=0.4, a=1.0)
RED = ColorRGBA(r=1.0, g=0.25, b=0.2, a=1.0)
WHITE = ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0)
LANDMARK_SIZE, DETECTION_SIZE, RAY_WIDTH, TEXT_HEIGHT = 0.35, 0.2, 0.015, 0.3  # m
ABOVE_THE_MAP = 0.25  # m, so that a detection shows on top of its landmark


def map_markers(pipeline: Pipeline) -> MarkerArray:
    landmark_map, frame = pipeline.localizer.landmark_map, pipeline.map_frame
    centre = pipeline.estimate.pose[:2] if pipeline.estimate else landmark_map.positions[0]
    _, nearest = landmark_map.tree.query(centre, min(MOST_DRAWN, len(landmark_map)))
    nearest = np.atleast_1d(nearest)
    spheres = _marker(frame, "map", Marker.SPHERE_LIST, LANDMARK_SIZE, BLUE)
    labels = (
        _label(frame, place, landmark_map.landmarks[index])
        for place, index in enumerate(nearest[:MOST_LABELLED])
    )
    return MarkerArray(markers=[_at(spheres, landmark_map.positions[nearest]), *labels])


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
