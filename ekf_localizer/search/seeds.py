"""Rough poses: lay two points, a seed, on every pair of landmarks that is as far apart."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from scipy.spatial import cKDTree

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.measurements.constellation import Constellation
from ekf_localizer.search.fitting import Fitter, turned

Seed = tuple[int, int]

SEED_SIGMAS = 2.5
SHORTEST_SEED = 1.5  # m; a shorter one says little about the heading.
PAIRS_AT_ONCE = 20_000  # Of any length up to the seed's.
VOTERS = 8
VOTING_GATE = 11.8  # χ² with two degrees of freedom, at 3σ


def choose_seeds(
    constellation: Constellation, among: Integers, count: int, turn: int = 0
) -> list[Seed]:
    """Return up to `count` seeds, spread evenly over the points, since any may be clutter.

    Short seeds come first, as the map has fewer pairs for them. Where there are more than
    `count`, each `turn` shuffles the preference a little, so that all get their chance.
    """
    first, second = (among[side] for side in np.triu_indices(len(among), 1))
    lengths = np.linalg.norm(constellation.points[first] - constellation.points[second], axis=1)
    drift = np.linalg.norm(constellation.drift[first] - constellation.drift[second], axis=(1, 2))
    costs = (lengths + SHORTEST_SEED**2 / np.maximum(lengths, 1e-3)) * (1 + drift)
    costs *= np.random.default_rng(turn).uniform(1, 2, len(costs))
    uses = np.zeros(constellation.size)
    seeds = []
    for _ in range(min(count, len(costs))):
        best = int((costs * (1 + 2 * (uses[first] + uses[second]))).argmin())
        costs[best] = np.inf
        seeds.append((int(first[best]), int(second[best])))
        uses[list(seeds[-1])] += 1
    return seeds


def lay_seed(
    fitter: Fitter, seed: Seed, around: Integers | None = None
) -> Iterator[tuple[Floats, Integers, Floats]]:
    """Yield, a part of the map at a time: poses, the seed's two landmarks, and their votes."""
    rows = np.array(seed)
    ends = fitter.constellation.points[rows]
    span = ends[1] - ends[0]
    spread = fitter.loosest_spread(np.isin(np.arange(fitter.constellation.size), rows))
    ranking = np.einsum("nii->n", spread).argsort()
    voters = ranking[~np.isin(ranking, rows)][:VOTERS]
    for pairs in _pairs(fitter, seed, around):
        places = fitter.map.positions[pairs]
        across = places[:, 1] - places[:, 0]
        yaws = np.arctan2(across[:, 1], across[:, 0]) - math.atan2(span[1], span[0])
        alike = fitter.could_be(rows, pairs, yaws)
        origins = places.mean(axis=1) - turned(ends.mean(axis=0)[None], yaws)[:, 0]
        poses = np.column_stack([origins, yaws])[alike]
        yield poses, pairs[alike], _votes(fitter, poses, voters, spread[voters])


def _pairs(fitter: Fitter, seed: Seed, around: Integers | None) -> Iterator[Integers]:
    """Yield (n, 2) ordered pairs of landmarks as far apart as the seed; the first is `around`."""
    constellation, known = fitter.constellation, fitter.map
    first, second = seed
    span = constellation.points[second] - constellation.points[first]
    drift = constellation.drift[second] - constellation.drift[first]
    covariance = fitter.loosest_noise[first] + fitter.loosest_noise[second] + drift @ drift.T
    length = max(math.hypot(*span), 1e-9)
    slack = SEED_SIGMAS * math.sqrt(span @ covariance @ span) / length
    # The tree's own order keeps each batch of anchors in one part of the map.
    named = constellation.named[first]
    anchors = known.tree.indices if around is None else around
    anchors = anchors if named < 0 else np.array([named])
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
    points = fitter.constellation.points[voters]
    places = turned(points, poses[:, 2]) + poses[:, None, :2]
    reach = math.sqrt(VOTING_GATE * np.einsum("nii->n", spread).max(initial=0))
    # Where no landmark is in reach the answer is arbitrary, and fails the gate.
    nearest = fitter.map.tree.query(places, distance_upper_bound=reach)[1].clip(
        0, len(fitter.map) - 1
    )
    named = fitter.constellation.named[voters]
    offsets = fitter.map.positions[np.where(named < 0, nearest, named)] - places
    offsets = turned(offsets, -poses[:, 2])
    squares = np.einsum("pvi,vij,pvj->pv", offsets, np.linalg.inv(spread), offsets)
    votes: Floats = np.maximum(1 - squares / VOTING_GATE, 0).sum(axis=1)
    return votes
