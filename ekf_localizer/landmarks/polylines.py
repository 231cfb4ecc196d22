"""Polylines, many at once: cut into short stretches, or fitted through rows of noisy points.

Points are complex numbers, x + iy. The rows lie end to end in one array, and a polyline's corners
are indices into it, so that no step loops over segments in Python.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from ekf_localizer.arrays import Booleans, Complexes, Floats, Integers, subdivide
from ekf_localizer.landmarks.map import Wall

CORNER = 3  # points at each end of a long segment that may belong to a rounded corner
LEEWAY = 1.5  # How many times farther those may stray.
SHORT = 20  # points; fewer must fit more closely, or a small circle would become a square
HAIRPIN = np.radians(160)
ANCHOR = 0.1  # The weight, in points, that holds a corner where its two lines do not fix it.


class Stretches(NamedTuple):
    middles: Complexes
    steps: Complexes
    """From the start of each to its end."""
    one_sided: Booleans

    @classmethod
    def of(cls, walls: Sequence[Wall], longest: float) -> Stretches:
        """Cut one wall or more, each segment into equal parts."""
        lines = [wall.points @ (1, 1j) for wall in walls]
        starts = np.concatenate([line[:-1] for line in lines])
        edges = np.concatenate([np.diff(line) for line in lines])
        one_sided = np.repeat([wall.one_sided for wall in walls], [len(line) - 1 for line in lines])
        parts = np.ceil(np.abs(edges) / longest).astype(np.int64)
        edge, places = subdivide(parts)
        steps = edges[edge] / parts[edge]
        return cls(starts[edge] + (places + 0.5) * steps, steps, one_sided[edge])


def fit_polylines(rows: Sequence[Complexes], tolerance: float) -> list[Complexes]:
    """Return a polyline for each row of two or more points. A row that is closed stays closed."""
    points = np.concatenate(rows)
    is_last = np.zeros(len(points), bool)
    is_last[np.cumsum([len(row) for row in rows]) - 1] = True
    is_end = is_last | np.roll(is_last, 1)
    corners = _split(points, np.flatnonzero(is_end), tolerance)
    corners = _merge(points, corners, is_end, tolerance)
    corners = _cap(points, corners, is_last, tolerance)
    vertices = _adjust(points, corners, is_last)
    return np.split(vertices, np.flatnonzero(is_last[corners])[:-1] + 1)


class _Spans:
    """Stretches of the points, each from a first to a last index."""

    def __init__(self, points: Complexes, first: Integers, last: Integers) -> None:
        self.counts = last - first + 1
        self.starts = np.cumsum(self.counts) - self.counts
        self.owner = np.repeat(np.arange(len(first)), self.counts)
        self.places = np.arange(len(self.owner)) - self.starts[self.owner]
        self.indices = first[self.owner] + self.places
        self.points, self.first, self.last = points[self.indices], points[first], points[last]

    def lines(self) -> tuple[Complexes, Complexes]:
        """Return where each one's least-squares line begins and ends."""
        centres = np.add.reduceat(self.points, self.starts).astype(complex) / self.counts
        offsets = self.points - centres[self.owner]
        axes = np.exp(0.5j * np.angle(np.add.reduceat(offsets**2, self.starts)))
        begins, ends = centres + axes * (([self.first, self.last] - centres) / axes).real
        return begins, ends

    def misfits(self) -> Floats:
        """Return how far each strays from its line, or runs on past that line's ends."""
        distances = self._distances(*self.lines())
        from_end = np.minimum(self.places, self.counts[self.owner] - 1 - self.places)
        distances[from_end < np.minimum(self.counts // SHORT, CORNER)[self.owner]] /= LEEWAY
        misfits: Floats = np.maximum.reduceat(distances, self.starts)
        misfits *= np.sqrt(np.maximum(1, SHORT / self.counts))
        return misfits

    def farthest(self) -> Integers:
        """Return the index of the point of each that lies farthest from its chord."""
        share = self.places / self.counts[self.owner]
        # Near ties go to the middle, or a comb would take a round for each of its teeth.
        distances = self._distances(self.first, self.last) * (1 + 0.1 * share * (1 - share))
        is_peak = distances == np.maximum.reduceat(distances, self.starts)[self.owner]
        peaks = np.flatnonzero(is_peak)
        farthest: Integers = self.indices[peaks[np.searchsorted(peaks, self.starts)]]
        return farthest

    def _distances(self, starts: Complexes, stops: Complexes) -> Floats:
        return _project(self.points, starts[self.owner], stops[self.owner])[1]


def _project(points: Complexes, starts: Complexes, stops: Complexes) -> tuple[Floats, Floats]:
    """Return how far along its segment each point is nearest, from 0 to 1, and how near."""
    offsets, steps = points - starts, stops - starts
    along = ((offsets * steps.conj()).real / np.maximum(abs(steps) ** 2, 1e-12)).clip(0, 1)
    return along, abs(offsets - along * steps)


def _split(points: Complexes, corners: Integers, tolerance: float) -> Integers:
    """Douglas-Peucker, but judged by the best line: a chord between noisy ends would cut stairs."""
    first, last = corners[::2], corners[1::2]
    found = [corners]
    while len(first):
        spans = _Spans(points, first, last)
        middle = spans.farthest()
        bent = (spans.misfits() > tolerance) | (spans.first == spans.last)
        bent &= (first < middle) & (middle < last)
        found.append(middle[bent])
        first, last = np.r_[first[bent], middle[bent]], np.r_[middle[bent], last[bent]]
    return np.sort(np.concatenate(found))


def _merge(points: Complexes, corners: Integers, is_end: Booleans, tolerance: float) -> Integers:
    """Drop the corners that one line serves as well as two, the most needless first."""
    while len(inner := np.flatnonzero(~is_end[corners])):
        spans = _Spans(points, corners[inner - 1], corners[inner + 1])
        misfits = np.full(len(corners), np.inf)
        misfits[inner] = np.where(spans.first == spans.last, np.inf, spans.misfits())
        least = (misfits < np.roll(misfits, 1)) & (misfits <= np.roll(misfits, -1))
        needless = least & (misfits <= tolerance)
        if not needless.any():
            break
        corners = corners[~needless]
    return corners


def _cap(points: Complexes, corners: Integers, is_last: Booleans, tolerance: float) -> Integers:
    """Give each hairpin a second corner, or one tip would pull a partition's faces together."""
    segments = np.flatnonzero(~is_last[corners])
    first, last = corners[segments], corners[segments + 1]
    before, tails = np.arange(len(first)) - 1, np.flatnonzero(is_last[last])
    before[np.r_[0, tails[:-1] + 1]] = tails
    begins, ends = _Spans(points, first, last).lines()
    turns = abs(np.angle((ends - begins) * (ends - begins)[before].conj()))
    is_hairpin = (points[first] == points[last[before]]) & (turns > HAIRPIN)
    is_wide = abs(begins - ends[before]) > tolerance / 2
    return np.union1d(corners, first[is_hairpin & is_wide] + 1)


def _adjust(points: Complexes, corners: Integers, is_last: Booleans) -> Complexes:
    """Place the vertices so that the points' squared distances from their segments are least."""
    lasts = np.flatnonzero(is_last[corners])
    firsts = np.r_[0, lasts[:-1] + 1]
    closed = points[corners[firsts]] == points[corners[lasts]]
    unknown = np.arange(len(corners))
    unknown[lasts[closed]] = firsts[closed]

    segment = np.searchsorted(corners, np.flatnonzero(~is_last), "right") - 1
    samples, ends = points[~is_last], unknown[np.array([segment, segment + 1])]
    vertices = points[corners]
    for _ in range(2):  # The first pass gives the second its normals.
        starts, stops = vertices[ends]
        along = _project(samples, starts, stops)[0]
        normals = 1j * np.exp(1j * np.angle(stops - starts))
        shares = np.array([1 - along, along]) * normals
        rows = np.tile(np.arange(len(samples)), 4)
        jacobian = sparse.csr_matrix(
            (
                np.r_[shares.real, shares.imag].ravel(),
                (rows, np.r_[2 * ends, 2 * ends + 1].ravel()),
            ),
            shape=(len(samples), 2 * len(corners)),
        )
        information = jacobian.T @ jacobian + ANCHOR * sparse.identity(2 * len(corners))
        residuals = ((samples - starts) / normals).real
        vertices = vertices + spsolve(information.tocsc(), jacobian.T @ residuals).view(complex)
    return vertices[unknown]
