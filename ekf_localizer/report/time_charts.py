"""The state, the error and the innovations over time."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, Formatter, NullLocator, StrMethodFormatter
from scipy.special import chdtri

from ekf_localizer.arrays import Floats
from ekf_localizer.localization.results import State
from ekf_localizer.replay.evaluation import Errors
from ekf_localizer.replay.run import Run, Scans
from ekf_localizer.report import style
from ekf_localizer.report.time_axis import COLUMNS, TimeAxis

SIGMAS = 3
HEADROOM = 1.1
LINEAR_REACH = 4.0  # times the usual bound; greater errors put the scale's ends on a logarithm
NIS_WINDOWS, FEWEST_SCANS = 80, 5
NIS_TAILS = (0.975, 0.025)
LEAST_NIS = 0.03  # Smaller ones are drawn here: they are luck, and would squeeze the rest.


class NisWindows(NamedTuple):
    """The NIS for each degree of freedom over runs of scans, and its 95 % chi-square band."""

    stamps: Floats
    means: Floats
    lows: Floats
    highs: Floats


def state_chart(run: Run, axis: TimeAxis) -> Figure:
    """Draw a lane for each state, what the scans showed, and the filter's own doubt."""
    has_poses = len(run.trajectory.stamps) > 0
    figure, (lanes, counts, *rest) = axis.chart(1.1, 1.1, *[1.1] * has_poses)
    for lane, (state, colour) in enumerate(style.STATE_COLOURS.items()):
        lanes.broken_barh(state_spells(run, state, axis), (lane - 0.35, 0.7), color=colour)
    names = [state.value.replace("_", " ") for state in style.STATE_COLOURS]
    lanes.set(yticks=range(len(names)), yticklabels=names, ylim=(len(names) - 0.5, -0.5))

    scans = run.scans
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

    for doubt in rest:
        stamps, _, covariances, _ = run.trajectory
        stds = np.sqrt(covariances[:, 0, 0] + covariances[:, 1, 1])
        doubt.plot(*axis.line(stamps, stds), color=style.BLUE, linewidth=0.7)
        doubt.set(ylabel="position σ", ylim=_decades_round(stds))
        _logarithmic(doubt, EngFormatter("m"))
    return figure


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
