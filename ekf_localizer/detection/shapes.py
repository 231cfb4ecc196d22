"""The shapes of a map's landmarks, and their fit to beams. Compiled.

A subscripted type of an argument is quoted, since Cython 0.29 would fail to evaluate it.
"""

import math

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.detection.beams import Beams, Candidate, Curve
from ekf_localizer.landmarks.map import Landmark, LandmarkMap
from ekf_localizer.readings import NO_ID, Observations, Outlines

LARGEST_UNSIZED_RADIUS = 0.4  # m; a landmark whose size the map does not give is no thicker
UNSIZED_REFLECTOR_RADIUS = 0.1  # m
USUAL_REFLECTOR = 0.04  # m of radius; one of unknown size is taken as thicker only if it must be

LEAST_PLAY = 0.35  # beams; real beams have width, so edges are never placed better than this
AIM_DOUBT = 0.09  # beams; the error that no fit removes, as beams do not point quite as they claim
TORN_DOUBT = 1.0 / 3  # the share of its width by which the centre of a torn landmark may be off
MIXED_PIXEL_SIGMAS = 3.0
OUT_OF_ROUND = 0.1  # the share of its radius by which a plain pole may depart from a circle
MISFIT_PER_BEAM, MISFIT_MARGIN = 2.0, 10.0  # above chi-square's 99.9th percentile, for any count
RANGE_PER_RADIUS = 1.15  # With the beams fixed, a larger pole's rim also lies farther back.
MEAN_DEPTH = math.pi / 4  # radii that the centre lies behind the mean of a cylinder's near side


class Sizes:
    """The distinct radii, or half widths, of some landmarks. NaN stands for one of unknown size."""

    def __init__(self, sizes: Floats) -> None:
        self._known = known = np.unique(sizes[sizes > 0])
        self._count, self.some_unknown = len(known), not (sizes > 0).all()
        self.largest_known = float(known.max(initial=0.0))
        self.largest = max(self.largest_known, LARGEST_UNSIZED_RADIUS * self.some_unknown)

    def likeliest(self, measured: float) -> float:
        """Return the nearest size, or the measured one if the map may not have it."""
        if self.some_unknown or not self._count:
            return measured
        above = self._count_below(measured)
        smaller, larger = self._known[max(above - 1, 0)], self._known[min(above, self._count - 1)]
        return float(larger if measured > (smaller + larger) / 2 else smaller)

    def select(self, candidates: "list[Candidate]") -> list[Candidate]:
        return [seen for seen in candidates if self.allow(seen)]

    def allow(self, seen: Candidate) -> bool:
        """Tell whether some landmark may have a size that the candidate's beams allow."""
        if self.some_unknown and seen.least < LARGEST_UNSIZED_RADIUS:
            return True
        above = self._count_below(seen.least)
        return above < self._count and self._known[above] <= seen.greatest

    def _count_below(self, size: float) -> int:
        low, high = 0, self._count
        while low < high:
            middle = (low + high) // 2
            if self._known[middle] < size:
                low = middle + 1
            else:
                high = middle
        return low


class Fit:
    """A circle of known radius through a candidate's beams, or with radius 0 their middle."""

    def place(
        self, beams: Beams, seen: Candidate, radius: float, doubt: float, noise: float
    ) -> None:
        """Find the centre's `range`, and its `shift` in beams from the middle of the run.

        The run's ends fix the shift only to within `doubt`. Each of five trial shifts gives a range
        in closed form, and they are averaged by likelihood. That is the posterior mean, which
        exists for a single beam too, where a least-squares fit has no answer.
        """
        self.seen, self.radius = seen, radius
        surface = self._leave_out_mixed_pixels(beams, noise)
        shifts, depths, misfits = [0.0] * 5, [0.0] * 5, [0.0] * 5
        for trial in range(5):
            shifts[trial] = (trial - 2) * doubt / math.sqrt(2)  # Their variance is the doubt's.
            depths[trial], misfits[trial] = self._try(beams, shifts[trial], surface)
        best = min(misfits[0], misfits[1], misfits[2], misfits[3], misfits[4])
        total = depth = depth_squared = shift = shift_squared = 0.0
        for trial in range(5):
            odds = math.exp((best - misfits[trial]) / (2 * noise**2))
            total += odds
            depth += odds * depths[trial]
            depth_squared += odds * depths[trial] ** 2
            shift += odds * shifts[trial]
            shift_squared += odds * shifts[trial] ** 2
        depth, self.shift = depth / total, shift / total
        self.range = surface + depth
        self.range_variance = depth_squared / total - depth**2 + noise**2 / self._used
        self.shift_variance = shift_squared / total - self.shift**2 + AIM_DOUBT**2
        self.range_per_radius = depth / radius if radius else MEAN_DEPTH
        self.misfit = best / noise**2
        allowance = MISFIT_PER_BEAM + (OUT_OF_ROUND * radius / noise) ** 2
        self.is_landmark = seen.reflective or self.misfit < seen.count * allowance + MISFIT_MARGIN

    def _leave_out_mixed_pixels(self, beams: Beams, noise: float) -> float:
        """A beam that straddles a pole's edge reads too far. Return the others' mean range."""
        nearest, total, self._used = beams.ranges[self.seen.first], 0.0, 0
        for beam in range(self.seen.first, self.seen.last + 1):
            nearest = min(nearest, beams.ranges[beam])
        self._deepest = nearest + self.radius + MIXED_PIXEL_SIGMAS * noise
        for beam in range(self.seen.first, self.seen.last + 1):
            if beams.ranges[beam] <= self._deepest or not self.radius:
                total, self._used = total + beams.ranges[beam], self._used + 1
        return total / self._used

    def _try(self, beams: Beams, shift: float, surface: float) -> tuple[float, float]:
        """Return how far the beams put the centre behind `surface`, and their squared residuals."""
        middle, total, squares = (self.seen.first + self.seen.last) / 2.0 + shift, 0.0, 0.0
        for beam in range(self.seen.first, self.seen.last + 1):
            distance, angle = beams.ranges[beam], (beam - middle) * beams.spacing
            if distance <= self._deepest or not self.radius:
                ahead, aside = distance * math.cos(angle), distance * math.sin(angle)
                depth = ahead - surface + math.sqrt(max(self.radius**2 - aside**2, 0.0))
                total, squares = total + depth, squares + depth**2
        return total / self._used, squares - total**2 / self._used


