"""Reading YAML within limits, and without YAML's guesses at types.

`yaml.safe_load` reads `010` as 8 and `no` as False, keeps only the last of two equal keys, and
expands aliases without bound. So the tree is built here from the parser's events: every scalar
stays text, and the reader of each format decides what it means.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Union

import yaml

from ekf_localizer.errors import InputError
from ekf_localizer.files.safe import read_bytes
from ekf_localizer.files.user_text import quote

MAX_DEPTH = 32
COLLECTION_COST = 5
"""How many values a list or a mapping counts for: about its share of time and memory."""
NULLS = frozenset(("", "~", "null", "Null", "NULL"))
MERGE_KEY = "<<"

Value = Union["Table", list["Value"], str, None]


class Table(NamedTuple):
    """A YAML mapping, with any repeated key still in it."""

    line: int
    names: list[str]
    values: list[Value]

    def items(self) -> zip[tuple[str, Value]]:
        return zip(self.names, self.values, strict=True)

    def __repr__(self) -> str:
        return "{...}"


class Limits(NamedTuple):
    mebibytes: int
    entries: int
    """In any one list."""
    values: int
    """Keys, scalars, lists and mappings in all, with each alias counted as what it stands for."""


def read_yaml(path: Path, limits: Limits) -> Value:
    """Return the file's one document. Messages do not name the file: that is the caller's part."""
    data = read_bytes(path, limits.mebibytes)
    try:
        return _TreeBuilder(limits).build(data)
    except yaml.MarkedYAMLError as error:
        raise InputError(_explain(error)) from error
    except yaml.YAMLError as error:
        raise InputError("is not UTF-8 text. Give a YAML file, saved as UTF-8.") from error


def check_for_comma(key: str, value: Value) -> None:
    """Refuse the key `5` with no value, which is what YAML makes of `{x: 1,5}`."""
    if value is None and key[:1].isdigit():
        raise InputError(f"a decimal comma stands before {quote(key)}. Write a decimal point.")


def _explain(error: yaml.MarkedYAMLError) -> str:
    marks = (error.context_mark, error.problem_mark)
    lines = " to ".join(dict.fromkeys(str(mark.line + 1) for mark in marks if mark))
    return (
        f"line {lines}: not valid YAML ({error.problem}). Use plain spaces, not tabs or no-break "
        "spaces, to indent and after each colon; close each bracket; quote text that holds a "
        "colon; and remove anything pasted around the YAML, such as ```."
    )


@dataclass
class _Open:
    """A list or mapping whose end has not come yet."""

    line: int = 0
    anchor: str | None = None
    values_before: int = 0
    children: list[Value] = field(default_factory=list)
    depth: int = 1


class _Anchored(NamedTuple):
    value: Value
    size: int
    depth: int


class _TreeBuilder:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.stack = [_Open()]
        self.anchors: dict[str | None, _Anchored] = {}
        self.count = 0

    def build(self, data: bytes) -> Value:
        for event in yaml.parse(data, yaml.CSafeLoader):
            if isinstance(event, yaml.ScalarEvent):
                self.count += 1
                is_null = event.value in NULLS and not event.style
                self._add(None if is_null else event.value, event.anchor, 1, 0)
            elif isinstance(event, yaml.CollectionStartEvent):
                self._open(event.start_mark.line + 1 if event.start_mark else 0, event.anchor)
            elif isinstance(event, yaml.CollectionEndEvent):
                self._close(isinstance(event, yaml.MappingEndEvent))
            elif isinstance(event, yaml.AliasEvent):
                self._repeat(event.anchor)
        documents = [document for document in self.stack[0].children if document is not None]
        if len(documents) > 1:
            raise InputError("holds several YAML documents. Join them, with no --- in between.")
        return documents[0] if documents else None

    def _add(self, value: Value, anchor: str | None, size: int, depth: int) -> None:
        parent = self.stack[-1]
        parent.children.append(value)
        if depth >= parent.depth:
            parent.depth = depth + 1
        if anchor:
            self.anchors[anchor] = _Anchored(value, size, depth)
        if len(parent.children) > self.limits.entries:
            raise self._refuse(f"over the limit of {self.limits.entries:,} entries. Split it up.")
        if self.count > self.limits.values:
            raise self._refuse(
                f"over the limit of {self.limits.values:,} values, counting what aliases repeat. "
                "Make the file smaller."
            )

    def _open(self, line: int, anchor: str | None) -> None:
        self.stack.append(_Open(line, anchor, self.count))
        self.count += COLLECTION_COST
        self._check_depth(0)

    def _close(self, is_mapping: bool) -> None:
        closed = self.stack.pop()
        value = _table(closed.line, closed.children) if is_mapping else closed.children
        self._add(value, closed.anchor, self.count - closed.values_before, closed.depth)

    def _repeat(self, anchor: str | None) -> None:
        if anchor not in self.anchors:
            raise self._refuse(f"no anchor {quote(anchor)} ends before its alias. Define it first.")
        value, size, depth = self.anchors[anchor]
        self.count += size
        self._check_depth(depth)
        self._add(value, None, size, depth)

    def _check_depth(self, below: int) -> None:
        if len(self.stack) - 1 + below > MAX_DEPTH:
            raise self._refuse(f"nested over the limit of {MAX_DEPTH} levels. Flatten it.")

    def _refuse(self, reason: str) -> InputError:
        return InputError(f"from line {self.stack[-1].line or 1}: {reason}")


def _table(line: int, children: list[Value]) -> Table:
    """Pair up a mapping's keys and values."""
    names = [name for name in children[::2] if isinstance(name, str)]
    if 2 * len(names) != len(children):
        raise InputError(f"from line {line}: a key is missing or is not text. Write `key: value`.")
    table = Table(line, names, children[1::2])
    return _merged(table) if MERGE_KEY in names else table


def _merged(table: Table) -> Table:
    """Resolve `<<: *defaults`. A mapping's own keys win, then those of the earlier source."""
    pairs = [pair for pair in table.items() if pair[0] != MERGE_KEY]
    taken = set(table.names)
    for merged in (value for name, value in table.items() if name == MERGE_KEY):
        for source in merged if isinstance(merged, list) else [merged]:
            if not isinstance(source, Table):
                raise InputError(f"from line {table.line}: `<<` needs the alias of a mapping.")
            pairs += [pair for pair in source.items() if pair[0] not in taken]
            taken.update(source.names)
    return Table(table.line, [name for name, _ in pairs], [value for _, value in pairs])
