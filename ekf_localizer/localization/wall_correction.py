"""Correct a belief with the beams of a scan that end on walls.

A scan's pieces of wall are too many to keep their errors in the state. What those errors do to the
fit is kept instead, as one distortion of the sensor's pose and calibration.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtrs

from ekf_localizer.arrays import Floats, as_complex
from ekf_localizer.filtering.kalman import inverse
from ekf_localizer.geometry import Pose, wrap
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.belief import POSE, Belief, SensorBlock, WallDistortion
from ekf_localizer.localization.correction import COMMON_WEIGHT, update
from ekf_localizer.localization.sensor import HABIT
from ekf_localizer.localization.view import View
from ekf_localizer.measurements import walls
from ekf_localizer.measurements.walls import Fit, WallErrors, Walls
from ekf_localizer.search.field import Field

LEAST_BEAMS = 8
POST_CLEARANCE = 0.25  # m around a matched landmark, within which the beams are its own
SLUMP = 0.8  # of the usual share of beams on walls, under which the odometry may have failed
FAILURE = 0.6, 0.6  # m and rad by which it may, within one scan
FAILURE_ODDS = -3.0  # log
FAILURE_TRIES = 3
LARGEST_DISTORTION = np.array([0.5, 0.5, 0.25, 0.1, 0.5, 100.0])
"""Of each unknown of a `Fit`, for each metre by which the pieces are off."""
COMMON_SHARE = 0.6  # of that error, by which a whole part of the map may be off


class WallMap(NamedTuple):
    walls: Walls
    field: Field

    @classmethod
    def of(cls, known: LandmarkMap) -> WallMap | None:
        if not any(wall.length for wall in known.walls):
            return None
        prepared = Walls(known.walls)
        return cls(prepared, Field(prepared))


def correct_by_walls(belief: Belief, view: View, beams: Floats, wall_map: WallMap) -> None:
    """Fuse these rows of `View.beams`, and learn from them how well beams and walls agree."""
    if len(beams) < LEAST_BEAMS:
        return
    frame = view.observations.sensor
    sensor = belief.sensors[frame]
    fit = _fit(belief, view, beams, wall_map)
    usual = sensor.wall_share + HABIT * (fit.share - sensor.wall_share)
    if fit.share * len(beams) < LEAST_BEAMS:
        belief.note(frame, wall_share=usual)
        return
    _fuse(belief, view, fit)
    errors = WallErrors._make(
        old + 2 * HABIT * (min(new, 4 * old) - old)
        for old, new in zip(sensor.wall_errors, fit.errors, strict=True)
    )
    errors = errors._replace(piece=max(errors.piece, walls.LEAST_ERROR**2))
    belief.note(frame, wall_share=usual, wall_errors=errors)
    belief.wall_error += COMMON_WEIGHT * (
        COMMON_SHARE**2 * (errors.piece + fit.stated) - belief.wall_error
    )


def clear_of(beams: Floats, posts: Floats) -> Floats:
    """Return the beams that did not meet these landmarks. Both are in the sensor's frame."""
    if not len(posts):
        return beams
    gaps = np.abs(as_complex(beams[:, :2])[:, None] - as_complex(posts))
    clear: Floats = beams[gaps.min(axis=1) > POST_CLEARANCE]
    return clear


