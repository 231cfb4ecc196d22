"""Motion along a circular arc: exact for a constant speed and yaw rate."""

import math
from collections.abc import Sequence

from ekf_localizer.geometry import Pose


def chord_ratio(turn: float) -> float:
    """Return the chord's length over the arc's, sin(turn / 2) / (turn / 2)."""
    half = turn / 2
    return math.sin(half) / half if half else 1.0


def chord_ratio_slope(turn: float) -> float:
    """Return the derivative of `chord_ratio`."""
    if abs(turn) < 1e-4:  # The exact form cancels here.
        return -turn / 12
    return (math.cos(turn / 2) - chord_ratio(turn)) / turn


def follow_arc(start: Sequence[float], ahead: float, left: float, turn: float) -> Pose:
    """Return the pose after travelling `ahead` and `left`, in the turning frame, through `turn`.

    The chord points along the heading at mid-turn. The yaw is not wrapped, so that turns add up.
    """
    x, y, yaw = start
    ratio = chord_ratio(turn)
    cos, sin = ratio * math.cos(yaw + turn / 2), ratio * math.sin(yaw + turn / 2)
    return Pose(x + cos * ahead - sin * left, y + sin * ahead + cos * left, yaw + turn)


def arc_between(start: Sequence[float], end: Sequence[float]) -> tuple[float, float, float]:
    """Return the `ahead`, `left` and `turn` with which `follow_arc` leads from `start` to `end`."""
    x, y, yaw = start
    dx, dy, turn = end[0] - x, end[1] - y, end[2] - yaw
    ratio = chord_ratio(turn)
    cos, sin = math.cos(yaw + turn / 2) / ratio, math.sin(yaw + turn / 2) / ratio
    return cos * dx + sin * dy, cos * dy - sin * dx, turn
