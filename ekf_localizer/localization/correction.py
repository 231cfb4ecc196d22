"""Correct a belief with observations that have been matched to landmarks.

The errors that sightings of one landmark share are in the state while it is in view. Without
them, a hundred looks at one misplaced pole would count as a hundred poles.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats, Integers, identity
from ekf_localizer.filtering import kalman
from ekf_localizer.filtering.kalman import Innovation, Linearization
from ekf_localizer.filtering.robust import jump_evidence, outlier_variances
from ekf_localizer.geometry import Pose, wrap
from ekf_localizer.localization.belief import (
    POSE,
    SLIP,
    Belief,
    Distortion,
    Misplacement,
    SensorBlock,
)
from ekf_localizer.localization.sensor import AT_REST, DISTORTION, NOISE, SensorValues
from ekf_localizer.localization.view import JOLT, View
from ekf_localizer.measurements import posts, range_bearing
from ekf_localizer.motion import bicycle

YAW = 2  # in the state
REJECTION = 8.0  # standard deviations from what all the others say
SETTLED = 0.05  # m by which a parked pose may be corrected before its Jacobians are renewed
COMMON_WEIGHT = 0.1  # of one scan
JOLTS = JOLT * np.array([[0.002], [0.05], [1.0], [20.0]])
"""The variances of jolts of four sizes, and"""
JOLT_ODDS = np.array([-6.0, -7.0, -8.0, -9.0])
"""their log-odds in any one scan."""
JOLT_TIME = 0.1  # s; a jolt is a bump, or the start of a slip that would cover it in this time
UNCALIBRATED = np.eye(len(SensorValues._fields))[0]


class Matched(NamedTuple):
    """Some observations of a view, and the landmarks that they are."""

    rows: Integers
    landmarks: list[int]
    positions: Floats
    """Before their `Misplacement`, which must be in the state."""
    depths: Floats


def correct(belief: Belief, view: View, matched: Matched) -> tuple[list[int], float]:
    """Fuse the matches. Return which of them were far out, and the NIS."""
    state, frame = belief.state, view.observations.sensor
    nominal = view.variances.take(matched.rows, axis=2).reshape(2, len(posts.PARTS), -1)
    distortions = _track_distortions(belief, view, matched.landmarks, nominal)
    levels = state.noise.spans[SensorBlock(frame)]
    shares = np.zeros((levels.stop, nominal.shape[2]))
    part = AT_REST if belief.parked else NOISE
    shares[levels][part] = nominal[0] * state.noise.factors[levels][part, None]

    linearize = measurement_model(belief, view, matched, distortions)
    innovation, surprises = update(belief, linearize, shares)
    rejected = {row // 2 for row, surprise in surprises.items() if surprise > REJECTION}
    nis = float(innovation.information.dot(innovation.values).dot(innovation.values))
    return sorted(rejected), nis


def update(
    belief: Belief, linearize: Linearization, shares: Floats, outliers: int = 2
) -> tuple[Innovation, dict[int, float]]:
    """Fuse any measurement, allowing for a jolt and for outliers. Return how far out those were."""
    state, variances = belief.state, shares.sum(axis=0)

    def innovate(noise: Floats) -> Innovation:
        return kalman.innovate(state.gaussian, linearize, identity(len(noise)) * noise, 1)

    innovation = innovate(variances)
    odds = JOLT_ODDS + jump_evidence(
        innovation, innovation.jacobian[:, state.spans[POSE]], JOLTS, outliers
    )
    if odds.max() > 0:
        _allow_jolt(belief, JOLTS[odds.argmax()])
        innovation = innovate(variances)
    extra, surprises = outlier_variances(innovation.values, innovation.information)
    if surprises:
        innovation, shares = innovate(variances + extra), shares * (1 + extra / variances)
    before = state.mean
    state.correct(innovation, shares)
    if belief.parked_at is None:
        state.shear(YAW, _turning_lever(belief, state.mean - before))
    elif math.dist(belief.parked_at[:2], belief.pose[:2]) > SETTLED:
        belief.parked_at = belief.pose
    state.mean[YAW] = wrap(state.mean.item(YAW))
    return innovation, surprises


def measurement_model(
    belief: Belief, view: View, matched: Matched, distortions: Integers | None = None
) -> Linearization:
    """Return the model of the matches over the whole state: `range_bearing`, plus distortion."""
    seen, state, count = view.observations, belief.state, len(matched.rows)
    measured, offsets = (
        posts.centres(seen, matched.rows, matched.depths),
        seen.sweep_offsets[matched.rows],
    )
    places = state.indices([Misplacement(each) for each in matched.landmarks]).reshape(-1, 2)
    pose, sensor = state.spans[POSE], state.spans[SensorBlock(seen.sensor)]
    latency, looks = belief.state_of(seen.sensor, "latency"), np.zeros(count, np.int64)
    deskewed_by = np.array((0.0, 0.0, *view.values[2:]))

    def compare(base: Pose | Floats, values: Floats, points: Floats) -> tuple[Floats, Floats]:
        viewpoint = np.concatenate([base, view.velocity, seen.mount, values])
        return range_bearing.compare(measured, offsets, points, looks, viewpoint[None])

    def linearize(mean: Floats) -> tuple[Floats, Floats]:
        values = mean[sensor] - deskewed_by
        values[latency - sensor.start] = 0.0  # The pose is that of this scan, whenever that was.
        residuals, by_view = compare(mean[pose], values, matched.positions + mean[places])
        if belief.parked_at:  # Jacobians that followed the estimate would feign a second viewpoint.
            by_view = compare(belief.parked_at, UNCALIBRATED, matched.positions)[1]
        jacobian = np.zeros((count, 2, len(mean)))
        jacobian[:, :, pose], jacobian[:, :, sensor] = by_view[:, :, :3], by_view[:, :, 3:]
        jacobian[:, :, latency] = 0.0
        jacobian[np.arange(count)[:, None], :, places] = -by_view[:, :, :2].swapaxes(1, 2)
        rows = jacobian.reshape(2 * count, -1)
        if distortions is None:
            return residuals.ravel(), rows
        rows[np.arange(2 * count), distortions] = 1.0
        return residuals.ravel() - mean[distortions], rows

    return linearize


def see(belief: Belief, blocks: Sequence[Distortion | Misplacement]) -> None:
    """Note that these blocks are the last to have been in view."""
    newest = dict.fromkeys(blocks)
    belief.in_view = {block: None for block in belief.in_view if block not in newest} | newest


def forget(belief: Belief, blocks: Sequence[Distortion | Misplacement]) -> None:
    if blocks:
        gone = set(blocks)
        belief.state.drop(gone)
        belief.in_view = {block: None for block in belief.in_view if block not in gone}


def _track_distortions(
    belief: Belief, view: View, landmarks: list[int], nominal: Floats
) -> Integers:
    """Return the states of these sightings' distortions, which are added if they are new."""
    state, frame = belief.state, view.observations.sensor
    blocks = [Distortion(frame, landmark) for landmark in landmarks]
    levels = state.noise.spans[SensorBlock(frame)]
    stationary = np.zeros((len(state.noise.factors), nominal.shape[2]))
    stationary[levels][DISTORTION] = nominal[1]
    shares = stationary * state.noise.factors[:, None]
    # What is noise under way stays the same for as long as the vehicle stands.
    frozen = state.noise.factors[levels][NOISE].dot(nominal[0])
    if new := [block for block in blocks if block not in state.spans]:
        is_new = np.array([block not in state.spans for block in blocks]).repeat(2)
        variances = shares.sum(axis=0) + frozen * (belief.parked and view.was_parked)
        state.grow(new, np.diag(variances[is_new]), shares[:, is_new])
    see(belief, blocks)
    states = state.indices(blocks)
    if belief.parked != view.was_parked:
        state.loosen(states, np.diag(frozen))
    state.stationary = state.stationary.copy()
    state.stationary[:, states] = stationary
    _note_common_error(belief, shares.sum(axis=0), view, len(blocks))
    return states


