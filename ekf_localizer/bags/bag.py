"""Any bag, as a stream of messages or of checked readings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path

from tqdm import tqdm

from ekf_localizer.bags.decoding import UNREADABLE, decoder
from ekf_localizer.bags.salvage import zstd
from ekf_localizer.bags.storage import KINDS, Storage, find_files
from ekf_localizer.bags.topics import TF, Role, Topic
from ekf_localizer.errors import InputError
from ekf_localizer.messages.clock import ClockJump
from ekf_localizer.messages.fields import Message
from ekf_localizer.messages.intake import Intake, Reading

OLD_TF = "tf/msg/tfMessage"  # ROS 1's first name for the same message.
OPENING = 20  # readings; a jump within them shows that the very first stamp was a stray one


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
        files, self._compressed_messages = find_files(path, self.notes)
        self._storages = [Storage(file, self.notes, stack) for file in files]
        self.topics: dict[str, Topic] = {}
        """Those that have messages. If a topic has had several types, the commonest."""
        counts = sum((storage.counts for storage in self._storages), Counter[tuple[str, str]]())
        for (name, type_name), count in counts.most_common():
            self.topics.setdefault(name, Topic(TF if type_name == OLD_TF else type_name, count))
        if not self.topics:
            raise InputError(f"{path} has no message that can be read. {KINDS}")

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, Message]]:
        """Yield each message with its topic, as recorded. A terminal shows the progress."""
        unreadable: Counter[str] = Counter()
        total = sum(self.topics[name].messages for name in topics)
        progress = tqdm(
            self._serialized(topics), total=total, unit=" messages", leave=False, disable=None
        )
        for name, decode, data in progress:
            try:
                message = decode(zstd.decompress(data) if self._compressed_messages else data)
            except (*UNREADABLE, zstd.ZstdError):
                unreadable[name] += 1
            else:
                yield name, message
        for name, count in unreadable.items():
            self.notes.append(f"{count:,} messages on {name} are damaged, and skipped.")

    def _serialized(
        self, topics: Collection[str]
    ) -> Iterator[tuple[str, Callable[[bytes], Message], bytes]]:
        types = {name: self.topics[name].type_name for name in topics}
        wanted = {*types.items(), *((name, OLD_TF) for name in topics if types[name] == TF)}
        for storage in self._storages:
            decoders = {name: decoder(types[name], storage.is_ros1) for name in topics}
            for name, data in storage.messages(wanted):
                yield name, decoders[name], data


def read_readings(bag: Bag, roles: Mapping[str, Role], intake: Intake) -> Iterator[Reading]:
    """Yield the checked readings as they arrived, up to a jump of the clock if there is one.

    Afterwards `intake` has the drops, rates and frames. Meanwhile its `tree` is up to date.
    """
    for count, event in enumerate(_after_false_start(_events(bag, roles, intake))):
        if isinstance(event, ClockJump):
            bag.notes.append(
                f"The clock jumps by {event.seconds:+.1f} s after {count:,} readings, "
                "and only those are used."
            )
            return
        yield event


def _events(bag: Bag, roles: Mapping[str, Role], intake: Intake) -> Iterator[Reading | ClockJump]:
    for name, message in bag.messages(roles):
        role = roles[name]
        if role is Role.ODOMETRY:
            yield from intake.on_odometry(message)
        elif role in (Role.SCAN, Role.OBSERVATIONS):
            read = intake.on_scan if role is Role.SCAN else intake.on_observations
            if (reading := read(message)) is not None:
                yield reading
        elif role in (Role.TF, Role.STATIC_TF):
            intake.on_tf(message, static=role is Role.STATIC_TF)


def _after_false_start(events: Iterator[Reading | ClockJump]) -> Iterator[Reading | ClockJump]:
    opening: list[Reading] = []
    for event in islice(events, OPENING):
        opening = [] if isinstance(event, ClockJump) else [*opening, event]
    yield from opening
    yield from events
