"""A run in a few figures and sentences: summary.json, and the text for the terminal."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ekf_localizer.files.safe import write_text
from ekf_localizer.localization.results import Learnt, State
from ekf_localizer.messages.diagnostics import Diagnostics
from ekf_localizer.messages.findings import Finding, Level
from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.replay.evaluation import Accuracy, compare, score
from ekf_localizer.replay.run import STATES, Run, write_poses_csv, write_tum

LEAST_AVAILABLE = 0.9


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


def summarize(run: Run, pipeline: Pipeline, notes: Sequence[str] = ()) -> Summary:
    """`notes` are about the input files, and join the findings."""
    errors = compare(run)
    findings = Diagnostics(pipeline, live=False).report().findings
    findings += [Finding("input", note) for note in notes]
    if run.truth and not errors and len(run.trajectory.stamps):
        findings.append(_truth_at_another_time(run.truth.stamps[[0, -1]].tolist(), run.span))
    seconds = {state.value: round(spell, 3) for state, spell in run.seconds_in_state.items()}
    matches = int(run.scans.matched.sum())
    found_pose = bool((run.trajectory.states == STATES.index(State.TRACKING)).any())
    return Summary(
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
        findings=findings,
    )


def write_results(folder: Path, run: Run, summary: Summary) -> None:
    write_poses_csv(folder / "poses.csv", run.trajectory)
    write_tum(folder / "trajectory.tum", run.trajectory)
    text = json.dumps(_plain(summary), indent=2, ensure_ascii=False)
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


def _truth_at_another_time(truth: list[float], run: tuple[float, float]) -> Finding:
    return Finding(
        "truth at another time",
        f"The truth runs from {truth[0]:.3f} to {truth[1]:.3f} and the bag from {run[0]:.3f} to "
        f"{run[1]:.3f}, so nothing is scored. Give the truth in seconds, on the bag's clock.",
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