class Shapes:
    """The kinds and sizes of a map's landmarks. With no map, anything may be one."""

    def __init__(self, landmark_map: LandmarkMap | None) -> None:
        is_survey = landmark_map is None
        if landmark_map is None:
            landmark_map = LandmarkMap([Landmark(0, 0.0, 0.0)])
        sizes, reflective = landmark_map.half_sizes, landmark_map.reflective
        is_strip = landmark_map.widths > 0
        self.all, self.strips = Sizes(sizes), Sizes(sizes[is_strip])
        self.poles = Sizes(sizes[~is_strip])
        self.plain = Sizes(sizes[~is_strip & (reflective != 1)])  # They may be as dull as a wall.
        self._shiny = Sizes(sizes[~is_strip & (reflective != 0)])
        self.expects_reflectors = bool((is_strip | (reflective == 1)).any())
        self._is_mixed = bool((reflective[~is_strip] == 1).any() and self.plain.largest)
        self._may_be_flat = bool(is_strip.any()) or self.all.some_unknown
        self._stay_unsized = self.poles.some_unknown and not is_survey
        whole = max(self.poles.largest_known, UNSIZED_REFLECTOR_RADIUS * self.all.some_unknown)
        self.whole_reflector_radius = 0.0 if is_strip.any() else whole
        """Up to this radius, a partly bright thing is one reflector, not a post with tape."""

    def fit(
        self, beams: Beams, chosen: "list[Candidate]", noise: Curve, contrast: bool
    ) -> list[Fit]:
        """Fit each candidate, going by its brightness too if the lidar has `contrast`."""
        return [self._fit(beams, seen, noise.at(seen.distance), contrast) for seen in chosen]

    def _fit(self, beams: Beams, seen: Candidate, noise: float, contrast: bool) -> Fit:
        """Fit a strip to what lies on a surface and a circle to the rest, if the map has such."""
        gap = seen.distance * beams.spacing
        poles = self.poles
        if contrast and self._is_mixed:
            poles = self._shiny if seen.reflective else self.plain
        radius = size = poles.likeliest(seen.count * gap / 2)
        if self._stay_unsized and seen.reflective:  # Glare widens a reflector, more so from afar.
            radius = size = min(radius, max(seen.least, USUAL_REFLECTOR))
        slope = seen.slope if self._may_be_flat else 0.0
        gap = math.hypot(gap, slope)  # Beams land farther apart on a slanting wall.
        if self._may_be_flat and (seen.attached or not self.poles.largest):
            radius, size = 0.0, self.strips.likeliest(seen.count * gap / 2)

        # A thing `width` beams wide can slide by 1 - |width - count| and catch the same beams.
        width = 2 * size / gap
        doubt = min(max(abs(1 - abs(width - seen.count)), LEAST_PLAY), 1.0) / math.sqrt(12)
        fit = Fit()
        fit.place(beams, seen, radius, doubt, noise)
        fit.range_variance += (slope * doubt) ** 2  # On a slant, an error sideways is one in range.
        if seen.torn:
            tear = TORN_DOUBT * max(width, seen.count)
            fit.range_variance += (tear * gap) ** 2
            fit.shift_variance += tear**2
        if radius and not self.strips.largest:  # Else it may yet be a strip, back at the surface.
            fit.range_per_radius = RANGE_PER_RADIUS
        return fit


def to_observations(beams: Beams, fits: "list[Fit]") -> Observations:
    """Return the fits that are reflective or round."""
    fits = [fit for fit in fits if fit.is_landmark]
    table, pair_table = np.empty((5, len(fits))), np.empty((2, len(fits), 2))
    rows, pairs = table, pair_table
    for at in range(len(fits)):
        fit = fits[at]
        rows[0, at], rows[1, at], rows[2, at] = fit.range, fit.radius, fit.range_per_radius
        rows[3, at], rows[4, at] = beams.locate(fit.seen.first, fit.seen.last, fit.shift)
        pairs[0, at, 0] = math.sqrt(fit.range_variance)
        pairs[0, at, 1] = math.sqrt(fit.shift_variance) * beams.spacing
        pairs[1, at, 0], pairs[1, at, 1] = fit.seen.least, fit.seen.greatest
    reflective = np.array([fit.seen.reflective for fit in fits], np.bool_)
    scan, ids = beams.scan, np.empty(len(fits), np.int64)
    ids.fill(NO_ID)
    outlines = Outlines(
        pair_table[0], table[1], table[2], pair_table[1], reflective, table[4], scan, beams.spacing
    )
    bearings = scan.levelled(table[3])
    return Observations(scan.stamp, scan.sensor, scan.mount, table[0], bearings, ids, outlines)
