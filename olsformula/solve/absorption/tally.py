"""The partial result of a fold over rows."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from olsformula.arrays import Array
from olsformula.solve import policy
from olsformula.solve.absorption.sums import ColumnSums, FactorRows, Gram, Shape


class Totals(NamedTuple):
    sums: ColumnSums
    gram: Gram  # of no factors, unless it was asked for


class Tally:
    """The totals of some batches. `rows` is the number of rows in all the data.

    A block of a stream may have far fewer rows than there are levels. So batches are kept as they are until they
    outweigh the totals, and making and merging those never costs more than the rows do.
    """

    def __init__(self, shapes: Sequence[Shape], *, rows: int, columns: int, with_gram: bool) -> None:
        self._shapes = shapes
        self._gram_shapes = shapes if with_gram else ()
        self._rows = rows
        self._columns = columns
        self._totals: Totals | None = None
        self._waiting: list[tuple[Sequence[FactorRows], Array, Array | None]] = []
        self._waiting_rows = 0
        tables = (first.levels * second.levels for first, second in combinations(self._gram_shapes, 2))
        table_cells = sum(cells for cells in tables if policy.current.counts_densely(cells, rows))
        self._most_waiting_rows = sum(shape.levels for shape in shapes) + table_cells // (columns + 2 * len(shapes))

    def add(self, factors: Sequence[FactorRows], numbers: Array, weights: Array | None) -> None:
        self._waiting.append((factors, numbers, weights))
        self._waiting_rows += numbers.shape[1]
        if self._totals is not None or self._waiting_rows >= self._most_waiting_rows:
            self.totals()  # which takes in the waiting batches

    def totals(self) -> Totals:
        """From the first call on, no batch is kept waiting."""
        if self._totals is None:
            self._totals = Totals(ColumnSums(self._shapes, self._columns), Gram(self._gram_shapes, self._rows))
        for factors, numbers, weights in self._waiting:
            self._totals.sums.add(factors, numbers, weights)
            self._totals.gram.add(factors, weights)
        self._waiting = []
        return self._totals

    def merge(self, other: Tally) -> Tally:
        if other._totals is not None:
            self.totals().sums.merge(other._totals.sums)
            self.totals().gram.merge(other._totals.gram)
        for batch in other._waiting:
            self.add(*batch)
        return self
