# cython: boundscheck=False
"""From a scan's beams on the pieces of wall to the sensor's pose. Compiled."""

import math

import numpy as np

from ekf_localizer.arcs import wrapped
from ekf_localizer.arrays import Ends, Floats, Integers, Motion, Place
from ekf_localizer.filtering.algebra import invert
from ekf_localizer.measurements.range_bearing import NEAREST, to_mid_sweep
from ekf_localizer.measurements.segments import Segments
from ekf_localizer.readings import Scan

inf = math.inf  # as a C double

MOST_BEAMS = 400
UNKNOWNS, WEIGHT = 6, 7
BASIN = [0.03**2, 0.03**2, 0.01**2]  # m², m², rad²: the weights start at least this wide
NARROWING = 0.25  # of their variance, with each iteration
MOST_ITERATIONS = 12
SAME_SEGMENTS = 0.02  # m by which the beams may move before their segments are looked up again,
USUAL_RANGE = 10.0  # m from the sensor
LENIENCE = 0.01**2  # m² more in the weights' width, as the errors of real maps have long tails
LEAST_VARIANCE = 0.001**2  # m²
FAINT = 0.04  # m/s, rad/s and share of the speed, by which the velocity may be off
PARALLEL = 0.05  # rad by which the pieces of one straight wall may differ in a map