def _fit(belief: Belief, view: View, beams: Floats, wall_map: WallMap) -> Fit:
    """Fit from where the sensor is expected and, if that goes badly, from places nearby."""
    frame, base = view.observations.sensor, belief.pose
    sensor, by_state = _sensor_pose(belief, view, belief.state.mean)
    covariance = by_state.dot(belief.state.covariance).dot(by_state.T)
    ahead, left, turn = view.velocity
    flow = complex(ahead, left) * complex(math.cos(base.yaw), math.sin(base.yaw))
    flow += turn * complex(base.y - sensor.y, sensor.x - base.x)
    velocity, errors = (flow.real, flow.imag, turn), belief.sensors[frame].wall_errors
    prepared, field = wall_map
    fit = prepared.fit(beams, sensor, covariance, errors, velocity)
    if fit.share > SLUMP * belief.sensors[frame].wall_share:
        return fit
    witnesses = walls.witnesses(beams)
    if len(witnesses) < LEAST_BEAMS:
        return fit
    best = prepared.judge(witnesses, fit.sensor, errors).evidence
    best, wide = (
        max(best, 0.0) - FAILURE_ODDS,
        covariance + np.diag(np.square(FAILURE)[[0, 0, 1]] / 4),
    )
    for start in field.nearby(witnesses[:, :2], sensor, *FAILURE).poses[:FAILURE_TRIES]:
        other = prepared.fit(beams, sensor, wide, errors, velocity, start)
        if (evidence := prepared.judge(witnesses, other.sensor, errors).evidence) > best:
            best, fit = evidence, other
    return fit


def _fuse(belief: Belief, view: View, fit: Fit) -> None:
    state, frame = belief.state, view.observations.sensor
    block, piece = WallDistortion(frame), belief.sensors[frame].wall_errors.piece + fit.stated
    # The normal equations' Cholesky factor turns them into six rows of unit noise.
    loosest = np.diag(1 / (piece * LARGEST_DISTORTION**2))
    root = dpotrf(fit.information + 1e-9 * loosest)[0]
    measured = dtrtrs(root, fit.pull, trans=1)[0]

    # The state holds the distortion in units of this scan's own doubt, which changes with the view.
    by_distortion = root * np.sqrt(inverse(fit.information + loosest).diagonal())

    levels = state.noise.spans[block]
    noise, distortion, at_rest = range(levels.start, levels.stop)
    shares = np.zeros((levels.stop, len(root)))
    if block not in state.spans:
        state.grow([block], np.eye(len(root)) * state.noise.factors[distortion])
        state.stationary = state.stationary.copy()
        state.stationary[distortion, state.spans[block]] = 1.0
    level = at_rest if belief.parked else noise
    shares[level] = state.noise.factors[level]
    # The range's scale and bias are not learnt from walls, which were mostly mapped with them.
    sweep = belief.state_of(frame, "sweep_error")

    def linearize(mean: Floats) -> tuple[Floats, Floats]:
        sensor, by_pose = _sensor_pose(belief, view, mean)
        x, y, yaw = np.subtract(sensor, fit.sensor).tolist()
        change = x, y, wrap(yaw), 0.0, 0.0, mean.item(sweep) - view.values.sweep_error
        jacobian = root[:, :3].dot(by_pose)
        jacobian[:, sweep], jacobian[:, state.spans[block]] = root[:, -1], by_distortion
        return measured - root.dot(change) - by_distortion.dot(mean[state.spans[block]]), jacobian

    update(belief, linearize, shares, outliers=0)


def _sensor_pose(belief: Belief, view: View, mean: Floats) -> tuple[Pose, Floats]:
    """Return the sensor's pose by this mean of the state, and its Jacobian."""
    state, seen = belief.state, view.observations
    pose, values = state.spans[POSE], state.spans[SensorBlock(seen.sensor)]
    base, (x, y, yaw) = (
        Pose(*mean[pose].tolist()),
        mean[values][-3:] - view.values[-3:] + seen.mount,
    )
    sensor, cos, sin = base.compose(Pose(x, y, yaw)), math.cos(base.yaw), math.sin(base.yaw)
    jacobian = np.zeros((3, len(mean)))
    jacobian[:, pose] = (
        (1.0, 0.0, base.y - sensor.y),
        (0.0, 1.0, sensor.x - base.x),
        (0.0, 0.0, 1.0),
    )
    jacobian[:, values][:, -3:] = (cos, -sin, 0.0), (sin, cos, 0.0), (0.0, 0.0, 1.0)
    return sensor, jacobian
