"""`ekf-localizer convert`."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from ekf_localizer.errors import InputError
from ekf_localizer.files.safe import claim, staged_each
from ekf_localizer.landmarks.map_file import format_map, load_map_and_grid
from ekf_localizer.report.map_plot import plot_conversion

HEADER = (
    "# Walls traced from an occupancy grid, in metres. A one-sided wall is seen only from its\n"
    "# left, walking along its points.\n"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("grid", type=Path, metavar="GRID.yaml", help="as Nav2's map server takes")
    parser.add_argument(
        "--output",
        type=Path,
        required=True,
        metavar="MAP.yaml",
        help="the map to write; a picture of it and the grid goes beside it, as MAP.png",
    )
    parser.add_argument(
        "--force", action="store_true", help="replace files, keeping the old ones as NAME.1.bak"
    )


def run(arguments: argparse.Namespace) -> int:
    output: Path = arguments.output
    landmark_map, source = load_map_and_grid(arguments.grid)
    if not source:
        raise InputError(f"{arguments.grid} is a map already. Give an occupancy grid's YAML file.")
    picture = output.parent / f"{output.stem}.png"
    if len(set(map(os.path.realpath, (output, picture, arguments.grid, source.image)))) < 4:
        raise InputError(
            f"The map, its picture {picture}, the grid and its image need different names. "
            "Give --output another, ending in .yaml."
        )
    claim([output, picture], arguments.force)
    with staged_each([output, picture], arguments.force) as drafts:
        drafts[0].write_text(HEADER + format_map(landmark_map), encoding="utf-8")
        plot_conversion(drafts[1], source.grid, landmark_map)
    walls = landmark_map.walls
    print(f"Traced {len(walls):,} walls, {sum(wall.length for wall in walls):,.0f} m in all.")
    print(f"Wrote {output}, {picture}.")
    return 0
