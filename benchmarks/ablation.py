"""What each mechanism of the filter earns: the figures with that one switched off.

    python -m benchmarks.ablation [--whole] [MECHANISM...]

A switch is an edit to a copy of the source, which is then built and run. Recordings are cut to
their first scans unless `--whole`.
"""

from __future__ import annotations

import argparse
import math
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import faults
from benchmarks.recording import NAMES, RECORDINGS, Recording
from ekf_localizer.detection.detector import Detector
from ekf_localizer.localization.localizer import Localizer
from ekf_localizer.motion import bicycle
from ekf_localizer.readings import Odometry, Reading, Scan
from ekf_localizer.replay.evaluation import compare, score

REPORTS = ("cone_track", "noisy_detector", "parked_with_gyro")
FIRST_SCANS = 250
NOTABLE_RATIO, NOTABLE_COVERAGE, WIDER = 1.05, 0.03, 1.25
LISTED = 3

CHECKOUT = Path(__file__).resolve().parents[1]
RUN = """
import pickle, sys
figures = {name: case.figures() for name, case in pickle.load(sys.stdin.buffer).items()}
pickle.dump(figures, sys.stdout.buffer)
"""

Edit = tuple[str, str, str]
"""A module, some text that it has once, and what takes its place."""


def _set(module: str, name: str, value: str) -> Edit:
    return module, f"\n{name} = ", f"\n{name} = {value}\n_ = "


def _skipped(module: str, call: str) -> Edit:
    return module, f" {call}(", f" False and {call}("


def switches() -> dict[str, list[Edit]]:
    """Return the edits that switch each mechanism off."""
    bike, odometer, view = "motion/bicycle", "motion/odometer", "localization/view"
    correction, forecast = "localization/correction", "localization/forecast"
    fixed = "usual[{0!r}] = Prior(usual[{0!r}].mean, 1e-5)\n    if not parameters.wheelbase"
    movement, silent = "localization/movement", "nominal * (level != {}) * factors"
    return {
        "noise adaptation": [
            ("filtering/blocks", "(self.noise.adapted(", "(self.noise or self.noise.adapted(")
        ],
        **{
            name: [(bike, "if not parameters.wheelbase", fixed.format(name))]
            for name in bicycle.CALIBRATION
        },
        **{
            name: [(movement, "nominal * factors", silent.format(at))]
            for at, name in enumerate(bicycle.NOISES)
        },
        "slip": [_set(correction, "JOLT_TIME", "math.inf")],
        "jolts": [
            _set(correction, "JOLT_ODDS", "[-math.inf] * 4"),
            _set(view, "JOLT_ODDS", "-math.inf"),
        ],
        "widening of priors": [("localization/priors", "if worst >= 0:", "if False:")],
        "steadied Jacobian": [
            (bike, "s, left, turn = travel.steady", "s, left, turn = travel.motion")
        ],
        "stand-in for velocity changes": [_set(odometer, "STAND_IN", "0.0")],
        "faint rates": [_set(odometer, "FAINT_SPEED, FAINT_YAW_RATE", "0.0, 0.0")],
        "invariant lever": [_skipped(correction, "state.shear")],
        "parked Jacobians": [(correction, "if belief.parked_at:", "if False:")],
        "noise at rest": [
            (correction, "AT_REST if belief.is_parked() else NOISE", "NOISE"),
            (correction, "if belief.is_parked() and view.was_parked:", "if False:"),
            (correction, "if belief.is_parked() != view.was_parked:", "if False:"),
        ],
        "lasting distortion": [
            _set("measurements/posts", f"{sensor}_DISTORTION", "(1e-7,) * 4")
            for sensor in ("DETECTOR", "LIDAR")
        ],
        "learnt map error": [_set("localization/priors", "NOTABLE_CHANGE", "math.inf")],
        "common error": [_set(correction, "COMMON_WEIGHT", "0.0")],
        "bend": [(forecast, "0.0), 0.75)", "0.0), 0.0)")],
        "clock mixture": [("localization/clocks", "if not sensors:", "if True:")],
        "arrival times": [("localization/clocks", "age is not None and sensor.is_lidar", "False")],
        "clock steps": [_skipped(view, "allow_clock_step")],
        "mount doubt": [(forecast, "offsets[row] = chance *", "offsets[row] = 0.0 *")],
        "outlier weights": [(correction, "innovation.temper_outliers()", "{}")],
        "coarseness test": [_set(view, "DECIDED", "math.inf, math.inf")],
    }


def edited(edits: list[Edit]) -> dict[Path, str]:
    """Return the new text of each file, by its path in the checkout."""
    texts: dict[Path, str] = {}
    for module, old, new in edits:
        path = Path("ekf_localizer", f"{module}.py")
        text = texts.get(path) or (CHECKOUT / path).read_text(encoding="utf-8")
        if text.count(old) != 1:
            raise LookupError(f"{path} does not hold {old!r} once. Update its switch.")
        texts[path] = text.replace(old, new)
    return texts


def figures_with(
    edits: list[Edit], drives: dict[str, Case], copy: Path, compiled: bool = True
) -> dict[str, Figures]:
    """Run the drives on a `copy` of the checkout, which may serve again for other edits."""
    if not copy.exists():
        shutil.copytree(CHECKOUT, copy, ignore=shutil.ignore_patterns(".*", "build", "*.so"))
    texts = edited(edits)
    for path, text in texts.items():
        (copy / path).write_text(text, encoding="utf-8")
    if compiled:
        subprocess.run([sys.executable, "setup.py", "-q", "build_ext", "-i"], cwd=copy, check=True)
    run = subprocess.check_output(
        [sys.executable, "-Bc", RUN], input=pickle.dumps(drives), cwd=copy
    )
    for path in texts:
        shutil.copyfile(CHECKOUT / path, copy / path)
    return pickle.loads(run)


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

    def figures(self) -> Figures:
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
    on = {name: case.figures() for name, case in drives.items()}
    print(f"| Without | Worse, of {len(on)} drives | Better |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        for mechanism in arguments.mechanisms or known:
            off = figures_with(known[mechanism], drives, Path(scratch, "copy"))
            print(f"| {mechanism} | {cell(on, off, True)} | {cell(on, off, False)} |", flush=True)


if __name__ == "__main__":
    from benchmarks import ablation  # By this name, the copy can unpickle the drives.

    ablation.main()
