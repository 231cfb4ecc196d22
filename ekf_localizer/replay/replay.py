"""The node's pipeline over the messages of a bag, or of a simulated drive."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from ekf_localizer.bags.topics import Role
from ekf_localizer.localization.results import Estimate, State
from ekf_localizer.messages.fields import Message
from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.readings import Odometry
from ekf_localizer.replay.run import Recorder, Run, Truth
from ekf_localizer.simulation.messages import MessageMaker

if TYPE_CHECKING:  # The simulator is slow to load, and a bag needs none of it.
    from ekf_localizer.simulation.scenario import Scenario

ROLES = {"tf_static": Role.STATIC_TF, "tf": Role.TF, "odom": Role.ODOMETRY, "scan": Role.SCAN}
STAMP_DIGITS = 6


def replay(
    messages: Iterable[tuple[str, Message]],
    roles: Mapping[str, Role],
    pipeline: Pipeline,
    truth: Truth | None = None,
) -> Run:
    """Feed each topic's messages to the pipeline. The truth is only attached to the result."""
    recorder, intake = Recorder(pipeline.landmark_map), pipeline.intake
    handlers: dict[Role, Callable[[Message], Any]] = {
        Role.ODOMETRY: pipeline.on_odometry,
        Role.SCAN: pipeline.on_scan,
        Role.OBSERVATIONS: pipeline.on_observations,
        Role.IMU: pipeline.on_imu,
        Role.TF: pipeline.on_tf,
        Role.STATIC_TF: partial(pipeline.on_tf, static=True),
        Role.INITIAL_POSE: pipeline.on_initial_pose,
        Role.MAP: partial(_on_grid, pipeline, recorder),
    }
    handler_of_topic = {topic: handlers[role] for topic, role in roles.items()}
    for topic, message in messages:
        localizer, before = pipeline.localizer, intake.odometry.newest
        estimate = handler_of_topic[topic](message)
        if (odometry := intake.odometry.newest) is not before:
            if pipeline.localizer is not localizer:
                recorder.restart()
            if odometry:
                recorder.add_odometry(odometry, pipeline.localizer.state, estimate)
        for result in pipeline.localizer.take_results():
            recorder.add_scan(result)
            if recorder.wants_learnt:
                recorder.add_learnt(pipeline.localizer.learnt())
    return recorder.finish(truth)


def _on_grid(pipeline: Pipeline, recorder: Recorder, message: Message) -> None:
    if landmark_map := pipeline.map_in(message):
        pipeline.change_map(landmark_map)
        recorder.change_grid(landmark_map)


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
        sweeps=record.sweeps,
        fixes=record.fixes,
    )
