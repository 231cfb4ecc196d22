"""How soon the pose is found and recovered, and how often a wrong one is claimed.

python -m benchmarks.search [--starts 2000] [RECORDING...]

Each is a recording's folder, or the map in it to use, such as its grid.yaml.
"""

from __future__ import annotations

import argparse
import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks import starts
from benchmarks.recording import GRIDS, NAMES, RECORDINGS, Recording
from benchmarks.recoveries import Reading, Recovery, estimates, is_near, time_recovery
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map_file import load_map
from ekf_localizer.localization.localizer import Localizer
from ekf_localizer.localization.results import Estimate, State
from ekf_localizer.readings import Odometry
from ekf_localizer.simulation.catalogue import make_scenario

TRIALS = 20  # Later starts, and kidnappings, on each recording.
WATCH = 1.0  # s for which a pose that was found must stay right
LEAD_IN = 20.0  # s of driving before a kidnapping
LEAST_CARRY = 2.0  # m
LAST_START = 15.0  # s before the end
GRID_TRIALS, SOON = 50, 10.0  # starts on each grid, and s
ELSEWHERE = 60.0  # s on the grid of another site
LARGE_GRIDS = ("ipa_production_plant", "nav2_warehouse")
TRUTH_REACH = 0.15  # s
WRONG_STARTS = [Pose(yaw=math.pi), Pose(2, 0), Pose(0, 2), Pose(-2, 0), Pose(0, -2)]


