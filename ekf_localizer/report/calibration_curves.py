"""Each learnt value as a small curve. The page draws these itself, as there are dozens."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.localization.results import Learnt
from ekf_localizer.parameters.definitions import Description
from ekf_localizer.parameters.loading import describe, sensor_keys
from ekf_localizer.report.time_charts import TimeAxis

WIDTH, HEIGHT = 400, 128  # of the curve's own coordinates
COLUMNS = 80
SIGMAS = 2
LEAST_SPAN = 1e-5


class Curve(NamedTuple):
    name: str
    description: Description
    final: Learnt
    low: float
    high: float
    line: str
    band: str
    """Both are the `points` of an SVG shape."""

    @property
    def number_format(self) -> str:
        """With the decimals that give the doubt two digits."""
        doubt = max(SIGMAS * self.final.std, LEAST_SPAN)
        return f"%.{max(1 - math.floor(math.log10(doubt)), 0)}f"

    @property
    def is_noise_level(self) -> bool:
        return self.name.endswith(("_noise", "_distortion"))


def calibration_curves(
    histories: Mapping[str, Floats], finals: Mapping[str, Learnt], axis: TimeAxis
) -> list[Curve]:
    definitions = describe(sensor_keys(finals))
    return [
        _curve(name, definitions[name].description, final, histories[name], axis)
        for name, final in finals.items()
        if name in histories
    ]


def _curve(
    name: str, description: Description, final: Learnt, history: Floats, axis: TimeAxis
) -> Curve:
    stamps, values, stds = history.T
    # The wide doubt of the first moments may leave the picture; the value itself never does.
    room = max(SIGMAS * float(np.median(stds)), 0.1 * float(np.ptp(values)), LEAST_SPAN)
    low, high = float(values.min()) - room, float(values.max()) + room

    def points(series: Floats) -> list[str]:
        seconds, kept = axis.extremes(stamps, series, COLUMNS)
        across = WIDTH * seconds / axis.duration
        down = HEIGHT * ((high - kept) / (high - low)).clip(0, 1)
        return [f"{x:.0f},{y:.0f}" for x, y in zip(across.tolist(), down.tolist(), strict=True)]

    band = points(values + SIGMAS * stds) + points(values - SIGMAS * stds)[::-1]
    return Curve(name, description, final, low, high, " ".join(points(values)), " ".join(band))
