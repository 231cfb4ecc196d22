"""A Gaussian state of named blocks, which come and go, with noise levels that adapt."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.filtering import kalman
from ekf_localizer.filtering.kalman import Gaussian, Innovation
from ekf_localizer.filtering.noise import Growth, NoiseLevels, Selection, Step, Transition, Update

NO_SHARES = np.zeros((0, 0))


class Prior(NamedTuple):
    """What is assumed of a value before any data."""

    mean: float
    std: float
    drift: float = 0.0
    """The standard deviation of its random walk over an hour."""


FIXED = Prior(0.0, 1e-5)


@dataclass(slots=True)
class BlockState:
    """Methods replace arrays and never write into them, so a `copy` costs next to nothing.

    A value is a random walk whose variance stays below its prior's, or a Gauss-Markov process.
    """

    mean: Floats = field(default_factory=lambda: np.zeros(0))
    covariance: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    spans: dict[Hashable, slice] = field(default_factory=dict)
    prior_variances: Floats = field(default_factory=lambda: np.zeros(0))
    drift_rates: Floats = field(default_factory=lambda: np.zeros(0))
    """The variance that each second adds to each random walk."""
    stationary: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    """(levels, states): the nominal variance towards which each Gauss-Markov state relaxes."""
    noise: NoiseLevels = field(default_factory=NoiseLevels)

    def copy(self) -> BlockState:
        return BlockState(
            self.mean,
            self.covariance,
            self.spans,
            self.prior_variances,
            self.drift_rates,
            self.stationary,
            self.noise,
        )

    def __getitem__(self, name: Hashable) -> Floats:
        return self.mean[self.spans[name]]

    def __len__(self) -> int:
        return len(self.mean)

    @property
    def gaussian(self) -> Gaussian:
        return Gaussian(self.mean, self.covariance)

    def covariance_of(self, name: Hashable) -> Floats:
        span = self.spans[name]
        return self.covariance[span, span]

    def indices(self, names: Sequence[Hashable]) -> Integers:
        """Return where the values of these blocks lie, one block after another."""
        spans = [self.spans[name] for name in names]
        return np.array([at for span in spans for at in range(span.start, span.stop)], np.int64)

    def add_levels(self, name: Hashable, levels: Sequence[float | None]) -> None:
        self.noise = self.noise.extended(name, levels)
        self.stationary = np.vstack([self.stationary, np.zeros((len(levels), len(self)))])

    def add(self, name: Hashable, priors: Sequence[Prior]) -> None:
        """Append a block of independent random walks."""
        means, stds, drifts = np.array(priors).T
        self.grow([name], np.diag(stds**2))
        self.mean[-len(priors) :], self.drift_rates[-len(priors) :] = means, drifts**2 / 3600

    def grow(
        self,
        names: Sequence[Hashable],
        covariance: Floats,
        shares: Floats = NO_SHARES,
        jacobian: Floats | None = None,
    ) -> None:
        """Append equal blocks of errors: `jacobian` times the others' errors, plus their own.

        `shares` say how much of that `covariance` each noise level accounts for.
        """
        size, count = len(self), len(covariance)
        width = count // len(names)
        jacobian = np.zeros((count, size)) if jacobian is None else jacobian
        grown = np.empty((size + count, size + count))
        grown[:size, :size] = self.covariance
        grown[size:, :size] = cross = jacobian.dot(self.covariance)
        grown[:size, size:], grown[size:, size:] = cross.T, cross.dot(jacobian.T) + covariance
        zeros, starts = np.zeros(count), range(size, size + count, width)
        self.mean, self.covariance = np.concatenate([self.mean, zeros]), grown
        self.spans = self.spans | {
            name: slice(start, start + width) for name, start in zip(names, starts, strict=True)
        }
        self.prior_variances = np.concatenate([self.prior_variances, covariance.diagonal()])
        self.drift_rates = np.concatenate([self.drift_rates, zeros])
        self.stationary = np.hstack([self.stationary, np.zeros((len(self.stationary), count))])
        self._note(Growth(jacobian, shares))

    def drop(self, names: Collection[Hashable]) -> None:
        """Marginalize these blocks out."""
        spans, kept = {}, list[int]()
        for name, span in self.spans.items():
            if name not in names:
                spans[name] = slice(len(kept), len(kept) + span.stop - span.start)
                kept += range(span.start, span.stop)
        rows = np.array(kept)
        self._note(Selection(rows, len(self)))
        self.spans, self.mean = spans, self.mean[rows]
        self.covariance = self.covariance.take(rows, 0).take(rows, 1)
        self.prior_variances, self.drift_rates = self.prior_variances[rows], self.drift_rates[rows]
        self.stationary = self.stationary[:, rows]

    def predict(self, mean: Floats, step: Transition, known_variances: Floats) -> None:
        """Move to `mean`, with P = F P Fᵀ + L Q Lᵀ. Q is the step's shares and what is known."""
        leading, kept, axes, shares = step
        count, variances = len(axes), shares.sum(axis=0) + known_variances
        rows = leading.dot(self.covariance)
        covariance = self.covariance * (kept[:, None] * kept)
        covariance[:count] = cross = rows * kept
        covariance[:, :count] = cross.T
        covariance.ravel()[:: len(kept) + 1] += variances
        covariance[:count, :count] = rows.dot(leading.T) + (axes * variances[:count]).dot(axes.T)
        self.mean, self.covariance = mean, covariance
        self._note(step)

    def loosen(self, states: Integers, covariance: Floats) -> None:
        """Let some states jump."""
        self.covariance = self.covariance.copy()
        self.covariance[states[:, None], states] += covariance

    def correct(self, innovation: Innovation, shares: Floats = NO_SHARES) -> None:
        """Update with a measurement, of whose noise the levels have these `shares`."""
        self.mean, self.covariance = kalman.correct(self.gaussian, innovation).posterior
        self._note(Update(*innovation[:4], shares))

    def shear(self, state: int, lever: Floats) -> None:
        """Add `lever` times the error of one state to the error of each."""
        column = self.covariance[state]
        half = lever[:, None] * (column + column.item(state) / 2 * lever)
        self.covariance = self.covariance + half + half.T

    def change_priors(
        self, states: Integers, variances: Floats, means: Floats | float = 0.0
    ) -> None:
        """Make it as if these constants had had other prior variances all along."""
        jacobian = np.zeros((len(states), len(self)))
        jacobian[np.arange(len(states)), states] = 1.0
        # A narrower prior is one more measurement of the mean; a wider one, of negative variance.
        noise = np.diag(1 / (1 / variances - 1 / self.prior_variances[states]))
        residual = means - self.mean[states]
        self.correct(kalman.innovate(self.gaussian, lambda _: (residual, jacobian), noise, 1))
        self.prior_variances = self.prior_variances.copy()
        self.prior_variances[states] = variances

    def restart(self, states: Integers, means: Floats, covariance: Floats) -> None:
        """Forget all that was known of some states, and begin again from these values."""
        kept = np.ones(len(self))
        kept[states] = 0.0
        self.mean = self.mean.copy()
        self.mean[states] = means
        self.covariance = self.covariance * np.outer(kept, kept)
        self.covariance[np.ix_(states, states)] = covariance
        self.noise = self.noise.restarted()

    def fix(self, states: Integers) -> None:
        """Take some states to be right as they are, for good."""
        self.restart(states, self.mean[states], np.eye(len(states)) * FIXED.std**2)
        self.prior_variances = self.prior_variances.copy()
        self.prior_variances[states] = FIXED.std**2

    def _note(self, step: Step) -> None:
        self.noise = self.noise.after(step)
