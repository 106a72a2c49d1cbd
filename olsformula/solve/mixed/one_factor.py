"""The form for one grouping factor, where V has a block for each level.

At each level write Z'WZ = T T' and Z'W[X y] = T C. What Z leaves of [X y] does not depend on Psi, and is found once:

    within = [X y]'W[X y] - sum C'C.

With K K' = I + T'Psi T, the rest takes no subtraction, so a large Psi costs no digits:

    |WV| = prod |K|^2,   [X y]'V^-1 [X y] = within + sum (K^-1 C)'(K^-1 C),   Z'V^-1 [Z X y] = (K^-1 T')' K^-1 [T' C].

The levels lie along the last axis, so each step of a small Cholesky factorisation serves all of them at once.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from olsformula.arrays import Array
from olsformula.solve import policy
from olsformula.solve.mixed.products import CrossProducts, congruent


class OneFactor:
    has_cheap_trace_products = True

    def __init__(self, products: CrossProducts) -> None:
        self.width = products.shapes[0].width
        self.reduced = reduced_rows(products.squares[0], products.sums[0])  # [T' C]
        self.within = products.gram - _gram(self.reduced[:, self.width :])
        # A column that Z explains is left with rounding, which would swamp what a large Psi leaves of it.
        is_explained = self.within.diagonal() < policy.current.level_rank_tolerance * products.gram.diagonal()
        self.within[is_explained] = self.within[:, is_explained] = 0

    def at(self, roots: Sequence[Array]) -> OneFactorisation:
        return OneFactorisation(self, roots[0])


class OneFactorisation:
    def __init__(self, form: OneFactor, root: Array) -> None:
        self._form = form
        self._root = root
        loadings = root.T @ form.reduced[:, : form.width]  # T'L
        variances = np.einsum("acl,bcl->abl", loadings, loadings)
        self._whitened, self.log_determinant = whitened(variances, form.reduced)
        self.gram = form.within + _gram(self._whitened[:, form.width :])

    @cached_property
    def _products(self) -> Array:
        """Z'V^-1 [Z X y] by level."""
        return np.asarray(np.einsum("cal,cbl->abl", self._whitened[:, : self._form.width], self._whitened))

    @cached_property
    def _precisions(self) -> Array:
        """The blocks of M, with a row for each pair of effects."""
        width = self._form.width
        return self._products[:, :width].reshape(width**2, -1)

    def scores(self) -> list[Array]:
        return [self._products[:, self._form.width :]]

    def traces(self) -> list[Array]:
        return [self._precisions.sum(axis=1).reshape(self._root.shape)]

    def trace_products(self) -> Array:
        return self._summed_with_precisions(self._precisions).transpose(0, 2, 1, 3)

    def quadratic_products(self, vectors: Sequence[Array]) -> Array:
        outer = np.einsum("anl,dnl->adl", vectors[0], vectors[0])
        return self._summed_with_precisions(outer).transpose(0, 2, 3, 1)

    def _summed_with_precisions(self, matrices: Array) -> Array:
        sums = matrices.reshape(self._precisions.shape) @ self._precisions.T
        return np.asarray(sums.reshape(self._root.shape + self._root.shape))

    def conditional_variances(self) -> list[Array]:
        transposed_roots = self._form.reduced[:, : self._form.width]
        squares = np.einsum("cal,cbl->abl", transposed_roots, transposed_roots)
        at_every_level = np.broadcast_to(self._root.T[:, :, np.newaxis], squares.shape)
        halves, _ = whitened(congruent(self._root.T, squares), at_every_level)
        return [np.einsum("cal,cbl->abl", halves, halves)]


def reduced_rows(squares: Array, sums: Array) -> Array:
    """[T' C] at each level. A row is zero where the level cannot tell an effect from those before it."""
    rows = np.concatenate([squares, sums], axis=1)
    for a, row in enumerate(rows):
        is_determined = row[a] > policy.current.level_rank_tolerance * squares[a, a]
        row /= np.sqrt(np.where(is_determined, row[a], np.inf))
        row[:a] = 0
        for later in range(a + 1, len(rows)):
            rows[later] -= row[later] * row
    return rows


def whitened(variances: Array, right: Array) -> tuple[Array, float]:
    """K^-1 right at each level, where K K' = I + variances, and the sum of log |K K'|."""
    width = len(variances)
    rows = np.concatenate([variances, right], axis=1)
    log_determinant = 0.0
    for a, row in enumerate(rows):
        pivot = 1 + np.maximum(row[a], 0)  # only rounding makes it negative
        log_determinant += np.log(pivot).sum()
        remaining = row[a + 1 :]
        remaining *= 1 / np.sqrt(pivot)
        for later in range(a + 1, width):
            rows[later, a + 1 :] -= row[later] * remaining
    return rows[:, width:], float(log_determinant)


def _gram(columns: Array) -> Array:
    return np.asarray((columns @ columns.transpose(0, 2, 1)).sum(axis=0))
