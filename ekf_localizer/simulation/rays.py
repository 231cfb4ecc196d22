"""Ray casting from a moving origin. Points are complex numbers, x + iy.

Each shape is tried only against the beams that point its way, so a sweep costs about as much as
it has beams, not beams times shapes.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Complexes, Floats, Integers

_TURNS = np.array([[-math.tau], [0.0], [math.tau]])
_TINY = 1e-12


class Circles(NamedTuple):
    centres: Complexes
    radii: Floats
    brightness: Floats


class Segments(NamedTuple):
    starts: Complexes
    ends: Complexes
    brightness: Floats


class Rays:
    """One sweep's beams, with `angles` unwrapped and ascending."""

    def __init__(self, origins: Complexes, angles: Floats) -> None:
        self._origins, self._angles = origins, angles
        self._into_beam = np.cos(angles) - 1j * np.sin(angles)
        self.middle = complex(origins[len(origins) // 2])
        self._travel = float(np.abs(origins - self.middle).max())

    def cast(self, circles: Circles, segments: Segments) -> tuple[Floats, Floats]:
        """Return each beam's range, inf for a miss, and the brightness of what it hit."""
        hits = zip(self._hit_circles(circles), self._hit_segments(segments), strict=True)
        beams, distances, brightness = (np.concatenate(pair) for pair in hits)
        ranges, seen = np.full(len(self._angles), np.inf), np.zeros(len(self._angles))
        np.minimum.at(ranges, beams, distances)
        is_first = distances == ranges[beams]
        seen[beams[is_first]] = brightness[is_first]
        return ranges, seen

    def _hit_circles(self, circles: Circles) -> tuple[Integers, Floats, Floats]:
        offsets = circles.centres - self.middle
        spreads = _half_angle(circles.radii + self._travel, np.abs(offsets))
        beams, shapes = self._pairs(np.angle(offsets), spreads)
        centres = (circles.centres[shapes] - self._origins[beams]) * self._into_beam[beams]
        half_chords_squared = circles.radii[shapes] ** 2 - centres.imag**2
        distances = centres.real - np.sqrt(np.abs(half_chords_squared))
        hit = (half_chords_squared >= 0) & (distances > 0)
        return beams[hit], distances[hit], circles.brightness[shapes[hit]]

    def _hit_segments(self, segments: Segments) -> tuple[Integers, Floats, Floats]:
        offsets, spans = segments.starts - self.middle, segments.ends - segments.starts
        half_turns = np.angle((offsets + spans) * offsets.conj()) / 2
        nearest = np.abs(offsets - np.clip((offsets / spans).real, -1, 0) * spans)
        spreads = np.minimum(np.abs(half_turns) + _half_angle(self._travel, nearest), math.pi)
        beams, shapes = self._pairs(np.angle(offsets) + half_turns, spreads)
        into_beam = self._into_beam[beams]
        starts = (segments.starts[shapes] - self._origins[beams]) * into_beam
        spans = spans[shapes] * into_beam
        shares = -starts.imag / (spans.imag + _TINY)
        distances = starts.real + shares * spans.real
        hit = (shares >= 0) & (shares <= 1) & (distances > 0)
        return beams[hit], distances[hit], segments.brightness[shapes[hit]]

    def _pairs(self, directions: Floats, spreads: Floats) -> tuple[Integers, Integers]:
        """Return the beam and the shape of each pair that lies within that shape's spread."""
        start = self._angles[0]
        directions = (directions - start) % math.tau + start + _TURNS
        first = self._angles.searchsorted((directions - spreads).ravel())
        counts = self._angles.searchsorted((directions + spreads).ravel(), "right") - first
        shapes = (np.arange(len(counts)) % max(len(spreads), 1)).repeat(counts)
        return np.arange(len(shapes)) + (first + counts - counts.cumsum()).repeat(counts), shapes


def _half_angle(radii: Floats | float, distances: Floats) -> Floats:
    """Return half the angle that a disc fills: all the way round, from inside it."""
    sines = radii / (distances + _TINY)
    return np.where(sines < 1, np.arcsin(np.minimum(sines, 1)), math.pi) + 1e-9
