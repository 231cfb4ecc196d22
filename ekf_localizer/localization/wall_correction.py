"""Correct a belief with the beams of a scan that end on walls. Compiled.

A scan's pieces of wall are too many to keep their errors in the state. What those errors do to the
fit is kept instead, as one distortion of the sensor's pose and calibration.
"""

import math

import numpy as np
from scipy.linalg.lapack import dpotrf

from ekf_localizer.arcs import wrapped
from ekf_localizer.arrays import Floats, Integers, Place, as_complex
from ekf_localizer.filtering.algebra import add_product, invert, sandwich
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.belief import Belief
from ekf_localizer.localization.correction import COMMON_WEIGHT, update
from ekf_localizer.localization.layout import WallDistortion
from ekf_localizer.localization.sensor import HABIT
from ekf_localizer.localization.view import View
from ekf_localizer.measurements.walls import Fit, WallErrors, Walls, witnesses
from ekf_localizer.readings import UNMATCHED, Observations
from ekf_localizer.search.field import Field

LEAST_BEAMS = 8
POST_CLEARANCE = 0.25  # m around a matched landmark, within which the beams are its own
SLUMP = 0.8  # of the usual share of beams on walls, under which the odometry may have failed
FAILURE = 0.6, 0.6  # m and rad by which it may, within one scan
FAILURE_ODDS = -3.0  # log
FAILURE_TRIES = 3
LARGEST_DISTORTION = [0.5, 0.5, 0.25, 0.1, 0.5, 100.0]
"""Of each unknown of a `Fit`, for each metre by which the pieces are off."""
COMMON_SHARE = 0.6  # of that error, by which a whole part of the map may be off
LEAST_PIECE_ERROR = 0.001**2  # m²


class WallMap:
    def __init__(self, known: LandmarkMap) -> None:
        self.walls = Walls(known.walls)
        self.field = Field(self.walls)


def correct_by_walls(belief: Belief, view: View, beams: Floats, wall_map: WallMap) -> float:
    """Fuse these rows of `View.beams`, and learn how well they fit. Return the share on walls."""
    if len(beams) < LEAST_BEAMS:
        return 0.0
    sensor, fit = belief.own_sensor(view.observations.sensor), _fit(belief, view, beams, wall_map)
    sensor.wall_share += HABIT * (fit.share - sensor.wall_share)
    if fit.share * len(beams) < LEAST_BEAMS:
        return 0.0
    _fuse(belief, view, fit, sensor.wall_errors.piece + fit.stated)
    beam, piece = map(_followed, sensor.wall_errors, fit.errors)
    sensor.wall_errors = WallErrors(beam, max(piece, LEAST_PIECE_ERROR))
    common = COMMON_SHARE**2 * (sensor.wall_errors.piece + fit.stated)
    belief.wall_error += COMMON_WEIGHT * (common - belief.wall_error)
    return fit.share


def _followed(usual: float, shown: float) -> float:
    return usual + 2 * HABIT * (min(shown, 4 * usual) - usual)


def clear_of(beams: Floats, seen: Observations, matches: Integers) -> Floats:
    """Return the beams that did not meet a matched landmark."""
    if not len(matches):
        return beams
    posts = as_complex(seen.points[matches != UNMATCHED])
    gaps = np.abs(as_complex(beams[:, :2]) - posts[:, None])
    clear: Floats = beams[(gaps > POST_CLEARANCE).all(axis=0)]
    return clear


