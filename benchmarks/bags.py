"""A recording's bag, read as the commands read it by default."""

from __future__ import annotations

from pathlib import Path

from ekf_localizer.bags.bag import open_bag, read_readings
from ekf_localizer.bags.topics import TopicChoice, choose_topics
from ekf_localizer.messages.intake import Intake, Reading
from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.replay.replay import replay
from ekf_localizer.replay.run import Run


def readings_of(folder: Path) -> list[Reading]:
    with open_bag(folder / "bag") as bag:
        roles = choose_topics(bag.topics, TopicChoice(), "scan", bag.notes)
        return list(read_readings(bag, roles, Intake(Parameters())))


def replay_of(folder: Path, pipeline: Pipeline) -> Run:
    with open_bag(folder / "bag") as bag:
        roles = choose_topics(bag.topics, TopicChoice(), "scan", bag.notes)
        return replay(bag.messages(roles), roles, pipeline)
