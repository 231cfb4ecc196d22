"""What a run of the localizer produced, kept compactly, and the files of its poses."""

from __future__ import annotations

import math
import struct
from array import array
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.files.safe import writing
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.results import Estimate, Learnt, ScanResult, State
from ekf_localizer.messages.odometry import carry
from ekf_localizer.readings import UNMATCHED, Odometry
from ekf_localizer.replay.sweeps import Sweep, SweepSample

STATES = tuple(State)
SERVED = (State.TRACKING, State.DEAD_RECKONING)
CSV_HEADER = "t,x,y,yaw,cov_x_x,cov_x_y,cov_x_yaw,cov_y_y,cov_y_yaw,cov_yaw_yaw,state\n"
# Ten digits keep a long, thin ellipse positive definite.
CSV_ROW = "%.6f,%.6f,%.6f,%.7f" + ",%.10g" * 6 + ",%s\n"
TUM_ROW = "%.6f %.6f %.6f 0 0 0 %.8f %.8f\n"
BATCH = 4096  # rows that are text at one time

POSE_ROW = struct.Struct("8d")  # Several times as quick as `array.fromlist`.
LEARNT_PERIOD = 1.0  # s between two samples of the calibration


class Trajectory(NamedTuple):
    stamps: Floats
    poses: Floats
    """(n, 3) x, y and yaw."""
    covariances: Floats
    """(n, 3, 3)."""
    states: Integers
    """Indices in `STATES`."""


class Truth(NamedTuple):
    stamps: Floats
    """Ascending."""
    poses: Floats
    """(n, 3); the yaw is NaN where it is not known."""
    offset: tuple[float, float] = (0.0, 0.0)
    """The point that it follows, such as a GPS antenna, in the base frame."""
    std: float = 0.0
    """The error of its own positions, which widens the ellipse that has to hold it."""


def write_poses_csv(path: Path, trajectory: Trajectory) -> None:
    stamps, poses, covariances, states = trajectory
    names = np.array([state.value for state in STATES], object)
    rows, columns = np.triu_indices(3)

    def table(part: slice) -> Floats:
        spread = covariances[part][:, rows, columns]
        return np.column_stack([stamps[part], poses[part], spread, names[states[part]]])

    _write(path, CSV_HEADER, CSV_ROW, len(stamps), table)


def write_tum(path: Path, trajectory: Trajectory) -> None:
    stamps, poses = trajectory.stamps, trajectory.poses

    def table(part: slice) -> Floats:
        half_yaw = poses[part, 2] / 2
        return np.column_stack([stamps[part], poses[part, :2], np.sin(half_yaw), np.cos(half_yaw)])

    _write(path, "", TUM_ROW, len(stamps), table)


def _write(path: Path, header: str, row: str, count: int, table: Callable[[slice], Floats]) -> None:
    with writing(path) as stream:
        stream.write(header)
        for start in range(0, count, BATCH):
            batch = table(slice(start, start + BATCH))
            stream.write(row * len(batch) % tuple(batch.ravel().tolist()))


class Scans(NamedTuple):
    """A row for each scan, or message of observations, that was applied."""

    stamps: Floats
    observed: Integers
    matched: Integers
    nis: Floats
    """With two degrees of freedom for each match."""


class Residuals(NamedTuple):
    """A row for each match."""

    stamps: Floats
    landmarks: Integers
    """Indices in the map."""
    offsets: Floats
    """(n, 2) from where the map has the landmark to where it was seen, in the map frame."""


@dataclass(frozen=True)
class Run:
    landmark_map: LandmarkMap
    trajectory: Trajectory
    dead_reckoning: Floats
    """(n, 3) poses by odometry alone, from the first of the trajectory and with its stamps."""
    scans: Scans
    residuals: Residuals
    unmatched: Floats
    """(n, 2) where in the map each sighting lay that matched no landmark."""
    state_changes: list[tuple[float, State]]
    """The stamp at which each state began, also while there was no pose."""
    seconds_in_state: dict[State, float]
    learnt: dict[str, Floats]
    """For each calibration value, rows of stamp, value and standard deviation."""
    span: tuple[float, float]
    """The first and the last stamp of the odometry."""
    truth: Truth | None = None
    sweeps: Sequence[Sweep] = ()
    """A sample of the scans, if the map has walls."""
    fixes: Floats = field(default_factory=lambda: np.zeros((0, 3)))
    """For each scan while the pose was served: x, y, and the filter's largest doubt of those."""


