"""Reading the true path: a CSV file, a TUM file, or a topic of the bag."""

from __future__ import annotations

import csv
import math
import os
import re
from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ekf_localizer.arrays import Floats
from ekf_localizer.bags.bag import Bag
from ekf_localizer.bags.topics import ODOMETRY, POSE_WITH_COVARIANCE, find_topic
from ekf_localizer.errors import InputError
from ekf_localizer.files.user_text import quote, to_number
from ekf_localizer.messages.fields import planar_pose, stamp_of
from ekf_localizer.replay.trajectory import Truth

POSE = "geometry_msgs/msg/PoseStamped"
TUM_COLUMNS = ("t", "x", "y", "z", "qx", "qy", "qz", "qw")
QUATERNION = TUM_COLUMNS[4:]
SYNONYMS = {
    **dict.fromkeys(("time", "timestamp", "stamp"), "t"),
    **dict.fromkeys(("theta", "heading"), "yaw"),
    **{"tx": "x", "ty": "y"},
}
SI_UNIT = re.compile(r"\s*[(\[_]\s*(s|m|rad)\s*[)\]]?$")
QUOTED = re.compile(r'"[^"]*"')
NOT_KNOWN = ("", "nan", "na", "n/a")
FORMATS = "Give a UTF-8 CSV file with the header t,x,y,yaw (in s, m and rad), or a TUM file."

Row = tuple[int, list[str]]
"""A line's number and its cells."""


def load_truth(source: str, bag: Bag) -> Truth:
    """Read a file of this name, or else the bag's topic."""
    is_file = os.path.lexists(source) or "." in source  # No topic has a dot.
    table = read_truth_file(Path(source)) if is_file else _read_topic(source, bag)
    table = table[np.isfinite(table[:, :3]).all(axis=1)]
    if not len(table):
        raise InputError(f"The truth {source} has no poses. {FORMATS}")
    stamps, first = np.unique(table[:, 0], return_index=True)
    return Truth(stamps, table[first, 1:])


def _read_topic(name: str, bag: Bag) -> Floats:
    topic = find_topic(bag.topics, name, ODOMETRY, POSE, POSE_WITH_COVARIANCE)
    rows = array("d")
    for _, message in bag.messages([topic]):
        placed = getattr(message.pose, "pose", message.pose)
        if pose := planar_pose(placed.position, placed.orientation):
            rows.fromlist([stamp_of(message), *pose])
    return np.asarray(rows).reshape(-1, 4)


def read_truth_file(path: Path) -> Floats:
    """Return rows of t, x, y and yaw, with NaN for what is not known."""
    try:
        with path.open(encoding="utf-8-sig") as lines:
            return _poses(_columns(_rows(lines)))
    except OSError as error:
        raise InputError(f"Cannot read the truth {path}: {error.strerror}. {FORMATS}") from error
    except (UnicodeError, csv.Error) as error:
        raise InputError(f"The truth {path} is not a table in UTF-8 text. {FORMATS}") from error
    except InputError as error:
        raise InputError(f"The truth {path}: {error}") from error


def _rows(lines: Iterable[str]) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        unquoted = QUOTED.sub("", line)
        separator = next((each for each in ";\t," if each in unquoted), None)
        cells = next(csv.reader([line], delimiter=separator)) if separator else line.split()
        if "".join(cells).strip():
            yield number, cells


def _columns(rows: Iterator[Row]) -> dict[str, array[float]]:
    """Return the columns that matter. Above the header, lines of text are skipped."""
    places: dict[str, int] = {}
    columns: dict[str, array[float]] = {}
    width = 0
    for number, cells in rows:
        if not places:
            places, width = _places(number, cells), len(cells)
            columns = {name: array("d") for name in places}
            if not (places and _is_number(cells[0])):
                continue
        if cells[0].lstrip().startswith("#"):
            continue
        if len(cells) <= max(places.values()) or "".join(cells[width:]).strip():
            raise InputError(
                f"line {number} has {len(cells)} values, not {width}. "
                "Complete or remove it, and write decimal points, not commas."
            )
        for name, place in places.items():
            columns[name].append(_number(cells[place], name, number))
    if not places:
        raise InputError(f"there is no header with t, x and y. {FORMATS}")
    return columns


def _places(number: int, cells: list[str]) -> dict[str, int]:
    """Return where each column is, by a header or by a first row of TUM; otherwise nothing."""
    if all(map(_is_number, cells)) and len(cells) > 1:
        if len(cells) != len(TUM_COLUMNS):
            raise InputError(f"line {number} has numbers, but no header is above it. {FORMATS}")
        cells = list(TUM_COLUMNS)
    elif cells[0].strip() == "#":
        cells = cells[1:]
    plain = (SI_UNIT.sub("", cell.strip(' #"').lower()) for cell in cells)
    names = [SYNONYMS.get(name, name) for name in plain]
    if not {"t", "x", "y"} <= set(names):
        return {}
    if other := [name for name in names if re.match(r"(yaw|theta|heading).*(deg|°)", name)]:
        raise InputError(f"its column {quote(other[0])} is in degrees. Give yaw in radians.")
    return {
        name: names.index(name) for name in ("t", "x", "y", "yaw", *QUATERNION) if name in names
    }


def _is_number(cell: str) -> bool:
    return re.fullmatch(r"\s*[-+]?[\d.]+([eE][-+]?\d+)?\s*", cell) is not None


def _number(cell: str, name: str, line: int) -> float:
    if cell.strip().lower() in NOT_KNOWN:
        return math.nan
    return to_number(f"line {line}: {name}", cell.strip().strip('"'))


def _poses(columns: dict[str, array[float]]) -> Floats:
    yaw = np.array(columns.get("yaw", [math.nan] * len(columns["t"])))
    if (np.abs(np.diff(yaw[~np.isnan(yaw)])) > 2 * math.tau).any():
        raise InputError(
            "its yaw leaps by more than two turns, so seems to be in degrees. Give radians."
        )
    if all(name in columns for name in QUATERNION):
        quaternions = np.column_stack([columns[name] for name in QUATERNION])
        known = np.linalg.norm(quaternions, axis=1) > 0
        if known.any():
            forward = Rotation.from_quat(quaternions[known]).apply((1, 0, 0))
            yaw[known] = np.arctan2(forward[:, 1], forward[:, 0])
    return np.column_stack([columns["t"], columns["x"], columns["y"], yaw])
