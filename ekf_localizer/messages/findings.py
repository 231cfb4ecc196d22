"""What is wrong with the input or the result, in words that a technician can act on."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple


class Level(IntEnum):
    """The values are those of `diagnostic_msgs/DiagnosticStatus`."""

    OK = 0
    WARN = 1
    ERROR = 2


class Finding(NamedTuple):
    cause: str
    """A few words that stay the same while the fault lasts, to count and throttle by."""
    message: str
    """The particulars, and the remedy."""
    level: Level = Level.WARN


class UnusableMessageError(Exception):
    """One message has to be dropped. The next may be fine."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(message)
        self.finding = Finding(cause, message)


class Section(NamedTuple):
    """What one part of `check` hands back."""

    title: str
    facts: list[str]
    findings: list[Finding]
    """Those of level OK are notes: worth knowing, but no fault."""
