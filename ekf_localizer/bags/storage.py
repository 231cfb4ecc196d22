"""The files that a bag is made of, and the serialized messages in each."""

from __future__ import annotations

import re
import shutil
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple

import yaml
from mcap.reader import NonSeekingReader, SeekingReader
from mcap.records import Schema

from ekf_localizer.bags.salvage import (
    LARGEST_RECORD,
    salvage_mcap,
    salvage_ros1,
    salvage_sqlite,
    zstd,
)
from ekf_localizer.errors import InputError

COMPRESSED = ".zstd"
KINDS = "Give a rosbag2 folder, a .mcap or .db3 file, or a ROS 1 .bag file."

Raw = tuple[str, str, int, bytes]
"""The fields of a `RawMessage`, which is too slow to build for each message of a whole file."""


def find_files(path: Path, notes: list[str]) -> list[Path]:
    """Return the bag's storage files in order, by its metadata.yaml or else by their names."""
    if not path.exists():
        raise InputError(f"The bag {path} does not exist. {KINDS}")
    if not path.is_dir():
        if not _is_storage(path):
            raise InputError(f"{path} is not a bag. {KINDS}")
        return [path]
    listed = _listed_files(path)
    files = [file for file in listed if _is_storage(file)]
    if not files:
        files = sorted(filter(_is_storage, path.iterdir()), key=_split_order)
        notes.append(f"{path} has no usable metadata.yaml, so its files are read in name order.")
    elif missing := [file.name for file in listed if file not in files]:
        notes.append(f"These files of {path} are missing, and skipped: {', '.join(missing)}.")
    if not files:
        inner = next(path.glob("*/metadata.yaml"), None)
        raise InputError(
            f"{path} holds no bag. {f'Did you mean {inner.parent}?' if inner else KINDS}"
        )
    return files


def _listed_files(folder: Path) -> list[Path]:
    try:
        document = yaml.safe_load((folder / "metadata.yaml").read_bytes())
        names = document["rosbag2_bagfile_information"]["relative_file_paths"]
        return [folder / Path(name).name for name in names]
    except (OSError, yaml.YAMLError, KeyError, TypeError, ValueError, RecursionError):
        return []


def _is_storage(path: Path) -> bool:
    return Path(path.name.removesuffix(COMPRESSED)).suffix in FORMATS and path.is_file()


def _split_order(path: Path) -> list[str]:
    """Put `run_2.mcap` before `run_10.mcap`."""
    return [part.zfill(20) for part in re.split(r"(\d+)", path.name)]


class Index(NamedTuple):
    """What a file's own index offers. With damage, opening or reading it raises anything."""

    counts: Counter[tuple[str, str]]
    read: Callable[[Collection[str]], Iterator[Raw]]
    """Yields the messages on these topics."""


def _open_mcap(path: Path, stack: ExitStack) -> Index:
    file = stack.enter_context(path.open("rb"))
    indexed = SeekingReader(file, validate_crcs=True, record_size_limit=LARGEST_RECORD)
    summary = indexed.get_summary()
    has_index = bool(summary and summary.chunk_indexes and summary.channels and summary.schemas)

    def read(topics: Collection[str] | None) -> Iterator[Raw]:
        file.seek(0)
        reader = indexed if has_index else NonSeekingReader(file, validate_crcs=True)
        # Without an index, mcap would sort the whole file in memory.
        for schema, channel, message in reader.iter_messages(topics, log_time_order=has_index):
            yield channel.topic, _type_name(schema), message.log_time, message.data

    counts: Counter[tuple[str, str]] = Counter()
    if has_index and summary and summary.statistics and summary.statistics.channel_message_counts:
        for key, count in summary.statistics.channel_message_counts.items():
            channel = summary.channels[key]
            counts[channel.topic, _type_name(summary.schemas.get(channel.schema_id))] += count
    else:
        counts.update(raw[:2] for raw in read(None))
    return Index(counts, read)


