"""Sums by level, and the tables of each factor against the others, counted from batches of rows."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations, product
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy

from olsformula.arrays import Array, product_of_columns
from olsformula.solve import policy
from olsformula.solve.products import add_by_code, combined, cross_products, gram

DenseOrSparse: TypeAlias = Any  # dense or sparse


def is_dense(matrix: DenseOrSparse) -> bool:
    return isinstance(matrix, np.ndarray)


def table_times(table: DenseOrSparse, vectors: Array) -> Array:
    """`table @ vectors`."""
    return combined(vectors.T, table.T).T if is_dense(table) else np.asarray(table @ vectors)


def transposed_times(table: DenseOrSparse, vectors: Array) -> Array:
    """`table.T @ vectors`."""
    return cross_products(table.T, vectors.T) if is_dense(table) else np.asarray(table.T @ vectors)


class Shape(NamedTuple):
    """A factor's terms are its intercept, if it has one, and then its slopes."""

    levels: int
    intercept: bool = True
    slopes: int = 0

    @property
    def terms(self) -> int:
        return self.intercept + self.slopes

    @property
    def unknowns(self) -> int:
        return self.levels * self.terms


class FactorRows(NamedTuple):
    """The level of each row, and the values of each term. None stands for the intercept's ones."""

    codes: Array
    terms: Sequence[Array | None] = (None,)


class CrossTable:
    """D_f'WD_g. Term j of level l has the position j * levels + l."""

    def __init__(self, first: Shape, second: Shape, rows: int) -> None:
        self.first = first
        self.second = second
        self.shape = (first.unknowns, second.unknowns)
        fits_densely = policy.current.counts_densely(first.levels * second.levels, rows)
        self._dense = np.zeros(self.shape) if fits_densely else None
        self._entries: list[tuple[Array, Array, Array | None]] = []
        self._entry_count = 0
        self._count_type = np.min_scalar_type(rows)
        self._parts: list[DenseOrSparse] = []

    def add(self, first: FactorRows, second: FactorRows, weights: Array | None) -> None:
        for (i, left), (j, right) in product(enumerate(first.terms), enumerate(second.terms)):
            rows = first.codes + i * self.first.levels if i else first.codes
            columns = second.codes + j * self.second.levels if j else second.codes
            values = product_of_columns(product_of_columns(left, right), weights)
            if self._dense is not None:
                add_by_code([self._dense.reshape(-1)], rows * self.shape[1] + columns, [None], values)
            else:
                self._entries.append((rows.astype(np.int32), columns.astype(np.int32), values))
                self._entry_count += len(rows)
        if self._entry_count > max(policy.current.unsorted_entries, self.shape[0]):
            self._sort_entries()

    def _sort_entries(self) -> None:
        if not self._entries:
            return
        rows = np.concatenate([rows for rows, _, _ in self._entries])
        columns = np.concatenate([columns for _, columns, _ in self._entries])
        entries, self._entries, self._entry_count = self._entries, [], 0
        if all(given is None for _, _, given in entries):
            self._push(self._counts(rows, columns))
            return
        values = np.concatenate([np.ones(len(at)) if given is None else given for at, _, given in entries])
        self._push(scipy.sparse.csr_array((values, (rows, columns)), shape=self.shape))

    def _counts(self, rows: Array, columns: Array) -> DenseOrSparse:
        """With no values to carry along, NumPy sorts the cells' numbers several times faster than SciPy would."""
        height, width = self.shape
        cell_type = np.uint32 if height * width < 2**32 else np.int64
        cells = rows.astype(cell_type) * width + columns.astype(cell_type)
        cells.sort()
        row_starts = np.searchsorted(cells, np.arange(height + 1, dtype=cell_type) * width)
        ones = np.ones(len(cells), dtype=self._count_type)
        cells -= cells // width * width  # the columns. NumPy divides several times faster than it takes remainders
        counts = scipy.sparse.csr_array((ones, cells.astype(np.int32), row_starts.astype(np.int32)), self.shape)
        counts.sum_duplicates()
        return counts

    def _push(self, part: DenseOrSparse) -> None:
        """Only parts of like size are added up, so that no entry is copied more than a few times."""
        while self._parts and self._parts[-1].nnz <= 2 * part.nnz:
            part = self._parts.pop() + part
        self._parts.append(part)

    def merge(self, other: CrossTable) -> None:
        if self._dense is not None and other._dense is not None:
            self._dense += other._dense
            return
        self._entries += other._entries
        self._entry_count += other._entry_count
        for part in other._parts:
            self._push(part)
        if self._entry_count > max(policy.current.unsorted_entries, self.shape[0]):
            self._sort_entries()

    def matrix(self) -> DenseOrSparse:
        if self._dense is not None:
            return self._dense
        self._sort_entries()
        while len(self._parts) > 1:
            self._parts.append(self._parts.pop() + self._parts.pop())
        return self._parts[0] if self._parts else scipy.sparse.csr_array(self.shape)


