"""Puts the verdict, the charts and the tables of a run into one file."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np
from matplotlib.figure import Figure

from ekf_localizer.arrays import Floats
from ekf_localizer.files.safe import write_text
from ekf_localizer.localization.results import Learnt
from ekf_localizer.messages.findings import Level
from ekf_localizer.parameters.definitions import Description
from ekf_localizer.parameters.loading import describe, sensor_keys
from ekf_localizer.replay.evaluation import compare
from ekf_localizer.replay.run import Run
from ekf_localizer.replay.summary import Summary
from ekf_localizer.report import style
from ekf_localizer.report.path_chart import MOST_BARS, landmark_chart, path_chart
from ekf_localizer.report.time_charts import TimeAxis, error_chart, nis_chart, state_chart

FILE_NAME = "report.html"
CURVE_WIDTH, CURVE_HEIGHT = 400, 128  # of the curve's own coordinates
CURVE_COLUMNS = 80
CURVE_SIGMAS = 2
LEAST_SPAN = 1e-5


def write_report(folder: Path, run: Run, summary: Summary, title: str) -> None:
    """Write report.html. One that is there and differs is kept as report.html.1.bak, and so on."""
    write_text(folder / FILE_NAME, format_report(run, summary, title), overwrite=True)


def format_report(run: Run, summary: Summary, title: str) -> str:
    axis = TimeAxis(run)
    with style.chart_style():
        charts = {name: style.to_data_url(chart) for name, chart in _charts(run, summary, axis)}
    headline, particulars = re.split(r"[.:] ", summary.verdict, maxsplit=1)
    return _template().render(
        title=title.encode(errors="replace").decode(),  # A file's name need not be UTF-8.
        level=Level(any(each.level for each in summary.findings))
        if summary.found_pose
        else Level.ERROR,
        headline=headline,
        particulars=particulars,
        findings=summary.findings,
        summary=summary,
        run=run,
        axis=axis,
        charts=charts,
        offsets=summary.offsets,
        most_bars=MOST_BARS,
        curves=calibration_curves(run.learnt, summary.calibration, axis),
        curve_box=f"0 0 {CURVE_WIDTH} {CURVE_HEIGHT}",
    )


def _charts(run: Run, summary: Summary, axis: TimeAxis) -> Iterator[tuple[str, Figure]]:
    """Yield those that the run has data for."""
    misplaced = [offset for offset in summary.offsets if offset.misplaced]
    yield "path", path_chart(run, misplaced, summary.stale_walls, summary.weak_stretches)
    if errors := compare(run):
        yield "error", error_chart(errors, axis)
    if run.scans.matched.any():
        yield "nis", nis_chart(run.scans, axis)
    if run.state_changes:
        yield "state", state_chart(run, axis)
    if summary.offsets:
        yield "landmarks", landmark_chart(summary.offsets)


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        metres=style.length_text,
        degrees=lambda angle: f"{math.degrees(angle):.3g}°",
        percent=lambda share: f"{100 * share:.0f} %",
        grouped=lambda number: f"{number:,}",
    )
    return environment.get_template("report.html")


class Curve(NamedTuple):
    """A learnt value over time. The page draws these itself, as there are dozens."""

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
        doubt = max(CURVE_SIGMAS * self.final.std, LEAST_SPAN)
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
    room = max(CURVE_SIGMAS * float(np.median(stds)), 0.1 * float(np.ptp(values)), LEAST_SPAN)
    low, high = float(values.min()) - room, float(values.max()) + room

    def points(series: Floats) -> list[str]:
        seconds, kept = axis.extremes(stamps, series, CURVE_COLUMNS)
        across = CURVE_WIDTH * seconds / axis.duration
        down = CURVE_HEIGHT * ((high - kept) / (high - low)).clip(0, 1)
        return [f"{x:.0f},{y:.0f}" for x, y in zip(across.tolist(), down.tolist(), strict=True)]

    band = points(values + CURVE_SIGMAS * stds) + points(values - CURVE_SIGMAS * stds)[::-1]
    return Curve(name, description, final, low, high, " ".join(points(values)), " ".join(band))
