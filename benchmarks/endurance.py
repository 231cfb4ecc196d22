"""A long drive through `Localizer`: memory, accuracy and the covariance, as the hours pass.

python -m benchmarks.endurance [SCENARIO [HOURS]]
"""

from __future__ import annotations

import resource
import sys
from dataclasses import replace

import numpy as np

from ekf_localizer.localization.localizer import Localizer
from ekf_localizer.localization.results import Estimate, State
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import Odometry
from ekf_localizer.simulation.catalogue import make_scenario
from ekf_localizer.simulation.scenario import Scenario

REPORTS = 8
SAMPLE_PERIOD = 0.97  # s; out of step with the scans


def show(scenario: Scenario, estimates: list[Estimate]) -> None:
    stamps, poses, covariances = map(np.array, zip(*(each[:3] for each in estimates), strict=True))
    errors = (poses - scenario.truth(stamps))[:, :2]
    tracking = np.mean([each.state is State.TRACKING for each in estimates])
    print(
        f"| {(stamps[-1] - scenario.start_stamp) / 3600:.1f} h",
        f"{1000 * np.sqrt(np.mean(np.sum(errors**2, axis=1))):.2f} mm",
        f"{tracking:.2%}",
        f"{np.linalg.eigvalsh(covariances).min():.1e}",
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB |",
        sep=" | ",
        flush=True,
    )


def main(name: str = "cheap_lidar", length: str = "24") -> None:
    hours = float(length)
    scenario = replace(make_scenario(name), duration=3600 * hours + 1)
    localizer = Localizer(scenario.landmark_map, Parameters(wheelbase=scenario.wheelbase))
    localizer.set_pose(scenario.initial_pose)
    print("| Until | RMSE | Tracking | Least eigenvalue | Peak memory |\n|" + " --- |" * 5)
    sample_at, report_at = scenario.start_stamp, scenario.start_stamp + 3600 * hours / REPORTS
    samples = []
    for reading in scenario.readings():
        if not isinstance(reading, Odometry):
            localizer.add_scan(reading)
            localizer.take_results()
        elif (estimate := localizer.add_odometry(reading)) and reading.stamp >= sample_at:
            samples.append(estimate)
            sample_at += SAMPLE_PERIOD
            if reading.stamp >= report_at:
                show(scenario, samples)
                samples, report_at = [], report_at + 3600 * hours / REPORTS


if __name__ == "__main__":
    main(*sys.argv[1:])