def largest_first(shapes: Sequence[Shape]) -> list[int]:
    return sorted(range(len(shapes)), key=lambda factor: -shapes[factor].unknowns)


class Gram:
    """D'WD. `blocks` has, for each factor, the lower triangles of terms by terms by levels.

    `rows` is the number of rows in all the data, which decides how the tables are held.
    """

    def __init__(self, shapes: Sequence[Shape], rows: int) -> None:
        self.shapes = shapes
        self.blocks = [np.zeros((shape.terms, shape.terms, shape.levels)) for shape in shapes]
        pairs = combinations(largest_first(shapes), 2)
        self.tables = {(f, g): CrossTable(shapes[f], shapes[g], rows) for f, g in pairs}

    def add(self, factors: Sequence[FactorRows], weights: Array | None) -> None:
        for blocks, factor in zip(self.blocks, factors):
            for i, term in enumerate(factor.terms):
                add_by_code(blocks[i, : i + 1], factor.codes, factor.terms[: i + 1], product_of_columns(term, weights))
        for (f, g), table in self.tables.items():
            table.add(factors[f], factors[g], weights)

    def merge(self, other: Gram) -> Gram:
        for blocks, more in zip(self.blocks, other.blocks):
            blocks += more
        for pair, table in self.tables.items():
            table.merge(other.tables[pair])
        return self


def _zero_sums(shape: Shape, columns: int) -> Array:
    """If a column's sums outgrow the cache, a level's lie side by side, so that one miss serves all the columns."""
    outgrows_cache = shape.levels > 2 * policy.current.cached_cells
    return np.zeros((columns, shape.terms, shape.levels), order="F" if outgrows_cache else "C")


class ColumnSums:
    """D'WX, as columns by terms by levels for each factor, with each column's weighted sum, and X'WX."""

    def __init__(self, shapes: Sequence[Shape], columns: int) -> None:
        self.by_factor = [_zero_sums(shape, columns) for shape in shapes]
        self.weight = 0.0
        self.totals = np.zeros(columns)
        self.products = np.zeros((columns, columns))

    def add(self, factors: Sequence[FactorRows], numbers: Array, weights: Array | None) -> None:
        weighted = numbers if weights is None else numbers * weights
        self.weight += numbers.shape[1] if weights is None else weights.sum()
        self.totals += np.einsum("ij->i", weighted)
        self.products += gram(numbers) if weights is None else cross_products(weighted, numbers)
        for sums, factor in zip(self.by_factor, factors):
            for j, term in enumerate(factor.terms):
                add_by_code(sums[:, j], factor.codes, weighted, term)

    def merge(self, other: ColumnSums) -> ColumnSums:
        for sums, more in zip(self.by_factor, other.by_factor):
            sums += more
        self.weight += other.weight
        self.totals += other.totals
        self.products += other.products
        return self

    @property
    def squares(self) -> Array:
        return self.products.diagonal()

    @property
    def squares_about_mean(self) -> Array:
        if not self.weight:
            return self.squares
        return np.asarray(np.maximum(self.squares - self.totals**2 / self.weight, 0.0))
