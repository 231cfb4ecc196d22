"""Whether each sensor shows the motion that its mount and the odometry say that it should.

Two views a short way apart are laid on one another by the odometry, once for the mount that TF
gives and once for each common mistake. A gyro's turns are set against the wheels'. No map is
needed: walls serve as well as landmarks.
"""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from ekf_localizer.arrays import Floats
from ekf_localizer.geometry import Pose
from ekf_localizer.messages.findings import Finding, Level, Section
from ekf_localizer.messages.intake import Intake

LEAST_STEP, LEAST_TURN = 0.4, 0.25  # m, rad between two views
LONGEST_INTERVAL = 4.0  # s; odometry drifts too far in more
MOST_PAIRS, FEWEST_PAIRS = 150, 8
MOST_POINTS = 64  # of a view that are looked for in the one before
SAME_POINT, SAME_POINT_PER_METRE = 0.08, 0.015  # m
CLEARLY_BETTER = 0.15  # more of the points must coincide than with the mount as given
LEAST_AT_REST = 0.4  # of the points stay in place, also in a crowd

WINDOW = 0.5  # s over which the two turns are compared
FEWEST_WINDOWS = 10
LEAST_SWERVE = 0.05  # rad/s by which the wheels' yaw rate must vary, to tell a scale from a bias
FROZEN = 1e-6  # rad/s
PLAUSIBLE_SCALES = 0.5, 4.0  # Skidding wheels report up to a few times the true turn.


class Seating(NamedTuple):
    """How the sensor really sits, against what TF says."""

    yaw: float
    mirrored: bool


AS_GIVEN = Seating(0.0, False)
SEATINGS = [Seating(turns * math.pi / 2, flip) for flip in (False, True) for turns in (0, 2, 1, -1)]


class _View(NamedTuple):
    stamp: float
    base: Pose
    points: Floats


class MountTrial:
    def __init__(self) -> None:
        self._last: _View | None = None
        self._moving: list[list[float]] = []
        """For each pair of views, the share of their points that coincide in each of `SEATINGS`."""
        self._standing: list[float] = []

    def wants(self, stamp: float, base: Pose) -> bool:
        """Whether a view from here would add anything. `base` is by odometry alone."""
        if self._last is None:
            return True
        is_due = stamp - self._last.stamp > LONGEST_INTERVAL or _has_moved(self._last.base, base)
        return is_due and len(self._moving) < MOST_PAIRS

    def add(self, stamp: float, base: Pose, mount: Pose, points: Floats) -> None:
        last, self._last = self._last, _View(stamp, base, points)
        if not (last and len(points) and len(last.points)):
            return
        sample = points[:: len(points) // MOST_POINTS + 1]
        overlap = partial(
            _overlap,
            cKDTree(last.points, balanced_tree=False),
            sample,
            base.relative_to(last.base),
            mount,
        )
        if not _has_moved(last.base, base):
            self._standing.append(overlap(AS_GIVEN))
        elif stamp - last.stamp <= LONGEST_INTERVAL:
            self._moving.append([overlap(seating) for seating in SEATINGS])

    @property
    def seating(self) -> Seating | None:
        """How the sensor seems to sit; None if the vehicle has moved too little to tell."""
        if len(self._moving) < FEWEST_PAIRS:
            return None
        overlaps = np.mean(self._moving, axis=0)
        is_clear = overlaps.max() > overlaps[SEATINGS.index(AS_GIVEN)] + CLEARLY_BETTER
        return SEATINGS[int(overlaps.argmax())] if is_clear else AS_GIVEN

    @property
    def moves_unreported(self) -> bool:
        """Whether the view keeps changing, though the odometry hardly ever moves."""
        is_standing = len(self._standing) > len(self._moving)
        return is_standing and float(np.median(self._standing)) < LEAST_AT_REST


def _has_moved(start: Pose, end: Pose) -> bool:
    ahead, left, turn = end.relative_to(start)
    return math.hypot(ahead, left) > LEAST_STEP or abs(turn) > LEAST_TURN


def _overlap(earlier: cKDTree, points: Floats, step: Pose, mount: Pose, seating: Seating) -> float:
    mount = mount._replace(yaw=mount.yaw + seating.yaw)
    x, y, yaw = step.compose(mount).relative_to(mount)
    motion = Pose(x, -y, -yaw) if seating.mirrored else Pose(x, y, yaw)
    within = SAME_POINT + SAME_POINT_PER_METRE * np.hypot(*points.T)
    distances, _ = earlier.query(motion.transform(points), distance_upper_bound=within.max())
    return np.count_nonzero(distances < within) / len(points)


def check_gyro(gyro: Floats, wheels: Floats, intake: Intake) -> Section:
    """Each has rows of stamp and yaw rate."""
    title, facts = f"Gyro {intake.gyro_frame!r}", [f"{intake.gyro_stream.rate:.1f} Hz"]
    by_gyro, by_wheels = _rates(gyro[np.unique(gyro[:, 0], return_index=True)[1]], wheels)
    if len(by_gyro) < FEWEST_WINDOWS:
        return Section(title, [*facts, "too little of it to compare with the odometry"], [])
    if by_wheels.std() < LEAST_SWERVE:
        bias = f"bias {np.mean(by_wheels - by_gyro):.4f} rad/s"
        return Section(title, [*facts, f"against the odometry: {bias}; no scale without turns"], [])
    if by_gyro.std() < FROZEN:
        message = "The gyro's rate never changes, though the vehicle turns. Check its driver."
        return Section(title, facts, [Finding("gyro stands still", message, Level.ERROR)])
    (scale, bias), covariance = np.polyfit(by_gyro, by_wheels, 1, cov=True)
    scale_std, bias_std = np.sqrt(covariance.diagonal())
    facts.append(
        f"against the odometry: scale {scale:.3f} ± {scale_std:.3f}, "
        f"bias {bias:.4f} ± {bias_std:.4f} rad/s"
    )
    if PLAUSIBLE_SCALES[0] < scale < PLAUSIBLE_SCALES[1]:
        return Section(title, facts, [])
    message = (
        f"The odometry turns {scale:.2g} times as far as the gyro says. Check which way up TF has "
        f"{intake.gyro_frame!r}, and that its driver gives rad/s."
    )
    return Section(title, facts, [Finding("gyro contradicts the odometry", message, Level.ERROR)])


def _rates(gyro: Floats, wheels: Floats) -> tuple[Floats, Floats]:
    """Return the two mean yaw rates, for each window in which neither has a gap."""
    if min(len(gyro), len(wheels)) < 2:
        return np.empty(0), np.empty(0)
    edges = np.arange(max(gyro[0, 0], wheels[0, 0]), min(gyro[-1, 0], wheels[-1, 0]), WINDOW)
    is_whole, rates = np.ones_like(edges[1:], bool), []
    for stamps, yaw_rates in (gyro.T, wheels.T):
        intervals = np.diff(stamps, prepend=stamps[0])
        angle, gaps = np.cumsum(yaw_rates * intervals), np.cumsum(intervals > WINDOW)
        is_whole &= np.diff(np.interp(edges, stamps, gaps)) == 0
        rates.append(np.diff(np.interp(edges, stamps, angle)) / WINDOW)
    return rates[0][is_whole], rates[1][is_whole]
