"""What a whole run shows of the site: landmarks off their places, and where the map is weak."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.landmarks.map import Landmark
from ekf_localizer.localization.map_faults import FARTHEST_MOVE, SAME_PLACE
from ekf_localizer.replay.run import Run

FEWEST_SIGHTINGS = 10
STANDS_OUT = 4.0  # times the offset of the typical landmark
SCATTERS = 2.0  # Where beams happen to strike a far, thin pole can shift it by about its scatter.
LEAST_MISPLACEMENT = 0.01  # m
SURVEY_SIGMAS = 3.0
HALF_A_BEAM = 0.003  # rad; to a vehicle at rest, a far pole seems that far off in every scan
WEAK = 0.05  # m of standard deviation in the position, and
WEAK_RATIO, AT_BEST = 3.0, 0.1  # times this quantile of it, which the sensor sets
SHORTEST_WEAK = 2.0  # m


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
    ranges = _usual_ranges(run)
    judged = (
        each._replace(misplaced=_stands_out(each, typical, ranges.get(index, 0.0)))
        for index, each in found.items()
    )
    return sorted(judged, key=lambda offset: (not offset.misplaced, -offset.distance))


def _usual_ranges(run: Run) -> dict[int, float]:
    stamps, first = np.unique(run.trajectory.stamps, return_index=True)
    if not len(stamps):
        return {}
    seen_at, landmarks, _ = run.residuals
    places = run.trajectory.poses[first[stamps.searchsorted(seen_at).clip(max=len(first) - 1)], :2]
    ranges = np.hypot(*(run.landmark_map.positions[landmarks] - places).T)
    return {
        index: float(np.median(each)) for index, each in _by_landmark(landmarks, ranges).items()
    }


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


def _stands_out(offset: Offset, typical: float, usual_range: float) -> bool:
    allowed = max(SURVEY_SIGMAS * (offset.landmark.std or 0.0), HALF_A_BEAM * usual_range)
    least = max(STANDS_OUT * typical, SCATTERS * offset.scatter, allowed, LEAST_MISPLACEMENT)
    return offset.sightings >= FEWEST_SIGHTINGS and offset.distance > least


class WeakStretch(NamedTuple):
    """A part of the drive along which the map pins the position poorly."""

    path: Floats
    """(n, 2)."""
    length: float
    std: float
    """The greatest, along the ellipse's long axis."""
    middle: tuple[float, float]
    """A landmark in sight of here would halve it."""


def weak_stretches(run: Run) -> list[WeakStretch]:
    """Return the worst first."""
    places, stds = run.fixes[:, :2], run.fixes[:, 2]
    if not len(stds):
        return []
    is_weak = stds > max(WEAK, WEAK_RATIO * np.quantile(stds, AT_BEST))
    stretches = []
    for start, end in np.flatnonzero(np.diff(is_weak, prepend=False, append=False)).reshape(-1, 2):
        path = places[start:end]
        driven = np.append(0.0, np.hypot(*np.diff(path, axis=0).T).cumsum())
        if np.hypot(*np.ptp(path, axis=0)) > SHORTEST_WEAK:
            x, y = path[driven.searchsorted(driven[-1] / 2)].tolist()
            stretches.append(WeakStretch(path, driven[-1], stds[start:end].max(), (x, y)))
    return sorted(stretches, key=lambda stretch: -stretch.std)