class Restarts(Recording):
    """A recording that can be entered at any time."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._truth_point, self._truth = Pose(*self.truth.offset), self.truth_rows.copy()
        has_yaw = np.isfinite(self._truth[:, 3])
        self._truth[has_yaw, 3] = np.unwrap(self._truth[has_yaw, 3])
        self._readings = self.readings()
        self.first, self.last = self._readings[0].stamp, self._readings[-1].stamp

    def pose_at(self, stamp: float) -> Pose:
        stamps, *columns = self._truth.T
        return Pose(*(float(np.interp(stamp, stamps, column)) for column in columns))

    def between(self, start: float, end: float = math.inf, shift: float = 0.0) -> Iterator[Reading]:
        for reading in self._readings:
            if start <= reading.stamp < end:
                stamp = reading.stamp + shift
                is_odometry = isinstance(reading, Odometry)
                yield (
                    reading._replace(stamp=stamp) if is_odometry else replace(reading, stamp=stamp)
                )

    def start(self, stamp: float, guess: Pose | None = None, until: float = math.inf) -> Recovery:
        localizer = Localizer(self.map)
        if guess is not None:
            localizer.set_pose(guess)
        return self._time(estimates(localizer, self.between(stamp, until)), stamp, 0.0)

    def kidnap(self, stamp: float, to: float) -> Recovery | None:
        """Splice the readings from `to` on at `stamp`. None if that would carry nothing."""
        localizer = Localizer(self.map)
        lead_in = list(estimates(localizer, self.between(stamp - LEAD_IN, stamp)))
        carried = math.dist(self.pose_at(stamp)[:2], self.pose_at(to)[:2]) > LEAST_CARRY
        if not (carried and lead_in and localizer.state is State.TRACKING):
            return None
        return self._time(
            estimates(localizer, self.between(to, shift=stamp - to)), stamp, to - stamp
        )

    def _time(self, run: Iterator[Estimate], since: float, shift: float) -> Recovery:
        verdicts: dict[float, bool] = {}

        def judged() -> Iterator[Estimate]:
            """Where the truth is sparse, an estimate is as right as the next one that has any."""
            waiting, stamps = [], self._truth[:, 0]
            for estimate in run:
                waiting.append(estimate)
                stamp = estimate.stamp + shift
                if np.abs(stamps - stamp).min() < TRUTH_REACH:
                    is_right = is_near(
                        estimate.pose.compose(self._truth_point), self.pose_at(stamp)
                    )
                    verdicts.update((each.stamp, is_right) for each in waiting)
                    yield from waiting
                    waiting = []

        return time_recovery(judged(), lambda estimate: verdicts[estimate.stamp], since, WATCH)


def spread(seconds: Iterable[float]) -> str:
    ordered = sorted(seconds)
    return f"median {ordered[len(ordered) // 2]:.1f} s, worst {ordered[-1]:.1f} s"


def report_recording(folder: Path) -> None:
    recording = Restarts(folder)
    first, last = recording.first, recording.last - LAST_START
    later = [recording.start(stamp) for stamp in np.linspace(first, last, TRIALS).tolist()]
    wrong = [recording.start(first, recording.initial_pose.compose(by)) for by in WRONG_STARTS]
    splices = np.random.default_rng(0).uniform(first + LEAD_IN, last, (TRIALS, 2)).tolist()
    carried = [outcome for splice in splices if (outcome := recording.kidnap(*splice))]
    claims = sum(outcome.last_wrong > 0 for outcome in later + wrong)
    print(recording.name)
    print(f"  no initial pose: right after {later[0].right:.1f} s")
    print(f"  from {TRIALS} start times: {spread(one.right for one in later)}")
    print(f"  180° wrong: {wrong[0].right:.1f} s")
    print(f"  2 m wrong: {spread(one.right for one in wrong[1:])}")
    print(f"  tracking on a wrong pose in {claims} of these {len(later + wrong)} starts")
    print(f"  carried {len(carried)} times: right {spread(one.right for one in carried)}")
    print(f"    out of tracking {spread(one.left_tracking for one in carried)}", flush=True)


def run_start(start: starts.Start) -> Recovery:
    scenario, landmark_map = start
    run = estimates(Localizer(landmark_map), scenario.readings())

    def is_right(estimate: Estimate) -> bool:
        return is_near(estimate.pose, scenario.pose_at(estimate.stamp))

    return time_recovery(run, is_right, scenario.start_stamp, WATCH)


def report_seeded_starts(count: int) -> None:
    kinds = starts.UNAMBIGUOUS + starts.UNRESOLVABLE
    for offset, kind in enumerate(kinds):
        seeds = range(offset, count, len(kinds))
        outcomes = [run_start(kind(np.random.default_rng(seed))) for seed in seeds]
        found = [outcome.right for outcome in outcomes if outcome.right < math.inf]
        wrong = sum(outcome.last_wrong > 0 for outcome in outcomes)
        times = f" ({spread(found)})" if found else ""
        print(
            f"{kind.__name__}: {len(seeds)} starts, {len(found)} right{times}, {wrong} wrong",
            flush=True,
        )


def report_lattice_alarms() -> None:
    alarms = 0
    for seed in range(TRIALS // 4):
        scenario = make_scenario("lattice", seed)
        localizer = Localizer(scenario.landmark_map)
        localizer.set_pose(scenario.initial_pose)
        states = [estimate.state for estimate in estimates(localizer, scenario.readings())]
        alarms += sum(before is State.TRACKING is not after for before, after in pairwise(states))
    print(f"lattice, pose given: left tracking {alarms} times in {TRIALS // 4} runs")


def report_grid(name: str) -> None:
    """Start at many times on the recording's own grid, and drive the start on every other's."""
    recording = Restarts(RECORDINGS / name / "grid.yaml")
    stamps = np.linspace(recording.first, recording.last - LAST_START, GRID_TRIALS).tolist()
    later = [recording.start(stamp, until=stamp + LAST_START) for stamp in stamps]
    soon, wrong = sum(one.right < SOON for one in later), sum(one.last_wrong > 0 for one in later)
    print(f"{recording.name}\n  no initial pose: right after {later[0].right:.1f} s")
    print(f"  {GRID_TRIALS} starts: {soon} right within {SOON:g} s, {wrong} wrong")
    print(f"    {spread(one.right for one in later)}")
    for other in GRIDS:
        if other[:3] != name[:3]:  # The two of the AGV are of one hall.
            localizer = Localizer(load_map(RECORDINGS / other / "grid.yaml"))
            readings = recording.between(recording.first, recording.first + ELSEWHERE)
            claim = next(estimates(localizer, readings), None)
            print(f"  on the grid of {other}: {'a pose' if claim else 'none'} claimed", flush=True)


def report_cost(name: str, tried: Iterable[starts.Start]) -> None:
    totals, longest, wrong = [], 0.0, 0
    for scenario, landmark_map in tried:
        localizer, costs = Localizer(landmark_map), []
        for reading in scenario.readings():
            began = time.process_time()
            found = list(estimates(localizer, [reading]))
            costs.append(time.process_time() - began)
            if found:
                wrong += not is_near(found[0].pose, scenario.pose_at(found[0].stamp))
                break
        totals.append(sum(costs) if found else math.inf)
        longest = max(longest, *costs)
    print(f"{name}: CPU to a fix {spread(totals)}; longest call {longest * 1e3:.0f} ms")
    print(
        f"  {len(totals)} starts, {totals.count(math.inf)} with no fix, {wrong} wrong", flush=True
    )


def report_large_maps() -> None:
    randoms = [np.random.default_rng(seed) for seed in range(TRIALS // 2)]
    for count in 12_000, 100_000:
        report_cost(f"{count:,} landmarks", (starts.large_site(each, count) for each in randoms))
    for name in LARGE_GRIDS:
        for path in (RECORDINGS.parent / "grids" / name).glob("*.yaml"):
            known = load_map(path)
            report_cost(name, (starts.anywhere_in(known, each) for each in 3 * randoms))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--starts", type=int, default=2000)
    parser.add_argument("recordings", type=Path, nargs="*")
    arguments = parser.parse_args()
    for path in arguments.recordings or filter(Path.exists, (RECORDINGS / name for name in NAMES)):
        report_recording(path)
    for name in GRIDS if RECORDINGS.exists() and not arguments.recordings else ():
        report_grid(name)
    report_large_maps()
    report_lattice_alarms()
    report_seeded_starts(arguments.starts)


if __name__ == "__main__":
    main()
