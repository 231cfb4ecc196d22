"""Any bag, as a stream of messages or of checked readings."""

from __future__ import annotations

import sys
from array import array
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path

import numpy as np
from rosbags.serde import SerdeError

from ekf_localizer.arrays import Floats
from ekf_localizer.bags.salvage import zstd
from ekf_localizer.bags.storage import KINDS, Storage, find_files
from ekf_localizer.bags.topics import CLOUD, IMU, ODOMETRY, SCAN, TF, Role, Topic
from ekf_localizer.errors import InputError
from ekf_localizer.messages import cdr
from ekf_localizer.messages.clock import ClockJump
from ekf_localizer.messages.fields import Link, Message, frame_name, tf_links
from ekf_localizer.messages.intake import Intake, OdomFrame, Reading
from ekf_localizer.parameters.definitions import Parameters

UNREADABLE = (SerdeError, zstd.ZstdError, *cdr.MALFORMED)
# Most of a bag is of these types, which rosbags takes several times as long over.
DIRECT_DECODERS = {
    ODOMETRY: cdr.decode_odometry,
    TF: cdr.decode_transforms,
    IMU: cdr.decode_imu,
    SCAN: cdr.decode_scan,
    CLOUD: cdr.decode_cloud,
}
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # No CDR begins so, and a lost metadata.yaml cannot say it.
OPENING = 20  # readings; a jump within them shows that the very first stamp was a stray one
PATH_PERIOD = 0.1  # s between the poses that are kept of the path in TF


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    """Open a rosbag2 folder, a lone .mcap or .db3, or a ROS 1 .bag."""
    with ExitStack() as stack:
        try:
            bag = Bag(path, stack)
        except OSError as error:
            raise InputError(f"Cannot read the bag {path}: {error.strerror or error}.") from error
        yield bag


class Bag:
    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.path = path
        self.notes: list[str] = []
        """What could not be read or was left out, for the user. Reading may add to it."""
        self._storages = [Storage(file, self.notes, stack) for file in find_files(path, self.notes)]
        self.topics: dict[str, Topic] = {}
        """Those that have messages. If a topic has had several types, the commonest."""
        counts = sum((storage.counts for storage in self._storages), Counter[tuple[str, str]]())
        for (name, type_name), count in counts.most_common():
            self.topics.setdefault(name, Topic(_type_today(type_name), count))
        if not self.topics:
            raise InputError(f"{path} has no message that can be read. {KINDS}")

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, Message]]:
        """Yield each message with its topic, as recorded. A terminal shows the progress.

        Topics that are given with their roles are for an `Intake`, and decoded only for that.
        """
        messages = self._messages(topics)
        if not sys.stderr.isatty():
            return messages
        from tqdm import tqdm  # It is slow to load.

        total = sum(self.topics[name].messages for name in topics)
        return iter(tqdm(messages, total=total, unit=" messages", leave=False))

    def _messages(self, topics: Collection[str]) -> Iterator[tuple[str, Message]]:
        unreadable: Counter[str] = Counter()
        for storage in self._storages:
            direct = DIRECT_DECODERS if isinstance(topics, Mapping) and not storage.is_ros1 else {}
            decoders = {
                (name, recorded): direct.get(kind) or _decoder(kind, storage.is_ros1)
                for name, recorded in storage.counts
                if name in topics and (kind := _type_today(recorded)) == self.topics[name].type_name
            }
            for name, type_name, _, data in storage.messages(topics):
                if decode := decoders.get((name, type_name)):
                    try:
                        message = decode(zstd.decompress(data) if data[:4] == ZSTD_MAGIC else data)
                    except UNREADABLE:
                        unreadable[name] += 1
                    else:
                        yield name, message
        for name, count in unreadable.items():
            self.notes.append(f"{count:,} messages on {name} are damaged, and skipped.")


def _type_today(type_name: str) -> str:
    return TF if type_name == "tf/msg/tfMessage" else type_name  # ROS 1's first name for it.


