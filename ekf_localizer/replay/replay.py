"""The node's pipeline over the messages of a bag."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial

from ekf_localizer.bags.topics import Role
from ekf_localizer.messages.fields import Message
from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.replay.run import Recorder, Run
from ekf_localizer.replay.trajectory import Truth


def replay(
    messages: Iterable[tuple[str, Message]],
    roles: Mapping[str, Role],
    pipeline: Pipeline,
    truth: Truth | None = None,
) -> Run:
    """Feed each topic's messages to the pipeline. The truth is only attached to the result."""
    recorder = Recorder(pipeline.localizer.landmark_map)
    handlers: dict[Role, Callable[[Message], object]] = {
        Role.ODOMETRY: partial(_on_odometry, pipeline, recorder),
        Role.SCAN: pipeline.on_scan,
        Role.OBSERVATIONS: pipeline.on_observations,
        # Not the pipeline's own `on_tf`: that also follows odom → base, which no file needs.
        Role.TF: partial(pipeline.intake.on_tf, static=False),
        Role.STATIC_TF: partial(pipeline.intake.on_tf, static=True),
        Role.INITIAL_POSE: pipeline.on_initial_pose,
    }
    handler_of_topic = {topic: handlers[role] for topic, role in roles.items()}
    for topic, message in messages:
        handler_of_topic[topic](message)
        for result in pipeline.take_results():
            recorder.add_scan(result)
            if recorder.wants_learnt:
                recorder.add_learnt(pipeline.localizer.learnt())
    return recorder.finish(truth)


def _on_odometry(pipeline: Pipeline, recorder: Recorder, message: Message) -> None:
    localizer = pipeline.localizer
    estimate = pipeline.on_odometry(message)
    if pipeline.localizer is not localizer:
        recorder.restart()
    if odometry := pipeline.intake.odometry.newest:
        recorder.add_odometry(odometry, pipeline.localizer.state, estimate)
