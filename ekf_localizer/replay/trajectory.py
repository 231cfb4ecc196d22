"""Poses over time, and their files: poses.csv and the TUM format."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.files.safe import writing
from ekf_localizer.localization.results import State

STATES = tuple(State)
CSV_HEADER = "t,x,y,yaw,cov_x_x,cov_x_y,cov_x_yaw,cov_y_y,cov_y_yaw,cov_yaw_yaw,state\n"
# Ten digits keep a long, thin ellipse positive definite.
CSV_ROW = "%.6f,%.6f,%.6f,%.7f" + ",%.10g" * 6 + ",%s\n"
TUM_ROW = "%.6f %.6f %.6f 0 0 0 %.8f %.8f\n"
BATCH = 4096  # rows that are text at one time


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
