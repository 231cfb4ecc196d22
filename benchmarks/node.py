"""The node's CPU and delays over DDS, beside an empty node's: python -m benchmarks.node"""

from __future__ import annotations

import argparse
import os
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.executors import Executor
from rclpy.node import Node
from rclpy.serialization import serialize_message
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import PointCloud2

from ekf_localizer.cli.nodes import node_process
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map_file import format_map
from ekf_localizer.messages.fields import stamp_of
from ekf_localizer.ros.launching import stay_on_loopback
from ekf_localizer.ros.runtime import best_effort, latched, reliable, ros_executor
from ekf_localizer.ros.simulator import MESSAGES, SimulatedRobot
from ekf_localizer.simulation import layout
from ekf_localizer.simulation.catalogue import YARD, make_scenario
from ekf_localizer.simulation.messages import Sent
from ekf_localizer.simulation.scenario import Scenario
from ekf_localizer.simulation.site import Site

NODES = {"empty": "benchmarks.node_empty", "localizer": "ekf_localizer.cli.nodes"}
SEED = 41
WARM_UP = 3.0  # s that are not measured
LONGEST_START = 60.0  # s
DRIVER_DELAY = 0.007  # s, so that scans and odometry do not arrive at the same instant


class Case(NamedTuple):
    title: str
    scenario: Scenario
    clock_rate: float = 50.0
    unrelated_tf_rate: float = 0.0


class Timed(NamedTuple):
    sent: Sent
    """With its message serialized, so that sending takes little from the node's machine."""
    stamp: float


def cases() -> dict[str, Case]:
    yard = replace(make_scenario("yard", SEED), duration=23.0)
    yard = yard.with_lidar(beams=1080, delay=DRIVER_DELAY)
    places = layout.scatter(YARD, yard.route, 72, 1.2, np.random.default_rng(SEED))
    site = Site(layout.numbered(layout.poles(places, 0.04, True)), walls=YARD.walls())
    heavy = replace(yard, site=site, odometer=replace(yard.odometer, rate=200.0))
    heavy = heavy.with_lidar(beams=5000, rate=50.0, range_max=30.0)
    flood = replace(heavy.with_lidar(rate=480.0), duration=9.0)
    hall = replace(make_scenario("hall", SEED), duration=yard.duration)
    hall = hall.with_lidar(beams=1080, delay=DRIVER_DELAY)
    return {
        "usual": Case("Posts: 50 Hz odometry, TF and clock; 1,080 beams at 10 Hz", yard),
        "walls": Case("The same on walls", hall),
        "chatter": Case("Posts, with a 1 kHz clock and 200 Hz of other TF", yard, 1000.0, 200.0),
        "heavy": Case("200 Hz odometry; 5,000 beams at 50 Hz; 60 landmarks in view", heavy),
        "overload": Case("The same, with scans at 480 Hz", flood),
    }


def _traffic(case: Case) -> Iterator[Sent]:
    scenario = case.scenario
    yield from MESSAGES.stream(scenario)

    def ticks(rate: float) -> list[float]:
        return [scenario.start_stamp + n / rate for n in range(int(scenario.duration * rate))]

    for stamp in ticks(case.clock_rate):
        clock = Clock()
        clock.clock.sec, clock.clock.nanosec = divmod(round(stamp * 1e9), 10**9)
        yield Sent(stamp, "clock", clock)
    for stamp in ticks(case.unrelated_tf_rate):
        wheels = [("base_link", f"wheel_{number}", Pose()) for number in range(4)]
        yield Sent(stamp, "tf", MESSAGES.transforms(stamp, wheels))


def prepare(case: Case) -> list[Timed]:
    timed = (
        Timed(
            sent._replace(message=serialize_message(sent.message)),
            stamp_of(sent.message) if sent.topic in ("odom", "scan") else 0.0,
        )
        for sent in _traffic(case)
    )
    return sorted(timed, key=lambda each: each.sent.arrival)


