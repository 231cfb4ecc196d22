"""What each mechanism of the filter earns: the figures with that one switched off.

    python -m benchmarks.ablation [--whole] [MECHANISM...]

The switches are patches from outside. Recordings are cut to their first scans unless `--whole`.
"""

from __future__ import annotations

import argparse
import inspect
import math
import textwrap
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks import faults
from benchmarks.recording import NAMES, RECORDINGS, Recording
from benchmarks.recoveries import Reading
from ekf_localizer.detection.detector import Detector
from ekf_localizer.filtering.blocks import FIXED, Prior
from ekf_localizer.filtering.noise import NoiseLevels
from ekf_localizer.localization import clocks, correction, forecast, fusion, timeline, view
from ekf_localizer.localization.belief import Belief
from ekf_localizer.localization.localizer import Localizer
from ekf_localizer.measurements import posts
from ekf_localizer.motion import bicycle, odometer
from ekf_localizer.readings import Odometry, Scan
from ekf_localizer.replay.evaluation import compare, score

REPORTS = ("cone_track", "noisy_detector", "parked_with_gyro")
FIRST_SCANS = 250
NOTABLE_RATIO, NOTABLE_COVERAGE, WIDER = 1.05, 0.03, 1.25
LISTED = 3

Change = tuple[object, str, object]
"""An owner, the name of one of its attributes, and what takes its place."""


def _wrapped(owner: object, name: str, change: Callable[[Any], object]) -> Change:
    original = getattr(owner, name)
    return owner, name, lambda *arguments: change(original(*arguments))


def _rewritten(owner: object, name: str, old: str, new: str) -> Change:
    """Change a term inside a function, which has no name to patch."""
    function, scope = getattr(owner, name), {}
    source = textwrap.dedent(inspect.getsource(function))
    if old not in source:
        raise LookupError(f"{name} no longer holds {old!r}. Update its switch.")
    exec(source.replace(old, new), function.__globals__, scope)
    return owner, name, scope[name]


def _fixed(name: str) -> Change:
    return _wrapped(
        bicycle, "priors", lambda all_: all_ | {name: Prior(all_[name].mean, FIXED.std)}
    )


def _silenced(name: str) -> Change:
    kept = np.array([[noise != name] for noise in bicycle.NOISES])
    return _wrapped(bicycle, "noise_variances", lambda variances: variances * kept)


def switches() -> dict[str, list[Change]]:
    """Return the changes that switch each mechanism off."""
    raw = "t, (s, left, turn), cornering = travel.duration, travel[:3], travel.cornering"
    steady = "t, s, left, turn, cornering = travel[3:8]"
    return {
        "noise adaptation": [(NoiseLevels, "after", lambda levels, _: levels)],
        **{name: [_fixed(name)] for name in bicycle.CALIBRATION},
        **{name: [_silenced(name)] for name in bicycle.NOISES},
        "slip": [(correction, "JOLT_TIME", math.inf)],
        "jolts": [(correction, "JOLT_ODDS", -math.inf), (view, "JOLT_ODDS", -math.inf)],
        "widening of priors": [(Belief, "widen_priors", lambda *_: None)],
        "steadied Jacobian": [_rewritten(bicycle, "motion_jacobian", steady, raw)],
        "stand-in for velocity changes": [(odometer, "STAND_IN", 0.0)],
        "faint rates": [(odometer, "FAINT_SPEED", 0.0), (odometer, "FAINT_YAW_RATE", 0.0)],
        "invariant lever": [_wrapped(correction, "_turning_lever", np.zeros_like)],
        "parked Jacobians": [
            _rewritten(correction, "measurement_model", "if belief.parked_at:", "if False:")
        ],
        "noise at rest": [
            (correction, "AT_REST", correction.NOISE),
            _rewritten(correction, "_track_distortions", "frozen = ", "frozen = 0 * "),
        ],
        "lasting distortion": [
            _wrapped(posts, "nominal_variances", lambda both: np.array([both[0], 1e-9 * both[1]]))
        ],
        "learnt map error": [(fusion, "_learn_map_error", lambda *_: None)],
        "common error": [(correction, "COMMON_WEIGHT", 0.0)],
        "bend": [_rewritten(forecast.Forecast, "_spread", "0.75 * bend", "0 * bend")],
        "clock mixture": [(timeline, "odometry_lag", lambda *_: clocks.Lag(0.0, 0.0, {}))],
        "arrival times": [(clocks._Stamps, "arrival", lambda *_: 1.0)],
        "clock steps": [(view, "allow_clock_step", lambda *_: None)],
        "mount doubt": [(forecast, "mount_doubt", lambda *_: np.zeros(3))],
        "outlier weights": [(correction, "outlier_variances", lambda values, _: (0 * values, {}))],
        "coarseness test": [(view, "DECIDED", (math.inf, math.inf))],
    }


