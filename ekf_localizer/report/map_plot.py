"""Maps from above: walls for any chart, and the picture of a grid under its walls."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D

from ekf_localizer.landmarks.grid import FREE_UP_TO, OCCUPIED_FROM, UNKNOWN, Grid
from ekf_localizer.landmarks.map import LandmarkMap, Wall

MOST_VECTOR_POINTS = 20_000  # More are drawn as pixels, whose size in the file is bounded.
MOST_PIXELS = 1400  # along a side of the grid; matplotlib takes much memory for each


@contextmanager
def map_picture(path: Path, dpi: int) -> Iterator[Axes]:
    """Yield axes in metres, and save what is drawn on them as a PNG with a legend."""
    figure = Figure(figsize=(10, 8), constrained_layout=True)
    axes = figure.add_subplot(xlabel="x (m)", ylabel="y (m)")
    axes.ticklabel_format(useOffset=False, style="plain")
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    yield axes
    axes.set_aspect("equal", adjustable="datalim" if axes.get_autoscale_on() else "box")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncol=4, frameon=False)
    figure.savefig(path, dpi=dpi, format="png")


def draw_walls(
    axes: Axes, walls: Sequence[Wall], colour: str, label: str = "wall", width: float = 0.6
) -> None:
    if walls:
        lift = np.full((1, 2), np.nan)
        x, y = np.concatenate([part for wall in walls for part in (wall.points, lift)]).T
        many = len(x) > MOST_VECTOR_POINTS
        axes.plot(x, y, color=colour, linewidth=width, label=label, rasterized=many, zorder=1.5)


def plot_conversion(path: Path, grid: Grid, landmark_map: LandmarkMap) -> None:
    with map_picture(path, dpi=170) as axes:
        _draw_grid(axes, grid)
        for one_sided, colour, label in (
            (True, "tab:red", "wall, seen from one side"),
            (False, "tab:blue", "wall, seen from both"),
        ):
            walls = [wall for wall in landmark_map.walls if wall.one_sided == one_sided]
            draw_walls(axes, walls, colour, label)
        low, high = landmark_map.extent
        margin = 0.03 * max(high - low) + 2 * grid.resolution
        axes.set(xlim=(low[0] - margin, high[0] + margin), ylim=(low[1] - margin, high[1] + margin))


def _draw_grid(axes: Axes, grid: Grid) -> None:
    cells, step = grid.cells, max(grid.cells.shape) // MOST_PIXELS + 1
    for axis in (1, 0):  # The greatest of each block, so that no thin band drops out.
        cells = np.maximum.reduceat(cells, np.arange(0, cells.shape[axis], step), axis)
    is_free = (cells > UNKNOWN) & (cells <= FREE_UP_TO)
    shades = np.select(
        [cells >= OCCUPIED_FROM, is_free], [np.uint8(140), np.uint8(255)], np.uint8(224)
    )
    x, y, yaw = grid.origin
    placing = Affine2D().scale(step * grid.resolution).rotate(yaw).translate(x, y)
    extent = (0, cells.shape[1], 0, cells.shape[0])
    image = axes.imshow(np.dstack([shades] * 3), origin="lower", extent=extent)
    image.set(transform=placing + axes.transData, interpolation="nearest")
    axes.set_facecolor("0.88")
    axes.grid(False)
