"""One scan's way through the filter, against a map whose own error is learnt on the way."""

from __future__ import annotations

import math

import numpy as np

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.belief import (
    POSE,
    USUAL_MAP_ERROR,
    Belief,
    Distortion,
    MapError,
    Misplacement,
)
from ekf_localizer.localization.correction import Matched, correct, forget, see
from ekf_localizer.localization.results import ScanResult
from ekf_localizer.localization.view import View, look, match, note_outcome
from ekf_localizer.localization.wall_correction import WallMap, clear_of, correct_by_walls
from ekf_localizer.motion.odometer import Odometer
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import UNMATCHED, Observations

MOST_FUSED = 24  # The nearest matches in a scan; more cost time and add little.
SPARE_BLOCKS = 8  # Beyond those of the scan at hand, for landmarks that were hidden a moment.
USUAL_FREEDOM = 0.05  # degrees of freedom that vouch for `USUAL_MAP_ERROR`
MAP_MEMORY = 200.0  # degrees of freedom
WORST_SQUARE = 9.0  # times the usual; a landmark that is off by more has been moved
NOTABLE_CHANGE = 0.4  # of a variance's logarithm


def fuse(
    before: Belief,
    observations: Observations,
    odometer: Odometer,
    known: LandmarkMap | None,
    wall_map: WallMap | None,
    parameters: Parameters,
) -> tuple[Belief, ScanResult | None]:
    """Return the belief after one scan, and no result if that scan is only an old one again.

    With no map, the belief only moves to the scan's time.
    """
    belief = before.copy()
    view = look(belief, observations, odometer, parameters.wheelbase)
    if belief.sensors[observations.sensor].is_frozen:
        return belief, None
    matches, nis = np.full(len(observations), UNMATCHED), 0.0
    if known is not None and len(known) and len(observations):
        doubt = belief.state.covariance_of(POSE)
        matches, coarseness = match(belief, view, known, doubt, belief.map_error.variance)
        nis = _correct(belief, view, matches, known)
        note_outcome(belief, observations.sensor, matches, coarseness)
    if known is not None and wall_map is not None:
        beams = clear_of(view.beams, view.ranged.points[matches != UNMATCHED])
        correct_by_walls(belief, view, beams, wall_map)
    if known is not None:
        belief.widen_priors(parameters)
        belief.follow_clock(before, odometer)
    covariance = belief.state.covariance_of(POSE).copy()
    result = view.observations, matches, view.points(belief), nis, belief.pose, covariance
    return belief, ScanResult(observations, *result, belief.time, view.beams if wall_map else None)


def _correct(belief: Belief, view: View, matches: Integers, known: LandmarkMap) -> float:
    """Fuse the nearest matches, strike those that disagree with the rest, and return the NIS."""
    (rows,) = (matches != UNMATCHED).nonzero()
    count = len(rows)
    if not count:
        return 0.0
    if count > MOST_FUSED:
        rows = rows[view.observations.ranges[rows].argsort()[:MOST_FUSED]]
    landmarks = matches[rows]
    _track_misplacements(belief, landmarks, known)
    matched = Matched(rows, landmarks.tolist(), known.positions[landmarks], known.depths[landmarks])
    rejected, nis = correct(belief, view, matched)
    matches[rows[rejected]] = UNMATCHED
    stale = list(belief.in_view)[: -(SPARE_BLOCKS + 2 * len(rows) * len(belief.sensors))]
    _learn_map_error(belief, known, stale)
    forget(belief, stale)
    return nis * (count - len(rejected)) / len(rows)


def _track_misplacements(belief: Belief, landmarks: Integers, known: LandmarkMap) -> None:
    blocks = [Misplacement(landmark) for landmark in landmarks.tolist()]
    if new := [block for block in blocks if block not in belief.state.spans]:
        variances = known.variances[[block.landmark for block in new]] + belief.map_error.variance
        belief.state.grow(new, np.diag(variances.repeat(2)))
    see(belief, blocks)


def _learn_map_error(
    belief: Belief, known: LandmarkMap, leaving: list[Distortion | Misplacement]
) -> None:
    """Fit the map's unstated error to the misplacements, by MacKay's rule.

    That is their squares over their degrees of freedom: the share of each that scans have shown.
    """
    state, (variance, squares, freedom) = belief.state, belief.map_error
    blocks = [block for block in belief.in_view if isinstance(block, Misplacement)]
    states = state.indices(blocks)
    priors = state.prior_variances[states]
    shares = variance / priors  # The rest is the `std` that the map states.
    shown = shares * (1 - state.covariance.diagonal()[states] / priors)
    each = np.minimum((shares * state.mean[states]) ** 2, WORST_SQUARE * variance * shown)
    fitted = squares + each.sum() + USUAL_FREEDOM * USUAL_MAP_ERROR**2
    fitted /= freedom + shown.sum() + USUAL_FREEDOM
    if abs(math.log(fitted / variance)) > NOTABLE_CHANGE:
        stated: Floats = known.variances[[block.landmark for block in blocks]].repeat(2)
        state.change_priors(states, stated + fitted)
        variance = fitted
    # Those unseen the longest come first.
    gone = 2 * sum(isinstance(block, Misplacement) for block in leaving)
    squares, freedom = squares + each[:gone].sum(), freedom + shown[:gone].sum()
    fading = MAP_MEMORY / max(freedom, MAP_MEMORY)
    belief.map_error = MapError(variance, fading * squares, fading * freedom)
