"""Runs the localizer from a poor start or through a kidnapping, and times its recovery."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ekf_localizer.geometry import Pose, wrap
from ekf_localizer.localization.localizer import Localizer
from ekf_localizer.localization.results import Estimate, State
from ekf_localizer.readings import Reading

WRONG_DISTANCE, WRONG_TURN = 0.5, 0.25  # m and rad


class Recovery(NamedTuple):
    """Seconds from the start, or from the kidnapping; inf for never."""

    left_tracking: float
    right: float
    """Until it was first `tracking` on the right pose."""
    last_wrong: float
    """Until it was last `tracking` on a wrong pose; 0 if it never was."""


def estimates(localizer: Localizer, readings: Iterable[Reading]) -> Iterator[Estimate]:
    return filter(None, map(localizer.add, readings))


def is_near(pose: Pose, truth: Pose) -> bool:
    """A truth whose yaw is NaN is judged by position alone."""
    turned = abs(wrap(pose.yaw - truth.yaw)) > WRONG_TURN
    return math.dist(pose[:2], truth[:2]) < WRONG_DISTANCE and not turned


def time_recovery(
    run: Iterable[Estimate],
    is_right: Callable[[Estimate], bool],
    since: float,
    watch: float = math.inf,
) -> Recovery:
    """Follow a run from the stamp `since`, until `watch` seconds after it is first right."""
    left_tracking, right, last_wrong = math.inf, math.inf, 0.0
    for estimate in run:
        elapsed = estimate.stamp - since
        if elapsed < 0:
            continue
        if elapsed > right + watch:
            break
        if estimate.state is not State.TRACKING:
            left_tracking = min(left_tracking, elapsed)
        elif is_right(estimate):
            right = min(right, elapsed)
        else:
            last_wrong = elapsed
    return Recovery(left_tracking, right, last_wrong)
