"""How well `survey` maps recordings and simulated sites, and what that costs.

    python -m benchmarks.survey [FOLDER...]

Each folder holds bag/, map.yaml, truth.csv and recording.yaml, as `simulate` writes them.
Maps and paths are compared after a rigid alignment, since a survey has a frame of its own.
"""

from __future__ import annotations

import math
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from benchmarks.recording import NAMES, RECORDINGS, SETTLING, Recording
from ekf_localizer.arrays import Floats
from ekf_localizer.bags.recording import write_recording
from ekf_localizer.geometry import fit_pose, polar_to_points
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.landmarks.map_file import load_map
from ekf_localizer.localization.localizer import Localizer
from ekf_localizer.parameters.definitions import InitialPose, Parameters
from ekf_localizer.replay.evaluation import read_truth_file
from ekf_localizer.simulation.catalogue import make_scenario
from ekf_localizer.simulation.scenario import Scenario
from ekf_localizer.survey.result import Survey
from ekf_localizer.survey.surveyor import survey_readings

SCENARIOS = ("yard", "warehouse", "tape_aisle", "cheap_lidar", "crowd", "cone_track")
LAP_TIMES = {"tape_aisle": 45.0, "cheap_lidar": 45.0}  # s, where a scenario ends before a lap
SEEDS = 3
GATES = (1.0, 0.6, 0.4, 0.4)  # m within which two landmarks are the same, as the fit closes in
MAP_COLUMNS = "Map RMSE | Missed | Extra | Within 3 `std` | `std` over error"
RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class MapError(NamedTuple):
    rmse: float
    missed: int
    extra: int
    held: float
    """The share of the landmarks that lie within three times their `std`."""
    caution: float
    """The median `std` over the median error."""

    def __str__(self) -> str:
        honesty = f"{100 * self.held:.0f} % | {self.caution:.1f}"
        return f"{1000 * self.rmse:.1f} mm | {self.missed} | {self.extra} | {honesty}"


class Surveyed(NamedTuple):
    """What the command made of a recording."""

    found: LandmarkMap
    true_map: LandmarkMap
    path_rmse: float
    cpu_seconds: float
    peak_bytes: int


def rms(offsets: Floats) -> float:
    return math.sqrt((offsets**2).sum(axis=1).mean())


def paired_errors(found: LandmarkMap, true_map: LandmarkMap) -> tuple[Floats, Floats]:
    """Align two maps that are in about the same frame. Return each pair's error and `std`."""
    points = found.positions
    for gate in GATES:
        gaps = cdist(points, true_map.positions)
        rows, columns = linear_sum_assignment(np.minimum(gaps, gate) ** 2)
        paired = gaps[rows, columns] < gate
        ours, theirs = points[rows[paired]], true_map.positions[columns[paired]]
        points = fit_pose(ours, theirs).transform(points)
    return np.hypot(*(ours - theirs).T), found.stds[rows[paired]]


def map_error(found: LandmarkMap, true_map: LandmarkMap) -> MapError:
    errors, stds = paired_errors(found, true_map)
    counts = len(true_map) - len(errors), len(found) - len(errors)
    honesty = float(np.mean(errors < 3 * stds)), float(np.median(stds) / np.median(errors))
    return MapError(rms(errors[:, None]), *counts, *honesty)


def path_error(poses: Floats, truth: Floats, offset: tuple[float, float]) -> float:
    """Align rows of t, x, y and yaw to the truth of the point at `offset` on the vehicle."""
    truth = truth[(truth[:, 0] >= poses[0, 0]) & (truth[:, 0] <= poses[-1, 0])]
    columns = poses[:, 1], poses[:, 2], np.unwrap(poses[:, 3])
    x, y, yaw = (np.interp(truth[:, 0], poses[:, 0], column) for column in columns)
    arms = polar_to_points(math.hypot(*offset), yaw + math.atan2(offset[1], offset[0]))
    points = np.column_stack([x, y]) + arms
    return rms(fit_pose(points, truth[:, 1:3]).transform(points) - truth[:, 1:3])


