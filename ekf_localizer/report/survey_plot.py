"""The picture of a survey: what went into the map, what did not, and the path."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from ekf_localizer.report.map_plot import draw_walls, map_picture
from ekf_localizer.survey.result import Survey

MOST_DOTS = 50_000
MOST_LABELS = 150  # More would hide the map.
FACING_LENGTH = 0.02  # of the picture's width


def plot_survey(path: Path, survey: Survey) -> None:
    with map_picture(path, dpi=130) as axes:
        draw_walls(axes, survey.landmark_map.walls, "0.2")
        _draw_path(axes, survey)
        _draw_landmarks(axes, survey)
        if len(survey.left_out):
            dots = survey.left_out[:: len(survey.left_out) // MOST_DOTS + 1]
            axes.plot(*dots.T, ".", color="0.7", markersize=1.5, zorder=1, label="seen, left out")


def _draw_path(axes: Axes, survey: Survey) -> None:
    x, y, _ = survey.poses.T
    axes.plot(x, y, color="tab:blue", linewidth=0.8, label="path")
    if not survey.confirmed[1:].all():
        blind = np.where(survey.confirmed, np.nan, y)
        axes.plot(x, blind, color="tab:red", linewidth=2, label="no landmark in sight")
    axes.plot(x[0], y[0], "*", color="tab:blue", markersize=12, label="start")


def _draw_landmarks(axes: Axes, survey: Survey) -> None:
    landmarks = survey.landmark_map
    is_new = np.arange(len(landmarks)) >= len(landmarks) - survey.added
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