def _fit(belief: Belief, view: View, beams: Floats, wall_map: WallMap) -> Fit:
    """Fit from where the sensor is expected and, if that goes badly, from places nearby."""
    habits, walls = belief.sensor(view.observations.sensor), wall_map.walls
    by_state = np.zeros((3, belief.state.x.shape[0]))
    sensor = Pose._make(_sensor_pose(belief, view, by_state))
    covariance, errors = sandwich(by_state, belief.state.p), habits.wall_errors
    x, y, yaw = belief.base()
    ahead, left, turn = view.velocity
    east = math.cos(yaw) * ahead - math.sin(yaw) * left + turn * (y - sensor.y)
    north = math.sin(yaw) * ahead + math.cos(yaw) * left + turn * (sensor.x - x)
    fit = walls.fit(beams, sensor, covariance, errors, (east, north, turn))
    if fit.share > SLUMP * habits.wall_share:
        return fit
    few = witnesses(beams)
    if len(few) < LEAST_BEAMS:
        return fit
    best = max(walls.judge(few, fit.sensor, errors).evidence, 0.0) - FAILURE_ODDS
    wide = covariance + np.diag(np.square(FAILURE)[[0, 0, 1]] / 4)
    for start in wall_map.field.nearby(few[:, :2], sensor, *FAILURE).poses[:FAILURE_TRIES]:
        other = walls.fit(beams, sensor, wide, errors, (east, north, turn), start)
        evidence = walls.judge(few, other.sensor, errors).evidence
        if evidence > best:
            best, fit = evidence, other
    return fit


def _fuse(belief: Belief, view: View, fit: Fit, piece_error: float) -> None:
    state, frame, count = belief.state, view.observations.sensor, len(fit.pull)
    block = WallDistortion(frame)
    noise = state.noise.spans[block].start
    distortion, at_rest = noise + 1, noise + 2
    if block not in state.spans:
        state.grow([block], np.eye(count) * state.levels[distortion])
        for row in range(count):
            state.stationary[distortion, state.start_of(block) + row] = 1.0
    shares, level = np.zeros((at_rest + 1, count)), at_rest if belief.is_parked() else noise
    shares[level] = state.levels[level]

    # The state holds the distortion in units of this scan's own doubt, which changes with the view.
    information = fit.information.copy()
    firm, doubt, pull = information, information.copy(), fit.pull
    for row in range(count):
        loosest = 1 / (piece_error * LARGEST_DISTORTION[row] ** 2)
        firm[row, row] += 1e-9 * loosest
        doubt[row, row] += loosest
    invert(doubt)

    # How each unknown of the fit follows from the state. The range's scale and bias do not: walls
    # were mostly mapped with them.
    slopes, jacobian = np.zeros((count, state.x.shape[0])), np.zeros((count, state.x.shape[0]))
    x, y, yaw = _sensor_pose(belief, view, slopes)
    first, sweep = state.start_of(block), belief.state_of(frame, "sweep_error")
    moved = [x - fit.sensor.x, y - fit.sensor.y, wrapped(yaw - fit.sensor.yaw), 0.0, 0.0, 0.0]
    moved[count - 1], slopes[count - 1, sweep] = state.x[sweep] - view.values.sweep_error, 1.0
    for row in range(count):
        slopes[row, first + row] = math.sqrt(doubt[row, row])
        moved[row] += slopes[row, first + row] * state.x[first + row]

    # The normal equations' Cholesky factor turns them into rows of unit noise.
    root, residuals = dpotrf(information)[0], np.empty(count)
    misses = residuals
    for row in range(count):
        misses[row] = pull[row]
        for column in range(row):
            misses[row] -= root[column, row] * misses[column]
        misses[row] /= root[row, row]
    for row in range(count):
        for column in range(row, count):
            misses[row] -= root[row, column] * moved[column]
    add_product(jacobian, root, slopes)
    update(belief, residuals, jacobian, shares, 0)


def _sensor_pose(belief: Belief, view: View, rows: Floats) -> Place:
    """Return the sensor's pose, and write its Jacobian by the state into three rows of zeros."""
    frame = view.observations.sensor
    x, y, yaw = belief.base()
    ahead, left, turn = view.observations.mount
    moved, cos, sin = belief.values_of(frame).moved_from(view.values), math.cos(yaw), math.sin(yaw)
    ahead, left, turn = ahead + moved[0], left + moved[1], turn + moved[2]
    east, north = cos * ahead - sin * left, sin * ahead + cos * left
    first = belief.state_of(frame, "forward_offset")
    rows[0, 0], rows[0, 2], rows[0, first], rows[0, first + 1] = 1.0, -north, cos, -sin
    rows[1, 1], rows[1, 2], rows[1, first], rows[1, first + 1] = 1.0, east, sin, cos
    rows[2, 2] = rows[2, first + 2] = 1.0
    return x + east, y + north, wrapped(yaw + turn)
