"""The normal equations of the factors, with the largest eliminated."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.solve.absorption.iteration import Remainder
from olsformula.solve.absorption.sums import (
    ColumnSums,
    DenseOrSparse,
    Gram,
    largest_first,
    table_times,
    transposed_times,
)
from olsformula.solve.absorption.whitening import Whitening
from olsformula.solve.products import cross_products


class FactorEffects(NamedTuple):
    by_factor: list[Array]  # columns by terms by levels
    within_products: Array  # of what the factors leave of the columns, by subtraction
    cancelled_squares: Array  # for each column, the size of what cancels in that subtraction
    converged: bool


class Equations:
    """Those of the `factors` of a Gram matrix, by default all. `identified` is as in `Whitening`, for each factor."""

    def __init__(
        self, gram: Gram, identified: Sequence[Array | None] | None = None, factors: Sequence[int] | None = None
    ) -> None:
        order = [f for f in largest_first(gram.shapes) if factors is None or f in factors]
        self.largest, *self.others = order
        self.whitenings = {f: Whitening(gram.blocks[f], identified[f] if identified else None) for f in order}
        self._tables = {
            (f, g): self.whitenings[f].between(gram.tables[f, g].matrix(), self.whitenings[g])
            for f, g in combinations(order, 2)
        }

    @cached_property
    def remainder(self) -> Remainder:
        blocks: list[list[DenseOrSparse]] = [[None for _ in self.others] for _ in self.others]
        for i, f in enumerate(self.others):
            blocks[i][i] = scipy.sparse.diags_array(self.whitenings[f].identified.ravel().astype(float))
        for (i, f), (j, g) in combinations(enumerate(self.others), 2):
            blocks[i][j] = scipy.sparse.csr_array(self._tables.pop((f, g)))
            blocks[j][i] = blocks[i][j].T
        coupling = hstacked([self._tables.pop((self.largest, f)) for f in self.others])
        weights = np.concatenate([self.whitenings[f].weights for f in self.others])
        return Remainder(scipy.sparse.block_array(blocks, format="csr"), coupling, weights)

    def solve(self, sums: ColumnSums, start: Sequence[Array] | None = None) -> FactorEffects:
        """`start` is a guess at `FactorEffects.by_factor`."""
        first = self.whitenings[self.largest].whiten(sums.by_factor[self.largest])
        within = sums.products - cross_products(first.T, first.T)
        cancelled = sums.squares
        rest = first[:0]
        converged = True
        if self.others:
            coupling = self.remainder.coupling
            sides = [self.whitenings[f].whiten(sums.by_factor[f]) for f in self.others]
            right = np.concatenate(sides) - transposed_times(coupling, first)
            guess = None
            if start is not None:
                guess = np.concatenate([self.whitenings[f].coordinates(start[f]) for f in self.others])
            rest, residual, converged = self.remainder.solve(right, within.diagonal(), sums.squares, guess)
            # With the residual's term, an error in the effects counts only as its square.
            within = within - cross_products(rest.T, right.T) - cross_products(residual.T, rest.T)
            cancelled = cancelled + np.einsum("ij,ij->j", rest, rest)
            first -= table_times(coupling, rest)
        return FactorEffects(self._restored(first, rest), (within + within.T) / 2, cancelled, converged)

    def null_effects(self, rows: int) -> list[Array] | None:
        """Random effects, as one column, that cancel in every row. None if the search for them does not converge.

        They are what is left of a trial, once a solution with the same fit is subtracted. The trial adds about 1 to
        a row in a level of average size.
        """
        remainder = self.remainder
        trial = np.sqrt(rows / remainder.size) * np.random.default_rng(0).normal(size=(remainder.size, 1))
        squares = np.square(trial).sum(axis=0)
        same_fit, _, converged = remainder.solve(remainder.times(trial), np.zeros(1), squares)
        rest = trial - same_fit
        return self._restored(-table_times(remainder.coupling, rest), rest) if converged else None

    def _restored(self, first: Array, rest: Array) -> list[Array]:
        """The effects of each factor, from the whitened ones of the largest and of the others."""
        ends = np.cumsum([self.whitenings[f].identified.size for f in self.others], dtype=int)
        solved = {self.largest: first} | dict(zip(self.others, np.split(rest, ends[:-1])))
        return [self.whitenings[f].restore(solved[f]) for f in sorted(solved)]


def hstacked(tables: Sequence[DenseOrSparse]) -> DenseOrSparse:
    if len(tables) == 1:
        return tables[0]
    if any(map(scipy.sparse.issparse, tables)):
        return scipy.sparse.hstack([scipy.sparse.csr_array(table) for table in tables], format="csr")
    return np.hstack(tables)
