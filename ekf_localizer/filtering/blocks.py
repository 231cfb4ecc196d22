"""A Gaussian state of named blocks, which come and go, with noise levels that adapt. Compiled."""

from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.filtering import algebra
from ekf_localizer.filtering.innovation import Innovation
from ekf_localizer.filtering.kalman import FIXED, Prior
from ekf_localizer.filtering.noise import NoiseLevels
from ekf_localizer.filtering.steps import Growth, Selection, Step, Transition, Update, weigh_levels

NO_SHARES = np.zeros((0, 0))
MOST_STEPS = 1000  # kept while no measurement comes
MEAN, VARIANCE, DRIFT_RATE = 0, 1, 2  # rows of the priors


class BlockState:
    """Methods replace arrays and never write into them, so a `copy` costs next to nothing.

    A value is a random walk whose variance stays below its prior's, or a Gauss-Markov process.
    Compiled code reads the mean, the covariance and the noise's factors as `x`, `p` and `levels`.
    """

    def __init__(self) -> None:
        self.hold(np.zeros(0), np.zeros((0, 0)))
        self.spans: dict[Hashable, slice] = {}
        self.priors = np.zeros((3, 0))
        """The mean and variance of each, and the variance that a second adds to its random walk."""
        self.stationary = np.zeros((0, 0))
        """(levels, states): the nominal variance towards which each Gauss-Markov state relaxes."""
        self.noise: NoiseLevels = NoiseLevels()
        self.restart_levels(self.noise)

    def hold(self, mean: Floats, covariance: Floats) -> None:
        self.mean, self.covariance = mean, covariance
        self.x, self.p = mean, covariance

    def copy(self) -> "BlockState":
        twin = BlockState.__new__(BlockState)
        twin.mean, twin.covariance, twin.x, twin.p = self.mean, self.covariance, self.x, self.p
        twin.spans, twin.priors, twin.stationary = self.spans, self.priors, self.stationary
        twin.noise, twin.levels = self.noise, self.levels
        twin._steps, twin._step_count, twin._updates = self._steps, self._step_count, self._updates
        return twin

    def __getitem__(self, name: Hashable) -> Floats:
        return self.mean[self.spans[name]]

    def __len__(self) -> int:
        return len(self.mean)

    @property
    def prior_variances(self) -> Floats:
        variances: Floats = np.asarray(self.priors)[VARIANCE]
        return variances

    def prior_of(self, state: int) -> tuple[float, float, float]:
        return (
            self.priors[MEAN, state],
            self.priors[VARIANCE, state],
            self.priors[DRIFT_RATE, state],
        )

    def start_of(self, name: Hashable) -> int:
        start: int = self.spans[name].start
        return start

    def covariance_of(self, name: Hashable) -> Floats:
        span = self.spans[name]
        return self.covariance[span, span]

    def indices(self, names: "Collection[Hashable]") -> Integers:
        """Return where the values of these blocks lie, one block after another."""
        result, count = np.empty(len(self.mean), np.int64), 0
        states = result
        for name in names:
            span = self.spans[name]
            for state in range(span.start, span.stop):
                states[count], count = state, count + 1
        return result[:count]

    def add_levels(self, name: Hashable, levels: "Sequence[float | None]") -> None:
        self.noise = self.noise.extended(name, levels)
        self.levels = self.noise.factors
        self.stationary = np.vstack([self.stationary, np.zeros((len(levels), len(self)))])

    def restart_levels(self, noise: NoiseLevels) -> None:
        """Take these levels, and forget the steps so far, which no longer lead to the present."""
        self.noise, self.levels, self._updates = noise, noise.factors, 0
        self._steps: tuple[Step, Any] | None = None
        """The newest, and those before it in the same form, so that copies share them."""
        self._step_count = 0

    def own_stationary(self) -> None:
        """Make `stationary` safe to write into."""
        self.stationary = np.array(self.stationary)

    def add(self, name: Hashable, priors: "Sequence[Prior]") -> None:
        """Append a block of independent random walks."""
        (means, stds, drifts), size = np.array(priors).T, len(self)
        self.grow([name], np.diag(stds**2))
        self.mean[size:], np.asarray(self.priors)[:, size:] = (
            means,
            (means, stds**2, drifts**2 / 3600),
        )

    def grow(
        self,
        names: "Sequence[Hashable]",
        covariance: Floats,
        shares: Floats = NO_SHARES,
        jacobian: "Floats | None" = None,
    ) -> None:
        """Append equal blocks of errors: `jacobian` times the others' errors, plus their own.

        `shares` say how much of that `covariance` each noise level accounts for.
        """
        size, count = len(self), len(covariance)
        grown = np.zeros((size + count, size + count))
        grown[:size, :size], grown[size:, size:] = self.covariance, covariance
        if jacobian is not None:
            grown[size:, :size] = cross = jacobian.dot(self.covariance)
            grown[:size, size:] = cross.T
            grown[size:, size:] += cross.dot(jacobian.T)
        self.hold(np.concatenate((self.mean, np.zeros(count))), grown)
        self.spans, width = self.spans.copy(), count // len(names)
        for place, name in enumerate(names):
            self.spans[name] = slice(size + place * width, size + (place + 1) * width)
        self.priors, self.stationary = (
            _widened(self.priors, count),
            _widened(self.stationary, count),
        )
        for state in range(count):
            self.priors[VARIANCE, size + state] = covariance[state, state]
        self._note(Growth(size, size + count, jacobian, shares))

    def drop(self, names: "Collection[Hashable]") -> None:
        """Marginalize these blocks out."""
        spans, count = {}, 0
        for name, span in self.spans.items():
            if name not in names:
                spans[name] = slice(count, count + span.stop - span.start)
                count += span.stop - span.start
        rows = self.indices(spans)
        self._note(Selection(rows, len(self)))
        self.spans, self.priors = spans, np.take(self.priors, rows, 1)
        self.stationary = np.take(self.stationary, rows, 1)
        self.hold(self.mean[rows], algebra.submatrix(self.p, rows))

    def predict(self, mean: Floats, step: Transition) -> None:
        self.hold(mean, step.carried(self.p))
        self._note(step)

    def loosen(self, states: Integers, covariance: Floats) -> None:
        """Let some states jump."""
        self.hold(self.mean, self.covariance.copy())
        self.covariance[states[:, None], states] += covariance

    def correct(self, innovation: Innovation, shares: Floats = NO_SHARES) -> None:
        """Update with a measurement, of whose noise the levels have these `shares`."""
        self.hold(self.mean.copy(), self.covariance.copy())
        self._note(Update(innovation, innovation.correct(self.x, self.p), shares))
        self._updates += 1
        if self._updates >= self.noise.window:
            steps: list[Step] = []
            chain = self._steps
            while chain:
                step, chain = chain
                steps.insert(0, step)
            self.restart_levels(self.noise.adapted(*weigh_levels(steps, len(self.levels))))

    def shear(self, state: int, lever: Floats) -> None:
        """Add `lever` times the error of one state to the error of each other."""
        self.hold(self.mean, self.covariance.copy())
        algebra.shear(self.p, state, lever)

    def change_priors(self, states: Integers, variances: Floats) -> None:
        """Make it as if these constants had had other prior variances all along."""
        priors, jacobian = np.array(self.priors), np.zeros((len(states), len(self)))
        jacobian[np.arange(len(states)), states] = 1.0
        # A narrower prior is one more measurement of the mean; a wider one, of negative variance.
        noise = np.diag(1 / (1 / variances - 1 / priors[VARIANCE, states]))
        residual = priors[MEAN, states] - self.mean[states]
        self.correct(Innovation(self.covariance, residual, jacobian, noise))
        priors[VARIANCE, states] = variances
        self.priors = priors

    def restart(self, states: Integers, means: Floats, covariance: Floats) -> None:
        """Forget all that was known of some states, and begin again from these values."""
        kept, priors = np.ones(len(self)), np.array(self.priors)
        kept[states], priors[MEAN, states] = 0.0, means
        self.hold(self.mean.copy(), self.covariance * np.outer(kept, kept))
        self.mean[states], self.covariance[np.ix_(states, states)] = means, covariance
        self.priors = priors
        self.restart_levels(self.noise)

    def fix(self, states: Integers) -> None:
        """Take some states to be right as they are, for good."""
        self.restart(states, self.mean[states], np.eye(len(states)) * FIXED.std**2)
        self.prior_variances[states] = FIXED.std**2

    def _note(self, step: Step) -> None:
        if self._step_count == MOST_STEPS:
            self._steps, self._step_count = None, 0
        self._steps, self._step_count = (step, self._steps), self._step_count + 1


def _widened(table: Floats, count: int) -> Floats:
    """Return it with so many more columns of zeros."""
    wider = np.zeros((table.shape[0], table.shape[1] + count))
    wider[:, : table.shape[1]] = table
    return wider
