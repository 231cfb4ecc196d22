"""The time axis that the charts share, and the thinning of long series along it."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.messages.clock import LONGEST_GAP
from ekf_localizer.replay.run import Run
from ekf_localizer.report.style import WIDTH

COLUMNS = 700  # About one for each pixel of a chart.
SHORTEST = 0.1  # s
BREAK = 1.5  # s without a value, across which no line is drawn
LEFT, RIGHT, ABOVE, BELOW = 1.15, 0.2, 0.3, 0.45  # inches; fixed, so that the charts line up


class TimeAxis:
    """Seconds from the start. Setting the clock leaves no gap, and a bag's loops coincide."""

    def __init__(self, run: Run) -> None:
        changes = [stamp for stamp, _ in run.state_changes]
        stamps = np.concatenate([run.trajectory.stamps, run.scans.stamps, changes, run.span])
        self._stamps = np.unique(stamps)
        steps = np.diff(self._stamps, prepend=self._stamps[0])
        self._seconds = np.cumsum(np.where(steps < LONGEST_GAP, steps, 0.0))
        self.start: float = self._stamps.item(0)
        self.duration: float = max(self._seconds.item(-1), SHORTEST)
        self.column_width = self.duration / COLUMNS

    def seconds(self, stamps: Floats) -> Floats:
        seconds: Floats = np.interp(stamps, self._stamps, self._seconds)
        return seconds

    def columns(self, stamps: Floats, count: int = COLUMNS) -> Integers:
        return np.minimum(self.seconds(stamps) / self.duration * count, count - 1).astype(np.int64)

    def extremes(
        self, stamps: Floats, values: Floats, count: int = COLUMNS
    ) -> tuple[Floats, Floats]:
        """Return the seconds and values of each column's least and greatest, so every spike."""
        known = np.isfinite(values)
        stamps, values = stamps[known], values[known]
        columns = self.columns(stamps, count)
        order = np.lexsort((values, columns))
        edges = np.diff(columns[order], prepend=-1, append=count) != 0
        kept = order[edges[:-1] | edges[1:]]
        kept = kept[np.argsort(stamps[kept])]
        return self.seconds(stamps[kept]), values[kept]

    def line(self, stamps: Floats, values: Floats) -> tuple[Floats, Floats]:
        """Return the `extremes`, with a NaN in each gap to lift the pen."""
        seconds, values = self.extremes(stamps, values)
        gaps = np.flatnonzero(np.diff(seconds) > BREAK + 2 * self.column_width) + 1
        return np.insert(seconds, gaps, np.nan), np.insert(values, gaps, np.nan)

    def chart(self, *heights: float) -> tuple[Figure, list[Axes]]:
        """Return a figure with a row over this axis for each height, in inches."""
        height = sum(heights) + ABOVE + BELOW
        layout = {
            "left": LEFT / WIDTH,
            "right": 1 - RIGHT / WIDTH,
            "top": 1 - ABOVE / height,
            "bottom": BELOW / height,
            "hspace": 0.25,
            "height_ratios": heights,
        }
        figure = Figure(figsize=(WIDTH, height))
        rows = figure.subplots(len(heights), sharex=True, squeeze=False, gridspec_kw=layout)[:, 0]
        rows[-1].set(xlim=(0, self.duration), xlabel="time (s)")
        return figure, list(rows)