class Stopwatch:
    """From each message of one input to the output that has its stamp."""

    def __init__(self) -> None:
        self.sent_at: dict[float, float] = {}
        self.delays: list[float] = []

    def on_answer(self, message: Any) -> None:
        if (start := self.sent_at.get(stamp_of(message))) is not None:
            self.delays.append(time.perf_counter() - start)

    def median(self) -> float:
        return float(np.median(self.delays))

    def __str__(self) -> str:
        first, _, last = (1e3 * np.median(third) for third in np.array_split(self.delays, 3))
        return (
            f"{1e3 * self.median():6.2f} ms (first third {first:.2f}, last {last:.2f}), "
            f"{100 * len(self.delays) / len(self.sent_at):.1f} % answered"
        )


class Measurement(NamedTuple):
    cpu: float
    """As a share of one core."""
    scans: Stopwatch
    odometry: Stopwatch
    log: str


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def measure(executor: Executor, module: str, case: Case, traffic: list[Timed]) -> Measurement:
    node, watches = Node("benchmark"), {"scan": Stopwatch(), "odom": Stopwatch()}
    node.create_subscription(
        PointCloud2, "landmarks/detected", watches["scan"].on_answer, reliable(100)
    )
    node.create_subscription(
        PoseWithCovarianceStamped, "pose", watches["odom"].on_answer, latched(100)
    )
    robot = SimulatedRobot(node, executor)
    clock = node.create_publisher(Clock, "clock", best_effort(1))
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("wb") as log:
        Path(folder, "map.yaml").write_text(format_map(case.scenario.landmark_map))
        arguments = ["-p", f"map_file:={folder}/map.yaml", "-p", "use_sim_time:=true"]
        arguments += ["-p", f"wheelbase:={case.scenario.wheelbase}"]
        with node_process(arguments, log, module) as process:
            if not robot.wait_until(robot.is_heard, LONGEST_START):
                raise SystemExit(f"{module} did not start:\n{Path(log.name).read_text()}")
            robot.publishers["clock"] = clock
            cpu = _drive(robot, traffic, watches, process.pid)
        executor.remove_node(node)
        executor.spin_once(timeout_sec=0)
        node.destroy_node()
        return Measurement(cpu, watches["scan"], watches["odom"], Path(log.name).read_text())


def _drive(
    robot: SimulatedRobot, traffic: list[Timed], watches: dict[str, Stopwatch], pid: int
) -> float:
    """Send it all in real time. Return the share of a core that the process took."""
    warm = traffic[0].sent.arrival + WARM_UP
    start = None
    for sent, timed in zip(robot.pace(each.sent for each in traffic), traffic, strict=True):
        if sent.arrival >= warm:
            start = start or (time.monotonic(), cpu_seconds(pid))
            if timed.stamp:
                watches[sent.topic].sent_at[timed.stamp] = time.perf_counter()
        robot.send(sent)
    assert start is not None
    share = (cpu_seconds(pid) - start[1]) / (time.monotonic() - start[0])
    robot.wait_until(lambda: False, 0.5)
    return share


def report(executor: Executor, case: Case) -> None:
    print(case.title)
    traffic = prepare(case)
    results = {name: measure(executor, module, case, traffic) for name, module in NODES.items()}
    for name, result in results.items():
        print(f"  {name:9} CPU {100 * result.cpu:5.1f} % of a core")
        print(f"    scan to detected {result.scans}\n    odometry to pose {result.odometry}")
    floor, ours = results.values()
    says_so = ours.log.count("the oldest are dropped")
    print(
        f"  ratio     CPU {ours.cpu / floor.cpu:.2f}, "
        f"scan to detected {ours.scans.median() / floor.scans.median():.2f}"
        f"{'; the log tells of dropped scans' if says_so else ''}"
    )


def main() -> None:
    known = cases()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(known)}")
    chosen = parser.parse_args().cases or known
    stay_on_loopback()
    with ros_executor([]) as executor:
        for name in chosen:
            report(executor, known[name])


if __name__ == "__main__":
    main()
