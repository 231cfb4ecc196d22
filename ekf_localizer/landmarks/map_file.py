"""The map's YAML file. docs/maps.md describes it."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ekf_localizer.errors import InputError
from ekf_localizer.files.user_text import nearest_name, quote, to_number, to_switch
from ekf_localizer.files.yaml_file import Limits, Table, Value, check_for_comma, read_yaml
from ekf_localizer.landmarks.grid import trace_walls
from ekf_localizer.landmarks.grid_file import GridFile, is_grid, parse_grid
from ekf_localizer.landmarks.map import Landmark, LandmarkMap, Wall
from ekf_localizer.parameters.definitions import FARTHEST

MAX_LANDMARKS = 200_000
LIMITS = Limits(mebibytes=48, entries=MAX_LANDMARKS, values=22 * MAX_LANDMARKS)
MAX_WALL_POINTS = 200_000
MAX_WALL_LENGTH = 200_000  # m, in all. What is built to match beams grows with it.
MAX_ID = 2**31 - 1  # Ids travel in a point cloud's int32 field.
RANGES = {
    "x": (-FARTHEST, FARTHEST, "m"),
    "y": (-FARTHEST, FARTHEST, "m"),
    "radius": (1e-4, 5, "m"),
    "width": (1e-4, 10, "m"),
    "facing": (-6.3, 6.3, "rad"),  # A full turn either way, rounded up. More must be degrees.
    "std": (0, 100, "m"),
}
MAP_KEYS = ("frame_id", "landmarks", "walls")
WALL_KEYS = ("points", "std", "one_sided")
LANDMARK_KEYS = ("id", "name", "x", "y", "radius", "width", "facing", "reflective", "std")
DECIMALS = 6
WALL_EXAMPLE = "`- {points: [[0, 0], [4.5, 0]]}`"
EXAMPLE = (
    "`landmarks:` and below it a line such as `- {x: 1.5, y: 2.0}` for each, "
    f"or `walls:` and lines such as {WALL_EXAMPLE}"
)


def load_map(path: str | Path) -> LandmarkMap:
    """Read a map or an occupancy grid, or raise an `InputError` that names the file and cause."""
    return load_map_and_grid(path)[0]


def load_map_and_grid(path: str | Path) -> tuple[LandmarkMap, GridFile | None]:
    """As `load_map`, and also return the grid if the file is one."""
    if not str(path):
        raise InputError("No landmark map is given. Set map_file to its YAML file.")
    try:
        file = Path(path).expanduser()
        document = read_yaml(file, LIMITS)
        if isinstance(document, Table) and is_grid(document):
            source = parse_grid(document, file.parent)
            return LandmarkMap([], walls=within_limits(trace_walls(source.grid))), source
        return _parse_map(document), None
    except InputError as error:
        raise InputError(f"Map {path}: {error}") from error


def format_map(landmark_map: LandmarkMap) -> str:
    """Return the text of a map's file, with a line for each landmark and for each wall."""
    document: dict[str, object] = {"frame_id": landmark_map.frame_id}
    if landmark_map.landmarks or not landmark_map.walls:
        document["landmarks"] = [_row(landmark) for landmark in landmark_map.landmarks]
    text = yaml.dump(
        document,
        Dumper=yaml.CSafeDumper,
        default_flow_style=None if "landmarks" in document else False,
        sort_keys=False,
        allow_unicode=True,
        width=-1,
    )
    if landmark_map.walls:
        text += "walls:\n" + "".join(map(_wall_line, landmark_map.walls))
    return text


def _wall_line(wall: Wall) -> str:
    """PyYAML would give each point a line of its own."""
    fields = [f"points: {wall.points.round(DECIMALS).tolist()}"]
    if wall.std is not None:
        fields.append(f"std: {round(float(wall.std), DECIMALS)}")
    if wall.one_sided:
        fields.append("one_sided: true")
    return f"- {{{', '.join(fields)}}}\n"