class Pieces:
    """Each row of `Segments.sum_up` as one measurement, with a weight that falls as it misses."""

    def __init__(self, beam_error: float, piece_error: float) -> None:
        """Take the variances of `WallErrors`."""
        self._beam_error, self._piece_error = beam_error, piece_error

    def settle(
        self,
        segments: Segments,
        beams: Floats,
        expected: Place,
        covariance: Floats,
        velocity: Motion,
        start: "Place | None",
    ) -> Floats:
        """Move `pose` to where the beams fit. Return the information there, then the pull.

        The weights start as wide as the pose's doubt, or else about a `start`, and narrow with each
        iteration.
        """
        self._sensor, tables = np.array((start or expected) + velocity), np.zeros((4, 3, 3))
        prior, doubt, posterior, self._step = tables[0], tables[1], tables[2], tables[3, 0]
        self._room = np.empty((beams.shape[0], UNKNOWNS + 2))
        """For each piece its Jacobian, its distance from the wall, and its weight."""
        result = np.empty((UNKNOWNS, UNKNOWNS + 1))
        equations, prior[:, :] = result, covariance
        for row in range(3):
            prior[row, row] += BASIN[row]
            doubt[row, row] = 9 * BASIN[row]
        if not start:
            doubt[:, :] = prior
        invert(prior)
        width = self._beam_error + self._piece_error + LENIENCE
        moved, is_narrow = inf, False
        for remaining in range(MOST_ITERATIONS - 1, -1, -1):
            if moved > SAME_SEGMENTS:
                found, moved = segments.find(beams, self._sensor), 0.0
            is_last = is_narrow or not remaining
            if is_last or not moved:
                self._sums = segments.sum_up(beams, found, self._sensor, doubt, width)
            else:  # On the way it is enough to narrow the weights of whole pieces.
                self._follow_step()
            self._weigh(doubt)
            self._straighten()
            self._sum_equations(equations)
            gain = self._solve(equations, prior, expected, posterior)
            if not remaining or (is_last and gain < self._sums.shape[0]):
                break
            moved += math.hypot(self._step[0], self._step[1]) + USUAL_RANGE * abs(self._step[2])
            for row in range(3):
                self._sensor[row] += self._step[row]
                for column in range(3):
                    doubt[row, column] = NARROWING * doubt[row, column] + posterior[row, column]
                    doubt[row, column] += self._step[row] * self._step[column]
            least = 2 * (self._piece_error + posterior[0, 0] + posterior[1, 1]) + self._beam_error
            is_narrow = doubt[0, 0] + doubt[1, 1] < least
        return result

    @property
    def pose(self) -> Place:
        return self._sensor[0], self._sensor[1], self._sensor[2]

    def _follow_step(self) -> None:
        for row in range(self._sums.shape[0]):
            for axis in range(3):
                self._sums[row, 1] += self._sums[row, axis + 2] * self._step[axis]

    def errors_shown(self) -> tuple[float, float]:
        """Return the scatter of the beams about their pieces, and the typical miss of a piece."""
        sums, rows, assumed = self._sums, self._rows, self._piece_error
        columns, count = np.empty((3, sums.shape[0])), 0
        table = columns
        scatters, knowns, ratios = table[0], table[1], table[2]
        for row in range(sums.shape[0]):
            if sums[row, 0] > 1.5:
                scatter = (sums[row, 8] - sums[row, 1] ** 2 / sums[row, 0]) / (sums[row, 0] - 1)
                scatters[count], count = scatter, count + 1
        if count < 6:
            return self._beam_error, assumed
        middle = count // 2
        columns[0, :count].partition(middle)
        beam, count = max(scatters[middle], LEAST_VARIANCE), 0
        for row in range(sums.shape[0]):
            if sums[row, 0] > 1.5:
                miss, known = rows[row, UNKNOWNS], (beam + sums[row, 9]) / sums[row, 0]
                for axis in range(3):
                    miss += rows[row, axis] * self._step[axis]
                knowns[count], ratios[count] = known, miss * miss / (known + assumed)
                count += 1
        columns[1:, :count].partition(middle)
        # The median of χ² is 0.455. This ratio is 1 where the assumed error is the right one.
        return beam, assumed + (ratios[middle] / 0.455 - 1) * (assumed + knowns[middle])

    def _solve(self, equations: Floats, prior: Floats, expected: Place, posterior: Floats) -> float:
        """Find the pose's next `_step` and its `posterior`. Return the step's squared length."""
        x, y, yaw = expected
        drift = [self._sensor[0] - x, self._sensor[1] - y, wrapped(self._sensor[2] - yaw)]
        pull, gain = [equations[0, UNKNOWNS], equations[1, UNKNOWNS], equations[2, UNKNOWNS]], 0.0
        for row in range(3):
            for column in range(3):
                posterior[row, column] = equations[row, column] + prior[row, column]
                pull[row] -= prior[row, column] * drift[column]
        invert(posterior)
        self._step[:] = 0.0
        for row in range(3):
            for column in range(3):
                self._step[row] += posterior[row, column] * pull[column]
        for row in range(3):
            for column in range(3):
                gain += self._step[row] * equations[row, column] * self._step[column]
        return gain

    def _weigh(self, doubt: Floats) -> None:
        sums, sensor = self._sums, self._sensor
        self._rows = self._room[: sums.shape[0]]
        on_walls = stated = trusted = 0.0
        rows, speed = self._rows, math.hypot(sensor[3], sensor[4])
        for row in range(sums.shape[0]):
            count, each, approach = sums[row, 0], 1 / sums[row, 0], 0.0
            for column in range(UNKNOWNS):
                rows[row, column] = sums[row, column + 2] * each
            rows[row, UNKNOWNS] = miss = sums[row, 1] * each
            spread = variance = self._piece_error + (sums[row, 9] + self._beam_error) * each
            for axis in range(3):
                approach += rows[row, axis] * sensor[axis + 3]
                for column in range(3):
                    spread += rows[row, axis] * doubt[axis, column] * rows[row, column]
            # An approach that may be all error would only teach that the sweep takes no time.
            if abs(approach) <= FAINT * (1 + speed + abs(rows[row, 2])):
                rows[row, UNKNOWNS - 1] = 0.0
            excess = 1 + miss * miss / (9 * (spread + LENIENCE))
            trust = min(count, 1.0) / (excess * excess)
            rows[row, WEIGHT] = trust / variance
            on_walls, trusted = on_walls + trust * count, trusted + trust
            stated += trust * sums[row, 9] * each
        self.beams, self.stated = on_walls, stated / (trusted + 1e-9)
        """How many end on walls, and the mean variance that the map gives for those."""

    def _sum_equations(self, equations: Floats) -> None:
        rows, sums = self._rows, [0.0] * 42  # With literal sizes, loops unroll.
        for row in range(rows.shape[0]):
            for unknown in range(6):
                weighted = rows[row, WEIGHT] * rows[row, unknown]
                for other in range(unknown, 7):
                    sums[7 * unknown + other] += weighted * rows[row, other]
        for unknown in range(UNKNOWNS):
            equations[unknown, UNKNOWNS] = -sums[7 * unknown + UNKNOWNS]
            for other in range(unknown, UNKNOWNS):
                equations[unknown, other] = equations[other, unknown] = sums[7 * unknown + other]

    def _straighten(self) -> None:
        """Make normals parallel if they nearly are, or their errors would fix a place along them.

        As complex numbers, opposite normals have the same square.
        """
        real, imaginary, size = 0.0, 0.0, 0.0
        for row in range(self._rows.shape[0]):
            x, y, weight = self._rows[row, 0], self._rows[row, 1], self._rows[row, WEIGHT]
            real, imaginary = real + weight * (x * x - y * y), imaginary + weight * 2 * x * y
            size += weight * (x * x + y * y)
        if math.hypot(real, imaginary) > (1 - 2 * PARALLEL * PARALLEL) * size:
            angle = math.atan2(imaginary, real) / 2
            x, y = math.cos(angle), math.sin(angle)
            for row in range(self._rows.shape[0]):
                size = x * self._rows[row, 0] + y * self._rows[row, 1]
                self._rows[row, 0], self._rows[row, 1] = size * x, size * y


