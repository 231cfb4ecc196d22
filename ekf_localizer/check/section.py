"""What one check hands back."""

from __future__ import annotations

from typing import NamedTuple

from ekf_localizer.messages.findings import Finding


class Section(NamedTuple):
    title: str
    facts: list[str]
    findings: list[Finding]
    """Those of level OK are notes: worth knowing, but no fault."""
