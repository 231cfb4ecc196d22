"""The CPU time of each command and of `Localizer`, small and large, each beside its floor.

python -m benchmarks.speed [RECORDING_FOLDER...]
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.recording import GRIDS, NAMES, RECORDINGS, Recording
from ekf_localizer.bags.recording import write_recording
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import Landmark, LandmarkMap
from ekf_localizer.localization.localizer import Localizer
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import Odometry, Reading
from ekf_localizer.simulation.catalogue import make_scenario

SEED = 811  # Used nowhere else, so that nothing is tuned to it.
DURATIONS = (30.0, 300.0)  # s
LOG_LINES = (500, 50_000)
MAP_SIZES = (100, 100_000)
TIMED = ("agv_hall/grid.yaml", "agv_floor/grid.yaml", "agv_hall", "warehouse_reflectors")
REPEATS = 3

COMMAND = [str(Path(sys.executable).with_name("ekf-localizer"))]
READ_BAG = """
import sys, pathlib, scipy.spatial, rosbags.highlevel
with rosbags.highlevel.AnyReader([pathlib.Path(sys.argv[1])]) as bag:
    for connection, _, data in bag.messages():
        bag.deserialize(data, connection.msgtype)
"""
READ_LOG = (
    "import sys, scipy.linalg, matplotlib.figure; [line.split() for line in open(sys.argv[1])]"
)


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def cost(*words: object) -> Cost:
    """Return the least CPU time of a few runs of a whole process, and its peak memory."""
    costs = []
    for _ in range(REPEATS):
        arguments = list(map(str, words))
        process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if os.waitstatus_to_exitcode(status) not in (0, 1):
            sys.exit(f"This failed: {' '.join(arguments)}")
        costs.append(Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
    return min(costs)


def show(name: str, size: str, measured: Cost, floor: Cost) -> None:
    seconds, megabytes = measured
    ratio = f"{floor.seconds:.2f} s | {seconds / floor.seconds:.1f}"
    print(f"| {name} | {size} | {seconds:.2f} s | {ratio} | {megabytes:.0f} MB |", flush=True)


def time_replay(recording: Recording, size: str, scratch: Path) -> Cost:
    """Show a replay from the known start, and return the floor."""
    bag = recording.folder / "bag"
    floor = cost(sys.executable, "-c", READ_BAG, bag)
    inputs = bag, "--map", recording.map_file, "--initial-pose", *recording.initial_pose
    measured = cost(*COMMAND, "replay", *inputs, "--no-report", "--output", scratch / "replay")
    show("`replay --no-report`", size, measured, floor)
    return floor


def time_bag_commands(duration: float, scratch: Path) -> None:
    folder, size = scratch / f"drive{duration:.0f}", f"`yard`, {duration:.0f} s"
    write_recording(replace(make_scenario("yard", SEED), duration=duration), folder)
    floor = time_replay(Recording(folder), size, scratch)
    bag, known = folder / "bag", ("--map", folder / "map.yaml")
    for name, *arguments in (
        ("replay", *known, "--output", scratch / "report"),
        ("calibrate", *known, "--output", scratch / "params.yaml"),
        ("check", *known),
        ("survey", "--force", "--output", scratch / "map.yaml"),
    ):
        show(f"`{name}`", size, cost(*COMMAND, name, bag, *arguments), floor)


def time_track(lines: int, scratch: Path) -> None:
    log, times = scratch / "log.txt", np.arange(lines) / 20
    places = 30 * np.exp(1j * times / 6) + np.random.default_rng(SEED).normal(0, 0.15, lines)
    log.write_text(
        "".join(
            f"L\t{z.real}\t{z.imag}\t{t * 1e6:.0f}\n" for t, z in zip(times, places, strict=True)
        )
    )
    measured = cost(*COMMAND, "track", log, "--output", scratch / "track.csv")
    show("`track`", f"{lines:,} lines", measured, cost(sys.executable, "-c", READ_LOG, log))


def show_localizer(
    name: str, known: LandmarkMap, parameters: Parameters, start: Pose, readings: list[Reading]
) -> None:
    """Show all time by the number of scans, the median odometry reading, and the median scan.

    A scan may wait for its odometry, so its time is that of whichever call applies it.
    """
    least, applies = np.full(len(readings), np.inf), np.zeros(len(readings), bool)
    is_odometry = np.array([isinstance(reading, Odometry) for reading in readings])
    for _ in range(REPEATS):
        localizer = Localizer(known, parameters)
        localizer.set_pose(start)
        for index, reading in enumerate(readings):
            before = time.perf_counter()
            localizer.add(reading)
            least[index] = min(least[index], time.perf_counter() - before)
            applies[index] = bool(localizer.take_results())
    in_all, odometry = least.sum() / applies.sum(), np.median(least[is_odometry & ~applies])
    scan = np.median(least[applies]) + least[~is_odometry & ~applies].sum() / applies.sum()
    print(f"| {name} | {scan * 1e6:.0f} µs | {odometry * 1e6:.0f} µs | {in_all * 1e6:.0f} µs |")


def time_localizer() -> None:
    print("\n| `Localizer` | A scan | An odometry reading | All, for each scan |\n|" + " --- |" * 4)
    for path in filter(Path.exists, [RECORDINGS / name for name in TIMED]):
        recording = Recording(path)
        given = recording.map, recording.parameters, recording.initial_pose
        show_localizer(f"`{path.relative_to(RECORDINGS)}`", *given, recording.readings())
    for name, count in [("hall", 0), *(("yard", count) for count in MAP_SIZES)]:
        scenario = make_scenario(name, SEED)
        near = scenario.landmark_map
        far = (
            np.random.default_rng(SEED).uniform(100, 2000, (max(count - len(near), 0), 2)).tolist()
        )
        added = (Landmark(1000 + index, x, y, 0.12) for index, (x, y) in enumerate(far))
        known = LandmarkMap([*near.landmarks, *added], walls=near.walls)
        given = known, Parameters(), scenario.initial_pose, list(scenario.readings())
        show_localizer(f"`{name}`, {count:,} landmarks", *given)


def main(recordings: list[Path]) -> None:
    print("| Command | Input | CPU | Floor | Ratio | Memory |\n|" + " --- |" * 6)
    bare = cost(sys.executable, "-c", "import scipy.spatial, rosbags.highlevel")
    show("Start-up", "`replay --help`", cost(*COMMAND, "replay", "--help"), bare)
    with tempfile.TemporaryDirectory() as name:
        for duration in DURATIONS:
            time_bag_commands(duration, Path(name))
        for lines in LOG_LINES:
            time_track(lines, Path(name))
        for recording in map(Recording, filter(Path.exists, recordings)):
            time_replay(recording, recording.name, Path(name))
    time_localizer()


if __name__ == "__main__":
    usual = [*NAMES, *(f"{name}/grid.yaml" for name in GRIDS)]
    main([Path(name) for name in sys.argv[1:]] or [RECORDINGS / name for name in usual])
