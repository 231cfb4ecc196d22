"""Whether the odometry comes steadily, and whether its twist and its pose tell one story."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.check.rates import rate_findings, rate_text
from ekf_localizer.check.section import Section
from ekf_localizer.check.tally import Tally
from ekf_localizer.geometry import wrap
from ekf_localizer.messages.findings import Finding, Level

SLOWEST_RATE = 4.0  # Hz
WINDOW = 0.5  # s over which twist and pose are compared, so that their timing does not matter
LEAST_MOTION = 0.01  # m or rad in a window
FEWEST_WINDOWS = 4
LARGEST_RATIO = 1.3


def check_odometry(tally: Tally) -> Section:
    rows, intake = tally.odometry, tally.intake
    if len(rows) < 2:
        message = "Next to no odometry can be used. Mend the other findings, or record for longer."
        return Section("Odometry", [], [Finding("no usable odometry", message, Level.ERROR)])
    stamps, velocities, poses = rows[:, 0], rows[:, 1:3], rows[:, 3:]
    by_twist = velocities[1:] * np.diff(stamps)[:, None]
    driven, turned = np.abs(by_twist).sum(axis=0).tolist()
    top_speed, top_yaw_rate = np.abs(velocities).max(axis=0).tolist()
    facts = [
        f"{intake.odom_frame!r} → {intake.base_frame!r}, {rate_text(stamps)}",
        f"{driven:,.1f} m driven and {math.degrees(turned):,.0f}° turned, "
        f"at up to {top_speed:.2f} m/s and {top_yaw_rate:.2f} rad/s",
    ]
    findings = [
        *rate_findings("odometry", stamps, SLOWEST_RATE),
        *_disagreements(stamps, by_twist, _pose_steps(poses)),
    ]
    return Section("Odometry", facts, findings)


def _pose_steps(poses: Floats) -> Floats:
    """Return the metres ahead and the turn from each pose to the next."""
    east, north, turns = np.diff(poses, axis=0).T
    turns = wrap(turns)
    headings = poses[:-1, 2] + turns / 2
    return np.column_stack([east * np.cos(headings) + north * np.sin(headings), turns])


def _disagreements(stamps: Floats, by_twist: Floats, by_pose: Floats) -> Iterator[Finding]:
    _, starts = np.unique(stamps[1:] // WINDOW, return_index=True)
    twists, poses = (np.add.reduceat(steps, starts).T for steps in (by_twist, by_pose))
    parts = ("speed", "linear.x in m/s, forwards"), ("yaw rate", "angular.z in rad/s, to the left")
    for (name, convention), twist, pose in zip(parts, twists, poses, strict=True):
        moving = np.abs(pose) > LEAST_MOTION
        if np.count_nonzero(moving) < FEWEST_WINDOWS:
            continue
        ratio = float(np.median(twist[moving] / pose[moving]))
        if not 1 / LARGEST_RATIO < ratio < LARGEST_RATIO:
            yield Finding(
                f"{name} disagrees with the pose",
                f"The {name} in the odometry's twist is {ratio:.2g} times what its own pose shows, "
                f"and the twist is what is used. Have the driver give {convention}.",
            )
