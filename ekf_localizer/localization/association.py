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
from ekf_localizer.localization.likeness import looks_like
from ekf_localizer.localization.results import UNMATCHED
from ekf_localizer.readings import NO_ID, Observations

GATE = 18.4  # χ² with two degrees of freedom, at 99.99 %
NEIGHBOURS = 6  # landmarks tried for each observation while the pose is in doubt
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
    jacobians: Floats
    best_scores: Floats
    """The log-odds against clutter of a perfect fit at a known pose."""

    def where(self, chosen: Booleans) -> _Pairings:
        return _Pairings._make(column[chosen] for column in self)


def associate(view: View, landmark_map: LandmarkMap, margin: float = MARGIN) -> Integers:
    """Return for each observation the index of its landmark, or `UNMATCHED`."""
    matches = np.full(len(view.observations), UNMATCHED)
    pairings = _pair_up(view, landmark_map)
    distances, widenings = _fit(pairings.residuals, pairings.jacobians, view.pose_covariance)
    gated = distances < GATE
    observations, landmarks = pairings.observations[gated], pairings.landmarks[gated]
    if not len(observations):
        return matches
    if _one_to_one(observations, landmarks) and widenings[gated].max() < TIGHT:
        matches[observations] = landmarks
        return matches
    pairings = pairings.where(gated)
    chosen = _best_set(pairings, view.pose_covariance, margin)
    matches[pairings.observations[chosen]] = pairings.landmarks[chosen]
    return matches


def _pair_up(view: View, landmark_map: LandmarkMap) -> _Pairings:
    seen, sensor = view.observations, view.sensor
    directions = np.exp(1j * (seen.bearings + sensor.yaw))
    points = seen.ranges * directions + complex(sensor.x, sensor.y)
    count = min(NEIGHBOURS, len(landmark_map))
    nearest = landmark_map.tree.query(points.view(float).reshape(-1, 2), count)[1].reshape(
        -1, count
    )
    observations, landmarks = np.arange(len(seen)).repeat(count), nearest.ravel()
    allowed = seen.ids[observations] == NO_ID
    if seen.outlines is not None:
        limits, sight_yaws = seen.outlines.radius_limits, seen.bearings + sensor.yaw
        allowed &= looks_like(landmark_map, nearest, limits[:, None], sight_yaws[:, None]).ravel()
    observations, landmarks = observations[allowed], landmarks[allowed]

    # From here on, real parts lie along each line of sight and imaginary parts across it.
    ranges, unturn = seen.ranges[observations], directions[observations].conj()
    targets = (landmark_map.positions[landmarks] - sensor[:2]).view(complex).ravel() * unturn
    misses = targets - ranges - hidden_depths(seen, observations, landmark_map, landmarks)
    # With its lever arm to the midpoint, a rotation of any size is linear (Cayley's form).
    columns = np.array([unturn, 1j * unturn, 0.5j * (targets + ranges)])
    variances = view.variances[observations]
    variances[:, 1] *= ranges**2
    stds = np.sqrt(variances + landmark_map.variances[landmarks, None])
    jacobians = columns.view(float).reshape(3, -1, 2).transpose(1, 2, 0) / stds[:, :, None]
    # Clutter is taken as even in range and bearing, over a half turn.
    clutter_density = view.clutter / (math.pi * seen.ranges.max() * ranges)
    best_scores = -np.log(math.tau * stds[:, 0] * stds[:, 1] * clutter_density)
    residuals = misses.view(float).reshape(-1, 2) / stds
    return _Pairings(observations, landmarks, residuals, jacobians, best_scores)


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
    spread = jacobians @ covariance @ jacobians.swapaxes(-1, -2)
    a, b, c = spread[..., 0, 0] + 1, spread[..., 0, 1], spread[..., 1, 1] + 1
    along, across = residuals[..., 0], residuals[..., 1]
    determinants = np.maximum(a * c - b * b, 1.0)
    distances = (c * along**2 - 2 * b * along * across + a * across**2) / determinants
    return distances, np.sqrt(determinants)


def _one_to_one(observations: Integers, landmarks: Integers) -> bool:
    return len(set(observations.tolist())) == len(set(landmarks.tolist())) == len(observations)


def _best_set(pairings: _Pairings, covariance: Floats, margin: float) -> Booleans:
    """Grow a set from each promising pairing, and keep what all the good sets agree on."""
    distances, widenings = _fit(pairings.residuals, pairings.jacobians, covariance)
    scores = pairings.best_scores - distances / 2 - np.log(widenings)
    seeds = np.argsort(-scores)[:MOST_SEEDS]
    members, totals = _grow(pairings, covariance, seeds, scores[seeds])
    best = totals.argmax()
    if totals[best] < margin:
        return np.zeros(len(scores), bool)
    agreed: Booleans = members[totals > totals[best] - MARGIN].all(axis=0)
    return agreed


def _grow(
    pairings: _Pairings, covariance: Floats, seeds: Integers, totals: Floats
) -> tuple[Booleans, Floats]:
    """Add to each seed, best first, the pairings that agree with those before. All sets at once."""
    observations, landmarks, residuals, jacobians, best_scores = pairings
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
            transposed = jacobians[added].swapaxes(1, 2) * growing[:, None, None]
            information += transposed @ jacobians[added]
            pull += transposed @ residuals[added, :, None]
            covariances = np.linalg.inv(information)
            left_over = residuals - (jacobians @ (covariances @ pull)[:, None])[..., 0]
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
