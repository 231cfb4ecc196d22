"""The state, the error and the innovations, over one time axis along which series are thinned."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, Formatter, NullLocator, StrMethodFormatter
from scipy.special import chdtri

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.localization.results import State
from ekf_localizer.messages.clock import LONGEST_GAP
from ekf_localizer.replay.evaluation import Errors
from ekf_localizer.replay.run import Run, Scans
from ekf_localizer.report import style

COLUMNS = 700  # About one for each pixel of a chart.
SHORTEST = 0.1  # s
BREAK = 1.5  # s without a value, across which no line is drawn
LEFT, RIGHT, ABOVE, BELOW = 1.15, 0.2, 0.3, 0.45  # inches; fixed, so that the charts line up
SIGMAS = 3
HEADROOM = 1.1
LINEAR_REACH = 4.0  # times the usual bound; greater errors put the scale's ends on a logarithm
NIS_WINDOWS, FEWEST_SCANS = 80, 5
NIS_TAILS = (0.975, 0.025)
LEAST_NIS = 0.03  # Smaller ones are drawn here: they are luck, and would squeeze the rest.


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
            "left": LEFT / style.WIDTH,
            "right": 1 - RIGHT / style.WIDTH,
            "top": 1 - ABOVE / height,
            "bottom": BELOW / height,
            "hspace": 0.25,
            "height_ratios": heights,
        }
        figure = Figure(figsize=(style.WIDTH, height))
        rows = figure.subplots(len(heights), sharex=True, squeeze=False, gridspec_kw=layout)[:, 0]
        rows[-1].set(xlim=(0, self.duration), xlabel="time (s)")
        return figure, list(rows)


class NisWindows(NamedTuple):
    """The NIS for each degree of freedom over runs of scans, and its 95 % chi-square band."""

    stamps: Floats
    means: Floats
    lows: Floats
    highs: Floats


def state_chart(run: Run, axis: TimeAxis) -> Figure:
    """Draw a lane for each state, what the scans showed, and the filter's own doubt."""
    has_poses, has_landmarks = len(run.trajectory.stamps) > 0, len(run.landmark_map) > 0
    figure, (lanes, *rest) = axis.chart(*[1.1] * (1 + has_landmarks + has_poses))
    for lane, (state, colour) in enumerate(style.STATE_COLOURS.items()):
        lanes.broken_barh(state_spells(run, state, axis), (lane - 0.35, 0.7), color=colour)
    names = [state.value.replace("_", " ") for state in style.STATE_COLOURS]
    lanes.set(yticks=range(len(names)), yticklabels=names, ylim=(len(names) - 0.5, -0.5))
    if has_landmarks:
        _draw_counts(rest[0], run.scans, axis)
    if has_poses:
        doubt, (stamps, _, covariances, _) = rest[-1], run.trajectory
        stds = np.sqrt(covariances[:, 0, 0] + covariances[:, 1, 1])
        doubt.plot(*axis.line(stamps, stds), color=style.BLUE, linewidth=0.7)
        doubt.set(ylabel="position σ", ylim=_decades_round(stds))
        _logarithmic(doubt, EngFormatter("m"))
    return figure


def _draw_counts(counts: Axes, scans: Scans, axis: TimeAxis) -> None:
    for label, values, colour in (
        ("seen", scans.observed, style.GREY),
        ("matched", scans.matched, style.BLUE),
    ):
        line = axis.line(scans.stamps, values.astype(np.float64))
        counts.plot(*line, color=colour, linewidth=0.7, label=label)
    most = max(scans.observed.max(initial=0), 1)
    counts.set(ylabel="landmarks\nin a scan", ylim=(-0.05 * most, 1.4 * most))
    counts.locator_params(axis="y", integer=True, nbins=4)
    counts.legend(loc="upper right", ncol=2, borderaxespad=0, borderpad=0)


def state_spells(run: Run, state: State, axis: TimeAxis) -> list[tuple[float, float]]:
    """Return the start and length of each spell, in whole columns so that the briefest shows."""
    starts = axis.columns(np.array([stamp for stamp, _ in run.state_changes])).tolist()
    ends = [*starts[1:], COLUMNS]
    held = np.zeros(COLUMNS, np.int64)
    for (_, current), start, end in zip(run.state_changes, starts, ends, strict=False):
        if current is state:
            held[start : COLUMNS if end < start else max(end, start + 1)] = 1
    edges = np.flatnonzero(np.diff(held, prepend=0, append=0)) * axis.column_width
    return [(start, end - start) for start, end in edges.reshape(-1, 2).tolist()]


