"""Still scenes, cast one shape at a time: the reference for the simulator and the detector."""

import math

import numpy as np

from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import Landmark
from ekf_localizer.readings import Scan

DULL, SHINY = 100.0, 600.0


def pole(distance, bearing, radius=0.1, reflective=None):
    x, y = distance * math.cos(bearing), distance * math.sin(bearing)
    return Landmark(1, x, y, radius, reflective=reflective)


def outline(*corners):
    return [(*corners[index], *corners[index + 1]) for index in range(len(corners) - 1)]


def room(half_length=12.0, half_width=9.0):
    x, y = half_length, half_width
    return outline((-x, -y), (x, -y), (x, y), (-x, y), (-x, -y))


def cast(angles, landmarks, walls, x=0.0, y=0.0):
    """Return the exact ranges and intensities of beams from (x, y). Strips lie on the walls."""
    cos, sin = np.cos(angles), np.sin(angles)
    ranges, intensities = np.full(len(angles), np.inf), np.zeros(len(angles))

    def meet(distances, is_hit, intensity):
        is_hit &= (distances > 0) & (distances < ranges)
        ranges[is_hit], intensities[is_hit] = distances[is_hit], intensity

    for x1, y1, x2, y2 in walls:
        with np.errstate(divide="ignore", invalid="ignore"):
            crossing = cos * (y2 - y1) - sin * (x2 - x1)
            distances = ((x1 - x) * (y2 - y1) - (y1 - y) * (x2 - x1)) / crossing
            shares = ((x1 - x) * sin - (y1 - y) * cos) / crossing
        meet(distances, (shares >= -1e-9) & (shares <= 1 + 1e-9), DULL)
    for mark in landmarks:
        dx, dy = mark.x - x, mark.y - y
        if mark.width:
            apart = np.hypot(np.minimum(ranges, 1e9) * cos - dx, np.minimum(ranges, 1e9) * sin - dy)
            intensities[apart < mark.width / 2] = SHINY
            continue
        discriminant = mark.radius**2 - (dx * sin - dy * cos) ** 2
        distances = dx * cos + dy * sin - np.sqrt(np.abs(discriminant))
        meet(distances, discriminant > 0, SHINY if mark.reflective else DULL)
    return ranges, intensities


def scan_of(landmarks, walls=(), beams=720, start=-math.pi, step=None, noise=0.01, seed=0):
    step = step or math.tau / beams
    ranges, intensities = cast(start + step * np.arange(beams), landmarks, walls)
    random = np.random.default_rng(seed)
    ranges += random.normal(0, noise, beams)
    intensities *= random.normal(1, 0.08, beams)
    return Scan(1.0, "laser", Pose(), start, step, ranges, intensities)
