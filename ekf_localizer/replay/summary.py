"""A run in a few figures and sentences: summary.json, and the text for the terminal."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ekf_localizer.files.safe import write_text
from ekf_localizer.landmarks.map import Wall
from ekf_localizer.localization.results import Learnt, State
from ekf_localizer.messages.diagnostics import Diagnostics
from ekf_localizer.messages.findings import Finding, Level, notes_as_findings, ranked
from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.replay.evaluation import Accuracy, compare, score
from ekf_localizer.replay.run import STATES, Run, write_poses_csv, write_tum
from ekf_localizer.replay.site import Offset, WeakStretch, landmark_offsets, weak_stretches
from ekf_localizer.replay.sweeps import stale_walls

LEAST_AVAILABLE = 0.9
LEAST_COVERAGE = 0.8
HARMLESS_STALE = 2.0  # m of wall; a door or two
HARMLESS_WEAK = 0.1  # m of standard deviation
MOST_NAMED = 3


class Summary(NamedTuple):
    found_pose: bool
    """Whether the scans ever confirmed a pose."""
    verdict: str
    poses: int
    seconds_in_state: dict[str, float]
    scans: int
    observations: int
    matches: int
    nis_per_dof: float | None
    accuracy: Accuracy | None
    calibration: dict[str, Learnt]
    dropped: dict[str, int]
    findings: list[Finding]
    """The one list for the console, summary.json, the report and `check`."""
    usual_std: float | None
    """The median of the filter's largest doubt of the position, after a scan."""
    weak_stretches: list[WeakStretch]
    offsets: list[Offset]
    stale_walls: list[Wall]
    """These two are only drawn."""


def summarize(run: Run, pipeline: Pipeline, notes: Sequence[str] = ()) -> Summary:
    """`notes` are about the input files, and join the findings."""
    errors = compare(run)
    seconds = {state.value: round(spell, 3) for state, spell in run.seconds_in_state.items()}
    matches = int(run.scans.matched.sum())
    found_pose = bool((run.trajectory.states == STATES.index(State.TRACKING)).any())
    summary = Summary(
        found_pose=found_pose,
        verdict=_tracked(seconds) if found_pose else f"No pose was found: {_why_not(run)}",
        poses=len(run.trajectory.stamps),
        seconds_in_state=seconds,
        scans=len(run.scans.stamps),
        observations=int(run.scans.observed.sum()),
        matches=matches,
        nis_per_dof=float(np.sum(run.scans.nis)) / (2 * matches) if matches else None,
        accuracy=score(errors) if errors else None,
        calibration=pipeline.localizer.learnt(),
        dropped=dict(pipeline.dropped),
        findings=[],
        usual_std=float(np.median(run.fixes[:, 2])) if len(run.fixes) else None,
        weak_stretches=weak_stretches(run),
        offsets=landmark_offsets(run),
        stale_walls=stale_walls(run.landmark_map.walls, run.sweeps),
    )
    moved = {each.landmark.id: each.distance for each in summary.offsets if each.misplaced}
    findings = [
        *_pose_findings(summary),
        *Diagnostics(pipeline, live=False).report(moved=moved).findings,
        *_site_findings(summary),
        *_truth_findings(run, summary.accuracy),
        *notes_as_findings(notes),
    ]
    return summary._replace(findings=ranked(findings))


def write_results(folder: Path, run: Run, summary: Summary) -> None:
    write_poses_csv(folder / "poses.csv", run.trajectory)
    write_tum(folder / "trajectory.tum", run.trajectory)
    figures = _plain(summary._replace(offsets=[], stale_walls=[]))
    del figures["offsets"], figures["stale_walls"]
    for stretch in figures["weak_stretches"]:
        del stretch["path"]
    text = json.dumps(figures, indent=2, ensure_ascii=False)
    write_text(folder / "summary.json", text + "\n")


def describe(summary: Summary) -> Iterator[str]:
    """Yield the lines that tell a user how the run went, but for the findings."""
    yield summary.verdict
    if summary.observations:
        yield (
            f"{summary.poses:,} poses; {summary.matches:,} of {summary.observations:,} sightings "
            f"in {summary.scans:,} scans matched a landmark."
        )
    else:
        yield f"{summary.poses:,} poses and {summary.scans:,} scans."
    if summary.found_pose and summary.usual_std:
        count = len(summary.weak_stretches)
        but = (
            f"but poorly along {count} stretch{'es' * (count > 1)}"
            if count
            else "and nowhere poorly"
        )
        yield f"The map pins the position to {1000 * summary.usual_std:,.0f} mm as a rule, {but}."
    if accuracy := summary.accuracy:
        ours = _error_text(accuracy.position_rmse, accuracy.yaw_rmse)
        theirs = _error_text(
            accuracy.dead_reckoning_position_rmse, accuracy.dead_reckoning_yaw_rmse
        )
        yield f"RMSE {ours}; dead reckoning {theirs}."
        yield f"The 95 % ellipse holds the truth {100 * accuracy.coverage:.0f} % of the time."
        if accuracy.available < LEAST_AVAILABLE:
            yield f"That is over the {100 * accuracy.available:.0f} % of the truth that has a pose."


