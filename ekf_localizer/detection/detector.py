"""Finds the landmarks in the scans of one lidar."""

from __future__ import annotations

import numpy as np

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.detection.baseline import Baseline
from ekf_localizer.detection.beams import Beams, Runs
from ekf_localizer.detection.candidates import Candidates, Tolerances, find_candidates, size_limits
from ekf_localizer.detection.measurement import fit_shapes, no_observations, to_observations
from ekf_localizer.detection.patches import split_by_brightness
from ekf_localizer.detection.targets import Targets
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.readings import Observations, Scan

MAX_DETECTIONS = 128
"""In one scan. The nearest are kept."""
FIRST_LESSONS, LESSON_INTERVAL = 5, 16
"""The baseline learns from the first few scans, and then from one in so many."""
CONTRAST_MEMORY, LEAST_CONTRAST_SHARE = 1000, 0.1
"""Intensity is trusted while at least this share of so many scans has shown a reflector."""
SCANS_BEFORE_NOTE, NOTE_LIFE = 10, 100

DEEPEST_STEP = 0.3
"""Metres. However large the landmarks, a step in range beyond this and the noise ends a thing."""
JUMP_SIGMAS, LINE_SIGMAS = 5.0, 8.0
NARROWEST_SURFACE, SURFACE_RADII = 0.5, 2.5
"""What is wider than this many metres, and this many of the largest radius, is no landmark."""


class Detector:
    """Turns scans into observations. With no map, sizes are taken from the scans."""

    def __init__(self, landmark_map: LandmarkMap | None) -> None:
        self._targets = Targets(landmark_map)
        self._baseline = Baseline()
        self._sensor = ""
        self._scans = 0
        self._contrast_share = 0.0
        self._overflow_said_until = 0

    def detect(self, scan: Scan) -> Observations:
        """Return the centres of the landmarks in full view."""
        self._sensor = scan.sensor
        if len(scan.ranges) < 2 or not self._targets.all.largest:
            return no_observations(scan)
        self._scans += 1
        beams = Beams(scan)
        if scan.intensities is None:
            self._contrast_share = 0.0
        candidates = self._find(beams)
        limits = size_limits(candidates, beams.spacing, beams.torn(candidates.runs))
        chosen = self._choose(candidates, limits)
        if not len(chosen):
            return no_observations(scan)
        candidates, limits = candidates.select(chosen), limits.T[chosen]
        noise = self._baseline.noise(candidates.distances)
        fits = fit_shapes(beams, candidates, limits[:, 0], self._targets, noise, self._has_contrast)
        if self._is_lesson:
            self._baseline.learn_from_fits(fits.centres.misfits, candidates.runs.counts)
        return to_observations(beams, candidates, limits, fits, self._targets)

    @property
    def notes(self) -> list[str]:
        """What the user should know of this lidar's scans, each with its remedy."""
        notes = []
        is_known = self._scans >= SCANS_BEFORE_NOTE
        if self._targets.expects_reflectors and is_known and not self._has_contrast:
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

    def _find(self, beams: Beams) -> Candidates:
        targets, baseline = self._targets, self._baseline
        step = min(max(targets.poles.largest, 2 * targets.strips.largest), DEEPEST_STEP)
        noise = baseline.typical_noise
        tolerances = Tolerances(step + JUMP_SIGMAS * noise, LINE_SIGMAS * noise)
        beams.fill_dropouts(tolerances.jump)
        breaks = beams.jumps(tolerances.jump)
        if self._is_lesson:
            least_width = max(NARROWEST_SURFACE, SURFACE_RADII * targets.all.largest_known)
            baseline.learn_from_surfaces(beams, Runs.between(breaks), least_width)
        bright = baseline.bright(beams)
        runs = split_by_brightness(
            beams, breaks, bright, targets.whole_reflector_radius, tolerances.line
        )
        return find_candidates(beams, runs, bright, tolerances)

    def _choose(self, candidates: Candidates, limits: Floats) -> Integers:
        """Return the candidates whose size and brightness suit some landmark of the map."""
        targets = self._targets
        suits = targets.all.allow(limits[0], limits[1])
        shows_reflector = bool(np.count_nonzero(suits & candidates.reflective))
        memory = min(self._scans, CONTRAST_MEMORY)
        self._contrast_share += (shows_reflector - self._contrast_share) / memory
        if targets.expects_reflectors and self._has_contrast:
            may_reflect = candidates.reflective | (candidates.distances > self._baseline.reach)
            suits &= may_reflect | targets.plain.allow(limits[0], limits[1])
        chosen = suits.nonzero()[0]
        if len(chosen) > MAX_DETECTIONS:
            self._overflow_said_until = self._scans + NOTE_LIFE
            return np.sort(chosen[candidates.distances[chosen].argsort()[:MAX_DETECTIONS]])
        return chosen
