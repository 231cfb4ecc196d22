import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.stats import multivariate_normal

from ekf_localizer.measurements.joint import Pairings

COUNT = 7
RANDOM = np.random.default_rng(0)
POINTS, DRIFT = RANDOM.uniform(-8, 8, (COUNT, 2)), RANDOM.normal(0, 0.01, (COUNT, 2, 2))
ROOTS = RANDOM.normal(0, 0.02, (COUNT, 2, 2))
NOISE, VARIANCES = ROOTS @ ROOTS.swapaxes(1, 2), RANDOM.uniform(1e-4, 4e-4, (COUNT, 1))
CLUTTER = RANDOM.uniform(0.001, 0.01, COUNT)
PRIOR = block_diag([[0.04, 0.01, 0.001], [0.01, 0.09, 0.0], [0.001, 0.0, 0.002]], np.eye(2))
TARGETS = POINTS + (0.1, -0.2) + 0.03 * POINTS[:, ::-1] * (-1, 1) + RANDOM.normal(0, 0.01, (7, 2))


def grown(targets):
    pairings, landmarks = Pairings(COUNT, PRIOR[:3, :3], 2), np.arange(COUNT)[:, None]
    pairings.pair_up(POINTS, DRIFT, NOISE, CLUTTER, landmarks, targets[:, None].copy(), VARIANCES)
    members = np.zeros(pairings.count, np.int64)
    evidence = pairings.grow(np.array([0]), members)
    return pairings, evidence, np.asarray(pairings.observations)[: pairings.count][members > 0]


@pytest.mark.parametrize("stray", [0.0, 0.5])
def test_a_sets_evidence_and_posterior_are_those_of_the_dense_gaussian(stray):
    targets = TARGETS.copy()
    targets[-1] += stray
    pairings, evidence, rows = grown(targets)
    assert rows.tolist() == list(range(COUNT - bool(stray)))

    levers = (POINTS + targets)[:, ::-1] * (-0.5, 0.5)
    jacobian = np.vstack([np.column_stack([np.eye(2), levers[row], DRIFT[row]]) for row in rows])
    noise = block_diag(*(NOISE[row] + VARIANCES[row] * np.eye(2) for row in rows))
    spread, residuals = jacobian @ PRIOR @ jacobian.T + noise, (targets - POINTS)[rows].ravel()
    gain = PRIOR @ jacobian.T @ np.linalg.inv(spread)
    posterior = PRIOR - gain @ jacobian @ PRIOR
    density = multivariate_normal(cov=spread).logpdf(residuals)
    assert evidence == pytest.approx(density - np.log(CLUTTER[rows]).sum())
    assert np.asarray(pairings.mean) == pytest.approx(gain @ residuals)
    assert np.asarray(pairings.covariance) == pytest.approx(posterior)
    narrowing = np.linalg.det(PRIOR) / np.linalg.det(posterior)
    assert pairings.information == pytest.approx(np.log(narrowing) / 2)
