"""Correct a belief with observations that have been matched to landmarks. Compiled.

The errors that sightings of one landmark share are in the state while it is in view. Without
them, a hundred looks at one misplaced pole would count as a hundred poles.
"""

import math
from collections.abc import Sequence

import numpy as np

from ekf_localizer.arcs import wrapped
from ekf_localizer.arrays import Floats, Integers, Place, Values
from ekf_localizer.filtering.blocks import BlockState
from ekf_localizer.filtering.innovation import Innovation
from ekf_localizer.localization.belief import Belief
from ekf_localizer.localization.layout import POSE, SLIP, Distortion, Misplacement
from ekf_localizer.localization.sensor import AT_REST, DISTORTION, NOISE
from ekf_localizer.localization.view import JOLT, LARGEST_JOLT, View, first_level
from ekf_localizer.measurements import posts, range_bearing
from ekf_localizer.motion import bicycle

YAW = 2  # in the state
REJECTION = 8.0  # standard deviations from what all the others say
SETTLED = 0.05  # m by which a parked pose may be corrected before its Jacobians are renewed
COMMON_WEIGHT = 0.1  # of one scan
JOLTS = JOLT * np.array([[0.002], [0.05], [1.0], [LARGEST_JOLT]])
"""The variances of jolts of four sizes, and"""
JOLT_ODDS = (-6.0, -7.0, -8.0, -9.0)
"""their log-odds in any one scan."""
JOLT_TIME = 0.1  # s; a jolt is a bump, or the start of a slip that would cover it in this time
UNCALIBRATED = (1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)


class Matched:
    """Some observations of a view, and the landmarks that they are."""

    def __init__(
        self, rows: Integers, places: "list[Misplacement]", positions: Floats, depths: Floats
    ) -> None:
        self.rows, self.depths = rows, depths
        self.places, self.positions = places, positions
        """Each landmark's block of the state, and its position before that."""


