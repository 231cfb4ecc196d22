"""What is wrong with the input or the result, in words that a technician can act on."""

from __future__ import annotations

from collections.abc import Iterable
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

    def __str__(self) -> str:
        return f"{('note', 'warning', 'error')[self.level]}: {self.message}"


def notes_as_findings(notes: Iterable[str]) -> list[Finding]:
    return [Finding(note, note, Level.OK) for note in notes]


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """Return the first of each cause, the gravest first. Two checks may come upon one fault."""
    by_cause: dict[str, Finding] = {}
    for finding in findings:
        by_cause.setdefault(finding.cause, finding)
    return sorted(by_cause.values(), key=lambda finding: -finding.level)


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
