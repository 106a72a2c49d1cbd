"""A weighted least-squares problem, as a reduction over blocks."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from olsformula.arrays import Array, Merge
from olsformula.solve import policy
from olsformula.solve.block import Block, Layout

Fold = Callable[[Callable[[Block], Any], Merge[Any]], Any]


class Centring(NamedTuple):
    """Blocks hold centred columns Z, which saves the digits that a large mean would cost.

    Each entry (base, column, shift) says that X[:, column] = Z[:, column] + shift * Z[:, base]. A base
    is the intercept or a dummy, stands left of its column, and is not shifted itself. So X = Z (I + N)
    with N N = 0, and a triangular factor of Z becomes one of X.
    """

    entries: tuple[tuple[int, int, float], ...] = ()
    spreads: tuple[float, ...] = ()  # for each entry of a predictor, the interquartile range of its values

    def with_response(self, bases: Sequence[int], column: int, shift: float) -> Centring:
        """These entries, and those of a response that is centred at `shift`."""
        return Centring((*self.entries, *((base, column, shift) for base in bases)), self.spreads)

    def undone(self, factor: Array) -> Array:
        """F (I + N): the factor of the uncentred columns, from the factor F of the centred ones."""
        raw = factor.copy()
        corner = factor.item(0) if factor.size else 0.0
        for base, column, shift in self.entries:
            if base > 0:
                raw[: base + 1, column] += shift * factor[: base + 1, base]
            elif corner:  # the first column of a triangle has only this element
                raw[0, column] += shift * corner
        return raw

    def bases(self) -> dict[int, list[int]]:
        """The bases of each centred column. In any row, at most one of them is not zero."""
        found: dict[int, list[int]] = {}
        for base, column, _ in self.entries:
            found.setdefault(column, []).append(base)
        return found

    def sparse(self, size: int) -> Any:
        """N, the matrix with each shift at (base, column)."""
        bases, columns, shifts = np.array(self.entries).reshape(-1, 3).T
        return scipy.sparse.csr_array((shifts, (bases.astype(int), columns.astype(int))), shape=(size, size))


class Problem(NamedTuple):
    """All that the solver is told. It sees the rows only through a fold."""

    fold: Fold  # fold(step, merge) applies `step` to each centred block, and merges the results
    layout: Layout
    centring: Centring
    intercept: bool  # as the first column
    exact_columns: Sequence[int]  # the columns that only rounding error can alias, such as computed powers
    rows: int | None  # unknown before the first pass over a stream
    uncentred_fold: Fold | None = None  # where the data are exact, so that refinement has a point
    typical_response: float = math.inf  # the size of an ordinary centred value

    @property
    def is_small(self) -> bool:
        return policy.current.is_small(self.rows, self.layout.width)

    @property
    def has_large_factor(self) -> bool:
        return len(self.layout.diagonal) >= policy.current.eliminated_levels

    @property
    def is_short(self) -> bool:
        return policy.current.is_short(self.rows, self.layout.width)
