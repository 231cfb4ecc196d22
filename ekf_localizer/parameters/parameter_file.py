"""ROS parameter files, read and written without ROS."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import yaml

from ekf_localizer.errors import InputError
from ekf_localizer.files.user_text import nearest_name, quote
from ekf_localizer.files.yaml_file import Limits, Table, Value, check_for_comma, read_yaml
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.parameters.loading import Setting, build_parameters, describe, parse_assignments

LIMITS = Limits(mebibytes=1, entries=10_000, values=50_000)
MAX_PARAMETERS = 500
NODE_NAMES = ("ekf_localizer", "amcl")
"""Whose block is read, by preference."""
WILDCARDS = ("**", "*")
MARKER = "ros__parameters"
COMMENT_WIDTH = 100

Block = tuple[str, Value]
"""A node's full name, and what stands under its `ros__parameters`."""


def load_parameters(
    path: str | Path | None = None, assignments: Iterable[str] = ()
) -> tuple[Parameters, list[str]]:
    """Return the parameters of `--params FILE` and then `-p name:=value`, and notes to show."""
    values = load_parameter_file(path) if path else {}
    return build_parameters({**values, **parse_assignments(assignments)})


def load_parameter_file(path: str | Path) -> dict[str, Value]:
    """Return the file's values for the localizer, checked but still as text, by dotted name."""
    try:
        blocks = list(_blocks(read_yaml(Path(path).expanduser(), LIMITS), ""))
        values: dict[str, Value] = {}
        for node in _our_nodes(blocks):
            values.update(_values(block for name, block in blocks if name == node))
        _require_values(values)
        build_parameters(values)  # Here a message can still name the file.
    except InputError as error:
        raise InputError(f"Parameter file {path}: {error}") from error
    return values


def format_parameter_file(
    values: Mapping[str, Setting | None], comments: Mapping[str, str], heading: str = ""
) -> str:
    """Return a file that holds under any node name. A value of None is left as a comment."""
    lines = [*_comment(heading, ""), "/**:", f"  {MARKER}:"]
    for name, value in values.items():
        lines += _comment(comments.get(name, ""), "    ")
        lines.append(f"    # {name}:" if value is None else f"    {name}: {_scalar(value)}")
    if all(value is None for value in values.values()):
        # ROS refuses a block with nothing in it.
        lines.append(f"    auto_relocalize: {_scalar(Parameters().auto_relocalize)}")
    return "\n".join(lines) + "\n"


def _comment(text: str, indent: str) -> list[str]:
    printable = "".join(character if character.isprintable() else " " for character in text)
    prefix = f"{indent}# "
    return textwrap.wrap(printable, COMMENT_WIDTH, initial_indent=prefix, subsequent_indent=prefix)


def _scalar(value: Setting) -> str:
    """Write a value so that both ROS's parser and PyYAML, which launch uses, keep its type."""
    if isinstance(value, str | bool | tuple):
        return json.dumps(value, ensure_ascii=False)
    return yaml.safe_dump(float(value)).splitlines()[0]


def _blocks(tree: Value, node: str) -> Iterator[Block]:
    """Find each node's block. A namespace may be a level of its own, or part of the key."""
    if not isinstance(tree, Table):
        raise InputError(
            f"{quote(node) + ' stands outside' if node else 'there is no'} {MARKER}. "
            f"Begin with `/**:`, indent `{MARKER}:` below it, and the parameters below that."
        )
    for key, value in tree.items():
        if key == MARKER:
            yield node, value
        elif nearest_name(key, [MARKER], likeness=0.8):
            raise InputError(f"unknown key {quote(key)}. Did you mean {MARKER}, with two _?")
        else:
            yield from _blocks(value, f"{node}/{key.strip('/')}".lstrip("/"))


def _our_nodes(blocks: list[Block]) -> list[str]:
    """Return the names of the blocks that apply, in the file's order: in ROS the later wins."""
    nodes = list(dict.fromkeys(node for node, _ in blocks))
    general = [node for node in nodes if node.rpartition("/")[2] in WILDCARDS]
    named = [node for node in nodes if node not in general]
    for name in NODE_NAMES:
        if ours := [node for node in named if node.rpartition("/")[2] == name]:
            return _of_one_robot([node for node in nodes if node in general + ours])
    if general:
        return _of_one_robot(general)
    if len(named) != 1 or not named[0]:
        raise InputError(f"no block is the localizer's. Key its {MARKER} `/**` or {NODE_NAMES[0]}.")
    return named  # The node was given another name.


def _of_one_robot(nodes: list[str]) -> list[str]:
    namespaces = {node.rpartition("/")[0] for node in nodes}.difference(WILDCARDS, [""])
    if len(namespaces) > 1:
        raise InputError(
            f"has blocks for several namespaces, {quote(sorted(namespaces))}. "
            "Give a file with only this robot's."
        )
    return nodes


def _values(blocks: Iterable[Value]) -> dict[str, Value]:
    values: dict[str, Value] = {}
    for block in blocks:
        if not isinstance(block, Table | None):
            raise InputError(f"{MARKER} holds {quote(block)}. Write `name: value` lines below it.")
        for name, value in _dotted(block, "") if block else ():
            if values.setdefault(name, value) != value:
                raise InputError(f"{quote(name)} is given twice, with different values. Keep one.")
    if len(values) > MAX_PARAMETERS:
        raise InputError(f"is over the limit of {MAX_PARAMETERS} parameters for one node.")
    return values


def _require_values(values: Mapping[str, Value]) -> None:
    """Allow a blank only where the default is to have no value."""
    for name, definition in describe().items():
        if name in values and values[name] is None and definition.default is not None:
            raise InputError(f"{name} has no value. Give one, or remove the line.")


def _dotted(table: Table, prefix: str) -> Iterator[tuple[str, Value]]:
    for key, value in table.items():
        if isinstance(value, Table):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            check_for_comma(key, value)
            yield prefix + key, value
