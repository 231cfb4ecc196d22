"""From a `geometry_msgs/PoseWithCovarianceStamped` to a pose to start from."""

from __future__ import annotations

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.geometry import Pose
from ekf_localizer.messages.fields import Message, frame_name, planar_pose
from ekf_localizer.messages.findings import UnusableMessageError

PLANAR_AXES = np.ix_([0, 1, 5], [0, 1, 5])
LARGEST_VARIANCE = 1e6  # Larger ones are placeholders for "not known".


def read_initial_pose(message: Message, map_frame: str) -> tuple[Pose, Floats | None]:
    """Return the pose, and its covariance if it has one. Senders' stamps mean nothing."""
    frame = frame_name(message.header.frame_id)
    if frame not in ("", map_frame):
        raise UnusableMessageError(
            "initial pose in another frame",
            f"An initial pose came in the frame '{frame}'. Send it in '{map_frame}'; "
            "in RViz, make that the Fixed Frame.",
        )
    pose = planar_pose(message.pose.pose.position, message.pose.pose.orientation)
    if pose is None:
        raise UnusableMessageError(
            "invalid initial pose",
            "An initial pose is not finite, or has a zero quaternion. Send a unit quaternion.",
        )
    return pose, _planar_covariance(message.pose.covariance)


def _planar_covariance(values: Floats) -> Floats | None:
    covariance: Floats = np.array(values, np.float64).reshape(6, 6)[PLANAR_AXES]
    if not (covariance.any() and (np.abs(covariance) < LARGEST_VARIANCE).all()):
        return None
    covariance = (covariance + covariance.T) / 2
    return covariance if np.linalg.eigvalsh(covariance)[0] >= 0 else None
