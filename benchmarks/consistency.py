"""Whether the covariance is honest: mean NEES and NIS over seeded simulations.

python -m benchmarks.consistency [RUNS]
"""

from __future__ import annotations

import sys
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.stats import chi2

from ekf_localizer.geometry import wrap
from ekf_localizer.localization.localizer import Localizer
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import UNMATCHED
from ekf_localizer.simulation.catalogue import make_scenario
from ekf_localizer.simulation.scenario import Scenario

KINDS = ("yard", "warehouse", "cone_track", "tape_aisle", "cheap_lidar", "crowd", "parked")
SETTLING = 2.0  # s that are not scored
WHEELBASE_RUNS = 10


class Outcome(NamedTuple):
    position_rmse: float
    yaw_rmse: float
    nees: float
    """Of x, y and yaw; 3 is right."""
    nis: float
    """For each match; 2 is right."""


def simulate(scenario: Scenario, parameters: Parameters | None = None) -> Outcome:
    """Track a scenario from its true start. By default the wheelbase is all that is given."""
    parameters = parameters or Parameters(wheelbase=scenario.wheelbase)
    localizer = Localizer(scenario.landmark_map, parameters)
    localizer.set_pose(scenario.initial_pose)
    estimates, nis, matches = [], 0.0, 0
    for reading in scenario.readings():
        if estimate := localizer.add(reading):
            estimates.append(estimate)
        for result in localizer.take_results():
            nis += result.nis
            matches += np.count_nonzero(result.landmarks != UNMATCHED)
    scored = [each[:3] for each in estimates if each.stamp >= scenario.start_stamp + SETTLING]
    stamps, poses, covariances = map(np.array, zip(*scored, strict=True))
    errors = poses - scenario.truth(stamps)
    errors[:, 2] = wrap(errors[:, 2])
    nees = np.einsum("ni,nij,nj->n", errors, np.linalg.inv(covariances), errors)
    x, y, yaw = np.mean(errors**2, axis=0)
    return Outcome((x + y) ** 0.5, yaw**0.5, nees.mean(), nis / matches)


def band(degrees: int, runs: int) -> str:
    low, high = chi2.ppf([0.025, 0.975], degrees * runs) / runs
    return f"{low:.2f} to {high:.2f}"


def row(name: str, outcomes: list[Outcome]) -> str:
    position, yaw, nees, nis = np.mean(outcomes, axis=0)
    figures = f"{1000 * position:.2f} mm, {np.degrees(yaw):.3f}° | {nees:.2f} | {nis:.2f}"
    return f"| {name} | {len(outcomes)} | {figures} |"


def main(runs: int) -> None:
    print("| Scenario | Runs | RMSE | NEES | NIS |\n| --- | --- | --- | --- | --- |")
    everything = []
    for first, kind in enumerate(KINDS):
        outcomes = [simulate(make_scenario(kind, seed)) for seed in range(first, runs, len(KINDS))]
        everything += outcomes
        print(row(f"`{kind}`", outcomes), flush=True)
    print(row("All", everything))
    print(f"| 95 % band | {runs} | | {band(3, runs)} | {band(2, runs)} |")

    cars = [make_scenario("yard", seed) for seed in range(WHEELBASE_RUNS)]
    blinded = [replace(car, blind=(10.0, 15.0)) for car in cars]
    for name, scenarios in (("`yard`", cars), ("`yard`, 5 s blind", blinded)):
        print(row(f"{name}, with `wheelbase`", [simulate(car) for car in scenarios]))
        print(
            row(f"{name}, without", [simulate(car, Parameters()) for car in scenarios]), flush=True
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 50)
