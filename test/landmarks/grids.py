"""Grids of known shapes, drawn or scanned, and how far walls lie from those shapes.

Points are complex numbers. An outline is a closed row of them, with free space on its left.
"""

from itertools import pairwise

import numpy as np
from matplotlib.path import Path
from PIL import Image
from scipy.spatial import cKDTree

from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.grid import Grid
from ekf_localizer.simulation.rays import Circles, Rays, Segments

SIDE = 12.0
YAML = """\
image: grid.pgm
resolution: 0.05
origin: [0, 0, 0]
negate: 0
occupied_thresh: 0.65
free_thresh: 0.196
"""


def block(middle, size, yaw=0.0):
    corners = (
        np.array([-1, -1, 1, 1, -1]) * size.real + np.array([-1j, 1j, 1j, -1j, -1j]) * size.imag
    )
    return middle + np.exp(1j * yaw) * corners / 2


def room(middle, size, yaw=0.0):
    return block(middle, size, yaw)[::-1]


def furnished(seed):
    """Return a room with 16 boxes, and places between them to scan from."""
    random = np.random.default_rng(seed)
    lattice = np.add.outer(2.0 * np.arange(5), 2j * np.arange(5))
    boxes = [
        block(middle, complex(*random.uniform(0.4, 1, 2)), random.uniform(0, 3))
        for middle in lattice[:4, :4].ravel() + 3 + 3j
    ]
    return [room(6 + 6j, 10 + 10j, 0.03), *boxes], lattice.ravel() + 2 + 2j


def xy(points):
    return np.column_stack([points.real, points.imag])


def drawn(outlines, resolution=0.05):
    """Fill the cells whose centres lie outside the first outline, or inside another."""
    y, x = (np.indices([round(SIDE / resolution)] * 2) + 0.5) * resolution
    inside = [Path(xy(line)).contains_points(xy((x + 1j * y).ravel())) for line in outlines]
    occupied = np.any([~inside[0], *inside[1:]], axis=0).reshape(x.shape)
    return Grid(100 * occupied.astype(np.int8), resolution, Pose())


def scanned(outlines, places, resolution=0.05, noise=0.015):
    """Mark the cells in which over a tenth of the beams that enter them end."""
    random = np.random.default_rng(0)
    starts, ends = (np.concatenate([o[part] for o in outlines]) for part in np.s_[:-1, 1:])
    shapes = Circles(*np.empty((3, 0))), Segments(starts, ends, np.ones(len(starts)))
    bins = [np.arange(round(SIDE / resolution) + 1) * resolution] * 2
    hits = visits = 0
    for place in places:
        angles = np.linspace(0, 2 * np.pi, 720, endpoint=False) + random.uniform()
        ranges = Rays(np.full(720, place), angles).cast(*shapes)[0] + random.normal(0, noise, 720)
        steps = ranges - np.arange(0, ranges.max(), resolution)[:, None]
        points = place + steps * np.exp(1j * angles)
        hits = hits + np.histogram2d(points[0].imag, points[0].real, bins)[0]
        visits = visits + np.histogram2d(points[steps > 0].imag, points[steps > 0].real, bins)[0]
    cells = np.select([visits < 2, hits > 0.1 * visits], [-1, 100], 0)
    return Grid(cells.astype(np.int8), resolution, Pose())


def samples(lines):
    """Return points 5 mm apart along the lines, and the normal to the left at each."""
    segments = [pair for line in lines for pair in pairwise(line)]
    points = [np.linspace(a, b, int(abs(b - a) / 0.005) + 1, endpoint=False) for a, b in segments]
    normals = [1j * (b - a) / abs(b - a) for a, b in segments]
    return np.concatenate(points), np.repeat(normals, list(map(len, points)))


def errors(walls, outlines):
    """Return, all along the outlines, how far the nearest wall is in front and how it is turned."""
    found, found_normals = samples([wall.points @ (1, 1j) for wall in walls])
    true, normals = samples(outlines)
    distances, nearest = cKDTree(xy(found)).query(xy(true))
    offsets = np.copysign(distances, ((found[nearest] - true) / normals).real)
    return offsets, np.degrees(abs(np.angle(found_normals[nearest] / normals)))


def save(grid, folder):
    shades = np.select([grid.cells == 100, grid.cells == 0], [0, 254], 205)
    Image.fromarray(shades[::-1].astype(np.uint8)).save(folder / "grid.pgm")
    (folder / "grid.yaml").write_text(YAML)
    return folder / "grid.yaml"
