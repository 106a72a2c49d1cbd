"""An orthonormal basis for a design with one large factor, which takes no more room than its other columns.

The factor's L dummies have diagonal cross-products D. Let C hold the means, within each level, of the m other
columns, and let U be the triangle of those columns less their means. With the dummies first,

    F = [ D^1/2   D^1/2 C ]        K = F^-1 = [ D^-1/2   -C U^-1 ]
        [   0        U    ]                   [   0        U^-1  ]

have F'F = Z'WZ and K K' = (Z'WZ)^-1. So Q = W^1/2 Z K is orthonormal. Each of its rows has one entry among the
first L coordinates, that of its level, and m *narrow* ones. Q spans the same space as the Q of the triangular
factorisation, but is not the same matrix.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy

from olsformula.arrays import Array, spans
from olsformula.solve import policy
from olsformula.solve.block import Block, Layout
from olsformula.solve.factorisation import Factorisation
from olsformula.solve.problem import Centring
from olsformula.solve.rank import Sizes
from olsformula.solve.triangle import back_substituted, column_norms, inverted, norm, squared, triangle_of


class SplitRows(NamedTuple):
    """Rows in the basis. One without a dummy, as in the reference level, has a zero for its entry."""

    levels: Array  # the position of each row's one entry among the first L coordinates
    entries: Array
    narrow: Array  # the other coordinates, with a column for each row

    def norms(self) -> Array:
        return np.asarray(np.hypot(self.entries, column_norms(self.narrow)))


@dataclass(frozen=True)
class EliminatedBasis:
    """The symbols are those of the module's docstring. C and U have the response as one more column."""

    layout: Layout
    centring: Centring
    exact_columns: Sequence[int]
    level_norms: Array  # D^1/2
    level_means: Array  # C
    triangle: Array  # U
    is_from_rows: bool  # whether U comes from QR, and so has more digits than cross-products could hold
    is_narrow: bool  # whether work in this basis is quicker than with the dense triangle
    aliased: tuple[int, ...] = ()  # columns that it leaves out. The rows of such a dummy join the reference level
    whole: EliminatedBasis | None = None  # the same with those columns

    @property
    def span(self) -> slice:
        """The positions of all the factor's dummies."""
        return slice(self.layout.diagonal.start, self.layout.diagonal.stop)

    @cached_property
    def levels(self) -> Array:
        """The positions of those that are not aliased."""
        return np.setdiff1d(np.arange(self.span.start, self.span.stop), self.aliased, assume_unique=True)

    @property
    def level_count(self) -> int:
        return len(self.level_norms)

    @cached_property
    def others(self) -> Array:
        """The positions of the other columns, without the response and those that are aliased."""
        return np.delete(np.arange(self.layout.width), [*self.layout.diagonal, *self.aliased])

    @cached_property
    def kept(self) -> Array:
        return np.delete(np.arange(self.layout.width), list(self.aliased))

    def without(self, aliased: Sequence[int]) -> EliminatedBasis:
        if not len(aliased):
            return self
        stays = np.append(~np.isin(self.others, aliased), True)
        is_merged = np.isin(self.levels, aliased)
        return replace(
            self,
            level_norms=self.level_norms[~is_merged],
            level_means=self.level_means[~is_merged][:, stays],
            triangle=triangle_of(self._merged_rows(is_merged)[:, stays]),
            aliased=tuple(aliased),
            whole=self,
        )

    def _merged_rows(self, is_merged: Array) -> Array:
        """U, and below it the rows of D^1/2 C for the levels whose means are no longer taken out."""
        return np.vstack([self.triangle, self.level_norms[is_merged, np.newaxis] * self.level_means[is_merged]])

    @cached_property
    def sizes(self) -> Sizes:
        """The norms and floors for the test of rank, valid if no dummy of the factor takes up a shift."""
        if self.whole is not None:
            return self.whole.sizes
        position = {column: index for index, column in enumerate([*self.others.tolist(), self.layout.width])}
        entries = tuple((position[base], position[column], shift) for base, column, shift in self.centring.entries)
        exact_columns = [position[column] for column in self.exact_columns if column in position]
        narrow = Sizes.of(self.columns, self.centred_columns, self.centring._replace(entries=entries), exact_columns)
        norms = self.in_design_order(self.level_norms, narrow.norms)
        return Sizes(norms, self.in_design_order(np.zeros(self.level_count), narrow.floors))

    def null_space(self, *, centred: bool = False) -> Array:
        """One column for each aliased one: the combination of columns that is zero in every fitted row."""
        assert self.whole is not None
        whole, count = self.whole, len(self.others)
        is_merged = np.isin(whole.levels, self.aliased)
        dummies = np.diag(whole.level_norms[is_merged])
        dummies = np.vstack([np.zeros((len(whole.triangle), len(dummies))), dummies])
        within = np.hstack([whole._merged_rows(is_merged)[:, :-1], dummies])
        index_of = {column: index for index, column in enumerate([*whole.others, *whole.levels[is_merged]])}
        triangle = triangle_of(within[:, [index_of[column] for column in [*self.others, *self.aliased]]])
        vectors = np.zeros((self.layout.width, len(self.aliased)))
        vectors[self.others] = -back_substituted(triangle[:count, :count], triangle[:count, count:])
        vectors[list(self.aliased)] = np.eye(len(self.aliased))
        vectors[self.levels] = -whole.level_means[~is_merged, :-1] @ vectors[whole.others]
        if centred:
            return vectors
        return np.asarray(vectors - self._shifts @ vectors)

    @property
    def _shifts(self) -> Any:
        """N of X = Z (I + N), without the response."""
        return self.centring.sparse(self.layout.width + 1)[:-1, :-1]

    @cached_property
    def centred_tall(self) -> Array:
        """The last m columns of K, with its rows in the design's order."""
        inverse = inverted(self.triangle[:-1, :-1])
        tall = np.zeros((self.layout.width, len(inverse)))
        tall[self.others] = inverse
        tall[self.levels] = -self.level_means[:, :-1] @ inverse
        return tall

    @cached_property
    def tall(self) -> Array:
        """The same for X = Z (I + N), whose K is (I - N) K. No dummy is shifted, so the first L columns stay."""
        return np.asarray(self.centred_tall - self._shifts @ self.centred_tall)

    @cached_property
    def centred_columns(self) -> Array:
        """The last columns of F: the other columns and the response, in the basis."""
        return np.vstack([self.level_norms[:, np.newaxis] * self.level_means, self.triangle[:-1]])

    @cached_property
    def columns(self) -> Array:
        """The same, uncentred."""
        shifts = self.centring.sparse(self.layout.width + 1)[:, np.append(self.others, self.layout.width)]
        columns = self.centred_columns + self.centred_columns[:, :-1] @ shifts[self.others].toarray()
        columns[: self.level_count] += self.level_norms[:, np.newaxis] * shifts[self.levels].toarray()
        return np.asarray(columns)

    @cached_property
    def centred_norms(self) -> Array:
        return self.in_design_order(self.level_norms, column_norms(self.centred_columns[:, :-1]))

    @cached_property
    def inflations(self) -> Array:
        """The variance inflation of each centred column, about zero."""
        errors = self.coefficient_rows()._replace(narrow=self.centred_tall.T).norms()
        return np.asarray((errors * self.centred_norms) ** 2)

    def in_design_order(self, of_levels: Array, of_others: Array) -> Array:
        values = np.zeros(self.layout.width, dtype=of_levels.dtype)
        values[self.levels] = of_levels
        values[self.others] = of_others
        return values

    def solved(self, gradient: Array) -> Array:
        """(Z'WZ)^-1 g."""
        step = self.centred_tall @ (gradient @ self.centred_tall)
        step[self.levels] += gradient[self.levels] / self.level_norms**2
        return np.asarray(step)

    def effects_of(self, centred_coefficients: Array) -> Array:
        """F b: the coordinates of Z b."""
        effects = self.centred_columns[:, :-1] @ centred_coefficients[self.others]
        effects[: self.level_count] += self.level_norms * centred_coefficients[self.levels]
        return np.asarray(effects)

    def coefficients_of(self, effects: Array) -> Array:
        """K e: the centred coefficients with these coordinates. There may be several e, as columns."""
        coefficients = self.centred_tall @ effects[self.level_count :]
        coefficients[self.levels] += (effects[: self.level_count].T / self.level_norms).T
        return np.asarray(coefficients)

    def coordinates_of(self, sums: Array) -> Array:
        """K's, which is Q'v for s = Z'W^1/2 v. There may be several s, as columns."""
        return np.concatenate([(sums[self.levels].T / self.level_norms).T, self.centred_tall.T @ sums])

    def coefficient_rows(self) -> SplitRows:
        """The rows of the uncentred K."""
        zeros = np.zeros(len(self.others))
        levels = self.in_design_order(np.arange(self.level_count), zeros)
        return SplitRows(levels, self.in_design_order(1 / self.level_norms, zeros), self.tall.T)

    def of_matrix(self, matrix: Array) -> Array:
        """A K, for combinations A of the uncentred coefficients."""
        return np.hstack([matrix[:, self.levels] / self.level_norms, matrix @ self.tall])

    def of_block(self, block: Block, tall: Array | None = None) -> SplitRows:
        """The block's rows of Z K. `tall` takes the place of K's last columns."""
        column, level_of_cell = self._cell_levels
        codes, values = block.coded_columns[column]
        levels = level_of_cell.take(codes)
        entries = np.append(1 / self.level_norms, 0.0).take(levels)
        if values is not None:
            entries *= values
        narrow = block.times_matrix(self.centred_tall if tall is None else tall)
        return SplitRows(np.maximum(levels, 0), entries, narrow)

    def coefficient_changes(self, block: Block) -> Array:
        """(X'WX)^-1 x for each row x of the block, as columns."""
        levels, entries, narrow = self.of_block(block)
        changes = self.tall[self.kept] @ narrow
        dummies = self.kept.searchsorted(self.levels[levels])
        changes[dummies, np.arange(len(levels))] += entries / self.level_norms[levels]
        return np.asarray(changes)

    def sparse_rows(self, block: Block) -> Any:
        """The block's rows of Z K, as the columns of a sparse matrix."""
        levels, entries, narrow = self.of_block(block)
        count = len(levels)
        of_levels = scipy.sparse.csr_array((entries, (levels, np.arange(count))), shape=(self.level_count, count))
        return scipy.sparse.vstack([of_levels, scipy.sparse.csr_array(narrow)], format="csr")

    def pieces(self, block: Block) -> Iterator[tuple[slice, Block]]:
        return narrow_pieces(block, len(self.triangle))

    @cached_property
    def _cell_levels(self) -> tuple[int, Array]:
        """Which coded column holds the factor, and the dummy of each of its cells, or -1 for none."""
        starts = self.layout.starts
        cells, dummies = self.layout.expansion[:, self.levels].nonzero()
        column = int(np.searchsorted(starts, cells[0], side="right")) - 1
        levels = np.full(self.layout.cells[column], -1)
        levels[cells - starts[column]] = dummies
        return column, levels

    def sequential_squares(self) -> Array:
        """What each column takes from the residual sum of squares in turn. The first dummy has that of all."""
        before, effects = np.count_nonzero(self.others < self.span.start), self.columns[:, -1]
        spanned = self.level_count + before
        leading = triangle_of(np.column_stack([self.columns[:spanned, :before], effects[:spanned]]))[:, -1]
        return squared(np.concatenate([leading, np.zeros(self.level_count - 1), effects[spanned:]]))

    def lost_norm(self, positions: Array) -> float:
        """The root of the rise in RSS if only these columns stay. They include all the factor's dummies, or none."""
        first_row = self.level_count if self.span.start in positions else 0
        stays = np.append(np.isin(self.others, positions), True)
        left_over = triangle_of(self.columns[first_row:, stays])[stays.sum() - 1 :, -1]
        return norm(left_over)

    def __call__(self) -> Factorisation:
        """The dense triangular factorisation, for what has no other way."""
        return Factorisation.of(self.dense_triangle(), self.centring, self.exact_columns)

    def dense_triangle(self) -> Array:
        """R of [Z y]. In the design's order, F is triangular but for the columns that stand before the factor."""
        if self.whole is not None:
            return self.whole.dense_triangle()
        size, before = self.layout.width + 1, self.layout.diagonal.start
        narrow = np.append(self.others, size - 1)
        root: Array = np.zeros((size, size))
        root[np.ix_(narrow, narrow)] = self.triangle
        root[self.span, narrow] = self.level_norms[:, np.newaxis] * self.level_means
        np.fill_diagonal(root[self.span, self.span], self.level_norms)
        if before > policy.current.narrow_columns:
            root = triangle_of(root)
        elif before:  # those few columns are an update of low rank to a triangle
            below = np.tril(root[:, :before], -1)
            root[:, :before] -= below
            axes = np.eye(size, order="F")
            root = scipy.linalg.qr_update(axes, root, below, np.eye(size, before), overwrite_qruv=True)[1]
        root *= np.where(root.diagonal() < 0, -1.0, 1.0)[:, np.newaxis]
        return root


def narrow_pieces(block: Block, columns: int) -> Iterator[tuple[slice, Block]]:
    """The block's rows with their spans, few enough at a time for this many dense columns. At least one piece."""
    step = policy.current.dense_rows(columns)
    for span in spans(0, len(block.response), step):
        yield span, block.part(span)
