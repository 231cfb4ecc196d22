"""Rough poses: lay two spots, a seed, on every pair of landmarks that is as far apart."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from scipy.spatial import cKDTree

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.search.fitting import Fitter, turned
from ekf_localizer.search.spots import ANY_LANDMARK, GATE, Spots, squared_distances

Seed = tuple[int, int]

SEED_SIGMAS = 2.5
SHORTEST_SEED = 1.5  # m; a shorter one says little about the heading.
PAIRS_AT_ONCE = 20_000  # Of any length up to the seed's.
VOTERS = 8


def choose_seeds(spots: Spots, among: Integers, count: int, turn: int = 0) -> list[Seed]:
    """Return up to `count` seeds, spread evenly over the spots, since any may be clutter.

    Short seeds come first, as the map has fewer pairs for them. Where there are more than
    `count`, each `turn` shuffles the preference a little, so that all get their chance.
    """
    first, second = (among[side] for side in np.triu_indices(len(among), 1))
    lengths = np.linalg.norm(spots.points[first] - spots.points[second], axis=1)
    drift = np.linalg.norm(spots.drift[first] - spots.drift[second], axis=(1, 2))
    costs = (lengths + SHORTEST_SEED**2 / np.maximum(lengths, 1e-3)) * (1 + drift)
    costs *= np.random.default_rng(turn).uniform(1, 2, len(costs))
    uses = np.zeros(len(spots))
    seeds = []
    for _ in range(min(count, len(costs))):
        best = int((costs * (1 + 2 * (uses[first] + uses[second]))).argmin())
        costs[best] = np.inf
        seeds.append((int(first[best]), int(second[best])))
        uses[list(seeds[-1])] += 1
    return seeds


def lay_seed(fitter: Fitter, seed: Seed) -> Iterator[tuple[Floats, Integers, Floats]]:
    """Yield, a part of the map at a time: poses, the seed's two landmarks, and their votes."""
    rows = np.array(seed)
    ends = fitter.spots.points[rows]
    span = ends[1] - ends[0]
    spread = fitter.loosest_spread(np.isin(np.arange(len(fitter.spots)), rows))
    ranking = np.einsum("nii->n", spread).argsort()
    voters = ranking[~np.isin(ranking, rows)][:VOTERS]
    for pairs in _pairs(fitter, seed):
        places = fitter.map.positions[pairs]
        across = places[:, 1] - places[:, 0]
        yaws = np.arctan2(across[:, 1], across[:, 0]) - math.atan2(span[1], span[0])
        alike = fitter.could_be(rows, pairs, yaws[:, None]).all(axis=1)
        origins = places.mean(axis=1) - turned(ends.mean(axis=0)[None], yaws)[:, 0]
        poses = np.column_stack([origins, yaws])[alike]
        yield poses, pairs[alike], _votes(fitter, poses, voters, spread[voters])


def _pairs(fitter: Fitter, seed: Seed) -> Iterator[Integers]:
    """Yield (n, 2) ordered pairs of landmarks whose distance fits the seed."""
    spots, known = fitter.spots, fitter.map
    first, second = seed
    span = spots.points[second] - spots.points[first]
    drift = spots.drift[second] - spots.drift[first]
    covariance = fitter.noise[-1, first] + fitter.noise[-1, second] + drift @ drift.T
    length = max(math.hypot(*span), 1e-9)
    slack = SEED_SIGMAS * math.sqrt(span @ covariance @ span) / length
    # The tree's own order keeps each batch of anchors in one part of the map.
    named = spots.named[first]
    anchors = known.tree.indices if named == ANY_LANDMARK else np.array([named])
    sample = known.positions[anchors[:: len(anchors) // 32 + 1]]
    neighbours = known.tree.query_ball_point(sample, length + slack, return_length=True).max()
    at_once = PAIRS_AT_ONCE // neighbours + 1
    for start in range(0, len(anchors), at_once):
        batch = anchors[start : start + at_once]
        near = cKDTree(known.positions[batch]).sparse_distance_matrix(
            known.tree, length + slack, output_type="ndarray"
        )
        near = near[near["v"] > max(length - slack, 0)]
        yield np.column_stack([batch[near["i"]], near["j"]])


def _votes(fitter: Fitter, poses: Floats, voters: Integers, spread: Floats) -> Floats:
    """Return for each pose a cheap score of how near the `voters` fall to landmarks."""
    points = fitter.spots.points[voters]
    places = turned(points, poses[:, 2]) + poses[:, None, :2]
    reach = math.sqrt(GATE * np.einsum("nii->n", spread).max(initial=0))
    offsets = fitter.map.positions[fitter.nearest(voters, places, reach)] - places
    squares, _ = squared_distances(turned(offsets, -poses[:, 2]), spread)
    votes: Floats = np.maximum(1 - squares / GATE, 0).sum(axis=1)
    return votes
