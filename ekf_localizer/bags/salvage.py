"""Reading what is left of an MCAP or ROS 1 file that rosbags refuses as cut short or damaged.

These readers ignore the file's index, go through it from the start, and skip what is broken.
"""

from __future__ import annotations

import bz2
import io
import struct
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar

import lz4.frame  # type: ignore[import-untyped]

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

LARGEST_RECORD = 1 << 28  # bytes; a damaged length must not exhaust the memory
DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"zstd": zstd.ZstdDecompressor,
    b"lz4": lz4.frame.LZ4FrameDecompressor,
    b"bz2": bz2.BZ2Decompressor,
}
BROKEN = (struct.error, KeyError, ValueError, OSError, RuntimeError, zstd.ZstdError)

MCAP_MAGIC = b"\x89MCAP0\r\n"
MCAP_SCHEMA, MCAP_CHANNEL, MCAP_MESSAGE, MCAP_CHUNK = 3, 4, 5, 6
ROS1_MAGIC = b"#ROSBAG V2.0\n"
ROS1_MESSAGE, ROS1_CHUNK, ROS1_CONNECTION = b"\x02", b"\x05", b"\x07"

Record = TypeVar("Record")


class RawMessage(NamedTuple):
    topic: str
    type_name: str
    time: int
    """When it was recorded, in nanoseconds."""
    data: bytes


def salvage_mcap(path: Path) -> Iterator[RawMessage]:
    channels = _mcap_channels(path)
    for kind, body in _records(path, MCAP_MAGIC, _mcap_records):
        if kind == MCAP_MESSAGE:
            with suppress(*BROKEN):
                channel, _, time = struct.unpack_from("<HIQ", body)
                yield RawMessage(*channels[channel], time, body[22:])


def _mcap_channels(path: Path) -> dict[int, tuple[str, str]]:
    """Read these first: if the chunk that has them is lost, the file's end repeats them."""
    schemas: dict[int, str] = {}
    channels: dict[int, tuple[str, str]] = {}
    for kind, body in _records(path, MCAP_MAGIC, _mcap_records):
        with suppress(*BROKEN):
            if kind == MCAP_SCHEMA:
                schemas.setdefault(struct.unpack_from("<H", body)[0], _sized(body, 2).decode())
            elif kind == MCAP_CHANNEL:
                channel, schema = struct.unpack_from("<HH", body)
                channels.setdefault(channel, (_sized(body, 4).decode(), schemas[schema]))
    return channels


def _mcap_records(stream: BinaryIO, in_chunk: bool = False) -> Iterator[tuple[int, bytes]]:
    while len(head := stream.read(9)) == 9:
        kind, size = struct.unpack("<BQ", head)
        if not kind:  # The zeros that a power cut leaves.
            return
        body = stream.read(min(size, LARGEST_RECORD))
        if kind == MCAP_CHUNK and not in_chunk:
            with suppress(*BROKEN):
                yield from _mcap_records(_mcap_chunk(body, whole=len(body) == size), in_chunk=True)
        elif len(body) == size:
            yield kind, body


def _mcap_chunk(body: bytes, whole: bool) -> BinaryIO:
    (checksum,) = struct.unpack_from("<I", body, 24)
    compression = _sized(body, 28)
    records = _decompress(compression, body[40 + len(compression) :])
    spoilt = whole and checksum and zlib.crc32(records) != checksum
    return io.BytesIO(b"" if spoilt else records)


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
                yield from _ros1_records(
                    io.BytesIO(_decompress(header[b"compression"], body)), True
                )
            elif len(body := stream.read(size)) == size:
                yield header, body


def _ros1_size(stream: BinaryIO) -> int:
    size: int = struct.unpack("<I", stream.read(4))[0]
    return min(size, LARGEST_RECORD)


def _ros1_fields(data: bytes) -> dict[bytes, bytes]:
    fields, position = {}, 0
    while position < len(data):
        field = _sized(data, position)
        name, value = field.split(b"=", 1)
        fields[name] = value
        position += 4 + len(field)
    return fields


def _records(
    path: Path, magic: bytes, read: Callable[[BinaryIO], Iterator[Record]]
) -> Iterator[Record]:
    with path.open("rb") as stream:
        if stream.read(len(magic)) == magic:
            yield from read(stream)


def _sized(data: bytes, position: int) -> bytes:
    """Return the bytes that follow their 32-bit count."""
    (size,) = struct.unpack_from("<I", data, position)
    return data[position + 4 : position + 4 + size]


def _decompress(compression: bytes, data: bytes) -> bytes:
    """Return as much as `data` holds, even if its end is missing."""
    if compression in (b"", b"none"):
        return data
    try:
        records: bytes = DECOMPRESSORS[compression]().decompress(data, LARGEST_RECORD)
    except BROKEN:
        return b""
    return records
