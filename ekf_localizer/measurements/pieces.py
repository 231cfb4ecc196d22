"""From the beams on each piece of wall to normal equations. Compiled; C types are in the .pxd."""

import math

import numpy as np

from ekf_localizer.arrays import Floats, Integers

inf = math.inf  # as a C double

UNKNOWNS = 6
FAINT = 0.04  # m/s, rad/s and share of the speed, by which the velocity may be off
PARALLEL = 0.05  # rad by which the pieces of one straight wall may differ in a map


class Pieces:
    """Each row of `Segments.sum_up` as one measurement, with a weight that falls as it misses."""

    def weigh(
        self,
        sums: Floats,
        sensor: Floats,
        doubt: Floats,
        beam_error: float,
        piece_error: float,
        lenience: float,
    ) -> Floats:
        """Return the information, and in one more column the pull.

        `sensor` is a pose and a velocity. The last three are variances.
        """
        self.rows = np.empty((sums.shape[0], UNKNOWNS + 1))
        """Each one's Jacobian, and last its distance from the wall."""
        self._weights = np.empty(sums.shape[0])
        self.beams = self.stated = trusted = 0.0
        """How many end on walls, and the mean variance that the map gives for those."""
        rows, speed = self.rows, math.hypot(sensor[3], sensor[4])
        for row in range(sums.shape[0]):
            count, approach = sums[row, 0], 0.0
            for column in range(UNKNOWNS):
                rows[row, column] = sums[row, column + 2] / count
            rows[row, UNKNOWNS] = miss = sums[row, 1] / count
            spread = variance = piece_error + (sums[row, 9] + beam_error) / count
            for axis in range(3):
                approach += rows[row, axis] * sensor[axis + 3]
                for column in range(3):
                    spread += rows[row, axis] * doubt[axis, column] * rows[row, column]
            # An approach that may be all error would only teach that the sweep takes no time.
            if math.fabs(approach) <= FAINT * (1 + speed + math.fabs(rows[row, 2])):
                rows[row, UNKNOWNS - 1] = 0.0
            excess = 1 + miss * miss / (9 * (spread + lenience))
            trust = min(count, 1.0) / (excess * excess)
            self._weights[row] = trust / variance
            self.beams += trust * count
            self.stated += trust * sums[row, 9] / count
            trusted += trust
        self.stated /= trusted + 1e-9
        self._straighten()
        return self._normal_equations()

    def _normal_equations(self) -> Floats:
        result = np.zeros((UNKNOWNS, UNKNOWNS + 1))
        sums, rows = result, self.rows
        for row in range(rows.shape[0]):
            for unknown in range(UNKNOWNS):
                weighted = self._weights[row] * rows[row, unknown]
                for other in range(UNKNOWNS):
                    sums[unknown, other] += weighted * rows[row, other]
                sums[unknown, UNKNOWNS] -= weighted * rows[row, UNKNOWNS]
        return result

    def _straighten(self) -> None:
        """Make normals parallel if they nearly are, or their errors would fix a place along them.

        As complex numbers, opposite normals have the same square.
        """
        real, imaginary, size = 0.0, 0.0, 0.0
        for row in range(self.rows.shape[0]):
            x, y, weight = self.rows[row, 0], self.rows[row, 1], self._weights[row]
            real, imaginary = real + weight * (x * x - y * y), imaginary + weight * 2 * x * y
            size += weight * (x * x + y * y)
        if math.hypot(real, imaginary) > (1 - 2 * PARALLEL * PARALLEL) * size:
            angle = math.atan2(imaginary, real) / 2
            x, y = math.cos(angle), math.sin(angle)
            for row in range(self.rows.shape[0]):
                size = x * self.rows[row, 0] + y * self.rows[row, 1]
                self.rows[row, 0], self.rows[row, 1] = size * x, size * y


def evenly(weights: Floats, most: int, least_gap: float) -> Integers:
    """Choose up to `most` of some items, evenly by their summed weights and no closer than that."""
    total = 0.0
    for item in range(weights.shape[0]):
        total += weights[item]
    result = np.empty(weights.shape[0], np.int64)
    chosen, count = result, 0
    rate = min(most, math.floor(total / least_gap)) / max(total, 1e-9)
    total, place = 0.0, 0.0
    for item in range(weights.shape[0]):
        total += weights[item]
        if total * rate >= place + 1:
            chosen[count], place, count = item, math.floor(total * rate), count + 1
    return result[:count]


def gaps_before(points: Floats, longest: float) -> Floats:
    """Return each point's distance from the one before, or the `longest` if that is less."""
    result = np.empty(points.shape[0])
    gaps, x, y = result, inf, inf
    for row in range(points.shape[0]):
        x, y = points[row, 0] - x, points[row, 1] - y
        gaps[row], x, y = min(math.sqrt(x * x + y * y), longest), points[row, 0], points[row, 1]
    return result
