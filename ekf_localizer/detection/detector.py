"""Finds the landmarks in the scans of one lidar."""

from __future__ import annotations

import math

import numpy as np

from ekf_localizer.detection.baseline import Baseline
from ekf_localizer.detection.beams import Beams, Runs
from ekf_localizer.detection.candidates import (
    find_candidates,
    size_limits,
    spread_brightness,
)
from ekf_localizer.detection.centres import fit_centres
from ekf_localizer.detection.targets import Targets
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.readings import NO_ID, Observations, Outlines, Scan


class Detector:
    """Turns scans into observations. With no map, sizes are taken from the scans."""

    def __init__(self, landmark_map: LandmarkMap | None) -> None:
        self._targets = Targets(landmark_map)
        self._baseline = Baseline()
        self._scans = 0
        self._share = 0.0
        self.notes: list[str] = []

    def detect(self, scan: Scan) -> Observations:
        targets, baseline = self._targets, self._baseline
        if len(scan.ranges) < 3 or not scan.angle_increment:
            scan2 = Scan(0.0, "", scan.mount, 0.0, 0.01, np.full(3, np.inf))
            beams = Beams(scan2)
        else:
            beams = Beams(scan)
        depth = targets.largest * (2 if targets.has_strips else 1)
        jump = min(depth, 0.15) + 5 * baseline.typical_noise
        beams.fill_dropouts(jump)
        breaks = beams.jumps(jump)
        segments = Runs.between(breaks)
        if self._scans < 5 or self._scans % 16 == 0:
            baseline.learn(beams, segments, max(0.5, 2 * targets.sizes.values.max(initial=0)))
        self._scans += 1
        bright = baseline.bright(beams)
        if not targets.has_strips:
            spread_brightness(
                beams,
                segments,
                bright,
                2 * targets.sizes.values.max(initial=0.1 * targets.has_unsized),
            )
        runs = Runs.between(breaks | (bright[1:] != bright[:-1]))
        self._share += (bright.any() - self._share) / min(self._scans, 100)
        plain_from = 0.0 if targets.has_plain or self._share < 0.1 else baseline.reach
        c = find_candidates(beams, runs, bright, jump, plain_from)
        bearings, fractions, cut = beams.locate(c.runs)
        least, greatest = size_limits(c, beams.spacing, cut)
        counts = c.runs.counts
        gaps = c.distances * beams.spacing
        radii = counts * gaps / 2
        if not targets.has_unsized and len(targets.radii):
            radii = targets.radii.nearest(radii)
        if targets.has_only_strips:
            radii = radii * 0
        elif targets.has_strips or targets.has_unsized:
            radii = radii * ~c.attached
        noise = baseline.noise.at(c.distances)
        f = fit_centres(beams, c.runs, radii, 0.22 * gaps + cut * radii / 2, noise)
        keep = targets.allow(least, greatest) & (c.reflective | (f.misfits < 3 * counts + 10))
        stds = np.sqrt(np.array([f.range_variances, f.shift_variances / f.ranges**2]).T)
        bearings = bearings + f.shifts / f.ranges * math.copysign(1, scan.angle_increment)
        outlines = Outlines(
            stds[keep],
            radii[keep],
            np.where(radii > 0, 1.15, 0.785)[keep],
            np.array([least, greatest]).T[keep],
            c.reflective[keep],
            fractions[keep],
            scan,
        )
        return Observations(
            scan.stamp,
            scan.sensor,
            scan.mount,
            f.ranges[keep],
            bearings[keep],
            np.full(keep.sum(), NO_ID),
            outlines,
        )
