"""The errors that sightings of one landmark share, kept in the state while it is in view.

Without them, a hundred looks at one misplaced pole would count as a hundred poles.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.filtering.variance_components import Transition
from ekf_localizer.localization.belief import Belief, PairKey
from ekf_localizer.localization.priors import Prior

SPARE_PAIRS = 4  # beyond those of the scan at hand, for landmarks that were hidden a moment


def track_errors(
    belief: Belief, keys: Sequence[PairKey], distortions: Floats, known_variances: Floats
) -> Integers:
    """Give each key a pair of states, and return their indices, flat.

    `distortions` (levels, 2 · keys) is what each level adds to the variance of each of those
    states. `known_variances` is the rest, and counts only for a pair that is new.
    """
    pairs = dict(belief.pairs)
    starts = [pairs.pop(key, None) for key in keys]
    fresh = [start is None for start in starts]
    spare = SPARE_PAIRS + len(keys) * (len(belief.sensors) - 1)
    for key, start in zip(keys, starts, strict=True):
        if start is None:
            unseen = len(pairs) - keys.index(key)
            start = pairs.pop(next(iter(pairs))) if unseen > spare else _append_pair(belief)
        pairs[key] = start
    belief.pairs = pairs
    states = np.array([pairs[key] + part for key in keys for part in (0, 1)])
    belief.distortions = belief.distortions.copy()
    belief.distortions[:, states] = distortions
    if any(fresh):
        is_new = np.repeat(fresh, 2)
        _begin(belief, states[is_new], known_variances[is_new])
    return states


def loosen(belief: Belief, states: Integers, variances: Floats) -> None:
    """Let some states jump by these variances."""
    known = np.zeros(len(belief.mean))
    known[states] = variances
    identity = np.eye(len(known))
    belief.transform(Transition(identity, identity, np.zeros((0, len(known)))), known)


def _append_pair(belief: Belief) -> int:
    belief.extend([Prior(0.0, 0.0, 0.0)] * 2)
    return len(belief.mean) - 2


def _begin(belief: Belief, states: Integers, variances: Floats) -> None:
    kept, known = np.ones(len(belief.mean)), np.zeros(len(belief.mean))
    kept[states], known[states] = 0.0, variances
    shares = belief.distortions * (1 - kept) * belief.noise.factors[:, None]
    belief.mean = belief.mean * kept
    belief.transform(Transition(np.diag(kept), np.eye(len(kept)), shares), known)
