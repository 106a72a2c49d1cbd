"""The estimates of a fit with one large factor, worked out in its eliminated basis and never in the dense triangle."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import cast

import numpy as np

from olsformula.arrays import Array
from olsformula.design.design import Batch
from olsformula.models.combinations import BlockCombinations, Combinations, FTest, Linearised, MatrixCombinations
from olsformula.models.covariance import Covariance
from olsformula.models.estimability import Estimability
from olsformula.models.estimates import Estimates
from olsformula.solve.block import Block
from olsformula.solve.eliminated_basis import EliminatedBasis, SplitRows
from olsformula.solve.solution import Solution
from olsformula.solve.split_root import SplitRoot
from olsformula.solve.triangle import triangle_of


def estimates_type(solution: Solution, covariance: Covariance) -> type[Estimates]:
    """A covariance with a dense root, or with degrees of freedom for each combination, is in the triangle's basis."""
    if solution.eliminated is None or covariance.satterthwaite:
        return Estimates
    is_split = all(root is None or isinstance(root, SplitRoot) for root in covariance.roots)
    return EliminatedEstimates if is_split else Estimates


class EliminatedEstimates(Estimates):
    """Each root of the covariance is split or is the identity."""

    @property
    def basis(self) -> EliminatedBasis:
        return cast(EliminatedBasis, self.solution.eliminated)

    @cached_property
    def split_roots(self) -> list[SplitRoot]:
        identity = SplitRoot.identity(self.basis.level_count, len(self.basis.others))
        return [identity if root is None else cast(SplitRoot, root) for root in self.covariance.roots]

    @cached_property
    def estimability(self) -> Estimability | None:
        return Estimability.of(self.basis, self.typical_weight) if self.basis.aliased else None

    def errors_of(self, rows: SplitRows) -> list[Array]:
        """The norms of these rows under each root of the covariance."""
        roots = self.covariance.roots
        return [rows.norms() if root is None else cast(SplitRoot, root).errors(rows) for root in roots]

    @property
    def coefficients(self) -> Combinations:
        return _Selected(self, np.arange(self.rank))

    def selected(self, positions: Sequence[int]) -> Combinations:
        return _Selected(self, np.asarray(positions, dtype=np.intp))

    def combinations(
        self, matrix: Array, offset: Array | float = 0.0, *, columns: Array | slice | None = None
    ) -> Combinations:
        return _OfMatrix(self, matrix, offset, columns)

    def linearised(self, values: Array, jacobian: Array) -> Combinations:
        return _Linearised(self, values, jacobian)

    def predictions(self, batch: Batch, *, is_new: bool) -> Combinations:
        return _OfBlock(self, batch.block, batch.offset, is_new=is_new)

    def term_errors(self, block: Block, span: slice, means: Array) -> Array:
        """The standard errors of one term's part of each prediction, which is measured from the columns' means."""
        basis = self.basis
        tall, centre = np.zeros_like(basis.tall), np.zeros(self.design.width)
        tall[span], centre[span] = basis.tall[span], means[span]
        narrow_centre = (centre @ tall)[:, np.newaxis]
        # The means of the dummies fill every level's coordinate, so they become one more narrow coordinate.
        level_centre = np.append(centre[basis.levels] / basis.level_norms, np.zeros(len(basis.others)))
        roots = [root.with_row(level_centre) for root in self.split_roots]
        by_piece = []
        for _, piece in basis.pieces(block):
            levels, entries, narrow = basis.of_block(piece, tall)
            if span != basis.span:
                entries = np.zeros(len(entries))
            rows = SplitRows(levels, entries, np.vstack([narrow - narrow_centre, -np.ones(len(entries))]))
            by_piece.append([root.errors(rows) for root in roots])
        return self.covariance.errors([np.concatenate(errors) for errors in zip(*by_piece)])

    def overall_test(self) -> FTest | None:
        if self.covariance.roots[0] is None:
            return super().overall_test()
        return self._slopes().joint_test()

    def _slopes(self) -> Combinations:
        return self.selected(range(int(self.design.intercept), self.rank))

    def _axes_of_slopes(self) -> Array:
        axes, _ = np.linalg.qr(self._slopes().in_basis.T)
        return axes.T


class _OfMatrix(MatrixCombinations):
    estimates: EliminatedEstimates

    @cached_property
    def in_basis(self) -> Array:
        matrix = np.zeros((len(self.matrix), self.estimates.design.width))
        matrix[:, self.columns] = self.matrix
        return self.estimates.basis.of_matrix(matrix)


class _Linearised(_OfMatrix, Linearised):
    """The delta method, in the eliminated basis."""


def _in_full(rows: SplitRows, level_count: int) -> Array:
    """The rows as a dense matrix, with the levels' coordinates first."""
    full = np.zeros((len(rows.levels), level_count + len(rows.narrow)))
    full[np.arange(len(full)), rows.levels] = rows.entries
    full[:, level_count:] = rows.narrow.T
    return full


class _OfBlock(BlockCombinations):
    estimates: EliminatedEstimates

    @cached_property
    def in_basis(self) -> Array:
        basis = self.estimates.basis
        return _in_full(basis.of_block(self.block), basis.level_count)

    def errors_under_each_root(self) -> Sequence[Array]:
        basis = self.estimates.basis
        by_piece = [self.estimates.errors_of(basis.of_block(piece)) for _, piece in basis.pieces(self.block)]
        return [np.concatenate(errors) for errors in zip(*by_piece)]


class _Selected(Combinations):
    """L is some rows of the identity."""

    estimates: EliminatedEstimates

    def __init__(self, estimates: EliminatedEstimates, positions: Array) -> None:
        super().__init__(estimates)
        self.columns = estimates.solution.kept[positions]
        levels, entries, narrow = estimates.basis.coefficient_rows()
        self.rows = SplitRows(levels[self.columns], entries[self.columns], narrow[:, self.columns])

    def _products(self) -> Array:
        return self.estimates.solution.coefficients.take(self.columns)

    @property
    def in_basis(self) -> Array:
        return _in_full(self.rows, self.estimates.basis.level_count)

    def errors_under_each_root(self) -> Sequence[Array]:
        return self.estimates.errors_of(self.rows)

    def joint_test(self, hypothesis: Array | float = 0.0) -> FTest:
        """A test of all the dummies leaves few columns free, and asks how far the effects lie from their span."""
        basis, covariance = self.estimates.basis, self.estimates.covariance
        is_free = np.ones(self.estimates.design.width, dtype=bool)
        is_free[self.columns] = False
        if is_free[basis.levels].any():
            return super().joint_test(hypothesis)
        departures = np.zeros(len(is_free))
        departures[self.columns] = self.values - hypothesis
        effects = basis.columns[:, :-1] @ departures[basis.others]
        effects[: basis.level_count] += basis.level_norms * departures[basis.levels]
        free = basis.columns[:, :-1][:, is_free[basis.others]]
        count = len(self.columns)
        squares: float | None
        if covariance.roots[0] is None:
            distance = triangle_of(np.column_stack([free, effects]))[-1, -1:]
            squares = covariance.squared_distance(np.ones((1, 1)), distance)
        else:
            squares = covariance.squared_distance_from_span(effects, free)
        if squares is None:
            return super().joint_test(hypothesis)
        return FTest(squares / count, count, covariance.df)
