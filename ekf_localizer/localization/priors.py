"""Priors that a drive shows to be wrong: of the map's error, and of wheels and gyro. Compiled."""

import math

import numpy as np

from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.belief import SURPRISE, Belief
from ekf_localizer.localization.layout import ODOMETRY, USUAL_MAP_ERROR, MapError, Misplacement
from ekf_localizer.localization.movement import GYRO_LATENCY_AT

USUAL_FREEDOM = 0.05  # degrees of freedom that vouch for `USUAL_MAP_ERROR`
MAP_MEMORY = 200.0  # degrees of freedom
WORST_SQUARE = 9.0  # times the usual; a landmark that is off by more has been moved
NOTABLE_CHANGE = 0.4  # of a variance's logarithm
WIDENING = 3.0**2
LEAST_SHOWN = 0.02  # of a prior's variance; less may be only the work of errors in a Jacobian


def learn_map_error(belief: Belief, known: LandmarkMap, leaving: int) -> None:
    """Fit the map's unstated error to the misplacements, by MacKay's rule.

    That is their squares over their degrees of freedom: the share of each that scans have shown.
    So many of the blocks in view are `leaving`.
    """
    state, (variance, squares, freedom, _) = belief.state, belief.map_error
    mean, covariance = state.x, state.p
    blocks, all_squares, evidence = [], squares, freedom
    for age, block in enumerate(belief.in_view):
        if isinstance(block, Misplacement):
            blocks.append(block)
            first = state.start_of(block)
            for at in range(first, first + 2):
                prior = state.prior_of(at)[1]
                share = variance / prior  # The rest is the `std` that the map states.
                shown = share * (1 - covariance[at, at] / prior)
                all_squares += min((share * mean[at]) ** 2, WORST_SQUARE * variance * shown)
                evidence += shown
        if age < leaving:
            squares, freedom = all_squares, evidence
    fitted = (all_squares + USUAL_FREEDOM * USUAL_MAP_ERROR**2) / (evidence + USUAL_FREEDOM)
    if abs(math.log(fitted / variance)) > NOTABLE_CHANGE:
        stated = known.variances[[block.landmark for block in blocks]].repeat(2)
        state.change_priors(state.indices(blocks), stated + fitted)
        variance = fitted
    fading = MAP_MEMORY / max(freedom, MAP_MEMORY)
    belief.map_error = MapError(variance, fading * squares, fading * freedom, evidence)


def widen_motion_priors(belief: Belief) -> None:
    """Let go of what was assumed of wheels and gyro where the drive contradicts it.

    Most vehicles have small errors and a few have huge ones, which no one Gaussian allows for.
    """
    state, seconds, worst, highest = belief.state, belief.totals.duration, -1, SURPRISE**2
    for at in range(state.start_of(ODOMETRY), GYRO_LATENCY_AT):  # That is too far from linear.
        assumed, prior, drift_rate = state.prior_of(at)
        shown, drifted = 1 - state.p[at, at] / prior, drift_rate * seconds / prior
        surprise = (state.x[at] - assumed) ** 2 / (prior * max(shown + drifted, LEAST_SHOWN))
        # Only a value that has as good as stayed constant can have its past weighed anew.
        if shown > drifted and surprise > highest:
            worst, highest = at, surprise
    if worst >= 0:  # Only one at a time is sure to leave the covariance positive.
        state.change_priors(np.array([worst]), WIDENING * state.prior_variances[[worst]])
        state.restart_levels(state.noise)
