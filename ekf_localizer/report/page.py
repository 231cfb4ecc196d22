"""Puts the verdict, the charts and the tables of a run into one file."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from ekf_localizer.files.safe import write_text
from ekf_localizer.messages.findings import Level
from ekf_localizer.replay.evaluation import compare
from ekf_localizer.replay.run import Run
from ekf_localizer.replay.summary import Summary
from ekf_localizer.report import calibration_curves, style
from ekf_localizer.report.path_chart import MOST_BARS, landmark_chart, path_chart
from ekf_localizer.report.time_charts import TimeAxis, error_chart, nis_chart, state_chart

FILE_NAME = "report.html"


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
        curves=calibration_curves.calibration_curves(run.learnt, summary.calibration, axis),
        curve_box=f"0 0 {calibration_curves.WIDTH} {calibration_curves.HEIGHT}",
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
