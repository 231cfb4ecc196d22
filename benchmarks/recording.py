"""A recording: a folder with bag/, a map, truth.csv and recording.yaml, as `simulate` writes it.

Its map is map.yaml, or else grid.yaml. To choose, name that file in place of the folder.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import yaml

from ekf_localizer.bags.bag import open_bag, read_readings
from ekf_localizer.bags.topics import TopicChoice, choose_topics
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.landmarks.map_file import load_map
from ekf_localizer.messages.intake import Intake, Reading
from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.parameters.definitions import InitialPose, Parameters
from ekf_localizer.replay.evaluation import Accuracy, compare, read_truth_file, score
from ekf_localizer.replay.replay import replay
from ekf_localizer.replay.run import Run, Truth

RECORDINGS = Path(__file__).resolve().parents[2] / "shared" / "recordings"
NAMES = (
    "woods",
    "mrclam4_robot3",
    "mrclam6_robot3",
    "car_park",
    "agv_hall",
    "gazebo_poles",
    "warehouse_reflectors",
)
GRIDS = ("agv_hall", "agv_floor", "intel_lab", "freiburg_079")
"""The recordings that have a grid.yaml."""
SETTLING = 2.0  # s that are not scored


class Recording:
    def __init__(self, path: Path) -> None:
        self.folder = folder = path.parent if path.is_file() else path
        usual = folder / ("map.yaml" if (folder / "map.yaml").exists() else "grid.yaml")
        self.map_file = path if path.is_file() else usual
        self.name = folder.name + (", grid" if self.map_file.name == "grid.yaml" else "")
        facts = yaml.safe_load((folder / "recording.yaml").read_text())
        self.initial_pose = Pose(*facts["initial_pose"])
        self.parameters = Parameters(
            set_initial_pose=True,
            initial_pose=InitialPose(*self.initial_pose),
            wheelbase=facts.get("wheelbase", 0.0),
        )
        self.truth_rows = rows = read_truth_file(folder / "truth.csv")
        rows = rows[rows[:, 0] >= rows[0, 0] + SETTLING]
        offset, std = facts.get("truth_point", (0.0, 0.0)), facts.get("truth_std", 0.0)
        self.truth = Truth(rows[:, 0], rows[:, 1:], offset, std)

    @cached_property
    def map(self) -> LandmarkMap:
        return load_map(self.map_file)

    @property
    def has_map(self) -> bool:
        """One that is there to be surveyed has an empty list of landmarks."""
        document = yaml.safe_load(self.map_file.read_text())
        return any(map(document.get, ("landmarks", "walls", "image")))

    def readings(self) -> list[Reading]:
        with open_bag(self.folder / "bag") as bag:
            roles = choose_topics(bag.topics, TopicChoice(), "scan", bag.notes)
            return list(read_readings(bag, roles, Intake(Parameters())))

    def drive(self, parameters: Parameters) -> tuple[Run, Pipeline]:
        pipeline = Pipeline(self.map, parameters)
        return replace(replay_of(self.folder, pipeline), truth=self.truth), pipeline

    def score(self, run: Run) -> Accuracy:
        return score(compare(replace(run, truth=self.truth)))


def replay_of(folder: Path, pipeline: Pipeline) -> Run:
    with open_bag(folder / "bag") as bag:
        roles = choose_topics(bag.topics, TopicChoice(), "scan", bag.notes)
        return replay(bag.messages(roles), roles, pipeline)
