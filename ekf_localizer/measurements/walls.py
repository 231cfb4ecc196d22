"""Walls: each beam is a range and bearing to a point on one.

The map groups the beams. Those on one piece of wall share its error in the map, so they make one
measurement, however many they are.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats, Integers, Motion, subdivide
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import Wall
from ekf_localizer.measurements.pieces import Pieces, evenly, gaps_before
from ekf_localizer.measurements.segments import Segments
from ekf_localizer.motion.bicycle import STILL

PIECE = 0.4  # m
SPECK = 0.5  # m of outline; anything smaller is a leg or a stray cell, which beams may well pass
SPECK_ERROR = 0.02  # m
WITNESSES = 80  # beams that judge a pose
SHORTEST_GAP = 0.1  # m between those
PASSING = 0.25  # m that a beam must go on beyond a wall
ALIKE = 0.02  # m; a fit that is closer than this says no more for a pose
# What a beam says of a pose, as log-odds. One that stops short has met something unmapped.
ENDS_ON_WALL, PASSES_WALL = 0.25, -0.15


class WallErrors(NamedTuple):
    """Variances, in m²."""

    beam: float = 0.02**2
    piece: float = 0.02**2
    """Of the map, beyond the `std` that it states."""


class Fit(NamedTuple):
    """Where the beams put the sensor, as normal equations.

    Their unknowns are the changes from there in its x, y and yaw, in its range's scale and bias,
    and in its sweep time.
    """

    sensor: Pose
    information: Floats
    pull: Floats
    errors: WallErrors
    """As this scan shows them."""
    stated: float
    """The mean variance that the map gives for these walls."""
    share: float
    """Of the beams that end on walls."""


class Verdict(NamedTuple):
    """How many of the witnesses end on a wall, how many pass one, and how many there are."""

    hits: float
    passes: int
    total: int

    @property
    def evidence(self) -> float:
        """The log-odds of this pose against one that fits only by chance."""
        return ENDS_ON_WALL * self.hits + PASSES_WALL * self.passes


NO_WALLS = Verdict(0.0, 0, 0)


def witnesses(beams: Floats) -> Floats:
    """Return a few of these rows, none so close to another that it would say the same."""
    return beams.take(evenly(gaps_before(beams, PIECE), WITNESSES, SHORTEST_GAP), 0)


class Walls:
    """A map's walls, ready for beams."""

    def __init__(self, walls: Sequence[Wall]) -> None:
        self.table, pieces = _cut(walls)
        self._segments = Segments(self.table, pieces)

    def fit(
        self,
        beams: Floats,
        expected: Pose,
        covariance: Floats,
        errors: WallErrors,
        velocity: Motion = STILL,
        start: Pose | None = None,
    ) -> Fit:
        """Lay the beams on the walls, for a sensor that is `expected` with this covariance.

        `velocity` is the sensor's, in the map. With a `start`, only places near that are tried.
        """
        pieces = Pieces(*errors)
        equations = pieces.settle(self._segments, beams, expected, covariance, velocity, start)
        shown, share = WallErrors(*pieces.errors_shown()), pieces.beams / max(len(beams), 1)
        information, pull = equations[:, :-1], equations[:, -1]
        return Fit(Pose(*pieces.pose), information, pull, shown, pieces.stated, share)

    def judge(
        self, beams: Floats, sensor: Pose, errors: WallErrors, weights: Floats | None = None
    ) -> Verdict:
        variance = max(errors.beam + errors.piece, ALIKE**2)
        verdicts = self._segments.judge(beams, np.array(sensor), variance, PASSING)
        each = verdicts.tolist()
        passes = each.count(-1.0)
        hits = sum(each) + passes if weights is None else float(weights.dot(verdicts.clip(0.0)))
        return Verdict(hits, passes, len(beams))


def _cut(walls: Sequence[Wall]) -> tuple[Floats, Integers]:
    """Return the table of `Segments`, and the piece that each segment is part of."""
    corners = [len(wall.points) for wall in walls]
    points = np.concatenate([wall.points for wall in walls])
    owners, edges = np.arange(len(walls)).repeat(corners)[1:], np.diff(points, axis=0)
    lengths = np.hypot(*edges.T)
    lengths[np.cumsum(corners)[:-1] - 1] = 0.0  # From one wall's end to the next one's start.
    parts = np.ceil(lengths / PIECE).astype(np.int64)
    edge, place = subdivide(parts)
    shares = place / parts[edge]
    sizes, wall = lengths[edge] / parts[edge], owners[edge]
    is_speck = np.bincount(wall, sizes, len(walls)) < SPECK
    variances = np.array([each.std or 0.0 for each in walls]) ** 2 + is_speck * SPECK_ERROR**2
    sides = np.array([1.0 if each.one_sided else 2.0 for each in walls])
    starts, directions = (
        points[edge] + shares[:, None] * edges[edge],
        edges[edge] / lengths[edge, None],
    )
    table = np.column_stack(
        [starts, directions, sizes, sides[wall], variances[wall], ~is_speck[wall]]
    )
    places = (sizes.cumsum() - sizes / 2) // PIECE + wall
    return table, np.unique(places, return_inverse=True)[1]
