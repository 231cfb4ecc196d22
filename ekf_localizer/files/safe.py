"""Reading files within a limit, and writing them so that none is half written and none is lost."""

from __future__ import annotations

import filecmp
import itertools
import os
import shutil
import signal
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TextIO

from ekf_localizer.errors import InputError

MEBIBYTE = 2**20
STOP_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def read_bytes(path: Path, mebibytes: int) -> bytes:
    """Return a file of at most this size. The caller puts the file's name before any message."""
    try:
        with path.open("rb") as stream:
            data = stream.read(mebibytes * MEBIBYTE + 1)
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}). Check the path.") from error
    if len(data) > mebibytes * MEBIBYTE:
        raise InputError(f"is over the limit of {mebibytes} MiB. Give a smaller file.")
    return data


def require_free(path: Path, remedy: str = "Choose another output path") -> None:
    """Refuse a path that is taken. Call this before long work, so that the user hears at once."""
    if os.path.lexists(path):
        raise InputError(f"{path} exists already. {remedy}.")


def claim(paths: Sequence[Path], overwrite: bool) -> None:
    """Refuse a command's unusable output paths now, rather than after its work."""
    for path in paths:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give the path of a file.")
        if not overwrite:
            require_free(path, "Choose another name, or give --force to replace it")


def is_free_or_begins_with(path: Path, header: str) -> bool:
    """Tell whether a path holds nothing, or only an earlier output with this header."""
    if not (os.access(path, os.R_OK) and path.is_file()):
        return not os.path.lexists(path)
    with path.open("rb") as stream:
        return stream.read(len(header.encode())) in (b"", header.encode())


@contextmanager
def staged(path: Path, overwrite: bool = False) -> Iterator[Path]:
    """Yield a scratch path of the same name; the file made there becomes `path` in one step.

    If the block fails or the process is killed, `path` stays as it was. A file that is there
    already is refused, or with `overwrite` kept beside the new one as `NAME.1.bak`, `.2.bak`...
    """
    if not overwrite:
        require_free(path)
    if os.path.exists(path) and not os.path.isfile(path):  # noqa: PTH110, PTH113
        raise InputError(f"{path} is a folder or a device. Give the path of a file.")
    target = Path(os.path.realpath(path))  # Write through a link rather than replace it.
    with _scratch_folder(target.parent, path) as scratch:
        yield scratch / path.name
        if not overwrite:
            require_free(path)  # It may have appeared in the meantime.
        _put_in_place(scratch / path.name, target)


@contextmanager
def staged_together(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder, whose files then overwrite their namesakes in `folder` as `staged`.

    None does until all are complete, and a signal to stop waits until all have.
    """
    with stop_signals_held(), _scratch_folder(folder, folder) as scratch, ExitStack() as stack:
        yield scratch
        for file in list(scratch.iterdir()):
            shutil.move(file, stack.enter_context(staged(folder / file.name, overwrite=True)))


@contextmanager
def on_stop_signals(handle: Callable[[int], object]) -> Iterator[None]:
    """Handle the signals that ask to stop. One that is ignored, as under nohup, stays so."""
    handlers = {
        number: signal.signal(number, lambda number, _: handle(number))
        for number in STOP_SIGNALS
        if signal.getsignal(number) is not signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


@contextmanager
def stop_signals_held() -> Iterator[None]:
    """A signal mask would not do: it holds for one thread, and another would take the signal."""
    held: list[int] = []
    try:
        with on_stop_signals(held.append):
            yield
    finally:
        if held:
            signal.raise_signal(held[0])


@contextmanager
def _scratch_folder(parent: Path, path: Path) -> Iterator[Path]:
    """A failure to write is reported as one to write `path`."""
    try:
        parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=parent) as folder:
            yield Path(folder)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Choose an output folder that you may write to and that has room."
        ) from error


@contextmanager
def staged_each(paths: Sequence[Path], overwrite: bool) -> Iterator[list[Path]]:
    """As `staged`. No file appears before all are complete, and no signal comes between them."""
    with ExitStack() as hold, ExitStack() as stack:
        yield [stack.enter_context(staged(path, overwrite)) for path in paths]
        hold.enter_context(stop_signals_held())


@contextmanager
def writing(path: Path, overwrite: bool = False) -> Iterator[TextIO]:
    """Open a `staged` text file."""
    with staged(path, overwrite) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
        yield stream


def write_text(path: Path, text: str, overwrite: bool = False) -> None:
    """Write a `staged` text file at once."""
    with writing(path, overwrite) as stream:
        stream.write(text)


def _put_in_place(draft: Path, target: Path) -> None:
    with draft.open("rb") as stream:
        os.fsync(stream.fileno())  # Or a power cut could leave the new name on an empty file.
    if target.exists():
        shutil.copymode(target, draft)
        if not filecmp.cmp(draft, target, shallow=False):
            _keep_copy(target)
    draft.replace(target)


def _keep_copy(path: Path) -> None:
    """Copy rather than rename, so that there is no moment without a file at `path`."""
    names = (path.with_name(f"{path.name}.{number}.bak") for number in itertools.count(1))
    with staged(next(name for name in names if not os.path.lexists(name))) as draft:
        shutil.copy2(path, draft)
