"""Puts the verdict, the charts and the tables of a run into one file."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from ekf_localizer.files.safe import write_text
from ekf_localizer.landmarks.map import Wall
from ekf_localizer.localization.results import State
from ekf_localizer.messages.findings import Finding, Level
from ekf_localizer.replay.evaluation import compare
from ekf_localizer.replay.run import Run
from ekf_localizer.replay.summary import Summary
from ekf_localizer.report import calibration_curves, style
from ekf_localizer.report.landmark_offsets import (
    MOST_BARS,
    Offset,
    landmark_chart,
    landmark_offsets,
)
from ekf_localizer.report.path_chart import path_chart
from ekf_localizer.report.stale_walls import stale_walls
from ekf_localizer.report.time_charts import TimeAxis, error_chart, nis_chart, state_chart

FILE_NAME = "report.html"
LEAST_COVERAGE = 0.8
HARMLESS_STALE = 2.0  # m of wall; a door or two


def write_report(folder: Path, run: Run, summary: Summary, title: str) -> None:
    """Write report.html. One that is there and differs is kept as report.html.1.bak, and so on."""
    write_text(folder / FILE_NAME, format_report(run, summary, title), overwrite=True)


def format_report(run: Run, summary: Summary, title: str) -> str:
    axis, offsets, stale = TimeAxis(run), landmark_offsets(run), stale_walls(run)
    misplaced = [offset for offset in offsets if offset.misplaced]
    with style.chart_style():
        charts = {
            name: style.to_data_url(chart) for name, chart in _charts(run, axis, offsets, stale)
        }
    findings = [*summary.findings, *_own_findings(summary, misplaced), *_wall_findings(stale)]
    headline, particulars = re.split(r"[.:] ", summary.verdict, maxsplit=1)
    return _template().render(
        title=title.encode(errors="replace").decode(),  # A file's name need not be UTF-8.
        level=_level(summary, findings),
        headline=headline,
        particulars=particulars,
        findings=findings,
        summary=summary,
        run=run,
        axis=axis,
        charts=charts,
        offsets=offsets,
        most_bars=MOST_BARS,
        curves=calibration_curves.calibration_curves(run.learnt, summary.calibration, axis),
        curve_box=f"0 0 {calibration_curves.WIDTH} {calibration_curves.HEIGHT}",
    )


def _charts(
    run: Run, axis: TimeAxis, offsets: Sequence[Offset], stale: Sequence[Wall]
) -> Iterator[tuple[str, Figure]]:
    """Yield those that the run has data for."""
    yield "path", path_chart(run, [offset for offset in offsets if offset.misplaced], stale)
    if errors := compare(run):
        yield "error", error_chart(errors, axis)
    if run.scans.matched.any():
        yield "nis", nis_chart(run.scans, axis)
    if run.state_changes:
        yield "state", state_chart(run, axis)
    if offsets:
        yield "landmarks", landmark_chart(offsets)


def _own_findings(summary: Summary, misplaced: Sequence[Offset]) -> Iterator[Finding]:
    """Yield what only the whole run shows. The summary's findings are those at its end."""
    if lost := summary.seconds_in_state.get(State.LOST.value):
        yield Finding(
            "was lost",
            f"The vehicle was lost for {lost:.1f} s. The state chart shows when, and the path "
            "where. Unless it was carried or started from a wrong pose, check the map there.",
        )
    if summary.accuracy and summary.accuracy.coverage < LEAST_COVERAGE:
        yield Finding(
            "truth outside the ellipse",
            "The truth is often outside the 95 % ellipse. Check that it is in the map's frame and "
            "on the bag's clock, and give --truth-offset and --truth-std if they apply.",
        )
    if misplaced and all(finding.cause != "landmarks moved" for finding in summary.findings):
        worst, *others = misplaced
        rest = f", the worst of {len(misplaced):,} that seem misplaced" if others else ""
        yield Finding(
            "landmarks moved",
            f"Landmark {worst.landmark.id} is seen {style.length_text(worst.distance)} from its "
            f"place in the map{rest}. Put it back, or mend the map from the table of residuals.",
        )


def _wall_findings(stale: Sequence[Wall]) -> Iterator[Finding]:
    if length := sum(wall.length for wall in stale):
        yield Finding(
            "walls gone",
            f"Beams pass through {length:,.1f} m of the map's walls, drawn in red on the path. "
            "Unless that is an open door or glass, take it out of the map, or map that part again.",
            Level.WARN if length > HARMLESS_STALE else Level.OK,
        )


def _level(summary: Summary, findings: Sequence[Finding]) -> Level:
    if not summary.found_pose:
        return Level.ERROR
    seconds = summary.seconds_in_state
    mostly_tracking = 2 * seconds.get(State.TRACKING.value, 0) > sum(seconds.values())
    is_sound = mostly_tracking and not any(finding.level for finding in findings)
    return Level.OK if is_sound else Level.WARN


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
