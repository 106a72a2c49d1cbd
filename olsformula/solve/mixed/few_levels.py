"""The form for several grouping factors with so few levels that Z'WZ is best held as one dense matrix.

It is the form for one factor, with all the random effects as a single level. Write Z'WZ = T T' and Z'W[X y] = T C.
With K K' = I + T'Psi T,

    |WV| = |K|^2,   [X y]'V^-1 [X y] = within + (K^-1 C)'(K^-1 C),   Z'V^-1 [Z X y] = (K^-1 T')' K^-1 [T' C].
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import product

import numpy as np
from scipy.linalg import cholesky, lapack, solve_triangular

from olsformula.arrays import Array
from olsformula.solve import policy
from olsformula.solve.mixed.blocks import level_diagonal, sums_as_matrix, times_root
from olsformula.solve.mixed.products import CrossProducts, consecutive_slices

# Past this many random effects, it is faster to eliminate a factor at a time.
MOST_EFFECTS = 200


class FewLevels:
    """What does not depend on Psi.

    Attributes:
        columns: Where each factor lies among the columns of Z.
        effects: Where each factor lies among all effects.
        reduced: [T' C].
    """

    has_cheap_trace_products = True

    def __init__(self, products: CrossProducts) -> None:
        self.shapes = products.shapes
        self.columns = consecutive_slices([shape.size for shape in self.shapes])
        self.effects = consecutive_slices([shape.width for shape in self.shapes])
        self.size = self.columns[-1].stop
        squares = np.zeros((self.size, self.size))
        for columns, by_level in zip(self.columns, products.squares, strict=True):
            squares[columns, columns] = level_diagonal(by_level).toarray()
        for (j, k), table in products.tables.items():
            squares[self.columns[j], self.columns[k]] = table.toarray()
            squares[self.columns[k], self.columns[j]] = table.toarray().T
        self.reduced = _reduced_rows(squares, np.vstack([sums_as_matrix(sums) for sums in products.sums]))
        explained = self.reduced[:, self.size :]
        self.within = products.gram - explained.T @ explained

    def at(self, roots: Sequence[Array]) -> FewLevelsFactorisation:
        return FewLevelsFactorisation(self, roots)


class FewLevelsFactorisation:
    def __init__(self, form: FewLevels, roots: Sequence[Array]) -> None:
        self._form = form
        self._roots = roots
        self._loadings = self._times_roots(form.reduced)  # T'L
        variance = np.eye(len(form.reduced)) + self._loadings @ self._loadings.T
        factor = cholesky(variance, lower=True, check_finite=False)
        self.log_determinant = 2 * float(np.log(factor.diagonal()).sum())
        self._whitened = solve_triangular(factor, form.reduced, lower=True, check_finite=False)
        numbers = self._whitened[:, form.size :]
        self.gram = form.within + numbers.T @ numbers

    def _times_roots(self, matrix: Array) -> Array:
        pairs = zip(self._form.columns, self._roots, strict=True)
        return np.hstack([times_root(matrix[:, columns], root) for columns, root in pairs])

    @cached_property
    def _products(self) -> Array:
        """Z'V^-1 [Z X y]."""
        return np.asarray(self._whitened[:, : self._form.size].T @ self._whitened)

    def _between(self, matrix: Array, j: int, k: int) -> Array:
        """The part of a matrix for two factors, as effects by levels by effects by levels."""
        left, right = self._form.shapes[j], self._form.shapes[k]
        part = matrix[self._form.columns[j], self._form.columns[k]]
        return part.reshape(left.width, left.levels, right.width, right.levels)

    def scores(self) -> list[Array]:
        scores = self._products[:, self._form.size :]
        pairs = zip(self._form.shapes, self._form.columns, strict=True)
        return [scores[rows].reshape(shape.width, shape.levels, -1).transpose(0, 2, 1) for shape, rows in pairs]

    def traces(self) -> list[Array]:
        return [self._between(self._products, k, k).trace(axis1=1, axis2=3) for k in range(len(self._roots))]

    def trace_products(self) -> Array:
        effects = self._form.effects
        sums = np.zeros((effects[-1].stop,) * 4)
        for (j, left), (k, right) in product(enumerate(effects), repeat=2):
            precisions = self._between(self._products, j, k)
            sums[left, left, right, right] = np.einsum("aicl,bidl->abcd", precisions, precisions)
        return sums

    def quadratic_products(self, vectors: Sequence[Array]) -> Array:
        effects = self._form.effects
        sums = np.zeros((effects[-1].stop,) * 4)
        for (j, left), (k, right) in product(enumerate(effects), repeat=2):
            halfway = np.einsum("bicl,dnl->bicdn", self._between(self._products, j, k), vectors[k])
            sums[left, left, right, right] = np.einsum("ani,bicdn->abcd", vectors[j], halfway)
        return sums

    def conditional_variances(self) -> list[Array]:
        identity = np.eye(self._form.size)
        factor = cholesky(identity + self._loadings.T @ self._loadings, lower=True)
        half = solve_triangular(factor, self._times_roots(identity).T, lower=True)
        covariance = half.T @ half
        return [self._between(covariance, k, k).diagonal(axis1=1, axis2=3) for k in range(len(self._roots))]


def _reduced_rows(squares: Array, sums: Array) -> Array:
    """[T' C], with as many rows as Z has rank. The pivoting sees columns of unit length, so small levels count."""
    lengths = np.sqrt(squares.diagonal())
    lengths[lengths == 0] = 1
    cosines = squares / np.outer(lengths, lengths)
    factor, pivots, rank, _ = lapack.dpstrf(cosines, tol=policy.current.level_rank_tolerance)
    order = pivots - 1
    rows = np.triu(factor[:rank]) * lengths[order]
    explained = solve_triangular(rows[:, :rank], sums[order[:rank]], trans="T")
    return np.hstack([rows[:, np.argsort(order)], explained])
