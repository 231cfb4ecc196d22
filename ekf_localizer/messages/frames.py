"""Rigid transforms, and the TF tree without tf2: the newest transform of each link."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from itertools import pairwise

import numpy as np
from transforms3d.quaternions import quat2mat

from ekf_localizer.arrays import Floats, Values
from ekf_localizer.geometry import Pose
from ekf_localizer.messages.fields import (
    MAX_CHAIN_LINKS,
    MAX_FRAMES,
    Link,
    from_above,
)
from ekf_localizer.parameters.definitions import FARTHEST

UPRIGHT = math.cos(math.pi / 4)

SAME_WITHIN = 1e-3  # m, and the like in a rotation matrix


@dataclass(frozen=True, eq=False)
class Transform:
    """A frame's place in its parent, as `Pose` is in the plane."""

    rotation: Floats
    translation: Floats

    @classmethod
    def from_values(cls, values: Values) -> Transform:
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
    def vertical(self) -> Values:
        """The parent's z axis in this frame."""
        return tuple(self.rotation[2].tolist())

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


class FrameTree:
    """Links are stored as they came and read only when looked up, so unrelated ones cost little."""

    def __init__(self) -> None:
        self._links: dict[str, Link] = {}
        self._static_links: dict[str, Link] = {}
        self._found: dict[tuple[str, str], Transform] = {}
        self._found_by: set[str] = set()
        """The children of the links on which what was found depends."""

    def add(self, link: Link, static: bool) -> bool:
        """Store one link. Return False if the tree is full."""
        child = link.child
        links = self._static_links if static else self._links
        if len(links) >= MAX_FRAMES and child not in links:
            return False
        links[child] = link
        if static:  # As in tf2, the last to come holds, whichever topic it came on.
            self._links.pop(child, None)
        if child in self._found_by:
            self._found, self._found_by = {}, set()
        return True

    def lookup(self, parent: str, child: str) -> Transform | None:
        """Return the place of `child` in `parent`, or None if no valid links join them."""
        if parent == child:
            return IDENTITY
        return self._found.get((parent, child)) or self._find(parent, child)

    def _find(self, parent: str, child: str) -> Transform | None:
        above_parent, above_child = self.ancestry(parent), self.ancestry(child)
        shared = next((frame for frame in above_child if frame in above_parent), None)
        if shared is None:
            return None
        branches = [frames[: frames.index(shared)] for frames in (above_parent, above_child)]
        up, down = (tuple(self._link(each).place for each in reversed(it)) for it in branches)
        if not all(map(_is_valid, up + down)):
            return None
        self._found_by.update(*branches)
        return self._found.setdefault((parent, child), _join(up, down))

    def links_above(self, frame: str) -> set[tuple[str, str]]:
        """Return the parent and child of each link from `frame` up. Any may come on /tf next."""
        return {(parent, child) for child, parent in pairwise(self.ancestry(frame))}

    def disputed(self, frame: str) -> list[str]:
        """Return the frames, from `frame` up, that /tf and /tf_static put in different places."""
        return [
            name
            for name in self.ancestry(frame)
            if name in self._links
            and name in self._static_links
            and not _agree(self._links[name], self._static_links[name])
        ]

    def _link(self, child: str) -> Link:
        return self._links.get(child) or self._static_links[child]

    def ancestry(self, frame: str) -> list[str]:
        """Return the frame, its parent, and so on up to the root."""
        frames = [frame]
        while len(frames) <= MAX_CHAIN_LINKS and (
            frame in self._links or frame in self._static_links
        ):
            frame = self._link(frame).parent
            if frame in frames:
                break
            frames.append(frame)
        return frames


def _is_valid(place: Values) -> bool:
    return from_above(place) is not None and abs(place[2]) < FARTHEST


@lru_cache(maxsize=64)  # Keyed by value: a mount that is sent again and again is worked out once.
def _join(up: tuple[Values, ...], down: tuple[Values, ...]) -> Transform:
    parent, child = (
        reduce(Transform.compose, map(Transform.from_values, chain), IDENTITY)
        for chain in (up, down)
    )
    return parent.inverse().compose(child)


def _agree(link: Link, other: Link) -> bool:
    if not (_is_valid(link.place) and _is_valid(other.place)):
        return False
    difference = _join((link.place,), (other.place,))
    return np.allclose(difference.rotation, IDENTITY.rotation, atol=SAME_WITHIN) and np.allclose(
        difference.translation, 0, atol=SAME_WITHIN
    )
