"""Checked sensor values: all that the core knows of the robot. Stamps are in seconds."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.geometry import Pose, polar_to_points

NO_ID = -1
UNMATCHED = -1  # In place of a landmark's index.


class Odometry(NamedTuple):
    """The base frame's mean velocity, in that frame, since the reading before."""

    stamp: float
    speed: float
    yaw_rate: float
    lateral_speed: float = 0.0
    is_counted: bool = False
    """Whether it comes from the wheels' count, and so holds even over a gap in the messages."""

    @property
    def velocity(self) -> tuple[float, float, float]:
        """Ahead, left and round."""
        return self.speed, self.lateral_speed, self.yaw_rate


class Gyro(NamedTuple):
    """The rate about the base's vertical, counter-clockwise as seen from above."""

    stamp: float
    yaw_rate: float


@dataclass(frozen=True)
class Scan:
    """One lidar sweep, with angles counter-clockwise as seen from above the vehicle."""

    stamp: float
    sensor: str
    mount: Pose
    """The sensor in the base frame."""
    angle_min: float
    angle_increment: float
    """Negative for a lidar that is upside down or lists its beams clockwise."""
    ranges: Floats
    """As in REP 117: inf where a beam met nothing, -inf where it was blocked, NaN if invalid."""
    intensities: Floats | None = None
    """Finite, one for each beam, on the driver's own scale."""
    time_increment: float = 0.0
    range_min: float = 0.0
    range_max: float = np.inf
    warp: complex = 0j
    """Of a tilted lidar: from above, its beam at the angle a runs along e^ia + warp · e^-ia."""

    def bearings(self, beams: Integers) -> Floats:
        return self.levelled(self.angle_min + self.angle_increment * beams)

    def levelled(self, angles: Floats) -> Floats:
        """Return the bearings of these angles in the plane of the sweep."""
        return angles + np.angle(1 + self.warp * np.exp(-2j * angles)) if self.warp else angles


@dataclass
class Outlines:
    """What a scan showed of each observed landmark besides its centre."""

    noise: Floats
    """(n, 2) standard deviations of range and bearing that follow from the scan's geometry."""
    radii: Floats
    """The radius that placed each centre behind its surface; 0 for a flat strip."""
    range_per_radius: Floats
    """How much farther the centre lies for each metre that the true radius is larger."""
    radius_limits: Floats
    """(n, 2) least and greatest radius (for a strip, half width) that the beams allow."""
    reflective: Booleans
    sweep_fractions: Floats
    """Where in the beam array each was seen: 0 at the first beam, 1 at the last."""
    scan: Scan
    spacing: float
    """The angle between two beams, which is more than the scan's increment if it has empty bins."""


@dataclass
class Observations:
    """The landmark centres that one sensor saw in one message. There may be none."""

    stamp: float
    sensor: str
    mount: Pose
    ranges: Floats
    bearings: Floats
    ids: Integers
    """The map's id for each, or `NO_ID` to match by geometry."""
    outlines: Outlines | None = None
    """None when the observations come from the user's own detector."""

    @classmethod
    def from_points(
        cls,
        stamp: float,
        points: ArrayLike,
        ids: ArrayLike | None = None,
        sensor: str = "sensor",
        mount: Pose = Pose(),
    ) -> Observations:
        """Build observations from (n, 2) landmark centres in the sensor's frame."""
        x, y = np.asarray(points, dtype=np.float64).reshape(-1, 2).T
        ids = np.full(len(x), NO_ID) if ids is None else np.asarray(ids, dtype=np.int64)
        return cls(stamp, sensor, mount, np.hypot(x, y), np.arctan2(y, x), ids)

    def revised(self, mount: Pose, ranges: Floats, bearings: Floats) -> Observations:
        """Return the same sightings, placed anew."""
        return Observations(
            self.stamp, self.sensor, mount, ranges, bearings, self.ids, self.outlines
        )

    def only(self, chosen: list[bool]) -> Observations:
        """Return some of what a user's own detector saw."""
        if all(chosen):
            return self
        return replace(
            self, ranges=self.ranges[chosen], bearings=self.bearings[chosen], ids=self.ids[chosen]
        )

    def __len__(self) -> int:
        return len(self.ranges)

    @property
    def points(self) -> Floats:
        """The (n, 2) centres in the sensor's frame."""
        return polar_to_points(self.ranges, self.bearings)

    @property
    def declared_sweep(self) -> float:
        """The seconds from the first beam to the last, as the scan has them."""
        scan = self.outlines and self.outlines.scan
        return scan.time_increment * (len(scan.ranges) - 1) if scan else 0.0

    @property
    def sweep_offsets(self) -> Floats:
        """When each was seen: from -0.5 at the first beam to 0.5 at the last."""
        return self.outlines.sweep_fractions - 0.5 if self.outlines else np.zeros(len(self))


Reading = Odometry | Gyro | Scan | Observations
