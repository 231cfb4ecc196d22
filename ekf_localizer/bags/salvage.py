"""Reading what is left of a storage file that was cut short or is damaged.

These readers ignore the file's index, go through it from the start, and skip what is broken.
"""

from __future__ import annotations

import bz2
import io
import os
import shutil
import sqlite3
import struct
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar

import lz4.frame  # type: ignore[import-untyped]
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Channel, Chunk, McapRecord, Message, Schema

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

LARGEST_RECORD = 1 << 28  # bytes; a damaged length must not exhaust the memory
DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "zstd": zstd.ZstdDecompressor,
    "lz4": lz4.frame.LZ4FrameDecompressor,
    "bz2": bz2.BZ2Decompressor,
}
BROKEN = (struct.error, KeyError, ValueError, OSError, RuntimeError, zstd.ZstdError, McapError)

MCAP_MAGIC = b"\x89MCAP0\r\n"
MCAP_RECORD_HEAD = struct.Struct("<BQ")  # Its kind and its size.
ROS1_MAGIC = b"#ROSBAG V2.0\n"
ROS1_MESSAGE, ROS1_CHUNK, ROS1_CONNECTION = b"\x02", b"\x05", b"\x07"
SQLITE_LEAF = b"\x0d"  # The first byte of a page that holds rows.
MESSAGE_COLUMNS = "id, topic_id, timestamp, data"

Record = TypeVar("Record")


class RawMessage(NamedTuple):
    topic: str
    type_name: str
    time: int
    """When it was recorded, in nanoseconds."""
    data: bytes


def salvage_mcap(path: Path) -> Iterator[RawMessage]:
    # Channels first: if the chunk that has them is lost, the file's end repeats them.
    types: dict[int, str] = {}
    channels: dict[int, tuple[str, str]] = {}
    for record in _records(path, MCAP_MAGIC, _mcap_records):
        if isinstance(record, Schema):
            types.setdefault(record.id, record.name)
        elif isinstance(record, Channel) and record.schema_id in types:
            channels.setdefault(record.id, (record.topic, types[record.schema_id]))
    for record in _records(path, MCAP_MAGIC, _mcap_records):
        if isinstance(record, Message) and record.channel_id in channels:
            yield RawMessage(*channels[record.channel_id], record.log_time, record.data)


def _mcap_records(stream: BinaryIO, in_chunk: bool = False) -> Iterator[McapRecord]:
    """mcap's own loop ends at the first broken record, and drops all of a chunk that is cut."""
    while len(head := stream.read(MCAP_RECORD_HEAD.size)) == MCAP_RECORD_HEAD.size:
        kind, size = MCAP_RECORD_HEAD.unpack(head)
        if not kind:  # The zeros that a power cut leaves.
            return
        body = stream.read(min(size, LARGEST_RECORD))
        fields, whole = ReadDataStream(io.BytesIO(body)), len(body) == size
        with suppress(*BROKEN, OverflowError):
            if kind == Opcode.CHUNK and not in_chunk:
                chunk = Chunk.read(fields)
                records = _decompress(chunk.compression, chunk.data)
                if not whole or chunk.uncompressed_crc in (0, zlib.crc32(records)):
                    yield from _mcap_records(io.BytesIO(records), in_chunk=True)
            elif whole and kind == Opcode.MESSAGE:
                yield Message.read(fields, size)
            elif whole and kind in (Opcode.SCHEMA, Opcode.CHANNEL):
                yield (Schema if kind == Opcode.SCHEMA else Channel).read(fields)


def salvage_sqlite(path: Path) -> Iterator[RawMessage]:
    """Have sqlite read each page of rows as if it were the whole table.

    It reaches a row only through the pages above it, and those may be written last: asked in the
    usual way, half of a file can yield no row at all.
    """
    with tempfile.TemporaryDirectory() as folder, suppress(sqlite3.DatabaseError, ValueError):
        copy = Path(folder, "bag.db3")
        for ending in ("", "-wal"):
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{path}{ending}", f"{copy}{ending}")
        with _lenient_database(copy) as database:  # Closing it takes in a killed recorder's log.
            (page_size,) = database.execute("PRAGMA page_size").fetchone()
            rows = _rows(database, "SELECT id, name, type FROM topics")
            topics = {key: (str(name), str(type_name)) for key, name, type_name in rows}
        pages = _leaf_pages(copy, page_size)
        with _lenient_database(copy) as database:
            ids = {page: {key for (key,) in _rows_on(database, page, "id")} for page in pages}
            seen: set[int] = set()  # A page that was freed may repeat rows.
            for page in sorted(filter(ids.get, ids), key=lambda page: min(ids[page])):
                for key, topic, time, data in _rows_on(database, page, MESSAGE_COLUMNS):
                    if key not in seen and topic in topics:
                        seen.add(key)
                        yield RawMessage(*topics[topic], time, data)


