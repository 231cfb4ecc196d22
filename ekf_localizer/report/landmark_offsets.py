"""How far from its place in the map each landmark was seen over a run, and the chart of that."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.landmarks.map import Landmark
from ekf_localizer.localization.map_faults import FARTHEST_MOVE, SAME_PLACE
from ekf_localizer.replay.run import Run
from ekf_localizer.report import style

FEWEST_SIGHTINGS = 10
STANDS_OUT = 4.0  # times the offset of the typical landmark
SCATTERS = 2.0  # Where beams happen to strike a far, thin pole can shift it by about its scatter.
LEAST_MISPLACEMENT = 0.01  # m
SURVEY_SIGMAS = 3.0
MOST_BARS = 40
LEAST_SLOTS = 12
LONGEST_LEVEL_ID = 2  # digits
LEAST_HEIGHT = 0.001  # m


class Offset(NamedTuple):
    landmark: Landmark
    sightings: int
    dx: float
    dy: float
    """The median of the sightings, less the place in the map."""
    scatter: float
    """The median distance of the sightings from that."""
    matched: bool
    """False if these sightings lay too far off for the filter to take them."""
    misplaced: bool = False

    @property
    def distance(self) -> float:
        return math.hypot(self.dx, self.dy)


def landmark_offsets(run: Run) -> list[Offset]:
    """Return one for each landmark that was seen: the misplaced first, then by distance."""
    landmarks = run.landmark_map.landmarks
    matches = _by_landmark(run.residuals.landmarks, run.residuals.offsets)
    found = {index: _offset(landmarks[index], rows, True) for index, rows in matches.items()}
    if not found:
        return []
    typical = float(np.median([offset.distance for offset in found.values()]))
    for index, rows in _by_landmark(*_near_misses(run)).items():
        together = rows[np.hypot(*(rows - np.median(rows, axis=0)).T) < SAME_PLACE]
        if len(together) >= max(FEWEST_SIGHTINGS, len(rows) / 2, len(matches.get(index, ()))):
            # Those that matched are the nearest of them, and to leave them out would overstate it.
            every = np.concatenate([together, matches.get(index, together[:0])])
            found[index] = _offset(landmarks[index], every, False)
    judged = (each._replace(misplaced=_stands_out(each, typical)) for each in found.values())
    return sorted(judged, key=lambda offset: (not offset.misplaced, -offset.distance))


def _near_misses(run: Run) -> tuple[Integers, Floats]:
    """Return the landmark next to each unmatched sighting, and the offset from it."""
    points = run.unmatched
    distances, nearest = run.landmark_map.tree.query(points, distance_upper_bound=FARTHEST_MOVE)
    near = np.isfinite(distances)
    return nearest[near], points[near] - run.landmark_map.positions[nearest[near]]


def _by_landmark(landmarks: Integers, offsets: Floats) -> dict[int, Floats]:
    order = np.argsort(landmarks)
    indices, starts = np.unique(landmarks[order], return_index=True)
    return dict(zip(indices.tolist(), np.split(offsets[order], starts)[1:], strict=True))


def _offset(landmark: Landmark, offsets: Floats, matched: bool) -> Offset:
    middle = np.median(offsets, axis=0)
    scatter = float(np.median(np.hypot(*(offsets - middle).T)))
    return Offset(landmark, len(offsets), middle.item(0), middle.item(1), scatter, matched)


def _stands_out(offset: Offset, typical: float) -> bool:
    allowed = SURVEY_SIGMAS * (offset.landmark.std or 0.0)
    least = max(STANDS_OUT * typical, SCATTERS * offset.scatter, allowed, LEAST_MISPLACEMENT)
    return offset.sightings >= FEWEST_SIGHTINGS and offset.distance > least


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
