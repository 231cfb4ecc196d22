"""A sample of a run's scans, placed in the map, that stays small however long the run is."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Complexes, Floats
from ekf_localizer.geometry import Pose
from ekf_localizer.localization.results import ScanResult
from ekf_localizer.readings import Scan

FIRST_PERIOD = 0.25  # s between two that are kept, until there are too many
MOST_SWEEPS = 1000  # of each lidar
LOOSEST = 0.1  # m of standard deviation; a vaguer pose says nothing about the map


class Sweep(NamedTuple):
    scan: Scan
    base: Pose
    """In the map, in the middle of the sweep."""
    mount: Pose
    velocity: tuple[float, float, float]
    """Ahead, left and round."""

    def rays(self) -> tuple[Complexes, Complexes]:
        """Return where in the map each beam began, as x + iy, and its direction."""
        scan, (ahead, left, turn) = self.scan, self.velocity
        beams = np.arange(len(scan.ranges))
        times = scan.time_increment * (beams - beams.mean())
        headings = np.exp(1j * (self.base.yaw + turn * times))
        offsets = complex(self.mount.x, self.mount.y) + complex(ahead, left) * times
        bearings = self.mount.yaw + scan.angle_min + scan.angle_increment * beams
        origins = complex(self.base.x, self.base.y) + headings * offsets
        return origins, headings * np.exp(1j * bearings)


class SweepSample:
    def __init__(self) -> None:
        self._kept: defaultdict[str, list[Sweep]] = defaultdict(list)
        self._period = FIRST_PERIOD

    def add(self, result: ScanResult, velocity: tuple[float, float, float]) -> None:
        outlines, kept = result.raw.outlines, self._kept[result.raw.sensor]
        if kept and abs(result.raw.stamp - kept[-1].scan.stamp) < self._period:
            return
        if not outlines or result.covariance is None or not is_tight(result.covariance):
            return
        kept.append(Sweep(outlines.scan, result.base, result.observations.mount, velocity))
        if len(kept) > MOST_SWEEPS:
            self._period *= 2
            for each in self._kept.values():
                del each[1::2]

    @property
    def sweeps(self) -> list[Sweep]:
        return [sweep for kept in self._kept.values() for sweep in kept]


def is_tight(covariance: Floats) -> bool:
    return bool(covariance[0, 0] + covariance[1, 1] < LOOSEST**2)
