"""Each step of a `BlockState` against filterpy or dense algebra."""

import numpy as np
import pytest
from filterpy import kalman as reference
from scipy.linalg import block_diag

from ekf_localizer.filtering.blocks import BlockState
from ekf_localizer.filtering.innovation import Innovation
from ekf_localizer.filtering.kalman import Prior
from test.filtering.steps import transition

MEANS, STDS = np.array([1.0, -2.0, 0.5, 0.0, 3.0]), np.array([1.0, 2.0, 0.5, 1.5, 0.8])
H, R = np.random.default_rng(0).normal(size=(3, 5)), np.diag([0.2, 0.5, 0.1])
MEASURED = np.array([0.3, -1.0, 2.0])


@pytest.fixture
def state():
    """Three blocks, which one measurement has correlated. No step may change a copy of them."""
    state, priors = BlockState(), list(map(Prior, MEANS, STDS))
    for name, span in ("a", slice(2)), ("b", slice(2, 3)), ("c", slice(3, 5)):
        state.add(name, priors[span])
    state.correct(Innovation(state.covariance, MEASURED - H @ MEANS, H, R))
    copy = state.copy()
    yield state
    assert_is(copy, *posterior(STDS))
    assert copy.prior_variances == pytest.approx(STDS**2)
    assert list(copy.spans) == ["a", "b", "c"]


def posterior(stds):
    return reference.update(MEANS, np.diag(stds**2), MEASURED, R, H)


def assert_is(state, mean, covariance):
    assert state.mean == pytest.approx(mean, abs=1e-12)
    assert state.covariance == pytest.approx(covariance, abs=1e-12)


def test_new_blocks_are_a_linear_function_of_the_old_plus_their_own_noise(state):
    mean, covariance = state.mean, state.covariance
    jacobian, own = np.random.default_rng(1).normal(size=(4, 5)), np.eye(4) + 0.3
    state.grow(["d", "e"], own, jacobian=jacobian)
    whole = np.block([[np.eye(5), np.zeros((5, 4))], [jacobian, np.eye(4)]])
    assert_is(state, np.r_[mean, np.zeros(4)], whole @ block_diag(covariance, own) @ whole.T)
    assert state.indices(["e", "b"]).tolist() == [7, 8, 2]


def test_dropping_a_block_leaves_the_marginal_of_the_others(state):
    (mean, covariance), kept = (state.mean, state.covariance), [0, 1, 3, 4]
    # The marginal's information is the Schur complement.
    information = np.linalg.inv(covariance)
    information -= np.outer(information[2], information[2]) / information[2, 2]
    state.drop({"b"})
    assert_is(state, mean[kept], np.linalg.inv(information[np.ix_(kept, kept)]))
    assert state["c"] == pytest.approx(mean[3:])
    assert state.prior_variances == pytest.approx(STDS[kept] ** 2)


def test_a_prediction_is_filterpys_with_the_dense_matrices(state):
    random, kept = np.random.default_rng(1), np.array([0.0, 0.0, 0.7, 1.0, 0.2])
    leading, axes = random.normal(size=(2, 5)), random.normal(size=(2, 2))
    shares, known = random.random((3, 5)), random.random(5)
    f, lead_in = np.vstack([leading, np.diag(kept)[2:]]), block_diag(axes, np.eye(3))
    noise = lead_in @ np.diag(shares.sum(axis=0) + known) @ lead_in.T
    expected = reference.predict(state.mean, state.covariance, f, noise)
    state.predict(f @ state.mean, transition(leading, kept, axes, shares, known))
    assert_is(state, *expected)


def test_a_shear_is_a_linear_map_of_the_errors(state):
    (mean, covariance), lever = (state.mean, state.covariance), np.array([0.3, -0.7, 0.0, 1.1, 0.4])
    shear = np.eye(5) + np.outer(lever, np.eye(5)[2])
    state.shear(2, lever)
    assert_is(state, mean, shear @ covariance @ shear.T)


@pytest.mark.parametrize("factors", [(3.0, 2.0), (0.2, 0.5), (4.0, 0.3)])
def test_changed_priors_give_what_they_would_have_given_from_the_start(state, factors):
    states, stds = np.array([1, 4]), STDS.copy()
    stds[states] *= factors
    state.change_priors(states, stds[states] ** 2)
    assert_is(state, *posterior(stds))
    assert state.prior_variances == pytest.approx(stds**2)
