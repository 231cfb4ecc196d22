"""Motion along an arc, and how its end moves with its start and its length. Compiled."""

import math

from ekf_localizer.arrays import Motion, Place

tau = math.tau  # as a C double


def wrapped(angle: float) -> float:
    """Return the same direction in [-π, π)."""
    return angle - tau * math.floor(angle / tau + 0.5)


def scaled(motion: Motion, factor: float) -> Motion:
    return motion[0] * factor, motion[1] * factor, motion[2] * factor


def chord_ratio(turn: float) -> float:
    """Return the chord's length over the arc's, sin(turn / 2) / (turn / 2)."""
    half = turn / 2
    return math.sin(half) / half if half else 1.0


def chord_ratio_slope(turn: float) -> float:
    """Return the derivative of `chord_ratio`."""
    if abs(turn) < 1e-4:  # The exact form cancels here.
        return -turn / 12
    return (math.cos(turn / 2) - chord_ratio(turn)) / turn


def arc_end(start: Place, motion: Motion) -> Place:
    """The chord points along the heading at mid-turn. The yaw is not wrapped, so turns add up."""
    x, y, yaw = start
    ahead, left, turn = motion
    ratio = chord_ratio(turn)
    cos, sin = ratio * math.cos(yaw + turn / 2), ratio * math.sin(yaw + turn / 2)
    return x + cos * ahead - sin * left, y + sin * ahead + cos * left, yaw + turn


def arc_between(start: Place, end: Place) -> Motion:
    """Return the motion with which `arc_end` leads from `start` to `end`."""
    x, y, yaw = start
    dx, dy, turn = end[0] - x, end[1] - y, end[2] - yaw
    ratio = chord_ratio(turn)
    cos, sin = math.cos(yaw + turn / 2) / ratio, math.sin(yaw + turn / 2) / ratio
    return cos * dx + sin * dy, cos * dy - sin * dx, turn


class Arc:
    def __init__(self, start: Place, motion: Motion) -> None:
        self.end = arc_end(start, motion)
        turn = motion[2]
        ratio, heading = chord_ratio(turn), start[2] + turn / 2
        self._dx, self._dy = self.end[0] - start[0], self.end[1] - start[1]
        self._cos, self._sin = ratio * math.cos(heading), ratio * math.sin(heading)
        self._stretch = chord_ratio_slope(turn) / ratio

    def by_start(self, change: Place) -> Place:
        """Return how the end moves with a small change in the start."""
        x, y, yaw = change
        return x - self._dy * yaw, y + self._dx * yaw, yaw

    def by_motion(self, change: Motion) -> Place:
        """Return how the end moves with a small change in the motion."""
        ahead, left, turn = change
        x = self._cos * ahead - self._sin * left + (self._stretch * self._dx - self._dy / 2) * turn
        y = self._sin * ahead + self._cos * left + (self._stretch * self._dy + self._dx / 2) * turn
        return x, y, turn
