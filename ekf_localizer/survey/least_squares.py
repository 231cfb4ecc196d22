"""One Gauss-Newton step of a large, sparse least-squares problem, and its uncertainty."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from ekf_localizer.arrays import Floats, Integers

PROBES = 4
BATCH = 8  # Solving for several at once takes half the time.


class Term(NamedTuple):
    """Many measurements of one kind: residual ≈ jacobian · step[columns]."""

    residuals: Floats
    """(n, rows)."""
    jacobians: Floats
    """(n, rows, k)."""
    columns: Integers
    """(n, k)."""
    variances: Floats
    """(n, rows)."""

    @property
    def squares(self) -> Floats:
        """Each measurement's squared Mahalanobis distance."""
        squares: Floats = (self.residuals**2 / self.variances).sum(axis=1)
        return squares


class Solver:
    """Factorizes the normal equations once, for the step and for what is asked about it."""

    def __init__(self, terms: Sequence[Term], order: Integers) -> None:
        """`order` lists all the unknowns, as they are to be eliminated."""
        self._places = order.argsort()
        self._stds = [np.sqrt(term.variances) for term in terms]
        self._residuals = [term.residuals / np.sqrt(term.variances) for term in terms]
        self._jacobian = sparse.vstack(
            [_whitened(term, self._places) for term in terms], format="csr"
        )
        self._jacobian.eliminate_zeros()
        self._factor = factorize(self._jacobian.T @ self._jacobian, "NATURAL")
        self._random = np.random.default_rng(0)

    def step(self) -> Floats:
        return self._solve(np.concatenate([residuals.ravel() for residuals in self._residuals]))

    def sample_errors(self, term: int, clusters: Integers, count: int) -> Iterator[Floats]:
        """Yield the errors that so many draws of noise would cause.

        Noise that lasts is added to one term by the wild bootstrap: its own residuals, with one
        random sign for each cluster of its measurements.
        """
        for done in range(0, count, BATCH):
            noises = np.empty((min(BATCH, count - done), self._jacobian.shape[0]))
            for noise in noises:
                noise[:] = self._noise()
                signs = self._signs(len(clusters))[clusters, None]
                self._split(noise)[term] += signs * self._residuals[term]
            yield from self._solve(noises.T).T

    def response(self, term: int, errors: Floats) -> Floats:
        """Return the error that these errors of one term's measurements would cause."""
        whitened = np.zeros(self._jacobian.shape[0])
        self._split(whitened)[term] += errors / self._stds[term]
        return self._solve(whitened)

    def redundancies(self) -> list[Floats]:
        """Estimate, for each term's residuals, the share of their noise that the fit leaves."""
        jacobian = self._jacobian
        noises = np.column_stack([self._noise() for _ in range(PROBES)])
        left = noises - jacobian @ self._factor.solve(jacobian.T @ noises)
        return self._split(np.einsum("ij,ij->i", left, left) / PROBES)

    def _split(self, rows: Floats) -> list[Floats]:
        """Return a view of `rows` for each term, in the shape of its residuals."""
        parts = np.split(rows, np.cumsum([each.size for each in self._residuals[:-1]]))
        return [part.reshape(each.shape) for part, each in zip(parts, self._residuals, strict=True)]

    def _noise(self) -> Floats:
        return self._signs(self._jacobian.shape[0])

    def _signs(self, count: int) -> Floats:
        signs: Floats = 2.0 * self._random.integers(2, size=count) - 1
        return signs

    def _solve(self, whitened: Floats) -> Floats:
        step: Floats = self._factor.solve(self._jacobian.T @ whitened)[self._places]
        return step


def factorize(matrix: sparse.spmatrix, ordering: str) -> SuperLU:
    """Factorize a positive definite matrix. It needs no pivoting, which would fill it."""
    return splu(matrix.tocsc(), ordering, diag_pivot_thresh=0.0, options={"SymmetricMode": True})


def _whitened(term: Term, places: Integers) -> sparse.csr_matrix:
    values = term.jacobians / np.sqrt(term.variances)[:, :, None]
    columns = np.broadcast_to(places[term.columns][:, None], values.shape)
    starts = np.arange(term.residuals.size + 1) * values.shape[2]
    shape = term.residuals.size, len(places)
    return sparse.csr_matrix((values.ravel(), columns.ravel(), starts), shape)
