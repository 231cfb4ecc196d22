# cython: boundscheck=False
"""Beams against the straight segments of walls. Compiled."""

import math

import numpy as np

from ekf_localizer.arrays import Floats, Integers

CELL = 0.3  # m; a point finds every segment within this of it
PER_METRE = 1 / CELL
X_STRIDE, Y_STRIDE = 73856093, 19349663  # primes that spread the cells over the buckets
FAR = 2.0**30  # cells; added so that a cast rounds down, which is quicker than `floor`
COLUMNS = 11


class Segments:
    """Segments under two cells long, hashed by place, so that a beam costs the same on any map.

    A row of `table` is x, y, the direction's x and y, the length, the sides from which it is seen
    (1 or 2), the variance of its place, and whether a beam that crosses it tells against a pose.
    """

    def __init__(self, table: Floats, pieces: Integers) -> None:
        assert table.shape == (len(pieces), 8) and 0 <= pieces.min() <= pieces.max() < len(table)
        self._table, self._pieces = table, pieces
        self._rows = np.zeros(len(table), np.int64)
        self._mask = (1 << (16 * len(table)).bit_length()) - 1
        buckets, segments = self._places()
        pairs = np.unique(np.asarray(buckets) * len(table) + segments)
        self._members = pairs % len(table)
        self._starts = (pairs // len(table)).searchsorted(np.arange(self._mask + 2))
        """The segments in bucket b are `members[starts[b] : starts[b + 1]]`."""

    def find(self, beams: Floats, sensor: Floats) -> Integers:
        """Return the segment that each beam ends nearest to, or -1.

        `beams` are rows of x and y in the sensor's frame and the sweep offset. `sensor` is its pose
        and its velocity in the map.
        """
        assert beams.shape[1] >= 2 and sensor.shape[0] >= 3
        result = np.empty(beams.shape[0], np.int64)
        found, c, s = result, math.cos(sensor[2]), math.sin(sensor[2])
        for beam in range(beams.shape[0]):
            dx = c * beams[beam, 0] - s * beams[beam, 1]
            dy = s * beams[beam, 0] + c * beams[beam, 1]
            found[beam] = self._nearest(sensor[0] + dx, sensor[1] + dy, dx, dy)
        return result

    def sum_up(
        self, beams: Floats, found: Integers, sensor: Floats, doubt: Floats, variance: float
    ) -> Floats:
        """Return for each piece of wall the weighted sums over the beams that were `found` on it.

        A beam's weight falls beyond three deviations of the pose's `doubt` plus `variance`. The
        sums are of: the weight; the distance from the wall; its derivatives by the sensor's x, y,
        yaw, range scale, range bias and sweep time; its square; the wall's own variance; and last,
        unweighted, the piece.
        """
        assert beams.shape[1] == doubt.shape[0] == doubt.shape[1] == 3 and sensor.shape[0] == 6
        assert found.shape[0] == beams.shape[0]
        result = np.empty((beams.shape[0], COLUMNS))
        sums, table, count = result, self._table, 0
        x, y, c, s = sensor[0], sensor[1], math.cos(sensor[2]), math.sin(sensor[2])
        for beam in range(beams.shape[0]):
            segment = found[beam]
            if not 0 <= segment < table.shape[0]:
                continue
            dx = c * beams[beam, 0] - s * beams[beam, 1]
            dy = s * beams[beam, 0] + c * beams[beam, 1]
            nx, ny, stated = -table[segment, 3], table[segment, 2], table[segment, 6]
            miss = nx * (x + dx - table[segment, 0]) + ny * (y + dy - table[segment, 1])
            by_yaw, depth = ny * dx - nx * dy, nx * dx + ny * dy
            by_time = (nx * sensor[3] + ny * sensor[4] + by_yaw * sensor[5]) * beams[beam, 2]
            spread = variance + stated + by_yaw * by_yaw * doubt[2, 2]
            spread += nx * (nx * doubt[0, 0] + 2 * (ny * doubt[0, 1] + by_yaw * doubt[0, 2]))
            spread += ny * (ny * doubt[1, 1] + 2 * by_yaw * doubt[1, 2])
            weight = (9 * spread / (9 * spread + self._squared_gap(segment, x + dx, y + dy))) ** 2
            piece = self._pieces[segment]
            row = self._rows[piece]
            if row >= count or sums[row, 10] != piece:  # It is left from another scan.
                row = self._rows[piece] = count
                for column in range(10):
                    sums[row, column] = 0.0
                sums[row, 10], count = piece, count + 1
            side = math.copysign(weight, -depth)  # Both faces count towards the sensor.
            sums[row, 0] += weight
            sums[row, 1] += side * miss
            sums[row, 2] += side * nx
            sums[row, 3] += side * ny
            sums[row, 4] += side * by_yaw
            sums[row, 5] -= side * depth
            sums[row, 6] -= side * depth / math.sqrt(dx * dx + dy * dy)
            sums[row, 7] += side * by_time
            sums[row, 8] += weight * miss * miss
            sums[row, 9] += weight * stated
        return result[:count]

    def judge(self, beams: Floats, sensor: Floats, variance: float, slack: float) -> Floats:
        """Return for each beam how well it ends on a wall, from 0 to 1, or -1 if it passes one.

        To pass a wall, it must go on for `slack` metres beyond.
        """
        result, found = np.zeros(beams.shape[0]), self.find(beams, sensor)
        verdicts, c, s = result, math.cos(sensor[2]), math.sin(sensor[2])
        for beam in range(beams.shape[0]):
            dx = c * beams[beam, 0] - s * beams[beam, 1]
            dy = s * beams[beam, 0] + c * beams[beam, 1]
            if self._passes(sensor[0], sensor[1], dx, dy, slack):
                verdicts[beam] = -1.0
            elif found[beam] >= 0:
                spread = variance + self._table[found[beam], 6]
                square = self._squared_gap(found[beam], sensor[0] + dx, sensor[1] + dy)
                verdicts[beam] = 1 / (1 + (square / (9 * spread)) ** 2)
        return result

    def _places(self) -> tuple[Integers, Integers]:
        """Return pairs of a bucket and a segment within reach of its cell."""
        pairs = np.empty((2, 25 * self._table.shape[0]), np.int64)
        found, count = pairs, 0
        for segment in range(self._table.shape[0]):
            half = self._table[segment, 4] / 2
            x = self._table[segment, 0] + half * self._table[segment, 2]
            y = self._table[segment, 1] + half * self._table[segment, 3]
            for column in range(-2, 3):
                for row in range(-2, 3):
                    # From its middle to the nearest corner or side of that cell.
                    east = max(
                        abs((math.floor(x / CELL) + column + 0.5) * CELL - x) - CELL / 2, 0.0
                    )
                    north = max(abs((math.floor(y / CELL) + row + 0.5) * CELL - y) - CELL / 2, 0.0)
                    east = max(east - half * abs(self._table[segment, 2]), 0.0)
                    north = max(north - half * abs(self._table[segment, 3]), 0.0)
                    if east * east + north * north < CELL * CELL:
                        found[0, count] = self._bucket(x + column * CELL, y + row * CELL)
                        found[1, count], count = segment, count + 1
        return pairs[0, :count], pairs[1, :count]

    def _bucket(self, x: float, y: float) -> int:
        column, row = int(x * PER_METRE + FAR), int(y * PER_METRE + FAR)
        return ((column * X_STRIDE) ^ (row * Y_STRIDE)) & self._mask

    def _nearest(self, x: float, y: float, dx: float, dy: float) -> int:
        """Return the nearest segment that faces a beam along (dx, dy)."""
        bucket, best, least = self._bucket(x, y), -1, CELL * CELL
        for member in range(self._starts[bucket], self._starts[bucket + 1]):
            segment = self._members[member]
            ux, uy = self._table[segment, 2], self._table[segment, 3]
            is_hidden = (self._table[segment, 5] == 1) & (ux * dy - uy * dx > 0)
            square = self._squared_gap(segment, x, y) + is_hidden  # Which puts it out of reach.
            best, least = segment if square < least else best, min(square, least)
        return best

    def _squared_gap(self, segment: int, x: float, y: float) -> float:
        ux, uy, length = self._table[segment, 2], self._table[segment, 3], self._table[segment, 4]
        x, y = x - self._table[segment, 0], y - self._table[segment, 1]
        along, across = ux * x + uy * y, ux * y - uy * x
        # Written with no `max` or `if`, as a branch that depends on the beam is mispredicted.
        beyond = (abs(along) + abs(along - length) - length) / 2
        return float(across * across + beyond * beyond)

    def _passes(self, x: float, y: float, dx: float, dy: float, slack: float) -> bool:
        """Tell whether a beam crosses the face of a wall, not at a graze nor near its own end."""
        length = math.sqrt(dx * dx + dy * dy)
        dx, dy = dx / length, dy / length
        for step in range(int((length - slack) / (2 * CELL) + 1)):
            travelled = (2 * step + 1) * CELL
            bucket = self._bucket(x + travelled * dx, y + travelled * dy)
            for member in range(self._starts[bucket], self._starts[bucket + 1]):
                segment = self._members[member]
                ux, uy = self._table[segment, 2], self._table[segment, 3]
                px, py = x - self._table[segment, 0], y - self._table[segment, 1]
                side = math.copysign(1.0, uy * dx - ux * dy)  # Positive from its left.
                # These lengths are times the squareness, which spares two divisions.
                squareness, distance = side * (uy * dx - ux * dy), side * (ux * py - uy * px)
                along, span = side * (dx * py - dy * px), squareness * self._table[segment, 4]
                crosses = (distance > 0) & (along >= 0) & (along <= span)
                if crosses & (length * squareness - distance > slack):
                    is_seen = side > 0 or self._table[segment, 5] != 1
                    if is_seen and squareness * squareness >= 0.05 and self._table[segment, 7]:
                        return True
        return False
