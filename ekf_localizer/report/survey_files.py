"""The files of a survey: the map, its picture and the path."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from ekf_localizer.errors import InputError
from ekf_localizer.files.safe import claim, staged_each
from ekf_localizer.geometry import wrap
from ekf_localizer.landmarks.map_file import format_map
from ekf_localizer.localization.results import State
from ekf_localizer.replay.run import STATES, Trajectory, write_poses_csv
from ekf_localizer.report.map_plot import draw_walls, map_picture
from ekf_localizer.survey.result import Survey

MOST_LABELS = 150  # More would hide the map.
FACING_LENGTH = 0.02  # of the picture's width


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
        with staged_each(self.paths, self.overwrite) as drafts:
            drafts[0].write_text(format_map(survey.landmark_map), encoding="utf-8")
            plot_survey(drafts[1], survey)
            if self.poses:
                write_poses_csv(drafts[2], _trajectory(survey))


def _trajectory(survey: Survey) -> Trajectory:
    times, poses, covariances, confirmed = survey.path
    tracking, dead_reckoning = STATES.index(State.TRACKING), STATES.index(State.DEAD_RECKONING)
    states = np.where(confirmed, tracking, dead_reckoning)
    return Trajectory(
        times, np.column_stack([poses[:, :2], wrap(poses[:, 2])]), covariances, states
    )


def plot_survey(path: Path, survey: Survey) -> None:
    with map_picture(path, dpi=130) as axes:
        draw_walls(axes, survey.landmark_map.walls, "0.2")
        _draw_path(axes, survey)
        _draw_landmarks(axes, survey)
        for label, points in (
            ("surface in the scans", survey.surfaces),
            ("seen, left out", survey.left_out),
        ):
            colour = "0.8" if points is survey.surfaces else "tab:pink"
            if len(points):
                axes.plot(*points.T, ".", color=colour, markersize=1.5, zorder=1, label=label)


def _draw_path(axes: Axes, survey: Survey) -> None:
    x, y, _ = survey.path.poses.T
    axes.plot(x, y, color="tab:blue", linewidth=0.8, label="path")
    if not survey.path.confirmed[1:].all():
        blind = np.where(survey.path.confirmed, np.nan, y)
        axes.plot(x, blind, color="tab:red", linewidth=2, label="no landmark in sight")
    axes.plot(x[0], y[0], "*", color="tab:blue", markersize=12, label="start")


def _draw_landmarks(axes: Axes, survey: Survey) -> None:
    landmarks = survey.landmark_map
    is_new = np.isin(landmarks.ids, [new.id for old, new in survey.changes if new and not old])
    if left := [(old.x, old.y) for old, _ in survey.changes if old]:
        axes.plot(*np.transpose(left), "x", color="tab:red", label="moved from, or gone")
    is_strip, is_bright = np.isfinite(landmarks.widths), landmarks.reflective == 1
    for label, chosen, style, colour in (
        ("in the existing map", ~is_new, "D", "0.2"),
        ("landmark", is_new & ~is_strip & ~is_bright, "o", "tab:green"),
        ("reflective pole", is_new & ~is_strip & is_bright, "o", "tab:orange"),
        ("reflective strip", is_new & is_strip, "s", "tab:purple"),
    ):
        if chosen.any():
            axes.plot(
                *landmarks.positions[chosen].T, style, color=colour, markersize=5, label=label
            )
    facing = np.isfinite(landmarks.facings)
    if facing.any():
        yaws = landmarks.facings[facing]
        arrows = *landmarks.positions[facing].T, np.cos(yaws), np.sin(yaws)
        axes.quiver(*arrows, scale=1 / FACING_LENGTH, width=0.002, color="tab:purple")
    if len(landmarks) <= MOST_LABELS:
        for id_, x, y, *_ in landmarks.landmarks:
            axes.annotate(str(id_), (x, y), xytext=(4, 4), textcoords="offset points", fontsize=8)
