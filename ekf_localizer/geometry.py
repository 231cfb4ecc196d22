"""Planar poses and angles."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from ekf_localizer.arcs import arc_end
from ekf_localizer.arrays import Floats

Angle = TypeVar("Angle", float, Floats)


def wrap(angle: Angle) -> Angle:
    """Return the same direction in [-π, π)."""
    return (angle + math.pi) % math.tau - math.pi


class Pose(NamedTuple):
    """A frame's place in its parent. Name both: `base_in_map.compose(lidar_in_base)`."""

    x: float = 0.0
    y: float = 0.0
    yaw: float = 0.0

    def compose(self, child: Pose) -> Pose:
        """Return `child`, given in this frame, in this frame's parent."""
        x, y, yaw = self
        cos, sin = math.cos(yaw), math.sin(yaw)
        ahead, left, turn = child
        return Pose(x + cos * ahead - sin * left, y + sin * ahead + cos * left, wrap(yaw + turn))

    def inverse(self) -> Pose:
        """Return the parent's place in this frame."""
        return Pose().relative_to(self)

    def relative_to(self, other: Pose) -> Pose:
        """Return this pose in the frame of `other`, which has the same parent."""
        x, y, yaw = other
        cos, sin = math.cos(yaw), math.sin(yaw)
        dx, dy = self.x - x, self.y - y
        return Pose(cos * dx + sin * dy, cos * dy - sin * dx, wrap(self.yaw - yaw))

    def transform(self, points: Floats) -> Floats:
        """Return `points` (n, 2), given in this frame, in this frame's parent."""
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        placed: Floats = points @ np.array([[cos, sin], [-sin, cos]]) + self[:2]
        return placed


def polar_to_points(ranges: Floats, bearings: Floats) -> Floats:
    """Return the (n, 2) points at these ranges and bearings."""
    return np.array([ranges * np.cos(bearings), ranges * np.sin(bearings)]).T


def fit_pose(points: Floats, targets: Floats, weights: Floats | None = None) -> Pose:
    """Return the pose whose `transform` brings `points` nearest to `targets`, by least squares."""
    weights = np.full(len(points), 1 / len(points)) if weights is None else weights / weights.sum()
    centre, target_centre = weights @ points, weights @ targets
    moments = (points - centre).T * weights @ (targets - target_centre)
    yaw = math.atan2(moments[0, 1] - moments[1, 0], moments[0, 0] + moments[1, 1])
    x, y = (target_centre - Pose(yaw=yaw).transform(centre)).tolist()
    return Pose(x, y, yaw)


def follow_arc(start: Sequence[float], ahead: float, left: float, turn: float) -> Pose:
    """Return the pose after travelling `ahead` and `left`, in the turning frame, through `turn`."""
    x, y, yaw = start
    return Pose(*arc_end((x, y, yaw), (ahead, left, turn)))