@cache
def _decoder(type_name: str, ros1: bool) -> Callable[[bytes], Message]:
    """Return a function that reads one message of this type, or raises one of `UNREADABLE`.

    The types that are read are alike in every distribution, so the bag's own are not needed.
    """
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore  # Most runs need none.

    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    if ros1:
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))
    return partial(store.deserialize_ros1 if ros1 else store.deserialize_cdr, typename=type_name)


def read_readings(bag: Bag, roles: Mapping[str, Role], intake: Intake) -> Iterator[Reading]:
    """Yield the checked readings as they arrived, up to a jump of the clock if there is one.

    Afterwards `intake` has the drops, rates and frames. Meanwhile its `tree` is up to date.
    """
    stretch = FirstStretch(bag.notes)
    for event in _events(bag, roles, intake):
        yield from stretch.admit(event)
        if stretch.has_ended:
            return
    yield from stretch.release()


def _events(bag: Bag, roles: Mapping[str, Role], intake: Intake) -> Iterator[Reading | ClockJump]:
    for name, message in bag.messages(roles):
        role = roles[name]
        if role is Role.ODOMETRY:
            yield from intake.on_odometry(message)
        elif role in (Role.SCAN, Role.OBSERVATIONS):
            read = intake.on_scan if role is Role.SCAN else intake.on_observations
            if (reading := read(message)) is not None:
                yield reading
        elif role is Role.IMU:
            intake.on_imu(message)  # Only a filter can use it, but its faults are counted.
        elif role in (Role.TF, Role.STATIC_TF):
            yield from intake.on_tf(message, static=role is Role.STATIC_TF)


class FirstStretch:
    """Lets readings through up to a jump of the clock, which goes into `notes`."""

    def __init__(self, notes: list[str]) -> None:
        self.has_ended = False
        self._notes, self._count = notes, 0
        self._opening: list[Reading] = []

    def admit(self, event: Reading | ClockJump) -> list[Reading]:
        if self.has_ended:
            return []
        if not isinstance(event, ClockJump):
            self._opening.append(event)
            self._count += 1
        elif self._count < OPENING:
            self._opening, self._count = [], 0
        else:
            self.has_ended = True
            self._notes.append(
                f"The clock jumps by {event.seconds:+.1f} s after {self._count:,} readings, "
                "and only those are used."
            )
        return self.release() if self._count >= OPENING else []

    def release(self) -> list[Reading]:
        """Return those that were held back in case of a false start."""
        held, self._opening = self._opening, []
        return held


class MapFrameIntake(Intake):
    """An intake that also notes where TF has the base in the map, by AMCL or a SLAM node."""

    def __init__(self, parameters: Parameters) -> None:
        super().__init__(parameters)
        self._map_frame = frame_name(parameters.global_frame_id) or "map"
        self._odom = OdomFrame(self)
        self._rows = array("d")
        self._due = -np.inf

    def on_tf(self, message: Message, static: bool) -> list[Reading | ClockJump]:
        self._odom.on_tf(tf_links(message))
        return super().on_tf(message, static)

    def _read_odometry(self, link: Link) -> list[Reading | ClockJump]:
        events = super()._read_odometry(link)
        base_in_odom, newest = self._odom.base_in_odom(), self.odometry.newest
        if newest is not None and newest.stamp >= self._due:
            self._due = newest.stamp + PATH_PERIOD
            if odom_in_map := self.tree.lookup(self._map_frame, self.odom_frame):
                self._rows.fromlist([newest.stamp, *odom_in_map.planar.compose(base_in_odom)])
        return events

    def path(self) -> Floats:
        """Return rows of t, x, y and yaw."""
        if not self._rows:
            raise InputError(
                f"No transform in the bag joins '{self._map_frame}' to '{self.odom_frame}', so "
                "--align-to-tf has nothing to align to. Record /tf while AMCL or SLAM runs, or "
                "name another frame with -p global_frame_id:=FRAME."
            )
        return np.asarray(self._rows).reshape(-1, 4)
