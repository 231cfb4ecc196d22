"""Which landmark each observation is. A wrong match is worse than none.

A pairing is scored by how much likelier it makes the observation than clutter would. Where the
pose is too uncertain for pairings to stand alone, sets of them that agree on a pose compete.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.measurements.likeness import looks_like
from ekf_localizer.readings import NO_ID, UNMATCHED, Observations

GATE = 18.4  # χ² with two degrees of freedom, at 99.99 %
TIGHT = 9.0  # the pose's doubt counts as small while it widens a gate's area less than this
MARGIN = 3.0  # the log-odds by which a set must beat clutter and every rival
MOST_SEEDS = 40
DEPTH = 6  # pairings that fix the pose well enough to judge all others


class View(NamedTuple):
    """Observations laid into the map by the predicted pose."""

    observations: Observations
    sensor: Pose
    pose_covariance: Floats
    """(3, 3), of the sensor's pose."""
    variances: Floats
    """(n, 2), of each range and bearing."""
    clutter: float
    """How many observations usually match nothing."""


class _Pairings(NamedTuple):
    """Each is linear in the pose's error e: residual = jacobian e + noise of unit variance."""

    observations: Integers
    landmarks: Integers
    residuals: Floats
    """(2, pairings), along the line of sight and across it."""
    jacobians: Floats
    """(2, 3, pairings)."""
    stds: Floats
    """(2, pairings): the metres in one unit of each residual."""

    def take(self, chosen: Integers) -> _Pairings:
        return _Pairings._make(column[..., chosen] for column in self)


def associate(view: View, landmark_map: LandmarkMap, margin: float = MARGIN) -> Integers:
    """Return for each observation the index of its landmark, or `UNMATCHED`."""
    pairings = _pair_up(view, landmark_map)
    distances, widenings = _fit(pairings.residuals, pairings.jacobians, view.pose_covariance)
    (chosen,) = (distances < GATE).nonzero()
    observations, landmarks = pairings.observations[chosen], pairings.landmarks[chosen]
    allowed = _may_be(view, observations, landmark_map, landmarks)
    chosen, observations, landmarks = chosen[allowed], observations[allowed], landmarks[allowed]
    is_tight = max(widenings[chosen].tolist(), default=1.0) < TIGHT
    if not (is_tight and _one_to_one(observations, landmarks)):
        agreed = _best_set(pairings.take(chosen), view, margin)
        observations, landmarks = observations[agreed], landmarks[agreed]
    matches = np.full(len(view.observations), UNMATCHED)
    matches[observations] = landmarks
    return matches


def _pair_up(view: View, landmark_map: LandmarkMap) -> _Pairings:
    """Pair each observation with each of the landmarks around it."""
    seen, sensor = view.observations, view.sensor
    origin, directions = complex(sensor.x, sensor.y), np.exp(1j * (seen.bearings + sensor.yaw))
    nearest = landmark_map.neighbours((seen.ranges * directions + origin).tolist())
    observations, landmarks = np.arange(len(seen)).repeat(nearest.shape[1]), nearest.ravel()

    # From here on, real parts lie along each line of sight and imaginary parts across it.
    ranges, unturn = seen.ranges[observations], directions[observations].conj()
    targets = (landmark_map.positions.view(complex).take(landmarks) - origin) * unturn
    misses = targets - (ranges + hidden_depths(seen, observations, landmark_map, landmarks))
    # With its lever arm to the midpoint, a rotation of any size is linear (Cayley's form).
    terms = np.array([misses, unturn, 1j * unturn, 0.5j * (targets + ranges)])
    variances = view.variances.T.take(observations, axis=1)
    variances[1] *= ranges * ranges
    stds = np.sqrt(variances + landmark_map.variances[landmarks])
    scaled = np.array([terms.real, terms.imag]) / stds[:, None]
    return _Pairings(observations, landmarks, scaled[:, 0], scaled[:, 1:], stds)


