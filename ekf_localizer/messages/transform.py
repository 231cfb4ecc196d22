"""Rigid transforms in three dimensions, and how they look from above."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from transforms3d.quaternions import quat2mat

from ekf_localizer.arrays import Floats
from ekf_localizer.geometry import Pose

UPRIGHT = math.cos(math.pi / 4)


@dataclass(frozen=True, eq=False)
class Transform:
    """A frame's place in its parent, as `Pose` is in the plane."""

    rotation: Floats
    translation: Floats

    @classmethod
    def from_values(cls, values: tuple[float, ...]) -> Transform:
        """Build one from x, y, z and a quaternion's x, y, z, w."""
        x, y, z, w = values[3:]
        return cls(quat2mat((w, x, y, z)), np.array(values[:3], float))

    @staticmethod
    @lru_cache(maxsize=1)
    def from_pose(pose: Pose) -> Transform:
        x, y, yaw = pose
        return Transform.from_values((x, y, 0.0, 0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2)))

    def compose(self, child: Transform) -> Transform:
        translation = self.translation + self.rotation @ child.translation
        return Transform(self.rotation @ child.rotation, translation)

    def inverse(self) -> Transform:
        return Transform(self.rotation.T, -self.rotation.T @ self.translation)

    @cached_property
    def upside_down(self) -> bool:
        return bool(self.rotation[2, 2] < 0)

    @cached_property
    def tilt(self) -> float:
        """The angle between this frame's x-y plane and its parent's."""
        return math.acos(min(1.0, abs(self.rotation[2, 2])))

    @cached_property
    def planar(self) -> Pose:
        """The frame from above. If its z axis lies flat, as in optical frames, that is ahead."""
        (xx, xy, xz), (yx, yy, yz), (_, _, zz) = self.rotation.tolist()
        side = math.copysign(1.0, zz)
        yaw = (
            math.atan2(yx - side * xy, xx + side * yy) if abs(zz) > UPRIGHT else math.atan2(yz, xz)
        )
        x, y, _ = self.translation.tolist()
        return Pose(x, y, yaw)

    @cached_property
    def flattening(self) -> list[complex]:
        """Where the x, y and z axes lead in the `planar` frame, each as ahead + i left."""
        axes = Pose(yaw=-self.planar.yaw).transform(self.rotation[:2].T)
        return [complex(ahead, left) for ahead, left in axes.tolist()]


IDENTITY = Transform(np.eye(3), np.zeros(3))
