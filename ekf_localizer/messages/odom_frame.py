"""Where TF has the base in the odom frame, which map → odom must be made to fit (REP 105)."""

from __future__ import annotations

import math
from collections import deque
from itertools import pairwise

from ekf_localizer.geometry import Pose, wrap
from ekf_localizer.messages.fields import Link, from_above
from ekf_localizer.messages.intake import Intake
from ekf_localizer.messages.odometry import carry

HISTORY = 256  # transforms; over a second's worth at 200 Hz
STALE = 2.0  # s
SAME_POSE = 1e-6  # m and rad


class OdomFrame:
    """Follows odom → base, whether the odometry's driver sends it or another node does."""

    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._sent: deque[tuple[float, Pose]] = deque(maxlen=HISTORY)
        self._reported: deque[Pose] = deque(maxlen=8)  # The odometry's own last poses.

    def on_tf(self, links: list[Link]) -> None:
        """Keep the links from the odom frame that lead to the base."""
        odom_frame = self._intake.odom_frame
        for link in links:
            if link.parent == odom_frame:
                self._add(link)

    def _add(self, link: Link) -> None:
        stamp, child, base = link.stamp, link.child, self._intake.base_frame
        pose = from_above(link.place)
        if pose is None:
            return
        if child != base:
            tree = self._intake.tree
            base_in_child = tree.lookup(child, base) if child in tree.ancestry(base) else None
            if base_in_child is None:
                return
            pose = pose.compose(base_in_child.planar)
        if self._sent and abs(stamp - self._sent[-1][0]) > STALE:
            self._sent.clear()
        if not self._sent or stamp > self._sent[-1][0]:
            self._sent.append((stamp, pose))

    def is_sent(self) -> bool:
        """Whether TF has had odom → base lately."""
        odometry = self._intake.odometry.newest
        return bool(self._sent and odometry and abs(odometry.stamp - self._sent[-1][0]) < STALE)

    def base_in_odom(self) -> Pose:
        """Return what TF has, or is about to have, at the stamp of the newest odometry."""
        odometry, reported = self._intake.odometry.newest, self._intake.odometry.pose
        self._reported.append(reported)
        if odometry is None or self._intake.parameters.publish_odom_tf or not self.is_sent():
            return reported
        stamp, pose = self._sent[-1]
        if stamp > odometry.stamp:
            return self._interpolate(odometry.stamp)
        if stamp < odometry.stamp and self._repeats_odometry(pose):
            return reported  # Exact, also when the driver has just reset its pose.
        return carry(pose, odometry, odometry.stamp - stamp)

    def _repeats_odometry(self, pose: Pose) -> bool:
        return any(math.dist(pose, earlier) < SAME_POSE for earlier in reversed(self._reported))

    def _interpolate(self, stamp: float) -> Pose:
        for (end_stamp, end), (start_stamp, start) in pairwise(reversed(self._sent)):
            if start_stamp <= stamp:
                share = (stamp - start_stamp) / (end_stamp - start_stamp)
                return Pose(
                    start.x + share * (end.x - start.x),
                    start.y + share * (end.y - start.y),
                    start.yaw + share * wrap(end.yaw - start.yaw),
                )
        return self._sent[0][1]