def _note_common_error(belief: Belief, variances: Floats, view: View, count: int) -> None:
    """Take the distortion that all sightings share to be as large as the mean of independent ones.

    Real distortions repeat with range and bearing, so driving does not average them all away.
    """
    usual_range = float(view.observations.ranges.mean())
    total = float(variances[::2].sum() + variances[1::2].sum() * usual_range**2)
    of_mean = (total / (2 * count) + belief.map_error.variance) / count
    belief.common_error += COMMON_WEIGHT * (of_mean - belief.common_error)


def _allow_jolt(belief: Belief, variances: Floats) -> None:
    by_motion = bicycle.move(belief.pose, bicycle.STILL)[2]
    spread = np.block([[by_motion, by_motion], [np.zeros((3, 3)), np.eye(3) / JOLT_TIME]])
    covariance = (spread * np.tile(variances / 2, 2)).dot(spread.T)
    belief.state.loosen(belief.state.indices([POSE, SLIP]), covariance)


def _turning_lever(belief: Belief, change: Floats) -> Floats:
    """Return what each place gains by a turn of the whole, once it has moved by `change`.

    The invariant EKF carries the covariance along so. A doubt about how far round a post the
    vehicle is then stays one about that post, which no sighting of it can seem to settle.
    """
    spans, lever = belief.state.spans, np.zeros(len(change))
    xs = np.array([0, *(span.start for name, span in spans.items() if type(name) is Misplacement)])
    lever[xs], lever[xs + 1] = -change[xs + 1], change[xs]
    return lever
