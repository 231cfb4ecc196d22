"""Walls: each beam is a range and bearing to a point on one.

The map groups the beams. Those on one piece of wall share its error in the map, so they make one
measurement, however many they are.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.filtering.kalman import inverse
from ekf_localizer.geometry import Pose, wrap
from ekf_localizer.landmarks.map import Wall
from ekf_localizer.measurements.pieces import Pieces, evenly, gaps_before
from ekf_localizer.measurements.segments import Segments
from ekf_localizer.motion.bicycle import STILL, Motion
from ekf_localizer.readings import Scan

PIECE = 0.4  # m
SPECK = 0.5  # m of outline; anything smaller is a leg or a stray cell, which beams may well pass
SPECK_ERROR = 0.02  # m
MOST_BEAMS = 400
WITNESSES = 80  # beams that judge a pose
SHORTEST_GAP = 0.1  # m between those
BASIN = np.diag([0.03, 0.03, 0.01]) ** 2  # m, m, rad: the weights start at least this wide
NARROWING = 0.25  # of their variance, with each iteration
MOST_ITERATIONS = 12
LEAST_ERROR = 0.001  # m
PASSING = 0.25  # m that a beam must go on beyond a wall
LENIENCE = 0.01  # m more in the weights' width, as the errors of real maps have long tails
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


def beams_of(scan: Scan) -> tuple[Floats, Floats, Floats]:
    """Return the ranges, bearings and sweep offsets of a scan's returns, thinned if many."""
    (indices,) = np.isfinite(scan.ranges).nonzero()
    if len(indices) > MOST_BEAMS:
        indices = indices[evenly(np.sqrt(scan.ranges[indices]), MOST_BEAMS, 1e-9)]
    offsets = indices / max(len(scan.ranges) - 1, 1) - 0.5
    return scan.ranges[indices], scan.angle_min + scan.angle_increment * indices, offsets


def witnesses(beams: Floats) -> Floats:
    """Return a few of these rows, none so close to another that it would say the same."""
    return beams[evenly(gaps_before(beams, PIECE), WITNESSES, SHORTEST_GAP)]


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

        The weights start as wide as that doubt, or else about a `start`, and narrow with each
        iteration. `velocity` is the sensor's, in the map.
        """
        pose, doubt = np.array([*(start or expected), *velocity]), BASIN + covariance
        prior, doubt = inverse(doubt), 9 * BASIN if start else doubt
        pieces, width = Pieces(), errors.beam + errors.piece + LENIENCE**2
        for _ in range(MOST_ITERATIONS):
            sums = self._segments.sum_up(beams, pose, doubt, width)
            equations = pieces.weigh(sums, pose, doubt, *errors, LENIENCE**2)
            sensor, information = Pose(*pose[:3].tolist()), equations[:3, :3]
            drift = sensor.x - expected.x, sensor.y - expected.y, wrap(sensor.yaw - expected.yaw)
            posterior = inverse(information + prior)
            step = posterior.dot(equations[:3, -1] - prior.dot(drift))
            least = 2 * (errors.piece + posterior.item(0, 0) + posterior.item(1, 1)) + errors.beam
            is_narrow = doubt.item(0, 0) + doubt.item(1, 1) < least
            if is_narrow and step.dot(information).dot(step) < len(sums):
                break
            pose[:3] += step
            doubt = posterior + NARROWING * doubt + step[:, None] * step
        rows = np.asarray(pieces.rows)
        shown = _errors_shown(sums, rows[:, -1] + rows[:, :3].dot(step), errors)
        share = pieces.beams / max(len(beams), 1)
        return Fit(sensor, equations[:, :-1], equations[:, -1], shown, pieces.stated, share)

    def judge(
        self, beams: Floats, sensor: Pose, errors: WallErrors, weights: Floats | float = 1.0
    ) -> Verdict:
        variance = max(errors.beam + errors.piece, ALIKE**2)
        verdicts = self._segments.judge(beams, np.array(sensor), variance, PASSING)
        return Verdict(
            float((weights * verdicts.clip(0)).sum()), int((verdicts < 0).sum()), len(beams)
        )


def _errors_shown(sums: Floats, misses: Floats, assumed: WallErrors) -> WallErrors:
    """Return the scatter of the beams about their pieces, and the typical miss of a piece."""
    (solid,) = (sums[:, 0] > 1.5).nonzero()
    if len(solid) < 6:
        return assumed
    counts, totals, squares, stated = sums[solid][:, (0, 1, 8, 9)].T
    beam = max(_median((squares - totals**2 / counts) / (counts - 1)), LEAST_ERROR**2)
    known = (beam + stated) / counts
    # The median of χ² is 0.455. This ratio is 1 where the assumed error is the right one.
    ratio = _median(misses[solid] ** 2 / (known + assumed.piece)) / 0.455
    piece = assumed.piece + (ratio - 1) * (assumed.piece + _median(known))
    return WallErrors(beam, piece)


def _median(values: Floats) -> float:
    """Return it, and leave the values in another order."""
    middle = len(values) // 2
    values.partition(middle)
    return float(values[middle])


def _cut(walls: Sequence[Wall]) -> tuple[Floats, Integers]:
    """Return the table of `Segments`, and the piece that each segment is part of."""
    corners = [len(wall.points) for wall in walls]
    points = np.concatenate([wall.points for wall in walls])
    owners, edges = np.arange(len(walls)).repeat(corners)[1:], np.diff(points, axis=0)
    lengths = np.hypot(*edges.T)
    lengths[np.cumsum(corners)[:-1] - 1] = 0.0  # From one wall's end to the next one's start.
    parts = np.ceil(lengths / PIECE).astype(np.int64)
    edge = np.arange(len(edges)).repeat(parts)
    shares = (np.arange(len(edge)) - (parts.cumsum() - parts)[edge]) / parts[edge]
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