def _error_text(position: float, yaw: float | None) -> str:
    return f"{position:.4f} m" + ("" if yaw is None else f" and {math.degrees(yaw):.3f}°")


def _tracked(seconds: dict[str, float]) -> str:
    total = sum(seconds.values())
    spells = (
        f"{state.replace('_', ' ')} for {spell:.1f} s"
        for state, spell in seconds.items()
        if spell >= 0.05
    )
    verdict = (
        "Localized"
        if seconds.get(State.TRACKING.value, 0) > total / 2
        else "Localized only in part"
    )
    return f"{verdict}. Of {total:.1f} s: {', '.join(spells)}."


def _why_not(run: Run) -> str:
    if not len(run.scans.stamps):
        return "no scan could be used."
    if not (run.scans.observed.any() or run.landmark_map.walls):
        return "no scan shows a landmark like those of the map. Check their sizes or ids there."
    if len(run.trajectory.stamps):
        mapped = "walls" if run.landmark_map.walls else "landmarks"
        return f"the {mapped} never confirmed the initial pose. Check it, and the map."
    return (
        "what was seen fits no place in the map, or several. Check that the map is this site's, "
        "or give --initial-pose."
    )


def _pose_findings(summary: Summary) -> Iterator[Finding]:
    seconds = summary.seconds_in_state
    if not summary.found_pose:
        yield Finding("not localized", summary.verdict, Level.ERROR)
    elif lost := seconds.get(State.LOST.value):
        yield Finding(
            "was lost",
            f"The vehicle was lost for {lost:.1f} s. The report of `replay` shows when and where. "
            "Unless it was carried or started from a wrong pose, check the map there.",
        )
    elif 2 * seconds.get(State.TRACKING.value, 0.0) <= sum(seconds.values()):
        yield Finding(
            "localized in part",
            "The map confirms the pose for under half of the run. The report of `replay` shows "
            "where it does not. Add reflectors there, and map them with `survey --map`.",
        )


def _site_findings(summary: Summary) -> Iterator[Finding]:
    if length := sum(wall.length for wall in summary.stale_walls):
        yield Finding(
            "walls gone",
            f"Beams pass through {length:,.1f} m of the map's walls, drawn in red in the report. "
            "Unless that is an open door or glass, take it out of the map, or map that part again.",
            Level.WARN if length > HARMLESS_STALE else Level.OK,
        )
    if summary.found_pose and (weak := summary.weak_stretches):
        named = (
            f"to {std:.2f} m along {length:,.0f} m around ({x:.1f}, {y:.1f})"
            for _, length, std, (x, y) in weak[:MOST_NAMED]
        )
        yield Finding(
            "weak map",
            f"The map pins the position only {', '.join(named)}. A reflector would help most in "
            "sight of that, where the report draws a star. Map it with `survey --map`.",
            Level.WARN if weak[0].std > HARMLESS_WEAK else Level.OK,
        )


def _truth_findings(run: Run, accuracy: Accuracy | None) -> Iterator[Finding]:
    if accuracy and accuracy.coverage < LEAST_COVERAGE:
        yield Finding(
            "truth outside the ellipse",
            "The truth is often outside the 95 % ellipse. Check that it is in the map's frame and "
            "on the bag's clock, and give --truth-offset and --truth-std if they apply.",
        )
    elif run.truth and not accuracy and len(run.trajectory.stamps):
        (first, last), (start, end) = run.truth.stamps[[0, -1]], run.span
        yield Finding(
            "truth at another time",
            f"The truth runs from {first:.3f} to {last:.3f} and the bag from {start:.3f} to "
            f"{end:.3f}, so nothing is scored. Give the truth in seconds, on the bag's clock.",
        )


def _plain(value: Any) -> Any:
    """Return the value in JSON's terms, with named tuples as objects."""
    if isinstance(value, Level):
        return value.name.lower()
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value
