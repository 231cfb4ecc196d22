"""One pass over the map for one constellation, in steps of bounded work."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from enum import IntEnum

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.filtering.kalman import Gaussian
from ekf_localizer.geometry import Pose, wrap
from ekf_localizer.readings import UNMATCHED
from ekf_localizer.search.fitting import Candidates, Fitter
from ekf_localizer.search.seeds import Seed, choose_seeds, lay_seed

Objection = Callable[[Pose, Floats, Integers], float]
"""From a pose, its covariance and its matches to the evidence against it."""

MOST_SEEDS = 24
PROVING_SEEDS = 3  # Laid on the leader's own matches, so that no rival is overlooked.
EVIDENCE = 10.0  # To claim a pose: chance gets this far less than once in 20,000 constellations.
EVIDENCE_PER_LANDMARK = 2.0  # A map of three landmarks has no more than this to give.
MARGIN = 7.0  # Evidence by which the leader must beat every other pose.
VOTE_SHARE = 0.6  # Poses with less of the best vote are not fitted, but for the first few.
ALWAYS_FITTED = 12
FITS_AT_ONCE = 64
MOST_RIVALS = 16
CHALLENGES = 4  # seeds, laid on the landmarks within
SURROUNDINGS = 40.0  # m of a prior
TIGHTER = 6.0  # standard deviations of the evidence by which a map's errors may favour one twin
PRIOR_TRUST = 0.5  # A pose that is in doubt is as likely right as wrong.
NEAR_PRIOR = 2.5  # standard deviations
SAME_POSE = np.array([0.15, 0.15, 0.03])  # m, m, rad: one standard deviation

# The cost of each kind of step, in units of about a microsecond.
STEP_WORK, WORK_PER_POSE, WORK_PER_FITTED_POINT, OBJECTION_WORK = 1000, 6, 12, 150


def squared_separations(poses: Floats, covariances: Floats, other: Floats) -> Floats:
    """Return the squared Mahalanobis distance of each pose from `other`."""
    gaps = poses - other
    gaps[:, 2] = wrap(gaps[:, 2])
    scaled = np.linalg.solve(covariances, gaps[:, :, None])[:, :, 0]
    separations: Floats = (gaps * scaled).sum(axis=1)
    return separations


def same_pose(poses: Floats, covariances: Floats, other: Gaussian) -> Booleans:
    """Return which of the poses are `other`, within what is uncertain about either."""
    spread = covariances + other.covariance + np.diag(SAME_POSE**2)
    return squared_separations(poses, spread, other.mean) < 3**2


class Standing(IntEnum):
    """How a prior has fared against its rivals."""

    BEATEN, OPEN, UNBEATEN = range(3)


class Sweep:
    """Finds all the poses that explain the points. `fits` is final once `steps` is exhausted."""

    def __init__(
        self,
        fitter: Fitter,
        objection: Objection,
        needed: float = EVIDENCE,
        prior: Gaussian | None = None,
    ) -> None:
        self.fitter, self._objection, self._prior = fitter, objection, prior
        self.needed = min(needed, EVIDENCE_PER_LANDMARK * len(fitter.map))
        self.candidates = Candidates.none(fitter.constellation.size)
        self._objections: dict[int, float] = {}
        self.fits: list[int] = []
        """Rows of `candidates`: the leader, if it has the evidence `needed`, then its rivals."""
        self.standing = Standing.OPEN

    def steps(self, turn: int = 0) -> Iterator[int]:
        """Do the work, yielding the cost of each step."""
        constellation = self.fitter.constellation
        untried = choose_seeds(constellation, np.arange(constellation.size), MOST_SEEDS, turn)
        if self._prior is not None:
            yield from self._challenge(self._prior, untried[:CHALLENGES])
        laid: list[Seed] = []
        while seed := self._next_seed(untried, laid):
            laid.append(seed)
            yield from self._lay(seed)
            yield from self._rank()

    def adopt(self, poses: Floats, matches: Integers) -> None:
        """Start from the poses that an earlier sweep found."""
        self._add([self.fitter.fit(poses, matches)])

    def weigh(self, row: int) -> float:
        """Return a candidate's evidence, less the objection to it."""
        poses, covariances, matches, evidence, *_ = self.candidates
        if row not in self._objections:
            pose = Pose(*poses[row].tolist())
            self._objections[row] = self._objection(pose, covariances[row], matches[row])
        return float(evidence[row]) - self._objections[row]

    def _challenge(self, prior: Gaussian, seeds: list[Seed]) -> Iterator[int]:
        """Set the prior against the few best poses in its surroundings."""
        self._add([self.fitter.fit_about(prior.mean)])
        around = self.fitter.map.near(prior.mean[0], prior.mean[1], SURROUNDINGS)
        for seed in seeds if len(around) else ():
            yield from self._lay(seed, around)
        yield from self._rank()
        if self.standing is Standing.OPEN:
            self.standing = Standing.UNBEATEN

    def _next_seed(self, untried: list[Seed], laid: list[Seed]) -> Seed | None:
        if self.fits:
            matched = np.flatnonzero(self.candidates.matches[self.fits[0]] != UNMATCHED)
            if sum(np.isin(seed, matched).all() for seed in laid) >= PROVING_SEEDS:
                return None
            untried = choose_seeds(self.fitter.constellation, matched, PROVING_SEEDS)
        return next((seed for seed in untried if seed not in laid), None)

    def _lay(self, seed: Seed, around: Integers | None = None) -> Iterator[int]:
        parts = []
        for part in lay_seed(self.fitter, seed, around):
            parts.append(part)
            yield STEP_WORK + WORK_PER_POSE * len(part[0])
        poses, pairs, votes = (np.concatenate(column) for column in zip(*parts, strict=True))
        promising = (votes > VOTE_SHARE * votes.max(initial=0)) & (around is None)
        promising[np.argsort(-votes, kind="stable")[:ALWAYS_FITTED]] = True
        code = (len(self.fitter.map) + 1, 1)
        found = self.candidates.matches[self.candidates.evidence > 0][:, seed]
        rows = np.flatnonzero(promising & ~np.isin(pairs @ code, found @ code))
        fitted = []
        for start in range(0, len(rows), FITS_AT_ONCE):
            batch = rows[start : start + FITS_AT_ONCE]
            matches = np.full((len(batch), self.fitter.constellation.size), UNMATCHED)
            matches[:, seed] = pairs[batch]
            fitted.append(self.fitter.fit(poses[batch], matches))
            yield 2 * STEP_WORK + WORK_PER_FITTED_POINT * matches.size
        self._add(fitted)

    def _add(self, fitted: list[Candidates]) -> None:
        parts = zip(self.candidates, *map(self._plausible, fitted), strict=True)
        self.candidates = Candidates._make(map(np.concatenate, parts))

    def _plausible(self, candidates: Candidates) -> Candidates:
        """Favour the candidates near the prior, and drop those too weak to be even a rival."""
        candidates = candidates._replace(evidence=candidates.evidence + self._favour(candidates)[0])
        return candidates.where(candidates.evidence > self.needed - MARGIN)

    def _favour(self, candidates: Candidates) -> tuple[Floats, Booleans]:
        """Return what the prior adds to each one's evidence, and whether it is that pose."""
        if self._prior is None:
            return np.zeros(len(candidates.poses)), np.zeros(len(candidates.poses), bool)
        spread = candidates.covariances + self._prior.covariance
        squares = squared_separations(candidates.poses, spread, self._prior.mean)
        density = np.exp(-squares / 2) / np.sqrt(np.linalg.det(math.tau * spread))
        odds = 1 - PRIOR_TRUST + PRIOR_TRUST * density * math.tau * candidates.areas
        return np.log(odds), squares < NEAR_PRIOR**2

    def _rank(self) -> Iterator[int]:
        """Find the leader and its rivals. Objections only lower evidence, so few are needed."""
        order = np.argsort(-self.candidates.evidence, kind="stable")
        leader, best = None, self.needed
        for row in order.tolist():
            if self.candidates.evidence[row] <= best:
                break
            yield 0 if row in self._objections else OBJECTION_WORK
            if self.weigh(row) > best:
                leader, best = row, self.weigh(row)
        self.fits = []
        if leader is not None:
            yield from self._find_rivals(leader, order)

    def _find_rivals(self, leader: int, order: Integers) -> Iterator[int]:
        _, _, matches, evidence, most_matches, _ = self.candidates
        favour, is_near = self._favour(self.candidates)
        # On a lattice, the errors of the map alone make one pose fit more tightly than its twins.
        # So a pose is also a rival if it explains as many points, and meets no more objection.
        count, bar = (matches[leader] != UNMATCHED).sum(), self.weigh(leader) - MARGIN
        chance = MARGIN + TIGHTER * math.sqrt(2 * count - 3)
        own = evidence - favour
        is_twin = (most_matches >= count) & (own > max(own[leader] - chance, 0))
        contenders = order[((evidence > bar) | is_twin)[order]]

        def gather(waiting: Integers) -> Iterator[int]:
            while len(waiting) and len(self.fits) <= MOST_RIVALS:
                row, waiting = int(waiting[0]), waiting[1:]
                yield 0 if row in self._objections else OBJECTION_WORK
                if self.weigh(row) > bar or (
                    is_twin[row] and self._objections[row] < self._objections[leader] + MARGIN
                ):
                    self.fits.append(row)
                    waiting = self._apart(waiting, row)
                    yield len(waiting)

        if self._prior is not None:  # It decides between twins.
            yield from gather(contenders[is_near[contenders]])
            self.standing = Standing.UNBEATEN if self.fits else Standing.BEATEN
        if not self.fits:
            self.fits = [leader]
            yield from gather(self._apart(contenders, leader))

    def _apart(self, rows: Integers, other: int) -> Integers:
        poses, covariances, *_ = self.candidates
        same = same_pose(poses[rows], covariances[rows], Gaussian(poses[other], covariances[other]))
        return rows[~same]
