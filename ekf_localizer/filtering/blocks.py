"""A Gaussian state of named blocks, which come and go, with noise levels that adapt. Compiled."""

from collections.abc import Collection, Hashable, Sequence

import numpy as np

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.filtering import kalman
from ekf_localizer.filtering.algebra import carried, product, sheared, submatrix
from ekf_localizer.filtering.kalman import FIXED, Gaussian, Innovation, Prior
from ekf_localizer.filtering.noise import Growth, NoiseLevels, Selection, Step, Transition, Update

NO_SHARES = np.zeros((0, 0))
MOST_STEPS = 400  # kept while no measurement comes


class BlockState:
    """Methods replace arrays and never write into them, so a `copy` costs next to nothing.

    A value is a random walk whose variance stays below its prior's, or a Gauss-Markov process.
    """

    def __init__(self) -> None:
        self.mean, self.covariance = np.zeros(0), np.zeros((0, 0))
        self.spans: dict[Hashable, slice] = {}
        self.prior_means, self.prior_variances = np.zeros(0), np.zeros(0)
        self.drift_rates = np.zeros(0)
        """The variance that each second adds to each random walk."""
        self.stationary = np.zeros((0, 0))
        """(levels, states): the nominal variance towards which each Gauss-Markov state relaxes."""
        self.noise = NoiseLevels()
        self._steps: list[Step] = []
        """Those of the window from which the levels will next adapt."""
        self._updates = 0

    def copy(self) -> "BlockState":
        twin = BlockState.__new__(BlockState)
        twin.mean, twin.covariance, twin.spans = self.mean, self.covariance, self.spans
        twin.prior_means, twin.prior_variances = self.prior_means, self.prior_variances
        twin.drift_rates, twin.stationary = self.drift_rates, self.stationary
        twin.noise, twin._steps, twin._updates = self.noise, self._steps, self._updates
        return twin

    def __getitem__(self, name: Hashable) -> Floats:
        return self.mean[self.spans[name]]

    def __len__(self) -> int:
        return len(self.mean)

    @property
    def gaussian(self) -> Gaussian:
        return Gaussian(self.mean, self.covariance)

    def start_of(self, name: Hashable) -> int:
        start: int = self.spans[name].start
        return start

    def covariance_of(self, name: Hashable) -> Floats:
        span = self.spans[name]
        return self.covariance[span, span]

    def indices(self, names: "Sequence[Hashable]") -> Integers:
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
        self.stationary = np.vstack([self.stationary, np.zeros((len(levels), len(self)))])

    def restart_levels(self, noise: NoiseLevels) -> None:
        """Take these levels, and forget the steps so far, which no longer lead to the present."""
        self.noise, self._steps, self._updates = noise, [], 0

    def add(self, name: Hashable, priors: "Sequence[Prior]") -> None:
        """Append a block of independent random walks."""
        (means, stds, drifts), size = np.array(priors).T, len(self)
        self.grow([name], np.diag(stds**2))
        self.mean[size:] = self.prior_means[size:] = means
        self.drift_rates[size:] = drifts**2 / 3600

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
        if jacobian is None:
            jacobian = np.zeros((count, size))
        else:
            grown[size:, :size] = cross = product(jacobian, self.covariance)
            grown[:size, size:] = cross.T
            grown[size:, size:] += cross.dot(jacobian.T)
        zeros, width = np.zeros(count), count // len(names)
        self.mean, self.covariance = np.concatenate((self.mean, zeros)), grown
        self.spans = self.spans.copy()
        for place, name in enumerate(names):
            self.spans[name] = slice(size + place * width, size + (place + 1) * width)
        self.prior_means = np.concatenate((self.prior_means, zeros))
        self.prior_variances = np.concatenate((self.prior_variances, covariance.diagonal()))
        self.drift_rates = np.concatenate((self.drift_rates, zeros))
        more = np.zeros((len(self.stationary), count))
        self.stationary = np.concatenate((self.stationary, more), axis=1)
        self._note(Growth(jacobian, shares))

    def drop(self, names: "Collection[Hashable]") -> None:
        """Marginalize these blocks out."""
        spans, count = {}, 0
        for name, span in self.spans.items():
            if name not in names:
                spans[name] = slice(count, count + span.stop - span.start)
                count += span.stop - span.start
        rows = self.indices(list(spans))
        self._note(Selection(rows, len(self)))
        self.spans, self.mean = spans, self.mean[rows]
        self.covariance = submatrix(self.covariance, rows)
        self.prior_means, self.prior_variances = self.prior_means[rows], self.prior_variances[rows]
        self.drift_rates, self.stationary = self.drift_rates[rows], self.stationary.take(rows, 1)

    def predict(self, mean: Floats, step: Transition, variances: Floats) -> None:
        """Move to `mean`, by a step whose noises have these `variances`."""
        self.mean = mean
        self.covariance = carried(self.covariance, step.leading, step.kept, step.axes, variances)
        self._note(step)

    def loosen(self, states: Integers, covariance: Floats) -> None:
        """Let some states jump."""
        self.covariance = self.covariance.copy()
        self.covariance[states[:, None], states] += covariance

    def correct(self, innovation: Innovation, shares: Floats = NO_SHARES) -> None:
        """Update with a measurement, of whose noise the levels have these `shares`."""
        posterior, values, information, gain, jacobian = kalman.correct(self.gaussian, innovation)
        self.mean, self.covariance = posterior
        self._note(Update(values, information, gain, jacobian, shares))
        self._updates += 1
        if self._updates >= self.noise.window:
            self.restart_levels(self.noise.adapted(self._steps))

    def shear(self, state: int, lever: Floats) -> None:
        """Add `lever` times the error of one state to the error of each."""
        self.covariance = sheared(self.covariance, state, lever)

    def change_priors(self, states: Integers, variances: Floats) -> None:
        """Make it as if these constants had had other prior variances all along."""
        jacobian = np.zeros((len(states), len(self)))
        jacobian[np.arange(len(states)), states] = 1.0
        # A narrower prior is one more measurement of the mean; a wider one, of negative variance.
        noise = np.diag(1 / (1 / variances - 1 / self.prior_variances[states]))
        residual = self.prior_means[states] - self.mean[states]
        self.correct(kalman.innovate(self.covariance, residual, jacobian, noise))
        self.prior_variances = self.prior_variances.copy()
        self.prior_variances[states] = variances

    def restart(self, states: Integers, means: Floats, covariance: Floats) -> None:
        """Forget all that was known of some states, and begin again from these values."""
        kept = np.ones(len(self))
        kept[states] = 0.0
        self.mean, self.prior_means = self.mean.copy(), self.prior_means.copy()
        self.mean[states] = self.prior_means[states] = means
        self.covariance = self.covariance * np.outer(kept, kept)
        self.covariance[np.ix_(states, states)] = covariance
        self.restart_levels(self.noise)

    def fix(self, states: Integers) -> None:
        """Take some states to be right as they are, for good."""
        self.restart(states, self.mean[states], np.eye(len(states)) * FIXED.std**2)
        self.prior_variances = self.prior_variances.copy()
        self.prior_variances[states] = FIXED.std**2

    def _note(self, step: Step) -> None:
        self._steps = self._steps[max(len(self._steps) - MOST_STEPS, 0) :]
        self._steps.append(step)