def error_chart(errors: Errors, axis: TimeAxis) -> Figure:
    """Draw the error in x, in y and, if the truth has one, in yaw."""
    has_yaw = not np.isnan(errors.errors[:, 2]).all()
    figure, rows = axis.chart(*[1.25] * (2 + has_yaw))
    to_shown = (1.0, 1.0, math.degrees(1.0))
    bounds = SIGMAS * np.sqrt(errors.covariances.diagonal(axis1=1, axis2=2)) * to_shown
    names = ("x", "y", "yaw")
    for row, name, values, bound in zip(
        rows, names, (errors.errors * to_shown).T, bounds.T, strict=False
    ):
        _draw_error(row, axis, errors.stamps, values, bound)
        row.set_ylabel(f"{name} error")
        row.yaxis.set_major_formatter("{x:g}°" if name == "yaw" else EngFormatter("m"))
    style.legend_above(rows[0])
    return figure


def _draw_error(row: Axes, axis: TimeAxis, stamps: Floats, errors: Floats, bounds: Floats) -> None:
    seconds, widths = axis.line(stamps, bounds)
    band = row.fill_between(seconds, -widths, widths, color=style.PALE_BLUE, label=f"±{SIGMAS}σ")
    band.set_rasterized(True)
    row.plot(*axis.line(stamps, errors), color=style.BLUE, linewidth=0.7, label="error")
    outside = np.abs(errors) > bounds
    beyond = axis.extremes(stamps[outside], errors[outside])
    row.plot(
        *beyond, ".", color=style.RED, markersize=3, label=f"beyond {SIGMAS}σ", rasterized=True
    )
    usual, worst = float(np.quantile(bounds, 0.75)), float(np.nanmax(np.abs(errors)))
    reach = HEADROOM * max(worst, 1.5 * usual)
    if worst > LINEAR_REACH * usual:
        linear = 10.0 ** round(math.log10(usual))
        decades = linear * 10.0 ** np.arange(math.floor(math.log10(reach / linear)) + 1)
        ticks = decades[:: 1 + len(decades) // 3]
        row.set_yscale("symlog", linthresh=linear, linscale=max(1, len(decades) / 2))
        row.set_yticks([*-ticks, 0, *ticks])
    row.set_ylim(-reach, reach)


def nis_windows(scans: Scans) -> NisWindows:
    """Pool the scans that matched something, of which there must be one."""
    used = np.flatnonzero(scans.matched)
    used = used[np.argsort(scans.stamps[used])]
    count = min(max(len(used) // FEWEST_SCANS, 1), NIS_WINDOWS)
    starts = np.arange(count) * len(used) // count
    freedom = 2 * np.add.reduceat(scans.matched[used], starts)
    lows, highs = (chdtri(freedom, tail) / freedom for tail in NIS_TAILS)
    middles = used[starts + len(used) // count // 2]
    means = np.add.reduceat(scans.nis[used], starts) / freedom
    return NisWindows(scans.stamps[middles], means, lows, highs)


def nis_chart(scans: Scans, axis: TimeAxis) -> Figure:
    figure, (row,) = axis.chart(1.9)
    used = scans.matched > 0
    each = np.maximum(scans.nis[used] / (2 * scans.matched[used]), LEAST_NIS)
    stamps, means, lows, highs = nis_windows(scans)
    seconds = axis.seconds(stamps)
    row.fill_between(seconds, lows, highs, color=style.PALE_BLUE, label="95 % band of the mean")
    (dots,) = row.plot(axis.seconds(scans.stamps[used]), each, ".", label="one scan")
    dots.set(color=style.GREY, markersize=3, markeredgewidth=0, rasterized=True, zorder=0.9)
    row.plot(seconds, np.maximum(means, LEAST_NIS), ".-", color=style.BLUE, label="mean")
    high = means > highs
    row.plot(seconds[high], means[high], ".", color=style.RED, label="mean above the band")
    row.set(ylabel="NIS for each\ndegree of freedom")
    row.set_ylim(min(each.min(), 0.1) / HEADROOM, max(each.max(), 10) * HEADROOM)
    _logarithmic(row, StrMethodFormatter("{x:g}"))
    style.legend_above(row)
    return figure


def _decades_round(values: Floats) -> tuple[float, float]:
    low, high = np.log10([values.min(), values.max()]).tolist()
    return 10.0 ** math.floor(low), 10.0 ** (math.floor(high) + 1)


def _logarithmic(row: Axes, formatter: Formatter) -> None:
    row.set_yscale("log")
    row.yaxis.set_major_formatter(formatter)
    row.yaxis.set_minor_locator(NullLocator())