def _lenient_database(path: Path) -> closing[sqlite3.Connection]:
    database = sqlite3.connect(path)
    database.execute("PRAGMA writable_schema = ON")  # Or a short file is refused whole.
    return closing(database)


def _leaf_pages(path: Path, page_size: int) -> list[int]:
    count = path.stat().st_size // page_size
    os.truncate(path, count * page_size)  # sqlite would fill up a part of a page with zeros.
    with path.open("rb") as file:
        return [page + 1 for page in range(count) if file.read(page_size)[:1] == SQLITE_LEAF]


def _rows_on(database: sqlite3.Connection, page: int, columns: str) -> Iterator[tuple[Any, ...]]:
    """Return those of the page's rows that have the shape of a message."""
    database.rollback()  # A transaction that has met a broken page may write no more.
    database.execute("UPDATE sqlite_master SET rootpage = ? WHERE name = 'messages'", [page])
    database.execute("PRAGMA writable_schema = RESET")  # Reads the schema anew.
    database.execute("PRAGMA writable_schema = ON")
    shape = "typeof(timestamp) = 'integer' AND typeof(data) = 'blob'"
    return _rows(database, f"SELECT {columns} FROM messages NOT INDEXED WHERE {shape}")


def _rows(database: sqlite3.Connection, query: str) -> Iterator[tuple[Any, ...]]:
    """Yield the rows up to one that is broken."""
    with suppress(sqlite3.DatabaseError):
        yield from database.execute(query)


def salvage_ros1(path: Path) -> Iterator[RawMessage]:
    connections = _ros1_connections(path)
    for header, body in _records(path, ROS1_MAGIC, _ros1_records):
        if header[b"op"] == ROS1_MESSAGE:
            with suppress(*BROKEN):
                seconds, nanoseconds = struct.unpack("<II", header[b"time"])
                yield RawMessage(*connections[header[b"conn"]], seconds * 10**9 + nanoseconds, body)


def _ros1_connections(path: Path) -> dict[bytes, tuple[str, str]]:
    connections: dict[bytes, tuple[str, str]] = {}
    for header, body in _records(path, ROS1_MAGIC, _ros1_records):
        if header[b"op"] == ROS1_CONNECTION:
            with suppress(*BROKEN):
                type_name = _ros1_fields(body)[b"type"].decode().replace("/", "/msg/")
                connections.setdefault(header[b"conn"], (header[b"topic"].decode(), type_name))
    return connections


def _ros1_records(
    stream: BinaryIO, in_chunk: bool = False
) -> Iterator[tuple[dict[bytes, bytes], bytes]]:
    with suppress(*BROKEN):  # Also how the end of the stream shows.
        while header := _ros1_fields(stream.read(_ros1_size(stream))):
            size = _ros1_size(stream)
            if header[b"op"] == ROS1_CHUNK and not in_chunk:
                body = stream.read(size or LARGEST_RECORD)  # A chunk never closed has no size yet.
                records = _decompress(header[b"compression"].decode(), body)
                yield from _ros1_records(io.BytesIO(records), in_chunk=True)
            elif len(body := stream.read(size)) == size:
                yield header, body


def _ros1_size(stream: BinaryIO) -> int:
    size: int = struct.unpack("<I", stream.read(4))[0]
    return min(size, LARGEST_RECORD)


def _ros1_fields(data: bytes) -> dict[bytes, bytes]:
    fields, position = {}, 0
    while position < len(data):
        (size,) = struct.unpack_from("<I", data, position)
        position += 4 + size
        name, value = data[position - size : position].split(b"=", 1)
        fields[name] = value
    return fields


def _records(
    path: Path, magic: bytes, read: Callable[[BinaryIO], Iterator[Record]]
) -> Iterator[Record]:
    with path.open("rb") as stream:
        if stream.read(len(magic)) == magic:
            yield from read(stream)


def _decompress(compression: str, data: bytes) -> bytes:
    """Return as much as `data` holds, even if its end is missing."""
    if compression in ("", "none"):
        return data
    try:
        records: bytes = DECOMPRESSORS[compression]().decompress(data, LARGEST_RECORD)
    except BROKEN:
        return b""
    return records