class Figures(NamedTuple):
    rmse: float
    yaw_rmse: float
    coverage: float
    sigma: float
    """The median standard deviation of the position, along its ellipse's long axis."""


class Case:
    """A drive whose scans are read and detected once, as no switch touches that."""

    def __init__(self, source: Recording | faults.Fault, most_scans: float = math.inf) -> None:
        self._given, self._truth = (source.map, source.parameters), source.truth
        self._readings: list[Reading] = []
        detectors: dict[str, Detector] = {}
        for reading in source.readings():
            if (most_scans := most_scans - (not isinstance(reading, Odometry))) < 0:
                break
            if isinstance(reading, Scan):
                reading = detectors.setdefault(reading.sensor, Detector(source.map)).detect(reading)
            self._readings.append(reading)

    def figures(self, changes: list[Change]) -> Figures:
        with ExitStack() as stack:
            for change in changes:
                stack.enter_context(patch.object(*change))
            errors = compare(faults.localize(Localizer(*self._given), self._readings, self._truth))
        accuracy = score(errors)
        variance = np.median(np.linalg.eigvalsh(errors.covariances[:, :2, :2])[:, 1])
        return Figures(
            accuracy.position_rmse, accuracy.yaw_rmse or 0.0, accuracy.coverage, variance**0.5
        )


def cases(most_scans: float) -> Iterator[tuple[str, Case]]:
    reports = [RECORDINGS.parent / "reports" / name for name in REPORTS]
    for folder in filter(Path.exists, [*(RECORDINGS / name for name in NAMES), *reports]):
        yield f"`{folder.name}`", Case(Recording(folder), most_scans)
    for fault in (
        faults.slow_pose,
        faults.pushed,
        faults.stuck,
        faults.gyro_at_rest,
        faults.sideways,
        faults.round_one_post,
        faults.scan_latency,
        faults.odometry_lag,
        faults.stamped_at_the_end,
        faults.untimed_sweep,
        faults.clock_step,
        faults.crooked_mount,
        faults.crooked_second_lidar,
        faults.frozen_scan,
        faults.tape_measured_map,
    ):
        yield fault.__name__.replace("_", " "), Case(fault())
    yield "pause", Case(faults.paused(7.0, 12.0))


def losses(old: Figures, new: Figures) -> Iterator[tuple[float, str]]:
    """Yield each figure that is notably worse in `new`, with by how many times what is notable."""
    for name, notable in ("rmse", NOTABLE_RATIO), ("yaw_rmse", NOTABLE_RATIO), ("sigma", WIDER):
        before, after = getattr(old, name), getattr(new, name)
        if after > notable * before:
            yield math.log(after / before, notable), name
    if new.coverage < old.coverage - NOTABLE_COVERAGE:
        yield (old.coverage - new.coverage) / NOTABLE_COVERAGE, "coverage"


def cell(on: dict[str, Figures], off: dict[str, Figures], worse: bool) -> str:
    """List the cases that change the most in one direction, each by its most changed figure."""
    formats = {
        "rmse": lambda old, new: f"{1000 * old:.1f} → {1000 * new:.1f} mm",
        "yaw_rmse": lambda old, new: f"{math.degrees(old):.3g} → {math.degrees(new):.3g}°",
        "sigma": lambda old, new: f"σ {1000 * old:.1f} → {1000 * new:.1f} mm",
        "coverage": lambda old, new: f"{100 * old:.0f} → {100 * new:.0f} %",
    }
    rows = []
    for case, old in on.items():
        new = off[case]
        if found := list(losses(old, new) if worse else losses(new, old)):
            size, name = max(found)
            rows.append((size, f"{case} {formats[name](getattr(old, name), getattr(new, name))}"))
    listed = [text for _, text in sorted(rows, reverse=True)[: LISTED if worse else 1]]
    return f"{len(rows)}: {'; '.join(listed)}" if rows else "None"


def main() -> None:
    parser, known = argparse.ArgumentParser(description=__doc__), switches()
    parser.add_argument("--whole", action="store_true")
    parser.add_argument("mechanisms", nargs="*", help=", ".join(known))
    arguments = parser.parse_args()
    if unknown := set(arguments.mechanisms) - set(known):
        parser.error(f"There is no switch for {', '.join(unknown)}. See --help.")
    drives = dict(cases(math.inf if arguments.whole else FIRST_SCANS))
    on = {name: case.figures([]) for name, case in drives.items()}
    print(f"| Without | Worse, of {len(on)} drives | Better |\n| --- | --- | --- |")
    for mechanism in arguments.mechanisms or known:
        off = {name: case.figures(known[mechanism]) for name, case in drives.items()}
        print(f"| {mechanism} | {cell(on, off, True)} | {cell(on, off, False)} |", flush=True)


if __name__ == "__main__":
    main()
