"""From an occupancy grid to walls.

Each side of an occupied cell that faces free space gives one point of a surface. In a drawn grid
the point is on that side. In a scanned grid it lies deeper, since the scans' scatter has spread
the surface into a band. Lines fitted to many such points are good to a fraction of a cell.

Points are complex numbers, in cells, until they are placed in the map.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ekf_localizer.arrays import Booleans, Complexes, Floats
from ekf_localizer.errors import InputError
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import Wall
from ekf_localizer.landmarks.polylines import fit_polylines

UNKNOWN = -1
FREE_UP_TO, OCCUPIED_FROM = 25, 65  # per cent, as Nav2's map saver divides them
MAX_SIDES = 2_000_000  # of occupied cells, towards other cells
SCATTER = 0.02  # m; a cell is marked occupied if it comes this near a scanned surface
WIDEST_BAND = 0.3  # m; anything thicker is a solid block
SMALLEST_ROOM = 0.05  # m²; no sensor stands in a smaller hole
RAGGED = 0.003  # The chance of a one-cell notch along an outline, above which it was not drawn.
STRAIGHT = 0.65  # cells; the stairs of a straight line stray from it by half a cell

Values = TypeVar("Values", Floats, Complexes)
TRACING_ERROR = 0.1  # cells by which a traced wall is off


class Grid(NamedTuple):
    """As in nav_msgs/OccupancyGrid: `cells[y, x]` is an occupancy in per cent, or `UNKNOWN`."""

    cells: NDArray[np.int8]
    resolution: float
    origin: Pose  # of the outer corner of `cells[0, 0]`


def trace_walls(grid: Grid) -> list[Wall]:
    """Return the surfaces that a grid shows, to the millimetre. Messages do not name the grid."""
    outlines = _Outlines(grid.cells)
    visible = outlines.face_free_space(1 if grid.resolution**2 > SMALLEST_ROOM else 2)
    depths = _depths(outlines, visible, grid.resolution)
    surface = outlines.smooth(outlines.middles - depths * outlines.normals, 1)
    rows, specks = [], []
    for sides, closed in outlines.stretches(visible):
        row = surface[sides]
        if closed:
            if 0 < outlines.area_on_left(sides) * grid.resolution**2 < SMALLEST_ROOM:
                continue
            radii = abs(row - row.mean())
            if radii.max() < STRAIGHT:  # Too small to show a shape, as a chair's leg is.
                specks.append(row.mean() + max(radii.mean(), 0.25) * np.array([1, -1j, -1, 1j, 1]))
                continue
            start = radii.argmax()  # This is a corner, which the polyline needs anyway.
            row = np.concatenate([row[start:], row[: start + 1]])
        if len(row) > 2:
            rows.append(row)
    lines = specks
    if rows:  # Where cells are finer than the scatter, a band is as ragged as it is deep.
        lines = fit_polylines(rows, STRAIGHT * max(1, float(np.median(depths[visible])))) + specks
    walls = [wall for line in lines if len((wall := _place(line, grid)).points) > 1]
    if not walls:
        raise InputError(
            "has no occupied cells beside free ones, so it shows no walls. "
            "Check the image, `negate` and the thresholds."
        )
    return walls


def _place(line: Complexes, grid: Grid) -> Wall:
    points = grid.origin.transform(grid.resolution * np.column_stack([line.real, line.imag]))
    points = points.round(3) + 0.0  # The sum turns -0.0 into 0.0.
    points = points[np.append(True, np.diff(points, axis=0).any(axis=1))]
    there_and_back = len(points) == 3 and (points[0] == points[2]).all()
    std = round(TRACING_ERROR * grid.resolution, 6)
    return Wall(points[:2], std) if there_and_back else Wall(points, std, one_sided=True)


def _depths(outlines: _Outlines, visible: Booleans, resolution: float) -> Floats:
    """Return how far behind each side the surface lies, in cells."""
    widest = max(WIDEST_BAND / resolution, 4)
    thickness = outlines.thickness(widest)
    solid = outlines.smooth(np.where(thickness >= widest, 1.0, 0.0), 40) > 0.5
    thin, block = visible & ~solid, visible & solid
    behind = outlines.cells_at(-thickness - 0.5)
    unseen_behind = (behind == UNKNOWN) & (thickness <= 2.5)
    bands_scanned = outlines.are_ragged(thin) or 2 * unseen_behind[thin].sum() > thin.sum()
    # Blocks are drawn, unless they are all there is and are ragged: a scan painted black outside.
    blocks_scanned = block.sum() > thin.sum() and outlines.are_ragged(block)
    is_line = outlines.smooth(thickness, 8) < 1.5  # One cell wide, so drawn through the surface.
    scanned = np.where(solid, blocks_scanned, bands_scanned | is_line)
    # A band grows backwards with every stray beam, but forwards only as far as the scatter: beams
    # that pass clear the cells again. So the middle is right only while the band is thin.
    depths: Floats = scanned * np.minimum(thickness / 2, 0.5 + SCATTER / resolution)
    return depths


class _Outlines:
    """The open sides of the occupied cells, linked into loops that have them on their right."""

    def __init__(self, cells: NDArray[np.int8]) -> None:
        self.cells = cells
        padded = np.pad(cells >= OCCUPIED_FROM, 1)
        width, occupied = padded.shape[1], padded.ravel()
        # By heading: east, north, west, south. A side's key is 4 × its cell + its heading.
        steps = np.array([1, width, -1, -width])
        lefts = np.roll(steps, -1)
        keys = np.empty(0, np.int64)
        for quarter, left in enumerate(lefts):
            is_open = occupied > np.roll(occupied, -left)
            if len(keys) + np.count_nonzero(is_open) > MAX_SIDES:
                raise InputError(
                    f"has outlines longer than the limit of {MAX_SIDES:,} cells. "
                    "Crop it, clear it of specks, or use larger cells."
                )
            keys = np.append(keys, 4 * np.flatnonzero(is_open) + quarter)
        keys.sort()
        cell, heading = np.divmod(keys, 4)
        ahead = cell + steps[heading]
        diagonal = ahead + lefts[heading]
        following = np.select(
            [occupied[diagonal], occupied[ahead]],
            [4 * diagonal + (heading + 1) % 4, 4 * ahead + heading],
            4 * cell + (heading - 1) % 4,
        )
        self.next = np.searchsorted(keys, following)
        self.previous = np.argsort(self.next)
        self.outward: Complexes = np.array([1j, -1, -1j, 1])[heading]
        self.middles: Complexes = cell % width + 1j * (cell // width) + (self.outward - 1 - 1j) / 2
        self.normals: Complexes = np.exp(1j * np.angle(self.smooth(self.outward, 2)))

    def smooth(self, values: Values, passes: int) -> Values:
        """Blur along the loops, with a variance of half a side squared for each pass."""
        for _ in range(passes):
            values = (values[self.previous] + 2 * values + values[self.next]) / 4
        return values

    def cells_at(self, distance: float | Floats) -> NDArray[np.int8]:
        """Return the cell at a distance along each side's normal."""
        points = self.middles + distance * self.normals
        y, x = np.floor(points.imag).astype(int), np.floor(points.real).astype(int)
        inside = (y >= 0) & (y < self.cells.shape[0]) & (x >= 0) & (x < self.cells.shape[1])
        return np.where(inside, self.cells[y * inside, x * inside], np.int8(UNKNOWN))

    def thickness(self, most: float) -> Floats:
        """Return how far the occupied cells reach behind each side, or just over `most`."""
        step = 0.25
        within, thickness = np.ones(len(self.next), bool), np.zeros(len(self.next))
        for depth in np.arange(step / 2, most + step, step):
            within &= self.cells_at(-depth) >= OCCUPIED_FROM
            thickness += step * within
        return thickness

    def face_free_space(self, fewest_cells: int) -> Booleans:
        """Tell which sides can be seen. A grey fringe, as a resampled image has, hides none."""
        clear, free = np.ones(len(self.next), bool), np.zeros(len(self.next))
        for distance in (0.5, 1.5, 2.5):
            cells = self.cells_at(distance)
            clear &= cells < OCCUPIED_FROM
            free += clear & (cells > UNKNOWN) & (cells <= FREE_UP_TO)
        return self.smooth(np.where(free >= fewest_cells, 1.0, 0.0), 4) > 0.5

    def are_ragged(self, sides: Booleans) -> bool:
        before, after = self.outward[self.previous], self.outward[self.next]
        is_notch = (self.outward == 1j * before) & (after == 1j * self.outward)
        # The few notches where drawn lines meet say nothing.
        return bool(is_notch[sides].sum() > 2 + RAGGED * sides.sum())

    def area_on_left(self, loop: list[int]) -> float:
        """Return the area of a hole, or less than nothing round an obstacle."""
        return -float((self.middles[loop] / self.outward[loop]).real.sum()) / 2

    def stretches(self, sides: Booleans) -> Iterator[tuple[list[int], bool]]:
        """Yield each unbroken run of these sides, in order, and whether it is a whole loop."""
        following, remaining = self.next.tolist(), sides.tolist()
        beginnings = np.flatnonzero(sides & ~sides[self.previous])
        for start in np.append(beginnings, np.flatnonzero(sides)).tolist():
            stretch, side = [], start
            while remaining[side]:
                remaining[side] = False
                stretch.append(side)
                side = following[side]
            if stretch:
                yield stretch, side == start
