"""Whether the odometry comes steadily, and how far it goes."""

from __future__ import annotations

import math

import numpy as np

from ekf_localizer.check.rates import rate_findings, rate_text
from ekf_localizer.check.section import Section
from ekf_localizer.check.tally import Tally
from ekf_localizer.messages.findings import Finding, Level

SLOWEST_RATE = 4.0  # Hz


def check_odometry(tally: Tally) -> Section:
    rows, intake = tally.odometry, tally.intake
    if len(rows) < 2:
        message = "Next to no odometry can be used. Mend the other findings, or record for longer."
        return Section("Odometry", [], [Finding("no usable odometry", message, Level.ERROR)])
    stamps, velocities = rows[:, 0], rows[:, 1:]
    steps = velocities[1:] * np.diff(stamps)[:, None]
    driven, turned = np.abs(steps).sum(axis=0).tolist()
    top_speed, top_yaw_rate = np.abs(velocities).max(axis=0).tolist()
    facts = [
        f"{intake.odom_frame!r} → {intake.base_frame!r}, {rate_text(stamps)}",
        f"{driven:,.1f} m driven and {math.degrees(turned):,.0f}° turned, "
        f"at up to {top_speed:.2f} m/s and {top_yaw_rate:.2f} rad/s",
    ]
    return Section("Odometry", facts, list(rate_findings("odometry", stamps, SLOWEST_RATE)))
