"""A trajectory's error against the truth."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.geometry import wrap
from ekf_localizer.replay.run import Run
from ekf_localizer.replay.trajectory import Truth

LONGEST_GAP = 1.1  # s between two poses that still count as continuous output
ELLIPSE_95 = -2 * math.log(0.05)  # The chi-square quantile for two degrees of freedom.


class Errors(NamedTuple):
    """A row for each moment of the truth that has a pose."""

    stamps: Floats
    errors: Floats
    """(n, 3) estimate less truth; the yaw is NaN where the truth has none."""
    covariances: Floats
    """(n, 3, 3), at the point that the truth follows and with its own error."""
    dead_reckoning: Floats
    """(n, 3) errors of dead reckoning."""
    available: float
    """These rows as a share of the truth during the run."""


class Accuracy(NamedTuple):
    """In metres and radians."""

    position_rmse: float
    position_max: float
    yaw_rmse: float | None
    coverage: float
    """The share of the truth inside the published 95 % position ellipse."""
    available: float
    dead_reckoning_position_rmse: float
    dead_reckoning_yaw_rmse: float | None


def compare(run: Run) -> Errors | None:
    """Return the errors, or None if no pose falls at a moment of the truth."""
    truth, (stamps, poses, covariances, _) = run.truth, run.trajectory
    if truth is None or len(stamps) < 2:
        return None
    before, moments = _brackets(stamps, truth.stamps)
    if not len(moments):
        return None
    times = truth.stamps[moments]
    share = ((times - stamps[before]) / (stamps[before + 1] - stamps[before]))[:, None]
    estimated = _between(poses, before, share)
    spread = covariances[before] + share[:, None] * (covariances[before + 1] - covariances[before])
    lever = np.tile(np.eye(3), (len(times), 1, 1))
    arm = _arm(estimated, truth)
    lever[:, 0, 2], lever[:, 1, 2] = -arm[:, 1], arm[:, 0]
    first, last = min(run.span[0], times.min()), max(run.span[1], times.max())
    during = np.count_nonzero((truth.stamps >= first) & (truth.stamps <= last))
    return Errors(
        times,
        _difference(estimated, truth, moments),
        lever @ spread @ lever.transpose(0, 2, 1) + np.diag([truth.std**2, truth.std**2, 0]),
        _difference(_between(run.dead_reckoning, before, share), truth, moments),
        len(np.unique(moments)) / int(during),
    )


def score(errors: Errors) -> Accuracy:
    x, y, yaw = errors.errors.T
    (xx, xy), (_, yy) = errors.covariances[:, :2, :2].transpose(1, 2, 0)
    inside = yy * x * x - 2 * xy * x * y + xx * y * y < ELLIPSE_95 * (xx * yy - xy * xy)
    distances = np.hypot(x, y)
    known = ~np.isnan(yaw)
    return Accuracy(
        _rms(distances),
        float(distances.max()),
        _rms(yaw[known]) if known.any() else None,
        float(inside.mean()),
        errors.available,
        _rms(np.hypot(*errors.dead_reckoning[:, :2].T)),
        _rms(errors.dead_reckoning[known, 2]) if known.any() else None,
    )


def _brackets(stamps: Floats, moments: Floats) -> tuple[Integers, Integers]:
    """Pair each step between poses with the moments in it. A looped bag meets a moment twice."""
    steps = np.diff(stamps)
    first, beyond = (np.searchsorted(moments, ends, "right") for ends in (stamps[:-1], stamps[1:]))
    counts = np.where((steps > 0) & (steps <= LONGEST_GAP), beyond - first, 0)
    before = np.repeat(np.arange(len(steps)), counts)
    place_in_step = np.arange(len(before)) - (np.cumsum(counts) - counts)[before]
    return before, first[before] + place_in_step


def _between(poses: Floats, before: Integers, share: Floats) -> Floats:
    step = poses[before + 1] - poses[before]
    step[:, 2] = wrap(step[:, 2])
    return poses[before] + share * step


def _arm(poses: Floats, truth: Truth) -> Floats:
    """Return the way from the base to the point that the truth follows, in the map frame."""
    cos, sin = np.cos(poses[:, 2]), np.sin(poses[:, 2])
    ahead, left = truth.offset
    return np.column_stack([ahead * cos - left * sin, ahead * sin + left * cos])


def _difference(poses: Floats, truth: Truth, moments: Integers) -> Floats:
    difference = poses - truth.poses[moments]
    difference[:, :2] += _arm(poses, truth)
    with np.errstate(invalid="ignore"):  # numpy 1.21 warns of the NaN of a truth with no yaw.
        difference[:, 2] = wrap(difference[:, 2])
    return difference


def _rms(values: Floats) -> float:
    return math.sqrt(np.mean(values * values))
