"""One scan's way through the filter."""

from __future__ import annotations

import numpy as np

from ekf_localizer.arrays import Integers
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.belief import Belief
from ekf_localizer.localization.correction import Matched, correct, forget, see
from ekf_localizer.localization.layout import POSE, Misplacement
from ekf_localizer.localization.priors import learn_map_error, widen_motion_priors
from ekf_localizer.localization.results import ScanResult
from ekf_localizer.localization.view import View, insist_on, look, match, named_nearby, note_outcome
from ekf_localizer.localization.wall_correction import WallMap, clear_of, correct_by_walls
from ekf_localizer.motion.odometer import Odometer
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import UNMATCHED, Observations

MOST_FUSED = 24  # The nearest matches in a scan; more cost time and add little.
OUTVOTING = 2  # matches that agree on the pose, so that an id which does not fit has moved
SPARE_BLOCKS = 8  # Beyond those of the scan at hand, for landmarks that were hidden a moment.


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
    beams, nis, on_walls = view.beams() if wall_map else None, 0.0, 0.0
    if known is not None and len(known) and len(observations):
        doubt = belief.state.covariance_of(POSE)
        matches, coarseness = match(belief, view, known, doubt, belief.map_error.variance)
        strays = matches.tolist().count(UNMATCHED)
        if strays and len(matches) - strays < max(OUTVOTING, strays):
            # It may well be the pose that is too sure of itself.
            matches = insist_on(named_nearby(belief, view, known), matches)
        nis = _correct(belief, view, matches, known)
        note_outcome(belief, observations.sensor, matches, coarseness)
    else:
        matches = np.array([UNMATCHED] * len(observations), np.int64)
    if known is not None:
        if wall_map is not None and beams is not None:
            clear = clear_of(beams, view.ranged, matches)
            on_walls = correct_by_walls(belief, view, clear, wall_map)
        widen_motion_priors(belief)
        belief.follow_clock(before, odometer)
    covariance = belief.state.covariance_of(POSE).copy()
    result = view.observations, matches, view.points(belief), nis, belief.pose, covariance
    return belief, ScanResult(observations, *result, belief.time, beams, on_walls)


def _correct(belief: Belief, view: View, matches: Integers, known: LandmarkMap) -> float:
    """Fuse the nearest matches, strike those that disagree with the rest, and return the NIS."""
    (rows,) = (matches != UNMATCHED).nonzero()
    count = len(rows)
    if not count:
        return 0.0
    if count > MOST_FUSED:
        rows = rows[view.observations.ranges[rows].argsort()[:MOST_FUSED]]
    landmarks = matches[rows]
    places = _track_misplacements(belief, landmarks, known)
    matched = Matched(rows, places, known.positions.take(landmarks, 0), known.depths[landmarks])
    rejected, nis = correct(belief, view, matched)
    for at in rejected:
        matches[rows[at]] = UNMATCHED
    stale = list(belief.in_view)[: -(SPARE_BLOCKS + 2 * len(rows) * len(belief.sensors))]
    learn_map_error(belief, known, len(stale))
    forget(belief, stale)
    return nis * (count - len(rejected)) / len(rows)


def _track_misplacements(
    belief: Belief, landmarks: Integers, known: LandmarkMap
) -> list[Misplacement]:
    blocks, spans = list(map(Misplacement, landmarks.tolist())), belief.state.spans
    if new := [block for block in blocks if block not in spans]:
        variances = known.variances[[block.landmark for block in new]] + belief.map_error.variance
        belief.state.grow(new, np.diag(variances.repeat(2)))
    see(belief, blocks)
    return blocks
