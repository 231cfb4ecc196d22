"""Reading what is left of a .db3 file, page by page, after https://sqlite.org/fileformat.html.

sqlite itself reaches a row only through the pages above it, and those may be written last: half
of a file can yield no row at all.
"""

from __future__ import annotations

import mmap
import shutil
import sqlite3
import struct
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from ekf_localizer.bags.salvage import RawMessage

TABLE_LEAF = 13
CELL_POINTERS = 8  # Where they begin in a leaf page.
INTEGER_SIZES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 8: 0, 9: 0}  # By a column's serial type.
CONSTANT_ONE, FIRST_BLOB = 9, 12
BROKEN = (IndexError, KeyError, ValueError, struct.error)


def salvage_sqlite(path: Path) -> Iterator[RawMessage]:
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "bag.db3")  # Opening it writes the log of a killed recorder into it.
        for ending in ("", "-wal"):
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{path}{ending}", f"{copy}{ending}")
        topics, page_size = _topics_and_page_size(copy)
        if not topics:
            return
        with copy.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            pages = _Pages(data, page_size)
            for _, cell in sorted(dict(pages.message_cells()).items()):
                with suppress(*BROKEN):
                    topic, time, message = _message_row(pages.record(cell))
                    yield RawMessage(*topics[topic], time, message)


def _topics_and_page_size(path: Path) -> tuple[dict[int, tuple[str, str]], int]:
    topics, page_size = {}, 0
    with closing(sqlite3.connect(path)) as database, suppress(sqlite3.DatabaseError, ValueError):
        database.execute("PRAGMA writable_schema = ON")  # Or a short file is refused whole.
        (page_size,) = database.execute("PRAGMA page_size").fetchone()
        for key, name, type_name in database.execute("SELECT id, name, type FROM topics"):
            topics[key] = str(name), str(type_name)
    return topics, page_size


class _Pages:
    def __init__(self, data: mmap.mmap, size: int) -> None:
        self._data, self._size = data, size

    def message_cells(self) -> Iterator[tuple[int, int]]:
        """Yield the id and the position of each row that has the columns of a message."""
        data = self._data
        for page in range(self._size, len(data) - self._size + 1, self._size):
            if data[page] != TABLE_LEAF:
                continue
            (count,) = struct.unpack_from(">H", data, page + 3)
            for index in range(min(count, (self._size - CELL_POINTERS) // 2)):
                with suppress(*BROKEN):
                    cell = (
                        page + struct.unpack_from(">H", data, page + CELL_POINTERS + 2 * index)[0]
                    )
                    _message_row(self.record(cell))
                    yield _varint(data, _varint(data, cell)[1])[0], cell

    def record(self, cell: int) -> bytes:
        """Return a row's bytes: those in its own page, and those in a chain of further pages."""
        data, room = self._data, self._size - 4
        length, start = _varint(data, cell)
        _, start = _varint(data, start)
        most, least = self._size - 35, (self._size - 12) * 32 // 255 - 23
        if length <= most:
            return data[start : start + length]
        if length > len(data):
            raise ValueError
        local = least + (length - least) % room
        link = start + (local if local <= most else least)
        record = bytearray(data[start:link])
        for _ in range(len(record), length, room):
            link = (struct.unpack_from(">I", data, link)[0] - 1) * self._size
            record += data[link + 4 : link + self._size]
        return bytes(record[:length])


def _message_row(record: bytes) -> tuple[int, int, bytes]:
    """Return the topic's id, the time and the data, or raise one of `BROKEN`."""
    body = record[0]  # The header's size. It goes on with the serial types of the four columns.
    key, topic_type, time_type = record[1:4]
    blob_type, header_end = _varint(record, 4)
    topic, start = _integer(record, body, topic_type)
    time, start = _integer(record, start, time_type)
    if key or header_end != body or blob_type != FIRST_BLOB + 2 * (len(record) - start):
        raise ValueError
    return topic, time, record[start:]


def _integer(record: bytes, start: int, serial_type: int) -> tuple[int, int]:
    end = start + INTEGER_SIZES[serial_type]
    value = int.from_bytes(record[start:end], "big", signed=True)
    return 1 if serial_type == CONSTANT_ONE else value, end


def _varint(data: bytes | mmap.mmap, position: int) -> tuple[int, int]:
    """Return a number that is written seven bits to the byte, and where it ends."""
    value = 0
    for end in range(position, position + 8):
        value = value << 7 | data[end] & 0x7F
        if data[end] < 0x80:
            return value, end + 1
    raise ValueError
