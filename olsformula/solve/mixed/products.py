"""All that the likelihood needs of the rows.

The columns of each block of random effects are standardised before they are multiplied: Z_k = (standard Z_k) U_k,
with U_k upper triangular. The standard columns of a block are orthogonal, and their squares sum to 1 in the average
level. So neither the digits nor the search depend on units or origin. The caller's Psi is U^-1 (standard Psi) U^-T.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, combinations, pairwise
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from olsformula.arrays import Array, inner


def consecutive_slices(sizes: Sequence[int]) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise(accumulate(sizes, initial=0))]


@dataclass(frozen=True)
class Shape:
    """A grouping factor. Its effects come in blocks of these sizes, and are correlated only within a block."""

    levels: int
    blocks: tuple[int, ...]

    @property
    def width(self) -> int:
        return sum(self.blocks)

    @property
    def size(self) -> int:
        """The number of its random effects, which is that of its columns in Z."""
        return self.width * self.levels


@dataclass(frozen=True, eq=False)
class CrossProducts:
    """Z stands for the standard columns throughout. Each tuple has an entry for each factor.

    Attributes:
        scales: U_k.
        squares: Z_k'WZ_k, as effects by effects by levels.
        sums: Z_k'W[X y], as effects by columns by levels.
        tables: Z_j'WZ_k for j < k. Effect a at level i has the index a * levels + i.
        gram: [X y]'W[X y].
    """

    shapes: tuple[Shape, ...]
    scales: tuple[Array, ...]
    squares: tuple[Array, ...]
    sums: tuple[Array, ...]
    tables: dict[tuple[int, int], sparse.csr_array]
    gram: Array

    @classmethod
    def of(
        cls,
        shapes: Sequence[Shape],
        codes: Sequence[NDArray[np.integer[Any]]],
        effects: Sequence[Array],
        numbers: Array,
        weights: Array | None,
    ) -> CrossProducts:
        """`numbers` is [X y] and `effects[k]` the columns of factor k, both as columns by rows."""
        if weights is not None:
            root_weights = np.sqrt(weights)
            numbers = numbers * root_weights
            effects = [columns * root_weights for columns in effects]
        indices = [np.asarray(levels, dtype=np.intp) for levels in codes]
        standard, scales = zip(*map(_standardised, shapes, effects), strict=True)
        squares, sums = [], []
        for shape, index, columns in zip(shapes, indices, standard, strict=True):
            squares.append(_squares_by_level(columns, index, shape.levels))
            sums.append(_products_by_level(columns, numbers, index, shape.levels))
        tables = {
            (j, k): _table((shapes[j], shapes[k]), (indices[j], indices[k]), (standard[j], standard[k]))
            for j, k in combinations(range(len(shapes)), 2)
        }
        return cls(tuple(shapes), scales, tuple(squares), tuple(sums), tables, numbers @ numbers.T)

    @property
    def effect_count(self) -> int:
        return sum(shape.size for shape in self.shapes)

    def merge(self, other: CrossProducts) -> CrossProducts:
        """The cross-products of both sets of rows."""
        scales = tuple(map(_pooled_scale, self.shapes, self.scales, other.scales))
        first, second = self._rescaled(scales), other._rescaled(scales)
        return CrossProducts(
            self.shapes,
            scales,
            tuple(map(np.add, first.squares, second.squares)),
            tuple(map(np.add, first.sums, second.sums)),
            {pair: table + second.tables[pair] for pair, table in first.tables.items()},
            self.gram + other.gram,
        )

    def _rescaled(self, scales: tuple[Array, ...]) -> CrossProducts:
        changes = [(old @ inverse_scale(new)).T for old, new in zip(self.scales, scales, strict=True)]
        return self._changed(changes, scales)

    def turned(self, axes: Sequence[Array]) -> CrossProducts:
        """For the columns Z_k A_k, with A_k orthogonal. Its scales are no longer triangular."""
        changes = [turn.T for turn in axes]
        return self._changed(changes, tuple(map(np.matmul, changes, self.scales)))

    def _changed(self, changes: Sequence[Array], scales: tuple[Array, ...]) -> CrossProducts:
        """For the columns Z_k C_k', where C_k is the change of factor k and `scales` are their U_k."""
        squares = tuple(map(congruent, changes, self.squares))
        sums = tuple(np.tensordot(change, old, axes=1) for change, old in zip(changes, self.sums, strict=True))

        def at_every_level(k: int) -> sparse.csr_array:
            identity = sparse.eye_array(self.shapes[k].levels)
            return cast("sparse.csr_array", sparse.kron(changes[k], identity, format="csr"))

        tables = {(j, k): at_every_level(j) @ table @ at_every_level(k).T for (j, k), table in self.tables.items()}
        return CrossProducts(self.shapes, scales, squares, sums, tables, self.gram)


def congruent(change: Array, matrices: Array) -> Array:
    """C M C' for each M, with the levels along the last axis."""
    return np.asarray(change @ np.tensordot(change, matrices, axes=1))


def inverse_scale(scale: Array) -> Array:
    """U^-1. A column that adds nothing to those before it has a standard column of zeros, so any scale serves it."""
    fillers = np.where(scale.diagonal() == 0, 1.0, 0.0)
    return np.asarray(np.linalg.inv(scale + np.diag(fillers)))


def _standardised(shape: Shape, effects: Array) -> tuple[Array, Array]:
    """The standard columns and U, by modified Gram-Schmidt within each block."""
    columns = np.array(effects, dtype=float, order="C")
    scale = np.zeros((shape.width, shape.width))
    for block in consecutive_slices(shape.blocks):
        for a in range(block.start, block.stop):
            for earlier in range(block.start, a):
                scale[earlier, a] = inner(columns[earlier], columns[a]) / shape.levels
                columns[a] -= scale[earlier, a] * columns[earlier]
            scale[a, a] = np.sqrt(inner(columns[a], columns[a]) / shape.levels)
            if scale[a, a] > 0:
                columns[a] /= scale[a, a]
    return columns, scale


def _pooled_scale(shape: Shape, first: Array, second: Array) -> Array:
    """The U of two sets of rows, from that of each."""
    _, scale = _standardised(Shape(1, shape.blocks), np.vstack([first, second]).T)
    return scale


def _products_by_level(left: Array, right: Array, index: NDArray[np.intp], levels: int) -> Array:
    return np.array([[np.bincount(index, one * other, levels) for other in right] for one in left], dtype=float)


def _squares_by_level(columns: Array, index: NDArray[np.intp], levels: int) -> Array:
    squares = np.empty((len(columns), len(columns), levels))
    for a, column in enumerate(columns):
        for b in range(a + 1):
            squares[a, b] = squares[b, a] = np.bincount(index, column * columns[b], levels)
    return squares


def _table(shapes: Sequence[Shape], indices: Sequence[NDArray[np.intp]], columns: Sequence[Array]) -> sparse.csr_array:
    left, right = (
        np.arange(shape.width)[:, np.newaxis] * shape.levels + index
        for shape, index in zip(shapes, indices, strict=True)
    )
    values = columns[0][:, np.newaxis] * columns[1]
    row_index, column_index = np.broadcast_arrays(left[:, np.newaxis], right)
    height, width = (shape.size for shape in shapes)
    return sparse.csr_array((values.ravel(), (row_index.ravel(), column_index.ravel())), shape=(height, width))
