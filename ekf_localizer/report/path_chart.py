"""The run from above, with the map and the truth, and how far off each landmark was seen."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse
from matplotlib.ticker import EngFormatter

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.landmarks.map import Landmark, LandmarkMap, Wall
from ekf_localizer.localization.results import State
from ekf_localizer.replay.evaluation import ELLIPSE_95, LONGEST_GAP
from ekf_localizer.replay.run import STATES, Run, Trajectory, Truth
from ekf_localizer.replay.site import Offset, WeakStretch
from ekf_localizer.report import style
from ekf_localizer.report.map_plot import MOST_VECTOR_POINTS, draw_walls

MARGIN, LEAST_MARGIN = 0.07, 0.5  # of the scene's size; m
SURROUNDINGS = 15.0  # m of walls to show round the path
LOWEST, HIGHEST = 3.5, 6.5  # inches
BESIDE, BELOW = 2.6, 0.55  # inches for the labels and the legend
ELLIPSES = 30
USUAL_ELLIPSE, LARGEST_ELLIPSE = 0.02, 0.2  # half axes, as shares of the scene
MOST_LABELS = 80
MOST_DOTS = 20_000
MOST_BARS = 40
LEAST_SLOTS = 12
LONGEST_LEVEL_ID = 2  # digits
LEAST_HEIGHT = 0.001  # m

LEAP = 1.0  # m between two poses, beyond what odometry gave: the vehicle was found elsewhere


def path_chart(
    run: Run,
    misplaced: Sequence[Offset] = (),
    stale: Sequence[Wall] = (),
    weak: Sequence[WeakStretch] = (),
) -> Figure:
    """Frame the path and what was seen from it. Dead reckoning may leave the picture."""
    low, high = _scene(run)
    width, height = (high - low).tolist()
    inches = min(max((style.WIDTH - BESIDE) * height / width, LOWEST), HIGHEST)
    half = np.array([(style.WIDTH - BESIDE) / inches, 1.0])
    half *= max((high - low) / half) / 2
    low, high = (low + high) / 2 - half, (low + high) / 2 + half

    figure = Figure(figsize=(style.WIDTH, inches + BELOW), constrained_layout=True)
    axes = figure.add_subplot(xlabel="x (m)", ylabel="y (m)", aspect="equal")
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    if len(run.trajectory.stamps):
        _draw_paths(axes, run)
        _draw_ellipses(axes, run.trajectory, max(width, height))
    in_view = ((run.landmark_map.positions > low) & (run.landmark_map.positions < high)).all(axis=1)
    draw_walls(axes, run.landmark_map.walls, style.INK)
    draw_walls(axes, stale, style.RED, "no longer fits", 2.5)
    if len(run.landmark_map):
        _draw_landmarks(axes, run.landmark_map, np.flatnonzero(in_view))
    if weak:
        draw_walls(axes, [Wall(each.path) for each in weak], style.PALE_AMBER, "poorly pinned", 7)
        x, y = np.transpose([each.middle for each in weak])
        axes.plot(x, y, "*", color=style.AMBER, markersize=14, label="a reflector would help")
    _draw_unmatched(axes, run.unmatched, misplaced)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), labelspacing=0.8)
    return figure


def _scene(run: Run) -> tuple[Floats, Floats]:
    landmark_map, path = run.landmark_map, run.trajectory.poses[:, :2]
    shown = landmark_map.extent
    if landmark_map.walls and len(path):
        shown = shown.clip(path.min(axis=0) - SURROUNDINGS, path.max(axis=0) + SURROUNDINGS)
    elif len(run.residuals.landmarks):
        shown = landmark_map.positions[np.unique(run.residuals.landmarks)]
    points = np.concatenate([shown, path])
    margin = max(MARGIN * np.ptp(points, axis=0).max(), LEAST_MARGIN)
    return points.min(axis=0) - margin, points.max(axis=0) + margin


def _draw_paths(axes: Axes, run: Run) -> None:
    _, poses, _, states = run.trajectory
    leaps = np.abs(_steps(poses) - _steps(run.dead_reckoning)) > LEAP
    _draw_line(axes, run.dead_reckoning, leaps, "odometry alone", style.GREY, 0.9, "--")
    if run.truth:
        _draw_truth(axes, run.truth, run.trajectory.stamps)
    _draw_line(axes, poses, leaps, "estimate", style.BLUE, 1.1)
    for state in (State.DEAD_RECKONING, State.LOST):
        held = states == STATES.index(state)
        if held.any():
            label, colour = f"while {state.value.replace('_', ' ')}", style.STATE_COLOURS[state]
            _draw_line(axes, np.where(held[:, None], poses, np.nan), leaps, label, colour, 1.8)
    axes.plot(*poses[0, :2], "s", color=style.BLUE, markersize=7, label="start")


def _draw_truth(axes: Axes, truth: Truth, stamps: Floats) -> None:
    during = (truth.stamps >= stamps.min()) & (truth.stamps <= stamps.max())
    gaps = np.diff(truth.stamps[during]) > LONGEST_GAP
    label = "truth, at its own point" if any(truth.offset) else "truth"
    _draw_line(axes, truth.poses[during], gaps, label, style.PALE_GREEN, 3.0)


def _draw_line(
    axes: Axes,
    poses: Floats,
    breaks: Booleans,
    label: str,
    colour: str,
    width: float,
    dashes: str = "-",
) -> None:
    """Give matplotlib every point: it leaves out those that change no pixel, and no others."""
    x, y = np.insert(poses[:, :2], np.flatnonzero(breaks) + 1, np.nan, axis=0).T
    many = len(poses) > MOST_VECTOR_POINTS
    axes.plot(x, y, dashes, color=colour, linewidth=width, label=label, rasterized=many)


def _steps(poses: Floats) -> Floats:
    steps: Floats = np.hypot(*np.diff(poses[:, :2], axis=0).T)
    return steps


def _draw_ellipses(axes: Axes, trajectory: Trajectory, scene_size: float) -> None:
    """Space them along the path, and magnify them until the usual one can be seen."""
    _, poses, covariances, states = trajectory
    rows = np.flatnonzero(states != STATES.index(State.LOST))  # Those cover the whole map.
    if not len(rows):
        return
    driven = np.cumsum([0.0, *_steps(poses[rows])])
    places = (np.arange(ELLIPSES) + 0.5) / ELLIPSES * driven[-1]
    rows = rows[np.unique(np.searchsorted(driven, places))]
    variances, directions = np.linalg.eigh(covariances[rows, :2, :2])
    radii = np.sqrt(ELLIPSE_95 * variances)
    room = min(USUAL_ELLIPSE / np.median(radii[:, 1]), LARGEST_ELLIPSE / radii.max())
    zoom = _round_factor(scene_size * float(room))
    label = "95 % ellipse" + (f" × {zoom:,}" if zoom > 1 else "")
    axes.plot([], [], "o", color=style.PURPLE, fillstyle="none", markersize=8, label=label)
    for centre, (minor, major), (x, y) in zip(
        poses[rows, :2].tolist(), (2 * zoom * radii).tolist(), directions[:, :, 1], strict=True
    ):
        ellipse = Ellipse(centre, major, minor, angle=math.degrees(math.atan2(y, x)))
        ellipse.set(fill=False, color=style.PURPLE, linewidth=0.8, zorder=3)
        axes.add_patch(ellipse)


def _round_factor(factor: float) -> int:
    """Return the greatest of 1, 2, 5, 10, 20... that is no more than `factor`, or else 1."""
    decade: int = 10 ** math.floor(math.log10(max(factor, 1)))
    return max((step * decade for step in (1, 2, 5) if step * decade <= factor), default=1)


def _draw_landmarks(axes: Axes, landmark_map: LandmarkMap, shown: Integers) -> None:
    few = len(shown) <= MOST_LABELS
    x, y = landmark_map.positions[shown].T
    size = 4.5 if few else 1.5
    axes.plot(x, y, "o", color=style.INK, markersize=size, label="landmark", rasterized=not few)
    for index in shown.tolist() if few else ():
        _write_id(axes, landmark_map.landmarks[index], style.INK)


def _write_id(axes: Axes, landmark: Landmark, colour: str) -> None:
    place = landmark.x, landmark.y
    axes.annotate(
        str(landmark.id), place, (5, 4), textcoords="offset points", fontsize=7.5, color=colour
    )


def _draw_unmatched(axes: Axes, points: Floats, misplaced: Sequence[Offset]) -> None:
    if len(points):
        x, y = points[:: len(points) // MOST_DOTS + 1].T
        (dots,) = axes.plot(x, y, ".", color=style.PINK, markersize=2, label="unmatched sighting")
        dots.set(rasterized=True, zorder=1)
    if misplaced:
        x, y = np.transpose([(each.landmark.x, each.landmark.y) for each in misplaced])
        (rings,) = axes.plot(x, y, "o", color=style.RED, markersize=11, label="misplaced")
        rings.set(fillstyle="none", markeredgewidth=1.6)
    for offset in misplaced[:MOST_LABELS]:
        _write_id(axes, offset.landmark, style.RED)


def landmark_chart(offsets: Sequence[Offset]) -> Figure:
    """Draw the first `MOST_BARS` of them."""
    shown = offsets[:MOST_BARS]
    figure = Figure(figsize=(style.WIDTH, 2.6), constrained_layout=True)
    axes = figure.add_subplot()
    for misplaced, colour, label in (
        (True, style.RED, "misplaced"),
        (False, style.MID_BLUE, "offset"),
    ):
        places = [place for place, offset in enumerate(shown) if offset.misplaced is misplaced]
        if places:
            axes.bar(places, [shown[place].distance for place in places], color=colour, label=label)
    scatters = [offset.scatter for offset in shown]
    axes.plot(scatters, "_", color=style.INK, markersize=9, label="scatter of its sightings")

    ids = [str(offset.landmark.id) for offset in shown]
    axes.set(xticks=range(len(shown)), xlim=(-0.7, max(len(shown), LEAST_SLOTS) - 0.3))
    axes.set_xticklabels(ids, rotation=90 if max(map(len, ids)) > LONGEST_LEVEL_ID else 0)
    axes.set(xlabel="landmark id", ylim=(0, max(axes.get_ylim()[1], LEAST_HEIGHT)))
    axes.yaxis.set_major_formatter(EngFormatter("m"))
    axes.grid(False, axis="x")
    style.legend_above(axes)
    return figure