def correct(belief: Belief, view: View, matched: Matched) -> tuple[list[int], float]:
    """Fuse the matches. Return which of them were far out, and the NIS."""
    state, distortions = belief.state, _track_distortions(belief, view, matched)
    residuals, jacobian = measurement_model(belief, view, matched)
    misses, rows, mean = residuals, jacobian, state.x
    for row in range(distortions.shape[0]):
        misses[row], rows[row, distortions[row]] = misses[row] - mean[distortions[row]], 1.0
    shares = _shares(belief, view, matched.rows, AT_REST if belief.is_parked() else NOISE)
    innovation, surprises = update(belief, residuals, jacobian, shares)
    rejected = {row // 2 for row, surprise in surprises.items() if surprise > REJECTION}
    return sorted(rejected), innovation.nis()


def update(
    belief: Belief, residuals: Floats, jacobian: Floats, shares: Floats, outliers: int = 2
) -> tuple[Innovation, dict[int, float]]:
    """Fuse any measurement, allowing for a jolt and for outliers. Return how far out those were."""
    state, noise = belief.state, _noise(shares)
    innovation = Innovation(state.covariance, residuals, jacobian, noise)
    evidence = innovation.jump_evidence(JOLTS, outliers)
    odds = [shown + JOLT_ODDS[size] for size, shown in enumerate(evidence)]
    if max(odds) > 0:
        _allow_jolt(belief, np.asarray(JOLTS)[odds.index(max(odds))])
        innovation = Innovation(state.covariance, residuals, jacobian, noise)
    surprises = innovation.temper_outliers()
    if surprises:
        shares = shares * (1 + np.asarray(innovation.extra) / noise.diagonal())
    before = state.x
    state.correct(innovation, shares)
    if belief.parked_at is None:
        state.shear(YAW, _turning_lever(state, before))
    elif math.dist(belief.parked_at[:2], belief.pose[:2]) > SETTLED:
        belief.parked_at = belief.pose
    state.x[YAW] = wrapped(state.x[YAW])
    return innovation, surprises


def measurement_model(belief: Belief, view: View, matched: Matched) -> tuple[Floats, Floats]:
    """Return the residuals of `range_bearing`, and its Jacobian over the whole state."""
    seen, state, count = view.observations, belief.state, len(matched.places)
    measured = posts.centres(seen, matched.rows, matched.depths)
    offsets, looks = seen.sweep_offsets[matched.rows], np.zeros(count, np.int64)
    places, positions = state.indices(matched.places), matched.positions
    # The pose is that of this scan, whenever that was, and the view has had the rest taken out.
    now, then = belief.values_of(seen.sensor), view.values
    x, y, yaw = now.moved_from(then)
    values = now.range_scale, now.range_bias, 0.0, now.sweep_error - then.sweep_error, x, y, yaw
    viewpoint = _viewpoint(belief.pose, view, values)
    moved = positions.copy()
    points = moved
    for row in range(2 * count):
        points[row // 2, row % 2] += state.x[places[row]]
    residuals, by_view = range_bearing.compare(measured, offsets, moved, looks, viewpoint)
    if belief.parked_at:  # Jacobians that followed the estimate would feign a second viewpoint.
        viewpoint = _viewpoint(belief.parked_at, view, UNCALIBRATED)
        by_view = range_bearing.compare(measured, offsets, positions, looks, viewpoint)[1]
    jacobian = np.zeros((2 * count, len(state)))
    rows, slopes = jacobian, by_view
    sensor = belief.state_of(seen.sensor, "range_scale")
    latency = belief.state_of(seen.sensor, "latency")
    for row in range(2 * count):
        landmark, axis = row // 2, row % 2
        for column in range(slopes.shape[2]):  # The pose's three, and then the sensor's.
            at = column if column < 3 else sensor + column - 3
            rows[row, at] = slopes[landmark, axis, column]
        rows[row, latency] = 0.0
        for column in range(2):
            rows[row, places[2 * landmark + column]] = -slopes[landmark, axis, column]
    return residuals.ravel(), jacobian


def _viewpoint(base: Place, view: View, values: Values) -> Floats:
    return np.array([base + view.velocity + view.observations.mount + values])


def see(belief: Belief, blocks: "Sequence[Distortion | Misplacement]") -> None:
    """Note that these blocks are the last to have been in view."""
    belief.in_view = in_view = dict(belief.in_view)
    for block in blocks:
        in_view[block] = in_view.pop(block, None)


def forget(belief: Belief, blocks: "Sequence[Distortion | Misplacement]") -> None:
    if blocks:
        gone = set(blocks)
        belief.state.drop(gone)
        belief.in_view = {block: None for block in belief.in_view if block not in gone}


def _shares(belief: Belief, view: View, rows: Integers, levels: slice) -> Floats:
    """Return the variance that each of some `levels` of its sensor adds to these sightings."""
    factors, nominal = belief.state.levels, view.variances[int(levels is DISTORTION)]
    first = first_level(belief, view) + levels.start
    result = np.zeros((first + nominal.shape[0], 2 * rows.shape[0]))
    shares = result
    for part in range(nominal.shape[0]):
        for value in range(shares.shape[1]):
            variance = nominal[part, rows[value // 2], value % 2]
            shares[first + part, value] = factors[first + part] * variance
    return result


def _noise(shares: Floats) -> Floats:
    """Return the covariance of independent values with these shares."""
    result = np.zeros((shares.shape[1], shares.shape[1]))
    noise = result
    for level in range(shares.shape[0]):
        for value in range(shares.shape[1]):
            noise[value, value] += shares[level, value]
    return result


def _track_distortions(belief: Belief, view: View, matched: Matched) -> Integers:
    """Return the states of these sightings' distortions, which are added if they are new."""
    state, frame = belief.state, view.observations.sensor
    blocks = [Distortion(frame, place.landmark) for place in matched.places]
    lasting = _shares(belief, view, matched.rows, DISTORTION)
    new = [block for block in blocks if block not in state.spans]
    if new:
        is_new = np.array([block not in state.spans for block in blocks]).repeat(2)
        covariance = _noise(lasting[:, is_new])
        # What is noise under way stays the same for as long as the vehicle stands.
        if belief.is_parked() and view.was_parked:
            covariance += _noise(_shares(belief, view, matched.rows, NOISE)[:, is_new])
        state.grow(new, covariance, lasting[:, is_new])
    see(belief, blocks)
    result = state.indices(blocks)
    if belief.is_parked() != view.was_parked:
        state.loosen(result, _noise(_shares(belief, view, matched.rows, NOISE)))
    state.own_stationary()
    states, shares, stationary, factors = result, lasting, state.stationary, state.levels
    for level in range(shares.shape[0]):
        for value in range(shares.shape[1]):
            stationary[level, states[value]] = shares[level, value] / factors[level]
    _note_common_error(belief, shares, view.observations.ranges.tolist())
    return result


def _note_common_error(belief: Belief, shares: Floats, ranges: "list[float]") -> None:
    """Take the distortion that all sightings share to be as large as the mean of independent ones.

    Real distortions repeat with range and bearing, so driving does not average them all away.
    """
    usual_range, total, count = sum(ranges) / len(ranges), 0.0, shares.shape[1] // 2
    for level in range(shares.shape[0]):
        for row in range(count):
            total += shares[level, 2 * row] + shares[level, 2 * row + 1] * usual_range**2
    of_mean = (total / (2 * count) + belief.map_error.variance) / count
    belief.common_error += COMMON_WEIGHT * (of_mean - belief.common_error)


def _allow_jolt(belief: Belief, variances: Floats) -> None:
    by_motion = bicycle.move(belief.pose, bicycle.STILL)[2]
    spread = np.block([[by_motion, by_motion], [np.zeros((3, 3)), np.eye(3) / JOLT_TIME]])
    covariance = (spread * np.tile(variances / 2, 2)).dot(spread.T)
    belief.state.loosen(belief.state.indices([POSE, SLIP]), covariance)


def _turning_lever(state: BlockState, before: Floats) -> Floats:
    """Return what each place gains by a turn of the whole, once it has moved from `before`.

    The invariant EKF carries the covariance along so. A doubt about how far round a post the
    vehicle is then stays one about that post, which no sighting of it can seem to settle.
    """
    result, mean = np.zeros(before.shape[0]), state.x
    lever = result
    for name, span in state.spans.items():
        if type(name) is Misplacement or name == POSE:
            x = span.start
            lever[x], lever[x + 1] = before[x + 1] - mean[x + 1], mean[x] - before[x]
    return result
