"""A simulated drive as a `Run`, with no bag in between."""

from __future__ import annotations

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from ekf_localizer.bags.topics import Role
from ekf_localizer.localization.results import Estimate, State
from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.readings import Odometry
from ekf_localizer.replay.replay import replay
from ekf_localizer.replay.run import Recorder, Run
from ekf_localizer.replay.trajectory import Truth
from ekf_localizer.simulation.messages import MessageMaker
from ekf_localizer.simulation.scenario import Scenario

ROLES = {"tf_static": Role.STATIC_TF, "tf": Role.TF, "odom": Role.ODOMETRY, "scan": Role.SCAN}
STAMP_DIGITS = 6


def replay_scenario(scenario: Scenario, pipeline: Pipeline) -> Run:
    """Return the run in this process. It has the residuals, which no topic carries."""
    maker = MessageMaker(lambda _: SimpleNamespace, np.float32)
    messages = ((topic, message) for _, topic, message in maker.stream(scenario))
    stamps = scenario.start_stamp + np.arange(0, scenario.duration, 1 / scenario.odometer.rate)
    return replay(messages, ROLES, pipeline, Truth(stamps, scenario.truth(stamps)))


def with_poses(record: Run, scenario: Scenario, estimates: list[Estimate]) -> Run:
    """Return the run with these poses in place of its own."""
    by_stamp = {round(estimate.stamp, STAMP_DIGITS): estimate for estimate in estimates}
    recorder = Recorder(scenario.landmark_map)
    state = State.SEARCHING
    for reading in scenario.readings():
        if isinstance(reading, Odometry):
            estimate = by_stamp.get(round(reading.stamp, STAMP_DIGITS))
            state = estimate.state if estimate else state
            recorder.add_odometry(reading, state, estimate)
    live = recorder.finish(record.truth)
    return replace(
        live,
        scans=record.scans,
        residuals=record.residuals,
        unmatched=record.unmatched,
        learnt=record.learnt,
    )
