"""The change of terms, within each level, that makes them orthonormal."""

from __future__ import annotations

from itertools import combinations

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.solve import policy
from olsformula.solve.absorption.sums import DenseOrSparse, is_dense

# The share of a term's squares that the level's earlier terms must leave, for it to count as a term of its own.
IDENTIFIED_SHARE = 1e-11
_ROUNDING_SHARE = 1e-15


class Whitening:
    """T, for which T'GT is the identity in each level, but for a zero at each term that is not identified.

    It comes from Gram-Schmidt on all the levels at once. `identified` is terms by levels. If it is given, it overrules
    the blocks G, in which very unequal weights can make a term look redundant.
    """

    def __init__(self, blocks: Array, identified: Array | None = None) -> None:
        terms, _, levels = blocks.shape
        self._blocks = blocks
        self.identified = np.zeros((terms, levels), dtype=bool)
        self._columns = np.zeros_like(blocks)  # [j, i] is the part of term i in the new term j
        for j in range(terms):
            column = self._columns[j]
            column[j] = 1.0
            left = blocks[j, j].copy()
            for earlier in self._columns[:j]:
                overlap = np.einsum("il,il->l", earlier[:j], blocks[j, :j])
                column -= overlap * earlier
                left -= overlap**2
            if identified is None:
                self.identified[j] = left > IDENTIFIED_SHARE * blocks[j, j]
            else:
                self.identified[j] = identified[j] & (left > _ROUNDING_SHARE * blocks[j, j])
            column /= np.sqrt(np.where(self.identified[j], left, np.inf))

    def whiten(self, sums: Array) -> Array:
        """T'b, as unknowns by columns, from columns by terms by levels."""
        whitened = np.empty((*self.identified.shape, len(sums)))
        for j, column in enumerate(self._columns):
            np.multiply(column[j], sums[:, j], out=whitened[j].T)
            for i in range(j):
                whitened[j] += (column[i] * sums[:, i]).T
        return whitened.reshape(self.identified.size, len(sums))

    def restore(self, solution: Array) -> Array:
        """Ta, as columns by terms by levels, from unknowns by columns."""
        by_term = solution.reshape(*self.identified.shape, solution.shape[1])
        effects = np.empty((solution.shape[1], *self.identified.shape), order="F")
        for j, column in enumerate(self._columns):
            np.multiply(column[j], by_term[j].T, out=effects[:, j])
            for i in range(j):
                effects[:, i] += column[i] * by_term[j].T
        return effects

    def coordinates(self, effects: Array) -> Array:
        """The inverse of `restore`, which is T'G."""
        sums = np.einsum("ijl,cjl->cil", self._blocks, effects)
        for i, j in combinations(range(len(self._blocks)), 2):
            sums[:, i] += self._blocks[j, i] * effects[:, j]
        return self.whiten(sums)

    @property
    def weights(self) -> Array:
        """The diagonal of G."""
        return np.asarray(np.diagonal(self._blocks).T.ravel())

    def between(self, table: DenseOrSparse, other: Whitening) -> DenseOrSparse:
        """T' table U, where U is the other factor's whitening."""
        if len(self._columns) > 1 or len(other._columns) > 1:
            whitened = self._matrix().T @ table @ other._matrix()
            return whitened if is_dense(whitened) else whitened.tocsr()
        row_scales, column_scales = self._columns[0, 0], other._columns[0, 0]
        if is_dense(table):
            whitened = table * column_scales
            whitened *= row_scales[:, None]
            return whitened
        values = np.empty(table.nnz)
        step = policy.current.absorbed_batch_rows  # so that no temporary is as long as the table
        for start in range(0, len(row_scales), step):
            ends = table.indptr[start : start + step + 1]
            span = slice(ends[0], ends[-1])
            np.multiply(np.repeat(row_scales[start : start + step], np.diff(ends)), table.data[span], out=values[span])
            values[span] *= column_scales.take(table.indices[span])
        return scipy.sparse.csr_array((values, table.indices, table.indptr), shape=table.shape)

    def _matrix(self) -> DenseOrSparse:
        terms = range(len(self._columns))
        diagonals = [[scipy.sparse.diags_array(self._columns[j, i]) for j in terms] for i in terms]
        return scipy.sparse.block_array(diagonals, format="csr")
