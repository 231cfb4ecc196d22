"""Where a survey lies in the frame of another localizer that followed the same drive."""

from __future__ import annotations

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.geometry import Pose, fit_pose
from ekf_localizer.survey.frames import compose

FIT_ROUNDS = 20
FIT_SCALE = 2.0  # times the median miss; a pose farther off counts for little
LEAST_MISS = 0.002  # m


def fit_to_path(times: Floats, poses: Floats, reference: Floats) -> tuple[Pose, float]:
    """Return the survey's frame in that of rows of t, x, y and yaw, and the median miss.

    The fit is robust, since the localizer that gave those rows may have started out wrong.
    """
    ours = np.column_stack([np.interp(reference[:, 0], times, column) for column in poses.T])
    # A second point, a metre ahead, holds the heading even on a short drive.
    points, targets = (
        np.vstack([path, compose(path, np.array([1.0, 0.0, 0.0]))])[:, :2]
        for path in (ours, reference[:, 1:])
    )
    weights = np.ones(len(points))
    for _ in range(FIT_ROUNDS):
        frame = fit_pose(points, targets, weights)
        misses = np.hypot(*(frame.transform(points) - targets).T)
        weights = 1 / (misses**2 + (FIT_SCALE * np.median(misses)) ** 2 + LEAST_MISS**2)
    return frame, float(np.median(misses))
