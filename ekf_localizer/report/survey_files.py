"""The files of a survey: the map, its picture and the path."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ekf_localizer.errors import InputError
from ekf_localizer.files.safe import claim, staged_together
from ekf_localizer.geometry import wrap
from ekf_localizer.landmarks.map_file import format_map
from ekf_localizer.localization.results import State
from ekf_localizer.replay.trajectory import STATES, Trajectory, write_poses_csv
from ekf_localizer.report.survey_plot import plot_survey
from ekf_localizer.survey.result import Survey


class SurveyFiles(NamedTuple):
    map: Path
    picture: Path
    poses: Path | None
    overwrite: bool

    @classmethod
    def claim(cls, map_path: Path, poses: Path | None, overwrite: bool) -> SurveyFiles:
        """Refuse unusable paths now, rather than after the work."""
        claim([map_path], overwrite)  # First, as a folder such as `.` takes no suffix.
        files = cls(map_path, map_path.with_suffix(".png"), poses, overwrite)
        if len(set(map(os.path.realpath, files.paths))) < len(files.paths):
            raise InputError(
                f"The map, its picture {files.picture} and the poses need different names. "
                "End --output in .yaml and --poses in .csv."
            )
        claim(files.paths, overwrite)
        return files

    @property
    def paths(self) -> list[Path]:
        return [self.map, self.picture, *filter(None, [self.poses])]

    def write(self, survey: Survey) -> None:
        with staged_together(self.paths, self.overwrite) as drafts:
            drafts[0].write_text(format_map(survey.landmark_map), encoding="utf-8")
            plot_survey(drafts[1], survey)
            if self.poses:
                write_poses_csv(drafts[2], _trajectory(survey))


def _trajectory(survey: Survey) -> Trajectory:
    poses = np.column_stack([survey.poses[:, :2], wrap(survey.poses[:, 2])])
    tracking, dead_reckoning = STATES.index(State.TRACKING), STATES.index(State.DEAD_RECKONING)
    states = np.where(survey.confirmed, tracking, dead_reckoning)
    return Trajectory(survey.times, poses, survey.covariances, states)
