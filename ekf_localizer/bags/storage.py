"""The files that a bag is made of, and the serialized messages in each."""

from __future__ import annotations

import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import yaml
from rosbags import rosbag1, rosbag2

from ekf_localizer.bags.salvage import salvage_mcap, salvage_ros1, zstd
from ekf_localizer.bags.salvage_sqlite import salvage_sqlite
from ekf_localizer.errors import InputError

SALVAGERS = {".mcap": salvage_mcap, ".db3": salvage_sqlite, ".bag": salvage_ros1}
COMPRESSED = ".zstd"
KINDS = "Give a rosbag2 folder, a .mcap or .db3 file, or a ROS 1 .bag file."


class Layout(NamedTuple):
    files: list[Path]
    compressed_messages: bool = False


def find_files(path: Path, notes: list[str]) -> Layout:
    """Return the bag's storage files in order, by its metadata.yaml or else by their names."""
    if not path.exists():
        raise InputError(f"The bag {path} does not exist. {KINDS}")
    if not path.is_dir():
        if not _is_storage(path):
            raise InputError(f"{path} is not a bag. {KINDS}")
        return Layout([path], _read_metadata(path.parent).compressed_messages)
    listed, compressed_messages = _read_metadata(path)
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
    return Layout(files, compressed_messages)


def _read_metadata(folder: Path) -> Layout:
    try:
        document = yaml.safe_load((folder / "metadata.yaml").read_bytes())
        metadata = document["rosbag2_bagfile_information"]
        files = [folder / Path(name).name for name in metadata["relative_file_paths"]]
        return Layout(files, metadata.get("compression_mode") in ("message", "MESSAGE"))
    except (OSError, yaml.YAMLError, KeyError, TypeError, ValueError, RecursionError):
        return Layout([])


def _is_storage(path: Path) -> bool:
    return Path(path.name.removesuffix(COMPRESSED)).suffix in SALVAGERS and path.is_file()


def _split_order(path: Path) -> list[str]:
    """Put `run_2.mcap` before `run_10.mcap`."""
    return [part.zfill(20) for part in re.split(r"(\d+)", path.name)]


class Storage:
    """One file, read by rosbags as far as that gets, and salvaged from there on."""

    def __init__(self, path: Path, notes: list[str], stack: ExitStack) -> None:
        """`stack` closes the file, and `notes` hears of any damage."""
        self._name, self._notes = path.name, notes
        self._path = _unpacked(path, stack) if path.suffix == COMPRESSED else path
        self.is_ros1 = self._path.suffix == ".bag"
        self._salvage = SALVAGERS[self._path.suffix]
        self._reader = self._open(stack)
        self.counts: Counter[tuple[str, str]] = Counter()
        """How many messages each topic and type has."""
        if self._reader:
            for connection in self._reader.connections:
                self.counts[connection.topic, connection.msgtype] += connection.msgcount
        else:
            self.counts.update(raw[:2] for raw in self._salvage(self._path))
            notes.append(
                f"{self._name} is cut short or damaged; "
                f"the {self.counts.total():,} messages that can be read are used."
            )

    def _open(self, stack: ExitStack) -> rosbag1.Reader | rosbag2.Reader | None:
        log = Path(f"{self._path}-wal")
        if log.exists() and log.stat().st_size:  # rosbags would overlook the messages in it.
            return None
        try:
            reader = (
                rosbag1.Reader(self._path)
                if self.is_ros1
                else rosbag2.Reader(_plainly_named(self._path, stack))
            )
            reader.open()
        except Exception:  # Damage surfaces as the errors of sqlite, zstd, struct and more.
            return None
        stack.callback(reader.close)
        return reader

    def messages(self, topics: Collection[tuple[str, str]]) -> Iterator[tuple[str, bytes]]:
        """Yield the topic and data of each message with one of these topics and types."""
        reached = -1
        if self._reader:
            wanted = [
                each for each in self._reader.connections if (each.topic, each.msgtype) in topics
            ]
            try:
                for connection, time, data in self._reader.messages(wanted) if wanted else ():
                    reached = time
                    yield connection.topic, data
            except Exception:  # As in `_open`.
                self._notes.append(f"{self._name} is damaged; what can be read of it is used.")
            else:
                return
        for raw in self._salvage(self._path):
            if raw.time > reached and raw[:2] in topics:
                yield raw.topic, raw.data


def _unpacked(path: Path, stack: ExitStack) -> Path:
    unpacked = Path(stack.enter_context(tempfile.TemporaryDirectory()), path.stem)
    # If it is cut short, so is the copy, which is then salvaged like any other.
    with zstd.open(path) as source, unpacked.open("wb") as copy, suppress(EOFError, zstd.ZstdError):
        shutil.copyfileobj(source, copy)
    return unpacked


def _plainly_named(path: Path, stack: ExitStack) -> Path:
    """rosbags puts a .db3 file's path into a URI as it is, so `run#2` needs another name."""
    if not re.search(r"[#?%]", str(path)):
        return path
    link = Path(stack.enter_context(tempfile.TemporaryDirectory()), f"bag{path.suffix}")
    link.symlink_to(path.absolute())
    return link
