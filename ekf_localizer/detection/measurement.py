"""From candidates to observations: fit each one's shape, and state how well that places it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Booleans, Floats
from ekf_localizer.detection.beams import Beams
from ekf_localizer.detection.candidates import Candidates
from ekf_localizer.detection.centres import Centres, edge_doubt, fit_centres
from ekf_localizer.detection.targets import Targets
from ekf_localizer.readings import NO_ID, Observations, Outlines, Scan

OUT_OF_ROUND = 0.1
"""The share of its radius by which a plain pole's outline may depart from a circle."""
MISFIT_PER_BEAM, MISFIT_MARGIN = 2.0, 10.0
"""Above the 99.9th percentile of chi-square, for any number of beams."""
RANGE_PER_RADIUS = 1.15
"""With the beams fixed, a larger pole's rim beams also fall farther behind its front."""
MEAN_DEPTH = math.pi / 4
"""In radii: how far the centre lies behind the mean of a cylinder's near side."""
USUAL_REFLECTOR = 0.04
"""Metres of radius. One of unknown size is taken as thicker only if it must be."""
TORN_DOUBT = 1 / 3
"""The share of its width by which the centre of a torn landmark may be off."""


class Fits(NamedTuple):
    radii: Floats
    """0 for a flat strip."""
    centres: Centres
    stds: Floats
    """(2, n) of range and bearing."""
    is_landmark: Booleans
    """Whether it is reflective or round."""


def fit_shapes(
    beams: Beams,
    candidates: Candidates,
    least: Floats,
    targets: Targets,
    noise: Floats,
    has_contrast: bool,
) -> Fits:
    """Fit a strip to what lies on a surface and a circle to the rest, if the map has such.

    `least` is the smallest radius that each one's beams allow.
    """
    runs, spacing = candidates.runs, beams.spacing
    gaps = candidates.distances * spacing
    reflective = candidates.reflective if has_contrast else None
    radii = sizes = targets.likeliest_radii(runs.counts * gaps * 0.5, reflective)
    if targets.are_unsized:  # Glare widens a reflector, more so from afar.
        radii = np.where(candidates.reflective, radii.clip(max=least.clip(USUAL_REFLECTOR)), radii)
    if targets.may_be_flat:
        is_flat = candidates.attached | (not targets.poles.largest)
        gaps = np.hypot(gaps, candidates.slopes)  # Beams land farther apart on a slanting wall.
        sizes = np.where(is_flat, targets.strips.likeliest(runs.counts * gaps * 0.5), radii)
        radii = np.where(is_flat, 0.0, radii)
    widths = (sizes + sizes) / gaps
    doubts = edge_doubt(runs.counts, widths)
    centres = fit_centres(beams, runs, radii, doubts, noise)

    variances = centres.variances
    if targets.may_be_flat:  # On a slanting wall, an error sideways is one in range too.
        variances[0] += (candidates.slopes * doubts) ** 2
    for index in beams.torn(runs):
        width = TORN_DOUBT * max(runs.counts[index], widths[index])
        variances[:, index] += (width * gaps[index]) ** 2, width**2
    stds = np.sqrt(variances)
    stds[1] *= spacing

    allowance = MISFIT_PER_BEAM + (OUT_OF_ROUND * radii / noise) ** 2
    is_round = centres.misfits < runs.counts * allowance + MISFIT_MARGIN
    return Fits(radii, centres, stds, candidates.reflective | is_round)


def to_observations(
    beams: Beams, candidates: Candidates, limits: Floats, fits: Fits, targets: Targets
) -> Observations:
    """Return the candidates that passed as landmarks. `limits` are their (n, 2) size limits."""
    kept = fits.is_landmark.nonzero()[0]
    bearings, fractions = beams.locate(candidates.runs, fits.centres.shifts)
    outlines = Outlines(
        noise=fits.stds.T[kept],
        radii=fits.radii[kept],
        range_per_radius=_range_per_radius(fits, targets)[kept],
        radius_limits=limits[kept],
        reflective=candidates.reflective[kept],
        sweep_fractions=fractions[kept],
        scan=beams.scan,
        spacing=beams.spacing,
    )
    return _observations(fits.centres.ranges[kept], bearings[kept], outlines)


def no_observations(scan: Scan) -> Observations:
    none, no_pairs = np.zeros(0), np.zeros((0, 2))
    outlines = Outlines(
        no_pairs, none, none, no_pairs, np.zeros(0, np.bool_), none, scan, abs(scan.angle_increment)
    )
    return _observations(none, none, outlines)


def _observations(ranges: Floats, bearings: Floats, outlines: Outlines) -> Observations:
    scan, ids = outlines.scan, np.full(len(ranges), NO_ID)
    return Observations(scan.stamp, scan.sensor, scan.mount, ranges, bearings, ids, outlines)


def _range_per_radius(fits: Fits, targets: Targets) -> Floats:
    if not targets.may_be_flat:
        return np.full(len(fits.radii), RANGE_PER_RADIUS)
    is_pole = fits.radii > 0.0
    if not targets.strips.largest:
        return np.where(is_pole, RANGE_PER_RADIUS, MEAN_DEPTH)
    # What stands free may yet be a strip, whose centre is back at the surface.
    slopes = np.full(len(is_pole), MEAN_DEPTH)
    np.divide(fits.centres.depths, fits.radii, out=slopes, where=is_pole)
    return slopes