def _may_be(
    view: View, observations: Integers, landmark_map: LandmarkMap, landmarks: Integers
) -> Booleans:
    """Rule out the pairings of an observation that has an id, or that looks like something else."""
    seen = view.observations
    allowed: Booleans = seen.ids[observations] == NO_ID
    if seen.outlines is not None:
        limits = seen.outlines.radius_limits.take(observations, axis=0)
        sight_yaws = seen.bearings[observations] + view.sensor.yaw
        allowed &= looks_like(landmark_map, landmarks, limits, sight_yaws)
    return allowed


def hidden_depths(
    seen: Observations, observations: Integers, landmark_map: LandmarkMap, landmarks: Integers
) -> Floats | float:
    """Return how much farther each centre lies, now that its landmark's size is known."""
    if seen.outlines is None:
        return 0.0
    excess = landmark_map.depths[landmarks] - seen.outlines.radii[observations]
    return np.where(np.isnan(excess), 0.0, excess * seen.outlines.range_per_radius[observations])


def _fit(residuals: Floats, jacobians: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """Return squared Mahalanobis distances, and by how much the pose widens each gate's area."""
    spread = np.einsum("...aip,bip->ab...p", covariance @ jacobians, jacobians)
    a, b, c = spread[0, 0] + 1.0, spread[0, 1], spread[1, 1] + 1.0
    along, across = residuals[0], residuals[1]
    determinants = np.maximum(a * c - b * b, 1.0)
    distances = ((c * along - 2.0 * b * across) * along + a * across * across) / determinants
    return distances, np.sqrt(determinants)


def _one_to_one(observations: Integers, landmarks: Integers) -> bool:
    return len(set(observations.tolist())) == len(set(landmarks.tolist())) == len(observations)


def _best_set(pairings: _Pairings, view: View, margin: float) -> Booleans:
    """Grow a set from each promising pairing, and keep what all the good sets agree on."""
    ranges, covariance = view.observations.ranges, view.pose_covariance
    # Clutter is taken as even in range and bearing, over a half turn.
    clutter_density = view.clutter / (math.pi * ranges.max() * ranges[pairings.observations])
    best_scores = -np.log(math.tau * pairings.stds[0] * pairings.stds[1] * clutter_density)
    distances, widenings = _fit(pairings.residuals, pairings.jacobians, covariance)
    scores = best_scores - distances / 2 - np.log(widenings)
    seeds = np.argsort(-scores)[:MOST_SEEDS]
    members, totals = _grow(pairings, best_scores, covariance, seeds, scores[seeds])
    best = totals.argmax()
    if totals[best] < margin:
        return np.zeros(len(scores), bool)
    agreed: Booleans = members[totals > totals[best] - MARGIN].all(axis=0)
    return agreed


def _grow(
    pairings: _Pairings, best_scores: Floats, covariance: Floats, seeds: Integers, totals: Floats
) -> tuple[Booleans, Floats]:
    """Add to each seed, best first, the pairings that agree with those before. All sets at once.

    `best_scores` are the log-odds against clutter of a perfect fit at a known pose.
    """
    observations, landmarks, residuals, jacobians, _ = pairings
    rivals = (observations[:, None] == observations) | (landmarks[:, None] == landmarks)
    sets = np.arange(len(seeds))
    members = np.zeros((len(seeds), len(observations)), bool)
    barred = members.copy()
    information = np.tile(np.linalg.inv(covariance), (len(seeds), 1, 1))
    pull = np.zeros((len(seeds), 3, 1))
    added, growing = seeds, np.ones(len(seeds), bool)
    for depth in range(len(observations)):
        members[sets, added] |= growing
        barred |= rivals[added] & growing[:, None]
        if depth < DEPTH:
            transposed = jacobians.T[added]
            information += growing[:, None, None] * transposed @ transposed.swapaxes(1, 2)
            pull += growing[:, None, None] * transposed @ residuals.T[added, :, None]
            covariances = np.linalg.inv(information)
            left_over = residuals[:, None] - (covariances @ pull)[..., 0] @ jacobians
            distances, widenings = _fit(left_over, jacobians, covariances[:, None])
            scores = np.where(
                distances < GATE, best_scores - distances / 2 - np.log(widenings), -1.0
            )
        scores[barred] = -1.0
        added = scores.argmax(axis=1)
        growing = scores[sets, added] > 0
        if not growing.any():
            break
        totals = totals + scores[sets, added] * growing
    return members, totals
