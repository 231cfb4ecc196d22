"""Accuracy on recordings, beside a textbook EKF whose noise is tuned against the truth.

    python -m benchmarks.accuracy [RECORDING...]

Each is a recording's folder, or the map in it to use, such as its grid.yaml.
"""

from __future__ import annotations

import math
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.recording import GRIDS, NAMES, RECORDINGS, Recording
from benchmarks.textbook import Noise, textbook_poses
from ekf_localizer.detection.detector import Detector
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.parameters.loading import build_parameters, flatten
from ekf_localizer.readings import Scan
from ekf_localizer.replay.calibration import calibrate
from ekf_localizer.replay.evaluation import Accuracy
from ekf_localizer.replay.run import Run, Trajectory

TUNING_STEPS = (3.0, 1.5)


def calibrated(recording: Recording) -> Parameters:
    values = calibrate(recording.drive, recording.parameters).values
    settings = {name: learnt.value for name, learnt in values.items() if learnt.determined}
    return build_parameters(flatten(recording.parameters) | settings)[0]


def tuned_textbook(recording: Recording, run: Run) -> Accuracy:
    """Scale one noise figure at a time for as long as the error against the truth falls."""
    detector = Detector(recording.map)
    readings = [
        detector.detect(reading) if isinstance(reading, Scan) else reading
        for reading in recording.readings()
    ]

    def attempt(noise: Noise) -> Accuracy:
        rows = textbook_poses(readings, recording.map, recording.initial_pose, noise)
        poses, states = rows[:, 1:4], np.zeros(len(rows), int)
        trajectory = Trajectory(rows[:, 0], poses, rows[:, 4:].reshape(-1, 3, 3), states)
        return recording.score(replace(run, trajectory=trajectory, dead_reckoning=poses))

    noise = Noise()
    best = attempt(noise)
    for factor in (step**sign for step in TUNING_STEPS for sign in (1, -1)):
        for name in Noise._fields:
            while True:
                changed = noise._replace(**{name: getattr(noise, name) * factor})
                accuracy = attempt(changed)
                if accuracy.position_rmse > 0.995 * best.position_rmse:
                    break
                noise, best = changed, accuracy
    return best


def cell(accuracy: Accuracy) -> str:
    yaw = "" if accuracy.yaw_rmse is None else f", {math.degrees(accuracy.yaw_rmse):.3g}°"
    return f"{1000 * accuracy.position_rmse:.1f} mm{yaw}, {accuracy.coverage:.0%}"


def main(folders: list[Path]) -> None:
    print("| Recording | No parameters | After `calibrate` | Tuned textbook EKF |")
    print("| --- | --- | --- | --- |")
    for folder in folders:
        if not folder.exists():
            sys.exit(f"There is no recording in {folder}. Name the folders to score.")
        recording = Recording(folder)
        run, _ = recording.drive(recording.parameters)
        runs = run, recording.drive(calibrated(recording))[0]
        cells = [cell(recording.score(each)) for each in runs]
        cells.append(cell(tuned_textbook(recording, run)) if len(recording.map) else "")
        print(f"| `{recording.name}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    usual = [*NAMES, *(f"{name}/grid.yaml" for name in GRIDS)]
    main([Path(name) for name in sys.argv[1:]] or [RECORDINGS / name for name in usual])