class Recorder:
    """Builds a `Run`. Memory grows by plain numbers only, not by an object for each message."""

    def __init__(self, landmark_map: LandmarkMap) -> None:
        self._map = landmark_map
        self._poses, self._covariances = array("d"), array("d")
        self._scans, self._points, self._landmarks = array("d"), array("d"), array("q")
        self._learnt: defaultdict[str, array[float]] = defaultdict(lambda: array("d"))
        self._learnt_at = -math.inf
        self._state_changes: list[tuple[float, State]] = []
        self._seconds_in_state: defaultdict[State, float] = defaultdict(float)
        self._state: State | None = None
        self._reckoned: Pose | None = None
        self._stamp, self._odometry = 0.0, Odometry(0.0, 0.0, 0.0)
        self._sample, self._fixes = SweepSample(), array("d")

    def add_odometry(self, odometry: Odometry, state: State, estimate: Estimate | None) -> None:
        """Record the newest odometry, the state after it, and the pose that it gave, if any."""
        stamp = odometry.stamp
        elapsed, self._stamp, self._odometry = stamp - self._stamp, stamp, odometry
        if self._reckoned:
            self._reckoned = carry(self._reckoned, odometry, elapsed)
        if self._state:
            self._seconds_in_state[self._state] += elapsed
        if state is not self._state:
            self._state = state
            self._state_changes.append((stamp, state))
        if estimate:
            self._reckoned = self._reckoned or estimate.pose
            index = STATES.index(estimate.state)
            self._poses.frombytes(POSE_ROW.pack(stamp, *estimate.pose, *self._reckoned, index))
            self._covariances.frombytes(estimate.covariance.tobytes())

    def restart(self) -> None:
        """Begin dead reckoning anew, as the clock has jumped."""
        self._reckoned = self._state = None

    def change_grid(self, landmark_map: LandmarkMap) -> None:
        """Go on in another map of walls, which only the scans from here on can judge."""
        self._map, self._sample = landmark_map, SweepSample()

    def add_scan(self, result: ScanResult) -> None:
        """Keep every observation; picking out the matches is far cheaper once, at the end."""
        observations = result.observations
        placed = result.points is not None
        self._scans.fromlist([observations.stamp, len(observations), result.nis, placed])
        if result.points is not None:
            self._points.frombytes(result.points.tobytes())
            self._landmarks.fromlist(result.landmarks.tolist())
            if self._map.walls and self._state is not State.LOST:
                self._sample.add(result, self._odometry.velocity)
            if self._state in SERVED:
                (xx, xy, _), (_, yy, _), _ = result.covariance.tolist()
                largest = (xx + yy) / 2 + math.hypot((xx - yy) / 2, xy)
                self._fixes.fromlist([result.base.x, result.base.y, math.sqrt(largest)])

    @property
    def wants_learnt(self) -> bool:
        return abs(self._stamp - self._learnt_at) >= LEARNT_PERIOD

    def add_learnt(self, learnt: dict[str, Learnt]) -> None:
        self._learnt_at = self._stamp
        for name, (value, std, _) in learnt.items():
            self._learnt[name].fromlist([self._stamp, value, std])

    def finish(self, truth: Truth | None = None) -> Run:
        poses = _table(self._poses, 8)
        covariances = _table(self._covariances, 9).reshape(-1, 3, 3)
        first = self._state_changes[0][0] if self._state_changes else self._stamp
        return Run(
            self._map,
            Trajectory(poses[:, 0], poses[:, 1:4], covariances, poses[:, 7].astype(np.int64)),
            poses[:, 4:7],
            *self._matches(),
            self._state_changes,
            dict(self._seconds_in_state),
            {name: _table(rows, 3) for name, rows in self._learnt.items()},
            (first, self._stamp),
            truth,
            self._sample.sweeps,
            _table(self._fixes, 3),
        )

    def _matches(self) -> tuple[Scans, Residuals, Floats]:
        stamps, counts, nis, placed = _table(self._scans, 4).T
        landmarks = np.array(self._landmarks, np.int64)
        matched = landmarks != UNMATCHED
        scan = np.repeat(np.arange(len(stamps)), (counts * placed).astype(np.int64))[matched]
        points = _table(self._points, 2)
        offsets = points[matched] - self._map.positions[landmarks[matched]]
        return (
            Scans(stamps, counts.astype(np.int64), np.bincount(scan, minlength=len(stamps)), nis),
            Residuals(stamps[scan], landmarks[matched], offsets),
            points[~matched],
        )


def _table(values: array[float], columns: int) -> Floats:
    return np.asarray(values).reshape(-1, columns)