def beams_of(scan: Scan, scale: float, bias: float, mount: Place, ends: Ends) -> Floats:
    """Return a scan's returns, thinned if many: rows of x, y and the sweep offset."""
    ranges = np.asarray(scan.ranges, np.float64)
    chosen, weights, count = np.empty(ranges.shape[0], np.int64), np.empty(ranges.shape[0]), 0
    for beam in range(ranges.shape[0]):
        if abs(ranges[beam]) < inf:
            chosen[count], weights[count], count = beam, math.sqrt(ranges[beam]), count + 1
    if count > MOST_BEAMS:
        thinned = evenly(weights[:count], MOST_BEAMS, 1e-9)
        count = thinned.shape[0]
        for row in range(count):
            chosen[row] = chosen[thinned[row]]
    result, last, nearest = np.empty((count, 3)), max(ranges.shape[0] - 1, 1), NEAREST
    beams, first, increment = result, scan.angle_min, scan.angle_increment
    for row in range(count):
        beams[row, 0] = max(ranges[chosen[row]] - bias, nearest) / scale
        beams[row, 1], beams[row, 2] = first + increment * chosen[row], chosen[row] / last - 0.5
    if scan.warp:
        result[:, 1] = scan.levelled(result[:, 1])
    to_mid_sweep(beams, mount, ends)
    return result


def evenly(weights: Floats, most: int, least_gap: float) -> Integers:
    """Choose up to `most` of some items, evenly by their summed weights and no closer than that."""
    total = 0.0
    for item in range(weights.shape[0]):
        total += weights[item]
    result = np.empty(weights.shape[0], np.int64)
    chosen, count = result, 0
    rate = min(most, math.floor(total / least_gap)) / max(total, 1e-9)
    total, place = 0.0, 0
    for item in range(weights.shape[0]):
        total += weights[item]
        reached = int(total * rate)
        chosen[count], place, count = item, reached, count + (reached > place)  # With no branch.
    return result[:count]


def gaps_before(points: Floats, longest: float) -> Floats:
    """Return each point's distance from the one before, or the `longest` if that is less."""
    result = np.empty(points.shape[0])
    gaps, x, y = result, inf, inf
    for row in range(points.shape[0]):
        x, y = points[row, 0] - x, points[row, 1] - y
        gaps[row], x, y = min(math.sqrt(x * x + y * y), longest), points[row, 0], points[row, 1]
    return result