def _row(landmark: Landmark) -> dict[str, object]:
    """Return what is known of a landmark, as Python's own types where it may hold numpy's."""
    row: dict[str, object] = {"id": int(landmark.id)}
    for key in LANDMARK_KEYS[1:]:
        value = getattr(landmark, key)
        if key in RANGES and value is not None:
            row[key] = round(float(value), DECIMALS)
        elif value not in (None, ""):
            row[key] = str(value) if key == "name" else bool(value)
    return row


def _parse_map(document: Value) -> LandmarkMap:
    if not isinstance(document, Table):
        raise InputError(f"has no landmarks or walls. Write {EXAMPLE}.")
    fields = _fields(document, MAP_KEYS)
    landmarks, walls = _entries(fields, "landmarks"), _entries(fields, "walls")
    if not (landmarks or walls):
        raise InputError(f"has no landmarks or walls. Write {EXAMPLE}.")
    frame_id = _text("frame_id", fields.get("frame_id")).lstrip("/")
    return LandmarkMap(_parse_landmarks(landmarks), frame_id or "map", _parse_walls(walls))


def _entries(fields: dict[str, Value], key: str) -> list[Value]:
    entries = fields.get(key, [])
    if not isinstance(entries, list):
        raise InputError(f"has no {key} in a list. Write {EXAMPLE}.")
    return entries


def _parse_walls(entries: list[Value]) -> list[Wall]:
    walls = []
    for place, entry in enumerate(entries, 1):
        try:
            walls.append(_parse_wall(entry))
        except InputError as error:
            line = f" (line {entry.line})" if isinstance(entry, Table) else ""
            raise InputError(f"wall {place}{line}: {error}") from error
    return within_limits(walls)


def _parse_wall(entry: Value) -> Wall:
    if not isinstance(entry, Table):
        raise InputError(f"is {quote(entry)}. Write it as {WALL_EXAMPLE}.")
    fields = _fields(entry, WALL_KEYS)
    if not isinstance(typed := fields.get("points"), list):
        raise InputError(f"has no points in a list. Write it as {WALL_EXAMPLE}.")
    points = [_parse_point(place, point) for place, point in enumerate(typed, 1)]
    points = [point for point, _ in itertools.groupby(points)]  # A segment needs a direction.
    if len(points) < 2:
        raise InputError("has fewer than two different points. Give both of its ends.")
    std = to_number("std", fields["std"], *RANGES["std"]) if "std" in fields else None
    return Wall(np.array(points), std, to_switch("one_sided", fields.get("one_sided", False)))


def _parse_point(place: int, point: Value) -> list[float]:
    if not isinstance(point, list) or len(point) != 2:
        raise InputError(
            f"point {place} is {quote(point)}. Write it as [x, y], with a decimal point, "
            "not a decimal comma."
        )
    return [
        to_number(f"{key} of point {place}", value, *RANGES[key])
        for key, value in zip("xy", point, strict=True)
    ]


def within_limits(walls: list[Wall]) -> list[Wall]:
    """Return the walls, or raise an `InputError` if they are more than a map may have."""
    if sum(len(wall.points) for wall in walls) > MAX_WALL_POINTS:
        raise InputError(
            f"its walls are over the limit of {MAX_WALL_POINTS:,} points. Split it up."
        )
    if (length := sum(wall.length for wall in walls)) > MAX_WALL_LENGTH:
        raise InputError(
            f"its walls are {length:,.0f} m long, over the limit of {MAX_WALL_LENGTH:,} m. "
            "Give lengths in metres, and look for a mistyped point."
        )
    return walls


