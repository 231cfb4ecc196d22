"""From a `nav_msgs/OccupancyGrid` to the map that its file would give."""

from __future__ import annotations

import numpy as np

from ekf_localizer.errors import InputError
from ekf_localizer.files.user_text import to_number
from ekf_localizer.landmarks.grid import Grid, trace_walls
from ekf_localizer.landmarks.grid_file import MAX_CELLS
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.landmarks.map_file import within_limits
from ekf_localizer.messages.fields import Message, frame_name, planar_pose


def read_grid(message: Message, topic: str) -> LandmarkMap:
    """Return the grid's walls, or raise an `InputError` that names the topic and the cause."""
    try:
        walls = within_limits(trace_walls(_checked_grid(message)))
    except InputError as error:
        raise InputError(f"The grid on '{topic}': {error}") from error
    return LandmarkMap([], frame_name(message.header.frame_id) or "map", walls)


def _checked_grid(message: Message) -> Grid:
    info, count = message.info, len(message.data)
    if not 0 < count == info.width * info.height <= MAX_CELLS:
        raise InputError(
            f"has {count:,} values for {info.width:,} by {info.height:,} cells. "
            f"Send one for each cell, and at most {MAX_CELLS:,}."
        )
    origin = planar_pose(info.origin.position, info.origin.orientation)
    if origin is None:
        raise InputError("its origin is not finite, or has a zero quaternion. Send a valid pose.")
    # As text, the 32 bits of the message give back the number that the file had.
    resolution = to_number("resolution", str(np.float32(info.resolution)), 1e-3, 10, "m")
    cells = np.asarray(message.data, np.int8).reshape(info.height, info.width)
    return Grid(cells, resolution, origin)
