"""How often and how steadily an input comes, by its stamps."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.messages.clock import IN_STEP
from ekf_localizer.messages.diagnostics import SILENT_PERIODS
from ekf_localizer.messages.findings import Finding


def rate_text(stamps: Floats) -> str:
    steps = np.diff(np.unique(stamps))
    if not len(steps):
        return "one usable message"
    return f"{1 / steps.mean():.1f} Hz for {steps.sum():,.1f} s, longest gap {steps.max():.2f} s"


def rate_findings(name: str, stamps: Floats, slowest: float) -> Iterator[Finding]:
    """Yield a finding if the rate is below `slowest`, and one if there are gaps."""
    stamps = np.unique(stamps)
    steps = np.diff(stamps)
    if not len(steps):
        return
    period = float(np.median(steps))
    if period > 1 / slowest:
        yield Finding(
            f"{name} is slow",
            f"Messages from {name} come at only {1 / period:.2g} Hz. "
            f"Raise the driver's rate to {slowest:g} Hz or more.",
        )
    if gaps := np.count_nonzero(steps > max(IN_STEP, SILENT_PERIODS * period)):
        yield Finding(
            f"{name} has gaps",
            f"Gaps in the messages from {name}: {gaps:,}, the longest of {steps.max():.1f} s from "
            f"stamp {stamps[steps.argmax()]:.1f}. Check its driver, its link and the computer's "
            "load, and record on the vehicle rather than over Wi-Fi.",
        )