def _parse_landmarks(entries: list[Value]) -> list[Landmark]:
    landmarks = []
    place_of_label: dict[int | str, int] = {}
    for place, entry in enumerate(entries, 1):
        try:
            label, properties = _parse_landmark(entry)
            if label != "" and (first := place_of_label.setdefault(label, place)) != place:
                raise InputError(
                    f"the id {quote(label)} is repeated from {_describe(first, entries[first - 1])}"
                    ". Give each landmark its own."
                )
        except InputError as error:
            raise InputError(f"{_describe(place, entry)}: {error}") from error
        landmarks.append((label, properties))
    ids = _ids([label for label, _ in landmarks])
    return [Landmark(id_, **fields) for id_, (_, fields) in zip(ids, landmarks, strict=True)]


def _parse_landmark(entry: Value) -> tuple[int | str, dict[str, Any]]:
    """Return what stands as the landmark's id, and its other fields."""
    if not isinstance(entry, Table):
        raise InputError(f"is {quote(entry)}. Write it as `- {{x: 1.5, y: 2.0}}`.")
    fields = _fields(entry, LANDMARK_KEYS)
    for key in "xy":
        if key not in fields:
            raise InputError(f"{key} is missing. Give it in metres.")
    if "radius" in fields and "width" in fields:
        raise InputError("has both a radius (a cylinder) and a width (a flat strip). Keep one.")
    properties: dict[str, Any] = {
        key: to_number(key, value, *RANGES[key]) for key, value in fields.items() if key in RANGES
    }
    if "reflective" in fields:
        properties["reflective"] = to_switch("reflective", fields["reflective"])
    label = _label(_text("id", fields.get("id")))
    name = _text("name", fields.get("name"))
    properties["name"] = f"{label} {name}".strip() if isinstance(label, str) else name
    return label, properties


def _fields(table: Table, keys: Collection[str]) -> dict[str, Value]:
    """Return the values that are filled in, by their keys in lower case."""
    fields: dict[str, Value] = {}
    for typed, value in table.items():
        key = typed.strip().lower()
        if key not in keys:
            check_for_comma(typed, value)
            raise InputError(_explain_unknown(typed, value, keys))
        if key in fields:
            raise InputError(f"{key} is given twice. Remove one, or start a new entry with `-`.")
        fields[key] = value
    return {key: value for key, value in fields.items() if value is not None and value != ""}


def _explain_unknown(key: str, value: Value, keys: Collection[str]) -> str:
    if ":" in key:
        return f"{quote(key)} needs a space after its colon."
    if nearest := nearest_name(key, keys):
        return f"unknown key {quote(key)}. Did you mean {nearest}?"
    if value is None:
        return f"{quote(key)} stands alone. Put text that holds a comma in quotes."
    return f"unknown key {quote(key)}. The keys are {', '.join(keys)}."


def _text(key: str, value: Value) -> str:
    if isinstance(value, Table | list):
        raise InputError(f"{key} is a list or a mapping. Write text, in quotes if it has brackets.")
    return (value or "").strip()


def _label(text: str) -> int | str:
    """Return an id as an integer, or as text if it is no number."""
    if not re.fullmatch(r"[-+]?\d+(\.\d*)?", text):
        return text
    number = to_number("id", text, 0, MAX_ID)
    if number != math.floor(number):
        raise InputError(f"id is {text}. Write a whole number, and put other labels in name.")
    return int(number)


def _ids(labels: list[int | str]) -> list[int]:
    """Number the landmarks that have no integer id: by their place, unless that id is taken."""
    taken = {label for label in labels if isinstance(label, int)}
    spare = (id_ for id_ in itertools.count(len(labels) + 1) if id_ not in taken)
    return [
        label if isinstance(label, int) else next(spare) if place in taken else place
        for place, label in enumerate(labels, 1)
    ]


def _describe(place: int, entry: Value) -> str:
    """Say which landmark is meant, in every way that helps to find it."""
    if not isinstance(entry, Table):
        return f"landmark {place}"
    labels = [f", {key} {quote(value)}" for key, value in entry.items() if key in ("id", "name")]
    return f"landmark {place} (line {entry.line}{''.join(labels[:2])})"