def _type_name(schema: Schema | None) -> str:
    return schema.name if schema else ""


def _open_sqlite(path: Path, stack: ExitStack) -> Index:
    uri = f"{path.absolute().as_uri()}?immutable=1"  # Writes nothing beside the bag.
    database = stack.enter_context(closing(sqlite3.connect(uri, uri=True)))
    (page_size,) = database.execute("PRAGMA page_size").fetchone()
    log = Path(f"{path}-wal")
    if path.stat().st_size % page_size or (log.exists() and log.stat().st_size):
        raise EOFError  # sqlite would overlook both.
    # CROSS keeps `messages` as the outer loop, so its index of times saves a sort.
    rows = "FROM messages CROSS JOIN topics ON topics.id = topic_id"

    def read(topics: Collection[str]) -> Iterator[Raw]:
        wanted = f"name IN ({', '.join('?' * len(topics))})"
        query = f"SELECT name, type, timestamp, data {rows} WHERE {wanted} ORDER BY timestamp"
        return database.execute(query, list(topics))

    counts = database.execute(f"SELECT name, type, count(*) {rows} GROUP BY name, type")
    return Index(Counter({(name, kind): count for name, kind, count in counts}), read)


def _open_ros1(path: Path, stack: ExitStack) -> Index:
    from rosbags import rosbag1  # It is slow to load.

    reader = stack.enter_context(rosbag1.Reader(path))

    def read(topics: Collection[str]) -> Iterator[Raw]:
        wanted = [each for each in reader.connections if each.topic in topics]
        for connection, time, data in reader.messages(wanted) if wanted else ():
            yield connection.topic, connection.msgtype, time, data

    counts: Counter[tuple[str, str]] = Counter()
    for connection in reader.connections:
        counts[connection.topic, connection.msgtype] += connection.msgcount
    return Index(counts, read)


FORMATS = {
    ".mcap": (_open_mcap, salvage_mcap),
    ".db3": (_open_sqlite, salvage_sqlite),
    ".bag": (_open_ros1, salvage_ros1),
}


class Storage:
    """One file, read by its index as far as that gets, and salvaged from there on."""

    def __init__(self, path: Path, notes: list[str], stack: ExitStack) -> None:
        """`stack` closes the file, and `notes` hears of any damage."""
        self._name, self._notes = path.name, notes
        self._path = _unpacked(path, stack) if path.suffix == COMPRESSED else path
        self.is_ros1 = self._path.suffix == ".bag"
        open_index, self._salvage = FORMATS[self._path.suffix]
        self._index: Index | None = None
        with suppress(Exception):  # Damage surfaces as the errors of sqlite, zstd, struct and more.
            self._index = open_index(self._path, stack)
        if self._index:
            self.counts = self._index.counts
            """How many messages each topic and type has."""
        else:
            self.counts = Counter(raw[:2] for raw in self._salvage(self._path))
            notes.append(
                f"{self._name} is cut short or damaged; "
                f"the {self.counts.total():,} messages that can be read are used."
            )

    def messages(self, topics: Collection[str]) -> Iterator[Raw]:
        reached = -1
        if self._index:
            with suppress(Exception):  # As above.
                for raw in self._index.read(topics):
                    reached = raw[2]
                    yield raw
                return
            self._notes.append(f"{self._name} is damaged; what can be read of it is used.")
        for raw in self._salvage(self._path):
            if raw.time > reached and raw.topic in topics:
                yield raw


def _unpacked(path: Path, stack: ExitStack) -> Path:
    unpacked = Path(stack.enter_context(tempfile.TemporaryDirectory()), path.stem)
    # If it is cut short, so is the copy, which is then salvaged like any other.
    with zstd.open(path) as source, unpacked.open("wb") as copy, suppress(EOFError, zstd.ZstdError):
        shutil.copyfileobj(source, copy)
    return unpacked
