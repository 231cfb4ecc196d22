"""`ekf-localizer simulate`."""

from __future__ import annotations

import argparse
import shlex
from pathlib import Path

from ekf_localizer.bags.recording import BAG, MAP, TRUTH, write_recording
from ekf_localizer.simulation.catalogue import DEFAULT_SCENARIO, SCENARIOS, make_scenario


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output",
        type=Path,
        required=True,
        metavar="DIR",
        help="the folder for the bag, the map and the truth; nothing in it is overwritten",
    )
    parser.add_argument(
        "--scenario",
        default=DEFAULT_SCENARIO,
        metavar="NAME",
        help=f"one of {', '.join(SCENARIOS)}; by default {DEFAULT_SCENARIO}",
    )
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="sets the layout and the noise"
    )


def run(arguments: argparse.Namespace) -> int:
    scenario, folder = make_scenario(arguments.scenario, arguments.seed), arguments.output
    write_recording(scenario, folder)
    replay = [
        *("ekf-localizer", "replay", folder / BAG, "--map", folder / MAP),
        *("--truth", folder / TRUTH, "--output", folder / "replay"),
        *("--initial-pose", *(f"{value:.3f}" for value in scenario.initial_pose)),
        *("-p", f"wheelbase:={scenario.wheelbase}"),
    ]
    counts = {"landmark": len(scenario.landmark_map), "wall": len(scenario.mapped_walls)}
    mapped = " and ".join(f"{n} {kind}{'s' * (n > 1)}" for kind, n in counts.items() if n)
    print(
        f"Wrote {scenario.duration:g} s among {mapped} to {folder}.",
        f"To localize in it:\n  {shlex.join(map(str, replay))}",
    )
    return 0
