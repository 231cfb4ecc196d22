"""Accuracy on recordings, beside a textbook EKF whose noise is tuned against the truth.

    python -m benchmarks.accuracy [FOLDER...]

Each folder holds bag/, map.yaml, truth.csv and recording.yaml, as `simulate` writes them.
"""

from __future__ import annotations

import math
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml

from benchmarks.bags import readings_of, replay_of
from benchmarks.textbook import Noise, textbook_poses
from ekf_localizer.detection.detector import Detector
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map_file import load_map
from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.parameters.definitions import InitialPose, Parameters
from ekf_localizer.parameters.loading import build_parameters, flatten
from ekf_localizer.readings import Scan
from ekf_localizer.replay.calibration import calibrate
from ekf_localizer.replay.evaluation import Accuracy, compare, read_truth_file, score
from ekf_localizer.replay.run import Run, Trajectory, Truth

RECORDINGS = Path(__file__).resolve().parents[2] / "shared" / "recordings"
NAMES = (
    "woods",
    "mrclam4_robot3",
    "mrclam6_robot3",
    "car_park",
    "gazebo_poles",
    "warehouse_reflectors",
)
SETTLING = 2.0  # s that are not scored
TUNING_STEPS = (3.0, 1.5)


class Recording:
    def __init__(self, folder: Path) -> None:
        facts = yaml.safe_load((folder / "recording.yaml").read_text())
        self.folder, self.map = folder, load_map(folder / "map.yaml")
        self.start = Pose(*facts["initial_pose"])
        self.parameters = Parameters(set_initial_pose=True, initial_pose=InitialPose(*self.start))
        rows = read_truth_file(folder / "truth.csv")
        rows = rows[rows[:, 0] >= rows[0, 0] + SETTLING]
        offset, std = facts.get("truth_point", (0.0, 0.0)), facts.get("truth_std", 0.0)
        self.truth = Truth(rows[:, 0], rows[:, 1:], offset, std)

    def drive(self, parameters: Parameters) -> tuple[Run, Pipeline]:
        pipeline = Pipeline(self.map, parameters)
        return replay_of(self.folder, pipeline), pipeline

    def score(self, run: Run) -> Accuracy:
        return score(compare(replace(run, truth=self.truth)))

    def calibrated(self) -> Parameters:
        values = calibrate(self.drive, self.parameters).values
        settings = {name: learnt.value for name, learnt in values.items() if learnt.determined}
        return build_parameters(flatten(self.parameters) | settings)[0]


def tuned_textbook(recording: Recording, run: Run) -> Accuracy:
    """Scale one noise figure at a time for as long as the error against the truth falls."""
    detector = Detector(recording.map)
    readings = [
        detector.detect(reading) if isinstance(reading, Scan) else reading
        for reading in readings_of(recording.folder)
    ]

    def attempt(noise: Noise) -> Accuracy:
        rows = textbook_poses(readings, recording.map, recording.start, noise)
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
        if not folder.is_dir():
            sys.exit(f"There is no recording in {folder}. Name the folders to score.")
        recording = Recording(folder)
        run, _ = recording.drive(recording.parameters)
        calibrated, _ = recording.drive(recording.calibrated())
        scores = recording.score(run), recording.score(calibrated), tuned_textbook(recording, run)
        print(f"| `{folder.name}` |", " | ".join(map(cell, scores)), "|", flush=True)


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]] or [RECORDINGS / name for name in NAMES])