def survey_recording(folder: Path, *flags: str) -> Surveyed:
    """Run the command in a process of its own, to measure all that it costs."""
    recording = Recording(folder)
    with tempfile.TemporaryDirectory() as scratch:
        map_path, poses_path = Path(scratch, "map.yaml"), Path(scratch, "poses.csv")
        program = "from ekf_localizer.cli.main import main; raise SystemExit(main())"
        command = [sys.executable, "-c", program, "survey", str(recording.folder / "bag")]
        command += ["--output", str(map_path), "--poses", str(poses_path)]
        command += ["--initial-pose", *map(str, recording.initial_pose), *flags]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            usage = os.wait4(process.pid, 0)[2]
        found, poses = load_map(map_path), read_truth_file(poses_path)
    true_map = recording.map if recording.has_map else LandmarkMap([])
    error = path_error(poses, recording.truth_rows, recording.truth.offset)
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Surveyed(found, true_map, error, cpu_seconds, usage.ru_maxrss * RSS_UNIT)


def from_true_start(scenario: Scenario) -> Parameters:
    return Parameters(set_initial_pose=True, initial_pose=InitialPose(*scenario.initial_pose))


def survey_scenario(scenario: Scenario) -> Survey:
    return survey_readings(scenario.readings(), from_true_start(scenario))


def localization_error(scenario: Scenario, landmark_map: LandmarkMap) -> float:
    """Return the position RMSE of the localizer, with the map aligned to the true one."""
    true_map = scenario.landmark_map
    gaps, nearest = true_map.tree.query(landmark_map.positions)
    shared = gaps < GATES[-1]
    frame = fit_pose(landmark_map.positions[shared], true_map.positions[nearest[shared]])
    localizer, rows = Localizer(landmark_map), []
    localizer.set_pose(scenario.initial_pose.relative_to(frame))
    for reading in scenario.readings():
        if estimate := localizer.add(reading):
            rows.append((estimate.stamp, *estimate.pose[:2]))
    path = np.array([row for row in rows if row[0] > scenario.start_stamp + SETTLING])
    return rms(frame.transform(path[:, 1:]) - scenario.truth(path[:, 0])[:, :2])


def second_drive(scenario: Scenario) -> Scenario:
    return replace(scenario, route=scenario.route.another(), seed=scenario.seed + 100)


def _print_recordings(folders: list[Path]) -> None:
    print(f"| Recording | Landmarks | {MAP_COLUMNS} | Path RMSE | CPU | Memory |")
    print("| --- " * 10 + "|")
    for folder in folders:
        found, true_map, path_rmse, seconds, peak = survey_recording(folder)
        error = map_error(found, true_map) if len(true_map) else "| | | |"
        cost = f"{seconds:.1f} s | {peak / 1e6:.0f} MB"
        print(f"| {folder.name} | {len(found)} | {error} | {path_rmse:.3f} m | {cost} |")


def _print_scenarios() -> None:
    print(f"\n| Scenario | {MAP_COLUMNS} | Second drive: true map | Surveyed map |")
    print("| --- " * 8 + "|")
    for name in SCENARIOS:
        for seed in range(SEEDS):
            scenario = make_scenario(name, seed)
            scenario = replace(scenario, duration=LAP_TIMES.get(name, scenario.duration))
            site, found = scenario.site, survey_scenario(scenario).landmark_map
            error = map_error(found, scenario.landmark_map)
            not_real = map_error(found, LandmarkMap(site.landmarks + site.unmapped)).extra
            again = second_drive(scenario)
            drives = (localization_error(again, each) for each in (scenario.landmark_map, found))
            cells = " | ".join(f"{1000 * rmse:.1f} mm" for rmse in drives)
            print(f"| {name}, seed {seed} | {error._replace(extra=not_real)} | {cells} |")


def _print_scaling() -> None:
    print("\n| Drive in the warehouse | Map RMSE | CPU | Memory |\n" + "| --- " * 4 + "|")
    for duration in (30.0, 300.0, 3000.0):
        with tempfile.TemporaryDirectory() as scratch:
            write_recording(replace(make_scenario("warehouse"), duration=duration), Path(scratch))
            found, true_map, _, seconds, peak = survey_recording(Path(scratch))
        rmse = 1000 * map_error(found, true_map).rmse
        print(f"| {duration:,.0f} s | {rmse:.1f} mm | {seconds:.0f} s | {peak / 1e6:.0f} MB |")


def main() -> None:
    if sys.argv[1:]:
        _print_recordings([Path(name) for name in sys.argv[1:]])
        return
    folders = [RECORDINGS / name for name in (*NAMES, "victoria_park")]
    _print_recordings([folder for folder in folders if folder.exists()])
    _print_scaling()  # While this process is small: a child's peak memory starts from its parent's.
    _print_scenarios()


if __name__ == "__main__":
    main()
