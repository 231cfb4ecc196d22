"""The errors that sightings of one landmark share, kept in the state while it is in view.

Without them, a hundred looks at one misplaced pole would count as a hundred poles.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats, Integers, identity
from ekf_localizer.filtering.variance_components import Transition
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.belief import Belief, PairKey
from ekf_localizer.localization.priors import Prior
from ekf_localizer.localization.sensor import DISTORTION, MOVING, Sightings

SPARE_PAIRS = 4  # Beyond those of the scan at hand, for landmarks that were hidden a moment.
COMMON_WEIGHT = 0.1  # of one scan


class ErrorStates(NamedTuple):
    distortions: Integers
    """The state for each range and each bearing, in turn."""
    surveyed: Integers
    """Which of the sightings are of a landmark whose `std` the map gives."""
    map_errors: Integers
    """(surveyed, 2): the states for the errors in their x and y."""


def track_errors(
    belief: Belief,
    sightings: Sightings,
    nominal: Floats,
    landmarks: Integers,
    landmark_map: LandmarkMap,
) -> ErrorStates:
    """Find or make the states for these sightings, with (levels, 2n) `nominal` variances."""
    map_variances = landmark_map.variances[landmarks]
    (surveyed,) = map_variances.nonzero()
    keys: list[PairKey] = [(sightings.observations.sensor, index) for index in landmarks.tolist()]
    keys += [(None, index) for index in landmarks[surveyed].tolist()]
    fresh = [key not in belief.pairs for key in keys]
    states = _allot(belief, keys)
    rows, first = 2 * len(landmarks), sightings.sensor.first_level
    errors = ErrorStates(states[:rows], surveyed, states[rows:].reshape(-1, 2))

    belief.distortions = belief.distortions.copy()
    belief.distortions[:, states] = 0.0
    levels = slice(first + DISTORTION.start, first + DISTORTION.stop)
    belief.distortions[levels, errors.distortions] = nominal[DISTORTION]
    # At a standstill the beams hit the same spots each time, so noise becomes a lasting error.
    stopped_or_left = sightings.parked != belief.parked
    if any(fresh) or stopped_or_left:
        frozen = belief.noise.factors[first:][MOVING].dot(nominal[MOVING])
        known = np.concatenate([frozen * sightings.parked, map_variances[surveyed].repeat(2)])
        is_new = np.array(fresh).repeat(2)
        if stopped_or_left:
            belief.loosen(errors.distortions, frozen)
        _begin(belief, states[is_new], known[is_new])
    return errors


def note_common_error(belief: Belief, errors: ErrorStates, ranges: Floats) -> None:
    """Take the distortion that all sightings share to be as large as the mean of independent ones.

    Real distortions repeat with range and bearing, so driving does not average them all away.
    """
    variances = belief.noise.factors.dot(belief.distortions)[errors.distortions]
    variances[1::2] *= ranges**2
    of_mean = sum(variances.tolist()) / (2 * len(ranges) ** 2)
    belief.common_error += COMMON_WEIGHT * (of_mean - belief.common_error)


def _allot(belief: Belief, keys: Sequence[PairKey]) -> Integers:
    """Return a pair of states for each key, taken over from the longest unseen if need be."""
    unseen = dict(belief.pairs)
    starts = [unseen.pop(key, None) for key in keys]
    spare = SPARE_PAIRS + len(keys) * (len(belief.sensors) - 1)
    seen = {}
    for key, start in zip(keys, starts, strict=True):
        if start is None and len(unseen) > spare:
            start = unseen.pop(next(iter(unseen)))
        elif start is None:
            start = len(belief.mean)
            belief.extend([Prior(0.0, 0.0, 0.0)] * 2)
        seen[key] = start
    belief.pairs = unseen | seen
    return np.array([start + part for start in seen.values() for part in (0, 1)])


def _begin(belief: Belief, states: Integers, variances: Floats) -> None:
    is_new, known = np.zeros((2, len(belief.mean)))
    is_new[states], known[states] = 1.0, variances
    shares = belief.distortions * is_new * belief.noise.factors[:, None]
    belief.mean = belief.mean * (1 - is_new)
    ones = identity(len(known))
    belief.transform(Transition(ones * (1 - is_new), ones, shares), known)
