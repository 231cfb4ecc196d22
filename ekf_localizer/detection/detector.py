"""Finds the landmarks in the scans of one lidar."""

from __future__ import annotations

import numpy as np

from ekf_localizer.detection.baseline import Baseline
from ekf_localizer.detection.beams import Beams, Candidate
from ekf_localizer.detection.shapes import Shapes, to_observations
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.readings import Observations, Outlines, Scan

MAX_DETECTIONS = 128  # in one scan; the nearest are kept
FIRST_LESSONS, LESSON_INTERVAL = 5, 16  # The baseline learns from the first scans, then seldom.
CONTRAST_MEMORY, LEAST_CONTRAST_SHARE = 1000, 0.1
"""Intensity is trusted while at least this share of so many scans has shown a reflector."""
SCANS_BEFORE_NOTE, NOTE_LIFE = 10, 100

DEEPEST_STEP = 0.3  # m; however large the landmarks, a step beyond this and the noise ends a thing
JUMP_SIGMAS, LINE_SIGMAS = 5.0, 8.0
NARROWEST_SURFACE, SURFACE_RADII = 0.5, 2.5
"""What is wider than this many metres, and this many of the largest radius, is no landmark."""
NOTHING = np.empty(0), np.empty((0, 2)), np.empty(0, np.bool_), np.empty(0, np.int64)


class Detector:
    """Turns scans into observations. With no map, sizes are taken from the scans."""

    def __init__(self, landmark_map: LandmarkMap | None) -> None:
        self._shapes, self._baseline = Shapes(landmark_map), Baseline()
        self._sensor = ""
        self._scans = self._overflow_said_until = 0
        self._contrast_share = 0.0

    def detect(self, scan: Scan) -> Observations:
        """Return the centres of the landmarks in full view."""
        self._sensor = scan.sensor
        if len(scan.ranges) < 2 or not self._shapes.all.largest:
            return _nothing_in(scan)
        self._scans += 1
        if scan.intensities is None:
            self._contrast_share = 0.0
        beams = self._lay_out(scan)
        chosen = self._choose(beams.candidates())
        fits = self._shapes.fit(beams, chosen, self._baseline.noise, self._has_contrast)
        if self._is_lesson:
            self._baseline.learn_from_fits(fits)
        return to_observations(beams, fits)

    @property
    def notes(self) -> list[str]:
        """What the user should know of this lidar's scans, each with its remedy."""
        notes = []
        is_known = self._scans >= SCANS_BEFORE_NOTE
        if self._shapes.expects_reflectors and is_known and not self._has_contrast:
            notes.append(
                f"No reflector stands out in the intensities of '{self._sensor}', so landmarks are "
                "found by shape, and tape on walls is not found. If reflectors are in view, turn "
                "on intensities in the lidar's driver."
            )
        if self._scans < self._overflow_said_until:
            notes.append(
                f"A scan from '{self._sensor}' has more than {MAX_DETECTIONS} possible landmarks, "
                "so the nearest are used. Give sizes in the map, or lower laser_max_range."
            )
        return notes

    @property
    def _has_contrast(self) -> bool:
        return self._contrast_share >= LEAST_CONTRAST_SHARE

    @property
    def _is_lesson(self) -> bool:
        return self._scans <= FIRST_LESSONS or not self._scans % LESSON_INTERVAL

    def _lay_out(self, scan: Scan) -> Beams:
        shapes, baseline = self._shapes, self._baseline
        step = min(max(shapes.poles.largest, 2 * shapes.strips.largest), DEEPEST_STEP)
        noise = baseline.typical_noise
        beams = Beams(scan, step + JUMP_SIGMAS * noise, LINE_SIGMAS * noise)
        if self._is_lesson:
            least_width = max(NARROWEST_SURFACE, SURFACE_RADII * shapes.all.largest_known)
            baseline.learn_from_surfaces(beams, least_width)
        if scan.intensities is not None and baseline.threshold:
            beams.find_reflectors(baseline.threshold, shapes.whole_reflector_radius)
        return beams

    def _choose(self, candidates: list[Candidate]) -> list[Candidate]:
        """Return the candidates whose size and brightness suit some landmark of the map."""
        shapes, reach = self._shapes, self._baseline.reach
        chosen = shapes.all.select(candidates)
        shows_reflector = any(seen.reflective for seen in chosen)
        memory = min(self._scans, CONTRAST_MEMORY)
        self._contrast_share += (shows_reflector - self._contrast_share) / memory
        if shapes.expects_reflectors and self._has_contrast:
            chosen = [
                seen
                for seen in chosen
                if seen.reflective or seen.distance > reach or shapes.plain.allow(seen)
            ]
        if len(chosen) > MAX_DETECTIONS:
            self._overflow_said_until = self._scans + NOTE_LIFE
            nearest = sorted(chosen, key=lambda seen: seen.distance)[:MAX_DETECTIONS]
            return sorted(nearest, key=lambda seen: seen.first)
        return chosen


def _nothing_in(scan: Scan) -> Observations:
    none, pairs, flags, ids = NOTHING
    outlines = Outlines(pairs, none, none, pairs, flags, none, scan, abs(scan.angle_increment))
    return Observations(scan.stamp, scan.sensor, scan.mount, none, none, ids, outlines)
