"""The true path, from a CSV file, a TUM file or a topic, and a run's error against it."""

from __future__ import annotations

import csv
import math
import os
import re
from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.bags.topics import ODOMETRY, POSE_WITH_COVARIANCE, find_topic
from ekf_localizer.errors import InputError
from ekf_localizer.files.user_text import quote, to_number
from ekf_localizer.geometry import wrap
from ekf_localizer.messages.fields import from_above, planar_pose, stamp_of
from ekf_localizer.replay.run import Run, Truth

if TYPE_CHECKING:  # Scoring needs none of the libraries that read bags.
    from ekf_localizer.bags.bag import Bag

LONGEST_GAP = 1.1  # s between two poses that still count as continuous output
ELLIPSE_95 = -2 * math.log(0.05)  # The chi-square quantile for two degrees of freedom.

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


class Errors(NamedTuple):
    """A row for each moment of the truth that has a pose."""

    stamps: Floats
    errors: Floats
    """(n, 3) estimate less truth; the yaw is NaN where the truth has none."""
    covariances: Floats
    """(n, 3, 3), at the point that the truth follows and with its own error."""
    dead_reckoning: Floats
    """(n, 3) errors of dead reckoning."""
    available: float
    """These rows as a share of the truth during the run."""


class Accuracy(NamedTuple):
    """In metres and radians."""

    position_rmse: float
    position_max: float
    yaw_rmse: float | None
    coverage: float
    """The share of the truth inside the published 95 % position ellipse."""
    available: float
    dead_reckoning_position_rmse: float
    dead_reckoning_yaw_rmse: float | None


def compare(run: Run) -> Errors | None:
    """Return the errors, or None if no pose falls at a moment of the truth."""
    truth, (stamps, poses, covariances, _) = run.truth, run.trajectory
    if truth is None or len(stamps) < 2:
        return None
    before, moments = _brackets(stamps, truth.stamps)
    if not len(moments):
        return None
    times = truth.stamps[moments]
    share = ((times - stamps[before]) / (stamps[before + 1] - stamps[before]))[:, None]
    estimated = _between(poses, before, share)
    spread = covariances[before] + share[:, None] * (covariances[before + 1] - covariances[before])
    lever = np.tile(np.eye(3), (len(times), 1, 1))
    arm = _arm(estimated, truth)
    lever[:, 0, 2], lever[:, 1, 2] = -arm[:, 1], arm[:, 0]
    first, last = min(run.span[0], times.min()), max(run.span[1], times.max())
    during = np.count_nonzero((truth.stamps >= first) & (truth.stamps <= last))
    return Errors(
        times,
        _difference(estimated, truth, moments),
        lever @ spread @ lever.transpose(0, 2, 1) + np.diag([truth.std**2, truth.std**2, 0]),
        _difference(_between(run.dead_reckoning, before, share), truth, moments),
        len(np.unique(moments)) / int(during),
    )


def score(errors: Errors) -> Accuracy:
    x, y, yaw = errors.errors.T
    (xx, xy), (_, yy) = errors.covariances[:, :2, :2].transpose(1, 2, 0)
    inside = yy * x * x - 2 * xy * x * y + xx * y * y < ELLIPSE_95 * (xx * yy - xy * xy)
    distances = np.hypot(x, y)
    known = ~np.isnan(yaw)
    return Accuracy(
        _rms(distances),
        float(distances.max()),
        _rms(yaw[known]) if known.any() else None,
        float(inside.mean()),
        errors.available,
        _rms(np.hypot(*errors.dead_reckoning[:, :2].T)),
        _rms(errors.dead_reckoning[known, 2]) if known.any() else None,
    )


def _brackets(stamps: Floats, moments: Floats) -> tuple[Integers, Integers]:
    """Pair each step between poses with the moments in it. A looped bag meets a moment twice."""
    steps = np.diff(stamps)
    first, beyond = (np.searchsorted(moments, ends, "right") for ends in (stamps[:-1], stamps[1:]))
    counts = np.where((steps > 0) & (steps <= LONGEST_GAP), beyond - first, 0)
    before = np.repeat(np.arange(len(steps)), counts)
    place_in_step = np.arange(len(before)) - (np.cumsum(counts) - counts)[before]
    return before, first[before] + place_in_step


def _between(poses: Floats, before: Integers, share: Floats) -> Floats:
    step = poses[before + 1] - poses[before]
    step[:, 2] = wrap(step[:, 2])
    return poses[before] + share * step


def _arm(poses: Floats, truth: Truth) -> Floats:
    """Return the way from the base to the point that the truth follows, in the map frame."""
    cos, sin = np.cos(poses[:, 2]), np.sin(poses[:, 2])
    ahead, left = truth.offset
    return np.column_stack([ahead * cos - left * sin, ahead * sin + left * cos])


def _difference(poses: Floats, truth: Truth, moments: Integers) -> Floats:
    difference = poses - truth.poses[moments]
    difference[:, :2] += _arm(poses, truth)
    with np.errstate(invalid="ignore"):  # numpy 1.21 warns of the NaN of a truth with no yaw.
        difference[:, 2] = wrap(difference[:, 2])
    return difference


def _rms(values: Floats) -> float:
    return math.sqrt(np.mean(values * values))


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
        for row, turn in enumerate(zip(*(columns[name] for name in QUATERNION), strict=True)):
            if pose := from_above((0.0, 0.0, 0.0, *turn)):
                yaw[row] = pose.yaw
    return np.column_stack([columns["t"], columns["x"], columns["y"], yaw])
