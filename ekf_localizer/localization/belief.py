"""Everything that the filter knows at one time.

The state is the pose and the odometry's calibration (`bicycle`), and then, in the order in which
they were needed, each sensor's calibration and a pair of errors for each landmark lately seen.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ekf_localizer.arrays import Floats, Integers, identity
from ekf_localizer.filtering.kalman import Gaussian, propagate
from ekf_localizer.filtering.variance_components import Transition
from ekf_localizer.geometry import Pose
from ekf_localizer.localization.noise_levels import NoiseLevels
from ekf_localizer.localization.priors import Prior
from ekf_localizer.localization.sensor import Sensor
from ekf_localizer.motion import bicycle
from ekf_localizer.motion.odometer import Odometer, Totals

PairKey = tuple[str | None, int]
"""A sensor and a landmark for a sighting's distortion; None and a landmark for its map error."""
Clock = tuple[tuple[int, float], ...]
"""The states on which a time depends, each with its slope: a scan's time moves with its latency."""


@dataclass
class Belief:
    """Steps change a `copy`, and replace its arrays and mappings rather than write into them."""

    time: float
    totals: Totals
    """The odometer at `time`."""
    mean: Floats
    covariance: Floats
    drift_rates: Floats
    """For each state, the variance that a second of driving adds."""
    prior_variances: Floats
    """For each state, the variance that drift may not exceed."""
    distortions: Floats
    """(levels, states): the nominal variance of each state that is a sighting's distortion."""
    noise: NoiseLevels
    sensors: Mapping[str, Sensor] = field(default_factory=dict)
    pairs: Mapping[PairKey, int] = field(default_factory=dict)
    """Where each pair of errors begins in the state; the longest unseen comes first."""
    parked: bool = True
    common_error: float = 0.0
    """The variance of a distortion that all sightings may share, which no innovation can show."""
    clock: Clock = ()
    """The pose is that of a moment, such as a scan's; `time` only estimates when that was."""

    @classmethod
    def without_calibration(cls, time: float, totals: Totals) -> Belief:
        zeros = np.zeros(3)
        return cls(
            time, totals, zeros, np.eye(3), zeros, np.ones(3), np.zeros((0, 3)), NoiseLevels()
        )

    @property
    def pose(self) -> Pose:
        return Pose(*self.mean[:3].tolist())

    @property
    def calibration(self) -> list[float]:
        """The values of `bicycle.CALIBRATION`."""
        values: list[float] = self.mean[3 : bicycle.SIZE].tolist()
        return values

    @property
    def gaussian(self) -> Gaussian:
        return Gaussian(self.mean, self.covariance)

    def copy(self) -> Belief:
        return Belief(**vars(self))

    def extend(self, priors: Sequence[Prior], levels: Sequence[float | None] = ()) -> None:
        """Append states and noise levels."""
        means, stds, drifts = np.array(priors).T
        size, count = len(self.mean), len(priors)
        self.mean = np.append(self.mean, means)
        self.covariance = _padded(self.covariance, count, count)
        self.covariance[size:, size:] = np.diag(stds**2)
        self.drift_rates = np.append(self.drift_rates, drifts**2 / 3600)
        self.prior_variances = np.append(self.prior_variances, stds**2)
        self.distortions = _padded(self.distortions, len(levels), count)
        if levels:
            self.noise = self.noise.extended(levels)
        embedding = np.eye(size + count, size)
        self.noise = self.noise.after(Transition(embedding, embedding[:, :0], np.zeros((0, 0))))

    def transform(self, step: Transition, known_variances: Floats) -> None:
        """Carry the covariance through a step: P = F P Fᵀ + L Q Lᵀ."""
        variances = step.shares.sum(axis=0) + known_variances
        noise = (step.noise_jacobian * variances).dot(step.noise_jacobian.T)
        self.covariance = propagate(self.covariance, step.jacobian, noise)
        self.noise = self.noise.after(step)

    def loosen(self, states: Integers, variances: Floats) -> None:
        """Let some states jump by these variances."""
        known = np.zeros(len(self.mean))
        known[states] = variances
        ones = identity(len(known))
        self.transform(Transition(ones, ones, np.zeros((0, len(known)))), known)

    def follow_clock(self, earlier_mean: Floats, odometer: Odometer) -> None:
        """Move `time` to where the clock puts it, now that the mean is no longer `earlier_mean`."""
        for state, slope in self.clock:
            self.time += slope * (self.mean.item(state) - earlier_mean.item(state))
        self.totals = odometer.totals(self.time)

    def restart(self, states: Sequence[int], means: Floats, covariance: Floats) -> None:
        """Forget all that was known of some states, and begin again from these values."""
        kept = np.ones(len(self.mean))
        kept[states] = 0.0
        self.mean = self.mean.copy()
        self.mean[states] = means
        self.covariance = self.covariance * np.outer(kept, kept)
        self.covariance[np.ix_(states, states)] = covariance
        self.noise = self.noise._replace(steps=())


def _padded(matrix: Floats, rows: int, columns: int) -> Floats:
    height, width = matrix.shape
    padded = np.zeros((height + rows, width + columns))
    padded[:height, :width] = matrix
    return padded
