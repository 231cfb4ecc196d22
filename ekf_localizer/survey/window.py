"""An extended Kalman filter over the pose, the calibration and the landmarks lately seen."""

from __future__ import annotations

import numpy as np
from scipy.linalg import block_diag

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.filtering.robust import outlier_variances
from ekf_localizer.survey.calibration import ODOMETRY_VALUES, Assumptions
from ekf_localizer.survey.frames import compose, levers, rotations
from ekf_localizer.survey.moments import Step
from ekf_localizer.survey.sighting_model import Fit

REJECTION = 6.0  # standard deviations


class Window:
    """It holds few landmarks, so a scan costs the same on a site of any size."""

    def __init__(self, assumptions: Assumptions) -> None:
        self._mean = np.append(np.zeros(3), assumptions.calibration.values)
        self._covariance = np.diag(np.append(np.zeros(3), assumptions.stds**2))
        self._first = len(self._mean)  # Where the landmarks begin.

    @property
    def pose(self) -> Floats:
        return self._mean[:3].copy()

    @property
    def pose_covariance(self) -> Floats:
        return self._covariance[:3, :3].copy()

    @property
    def values(self) -> Floats:
        return self._mean[3 : self._first]

    @property
    def positions(self) -> Floats:
        return self._mean[self._first :].reshape(-1, 2)

    def move(self, step: Step, levels: Floats) -> None:
        before, rotation = self.pose, rotations(self._mean[2])
        self._mean[:3] = compose(before, step.pose)
        jacobian = np.hstack([levers(self.pose - before), rotation @ step.by_calibration])
        by_noise, covariance, size = (
            rotation @ step.by_motion,
            self._covariance,
            3 + ODOMETRY_VALUES,
        )
        covariance[:3] = jacobian @ covariance[:size]
        covariance[:, :3] = covariance[:, :size] @ jacobian.T
        variances = levels @ step.variances + step.known_variances
        covariance[:3, :3] += (by_noise * variances) @ by_noise.T

    def loosen(self, variances: Floats) -> None:
        """Allow for a motion that odometry missed."""
        self._covariance[:3, :3] += np.diag(variances)

    def relative_doubt(self) -> tuple[Floats, Floats]:
        """Split the doubt in where the landmarks lie from here into the pose's and each one's own.

        Return a (3, 3) covariance, and for each landmark a variance in any direction.
        """
        first = self._first
        pose, landmarks = self._covariance[:3, :3], self._covariance[first:, first:]
        cross = self._covariance[first:, :3]
        explained = cross.T @ np.linalg.solve(landmarks, cross)
        arms = levers(self.positions - self._mean[:2])[:, :2].reshape(-1, 3)
        own = landmarks.diagonal() + (arms * (arms @ explained - 2 * cross)).sum(axis=1)
        return pose - explained, np.maximum(own.reshape(-1, 2).mean(axis=1), 0.0)

    def correct(self, fit: Fit, slots: Integers, columns: Integers, variances: Floats) -> list[int]:
        """Fuse sightings of these landmarks. Return those that disagree with the rest."""
        jacobian = self._jacobian(fit, columns)
        states = self._first + 2 * slots[:, None] + (0, 1)
        jacobian[np.arange(len(slots))[:, None], :, states] = fit.by_landmark.swapaxes(1, 2)
        rows, residuals = jacobian.reshape(2 * len(slots), -1), fit.residuals.ravel()
        cross = rows @ self._covariance
        spread = cross @ rows.T + np.diag(variances.ravel())
        extra, surprises = outlier_variances(residuals, np.asarray(np.linalg.inv(spread), float))
        # The square-root form of the gain keeps the covariance symmetric, at a cost of n² a row.
        whitening = np.linalg.inv(np.linalg.cholesky(spread + np.diag(extra)))
        root = whitening @ cross
        self._mean += root.T @ (whitening @ residuals)
        self._covariance -= root.T @ root
        return [row // 2 for row, surprise in surprises.items() if surprise > REJECTION]

    def add(self, positions: Floats, fit: Fit, columns: Integers, variances: Floats) -> None:
        """Take in landmarks at the `positions` where they were first sighted."""
        by_sighting = np.linalg.inv(fit.by_landmark)
        by_state = -(by_sighting @ self._jacobian(fit, columns)).reshape(positions.size, -1)
        noise = block_diag(*(by_sighting * variances[:, None]) @ by_sighting.swapaxes(1, 2))
        cross = by_state @ self._covariance
        own = cross @ by_state.T + noise
        self._mean = np.append(self._mean, positions)
        self._covariance = np.block([[self._covariance, cross.T], [cross, (own + own.T) / 2]])

    def keep(self, kept: Booleans) -> None:
        states = np.append(np.ones(self._first, bool), kept.repeat(2))
        self._mean, self._covariance = self._mean[states], self._covariance[states][:, states]

    def _jacobian(self, fit: Fit, columns: Integers) -> Floats:
        jacobian = np.zeros((len(fit.residuals), 2, len(self._mean)))
        jacobian[:, :, :3], jacobian[:, :, 3 + columns] = fit.by_pose, fit.by_sensor
        return jacobian
