"""Some rows of a design matrix X, with the response as one more column.

Narrow terms are dense. A term with a large factor is held as a coded column: for each row, the cell (the
combination of levels) that it falls in, and one value. The dense columns and one dummy for every cell make
up the stored columns S, and

    [X y] = S E

for a sparse matrix E that holds the contrasts. The dummies are never built. S'v is a sum within each cell,
S b looks up each row's cell, and S'S is made of contingency tables. E is then applied to the small result.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
import scipy

from olsformula.arrays import Array, product_of_columns, spans
from olsformula.solve import policy
from olsformula.solve.products import add_by_code, combined, gram


class CodedColumn(NamedTuple):
    """The dummies of all cells, each times the same numeric column."""

    codes: Array  # the cell of each row
    values: Array | None  # None stands for ones


@dataclass(frozen=True)
class Layout:
    """What all blocks of one design share."""

    width: int  # of the design, without the response
    dense: int  # the number of dense columns, with the response
    cells: tuple[int, ...] = ()  # the number of cells of each coded column
    groups: tuple[int, ...] = ()  # coded columns of one group have the same codes
    expansion: Any = None  # E, or None without coded columns
    diagonal: range = range(0)  # the dummies of the largest factor, whose cross-products are diagonal

    @cached_property
    def starts(self) -> list[int]:
        """The first stored column of each coded column, and then the count of all."""
        return list(accumulate(self.cells, initial=self.dense))

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        """Each pair of coded columns once, a column with itself included."""
        return list(combinations_with_replacement(range(len(self.cells)), 2))

    @property
    def block_rows(self) -> int:
        """Few enough to stay in the cache, and enough to outweigh the partial result."""
        if not self.cells:
            return policy.current.dense_rows(self.dense)
        largest = max(self.table_size(a, b) for a, b in self.pairs)
        return policy.current.coded_rows(self.dense, largest)

    def shares(self, rows: int, sums: int = 0) -> list[list[slice]]:
        """The spans of the blocks of a pass that keeps `sums` totals, in shares for the threads."""
        return policy.current.shares(rows, self.block_rows, columns=self.starts[-1], sums=sums)

    def table_size(self, a: int, b: int) -> int:
        """The cross-products of two coded columns are a two-way table, or only its diagonal if they share codes."""
        if self.groups[a] == self.groups[b]:
            return self.cells[a]
        return self.cells[a] * self.cells[b]

    @cached_property
    def _design_expansion(self) -> Any:
        return self.expansion[:, :-1]

    @cached_property
    def dense_columns(self) -> Array:
        """The design columns that are stored as they are."""
        if not self.cells:
            return np.arange(self.width)
        return np.asarray(self.expansion[: self.dense - 1].indices)

    def stored(self, coefficients: Array) -> Array:
        """Coefficients of design columns, along the first axis, as those of stored columns."""
        return np.asarray(self._design_expansion @ coefficients)

    def contracted(self, sums: Array) -> Array:
        """Sums over stored columns, along the first axis, as sums over design columns."""
        return np.asarray((self.expansion.T @ sums if self.cells else sums)[:-1])

    def assemble(self, parts: tuple[Array, ...]) -> Any:
        """The cross-products of design and response from the merged `Block.cross`: sparse with coded columns."""
        if not self.cells:
            return parts[0]
        dense, mixed, *tables = parts
        # The entries of H, with S'WS = H + H'.
        half = [_entries(dense / 2, top=0, left=0), _entries(mixed.T, top=self.dense, left=0)]
        for (a, b), table in zip(self.pairs, tables):
            top, left = self.starts[a], self.starts[b]
            if self.groups[a] == self.groups[b]:
                cells = np.flatnonzero(table)
                half.append((top + cells, left + cells, table[cells] / 2 if a == b else table[cells]))
            else:
                half.append(_entries(table.reshape(self.cells[a], -1), top=top, left=left))
        rows, columns, values = map(np.concatenate, zip(*half))
        stored = scipy.sparse.csr_array((values, (rows, columns)), shape=(self.starts[-1],) * 2)
        design = self.expansion.T @ stored @ self.expansion
        return (design + design.T).tocsr()


def _entries(piece: Array, *, top: int, left: int) -> tuple[Array, Array, Array]:
    """The rows, columns and values of what is not zero in a piece of a larger matrix."""
    rows, columns = np.nonzero(piece)
    return top + rows, left + columns, piece[rows, columns]


class Block:
    """`numbers` has one row for each dense column, so that each is contiguous. The last is the response."""

    __slots__ = ("coded_columns", "layout", "numbers", "weights")

    def __init__(self, layout: Layout, numbers: Array, coded_columns: list[CodedColumn]) -> None:
        self.layout = layout
        self.numbers = numbers
        self.coded_columns = coded_columns
        self.weights: Array | None = None

    @property
    def response(self) -> Array:
        return self.numbers[-1]  # type: ignore[no-any-return]

    def overwrite_response(self, response: Array, weights: Array | None) -> Block:
        """Change this block in place, and return it. A copy of the columns would cost as much as building them."""
        self.numbers[-1] = response
        self.weights = weights
        return self

    def weigh_in_place(self) -> Block:
        """The same least-squares problem without weights, for a caller that is done with the block's own columns."""
        if self.weights is not None and not self.coded_columns:
            self.numbers *= np.sqrt(self.weights)
            self.weights = None
        return self

    def times(self, coefficients: Array) -> Array:
        """X b."""
        if not self.coded_columns:
            return combined(coefficients, self.numbers[:-1])
        stored = self.layout.stored(coefficients)
        total = combined(stored[: self.layout.dense - 1], self.numbers[:-1])
        for start, (codes, values) in zip(self.layout.starts, self.coded_columns):
            total += product_of_columns(stored[start:].take(codes), values)
        return total

    def times_matrix(self, matrix: Array) -> Array:
        """(X M)'."""
        if not self.coded_columns:
            return combined(matrix.T, self.numbers[:-1])
        stored = self.layout.stored(matrix)
        total: Array = self.numbers[:-1].T @ stored[: self.layout.dense - 1]
        for start, (codes, values) in zip(self.layout.starts, self.coded_columns):
            total += product_of_columns(
                stored[start:].take(codes, axis=0), None if values is None else values[:, np.newaxis]
            )
        return total.T

    def transposed_times(self, vector: Array) -> Array:
        """X' v, or X' V' for several vectors as the rows of V."""
        if not self.coded_columns:
            return np.asarray(self.numbers[:-1] @ vector.T)
        if vector.ndim > 1:
            return np.array([self.transposed_times(row) for row in vector]).T
        counted = [
            np.bincount(codes, product_of_columns(vector, values), cells)
            for (codes, values), cells in zip(self.coded_columns, self.layout.cells)
        ]
        of_response = [0.0]  # which only holds its place among the stored columns
        return self.layout.contracted(np.concatenate([self.numbers[:-1] @ vector, of_response, *counted]))

    def cross(self) -> tuple[Array, ...]:
        """The pieces of [X y]' W [X y], which add up over blocks."""
        layout, weights = self.layout, self.weights
        dense = gram(self.numbers if weights is None else self.numbers * np.sqrt(weights))
        if not self.coded_columns:
            return (dense,)
        weighted = [product_of_columns(column.values, weights) for column in self.coded_columns]
        by_cell = self._products_by_cell(weighted)
        mixed = np.hstack([sums[: layout.dense] for sums in by_cell])
        tables = []
        for a, b in layout.pairs:
            first, second = self.coded_columns[a], self.coded_columns[b]
            if layout.groups[a] == layout.groups[b]:
                tables.append(by_cell[a][layout.dense + b])
            else:
                tables.append(np.zeros(layout.table_size(a, b)))
                add_by_code(tables[-1:], first.codes * layout.cells[b] + second.codes, [second.values], weighted[a])
        return (dense, mixed, *tables)

    def _products_by_cell(self, weighted: list[Array | None]) -> list[list[Any]]:
        """For each coded column, the sums by cell of its product with each dense column, and then each coded one.

        They are None for a coded column of another group. In x * g the values of x:g are the dense column x again,
        and those of g are the intercept, so many products are the same. Each is summed once.
        """
        layout = self.layout
        columns = [*self.numbers, *(column.values for column in self.coded_columns)]
        originals = [self._original(values, layout.dense + a) for a, (_, values) in enumerate(self.coded_columns)]
        summed: dict[tuple[int, frozenset[int]], Array] = {}
        by_cell = []
        for a, (codes, _) in enumerate(self.coded_columns):
            group = layout.groups[a]
            partners = [other if layout.groups[b] == group else None for b, other in enumerate(originals)]
            partners = [*range(layout.dense), *partners]
            keys = {other: (group, frozenset([originals[a], other])) for other in partners if other is not None}
            new = [other for other, key in keys.items() if key not in summed]
            totals = np.zeros((len(new), layout.cells[a]))
            add_by_code(totals, codes, [columns[other] for other in new], weighted[a])
            summed |= {keys[other]: sums for other, sums in zip(new, totals)}
            by_cell.append([None if other is None else summed[keys[other]] for other in partners])
        return by_cell

    def _original(self, values: Array | None, position: int) -> int:
        """The position of a dense column that holds the same values, or else their own `position`."""
        wanted = np.ones(1) if values is None else values
        starts_alike = np.flatnonzero((self.numbers[:, :1] == wanted[:1]).all(axis=1))
        return next((dense for dense in starts_alike.tolist() if (self.numbers[dense] == wanted).all()), position)

    def quadratic(self, stored: Array) -> Array:
        """x' V x for each row, where `stored` is E V E'."""
        layout, dense = self.layout, self.numbers[:-1]
        total: Array = np.einsum("jm,jm->m", stored[: len(dense), : len(dense)] @ dense, dense)
        for start, (codes, values) in zip(layout.starts, self.coded_columns):
            with_dense = stored[: len(dense), start:].take(codes, axis=1)
            total += 2 * product_of_columns(np.einsum("jm,jm->m", with_dense, dense), values)
        for a, b in layout.pairs:
            first, second = self.coded_columns[a], self.coded_columns[b]
            entries = stored[layout.starts[a] + first.codes, layout.starts[b] + second.codes]
            occurrences = 1 if a == b else 2
            total += occurrences * product_of_columns(product_of_columns(entries, first.values), second.values)
        return total

    def diagonal_quadratic(self, stored: Array) -> Array:
        """`quadratic` with only the diagonal of `stored`: the size of what cancels in it."""
        diagonal, dense = stored.diagonal(), self.numbers[:-1]
        total: Array = np.einsum("j,jm,jm->m", diagonal[: len(dense)], dense, dense)
        for start, (codes, values) in zip(self.layout.starts, self.coded_columns):
            total += product_of_columns(diagonal[start:].take(codes), product_of_columns(values, values))
        return total

    def add_by_group(self, totals: Array, groups: Array, vector: Array) -> None:
        """Add each row, times its element of `vector`, to its group's column of `totals`, in stored columns."""
        add_by_code(totals[: self.layout.dense - 1], groups, self.numbers[:-1], vector)
        for start, (codes, values) in zip(self.layout.starts, self.coded_columns):
            add_by_code([totals.reshape(-1)], (start + codes) * totals.shape[1] + groups, [values], vector)

    def dense(self) -> Array:
        """[X y]', in full."""
        if not self.coded_columns:
            return self.numbers
        stored = np.zeros((self.layout.starts[-1], self.numbers.shape[1]))
        stored[: self.layout.dense] = self.numbers
        for start, (codes, values) in zip(self.layout.starts, self.coded_columns):
            stored[start + codes, np.arange(len(codes))] = 1.0 if values is None else values
        return np.asarray(self.layout.expansion.T @ stored)

    def in_pieces(self) -> list[Block]:
        """The same rows, in blocks small enough to be made dense."""
        if not self.coded_columns:
            return [self]
        rows = policy.current.dense_rows(self.layout.starts[-1])
        if self.numbers.shape[1] <= rows:
            return [self]
        return [self.part(span) for span in spans(0, self.numbers.shape[1], rows)]

    def part(self, rows: Array | slice) -> Block:
        coded_columns = [
            CodedColumn(codes[rows], None if values is None else values[rows]) for codes, values in self.coded_columns
        ]
        part = Block(self.layout, self.numbers[:, rows], coded_columns)
        part.weights = None if self.weights is None else self.weights[rows]
        return part
