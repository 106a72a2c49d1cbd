"""The answer to a least-squares problem."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.solve import policy
from olsformula.solve.block import Block, Layout
from olsformula.solve.eliminated_basis import EliminatedBasis
from olsformula.solve.factorisation import Factorisation
from olsformula.solve.triangle import is_squarable, norm, squared


@dataclass(frozen=True)
class Solution:
    """Sizes are held as norms, since in extreme units their squares are beyond a float."""

    kept: Array
    coefficients: Array  # zero where aliased
    centred_coefficients: Array  # the same fit from centred blocks
    unit_errors: Array  # the roots of the diagonal of (X'WX)^-1, for the kept columns
    residual_norm: float
    explained_norm: float  # beyond the mean, if there is an intercept
    fitted_norm: float
    layout: Layout
    factorisation: Factorisation | Callable[[], Factorisation]  # put off where it is large and may not be needed
    from_cross_products: bool = False

    @staticmethod
    def of(factor: Factorisation, layout: Layout, intercept: bool) -> Solution:
        effects = factor.effects
        return Solution(
            kept=factor.kept,
            coefficients=factor.coefficients(),
            centred_coefficients=factor.coefficients(centred=True),
            unit_errors=factor.unit_errors,
            residual_norm=factor.residual_norm,
            explained_norm=norm(effects[1:] if intercept else effects),
            fitted_norm=norm(effects),
            layout=layout,
            factorisation=factor,
        )

    def moved_to(self, centred: Array, intercept: bool) -> Solution:
        """With the same weights and covariance, but these centred coefficients. The response must not be centred."""
        factor = self.factor
        effects = factor.centred[:, :-1] @ centred
        factor = replace(
            factor,
            raw=np.column_stack([factor.raw[:, :-1], effects]),
            centred=np.column_stack([factor.centred[:, :-1], effects]),
        )
        return replace(Solution.of(factor, self.layout, intercept), centred_coefficients=centred)

    @property
    def variances(self) -> Array:
        """The diagonal of (X'WX)^-1, for the kept columns."""
        return squared(self.unit_errors)

    @property
    def rss(self) -> float:
        return self.residual_norm * self.residual_norm

    @property
    def explained(self) -> float:
        return self.explained_norm * self.explained_norm

    @property
    def factor(self) -> Factorisation:
        return self.factorisation if isinstance(self.factorisation, Factorisation) else self._factor_made_now

    @property
    def eliminated(self) -> EliminatedBasis | None:
        """The basis that spares a fit with one large factor the dense `factor`, if it has one."""
        basis = self.factorisation
        return basis if isinstance(basis, EliminatedBasis) and basis.is_narrow else None

    @cached_property
    def _factor_made_now(self) -> Factorisation:
        assert callable(self.factorisation)
        return self.factorisation()

    @cached_property
    def counts_cells(self) -> bool:
        """Whether sums over rows may go through totals by cell, which is fast but squares the condition number."""
        if not self.layout.cells:
            return False
        norms = self.factor.centred_norms
        is_in_range = bool(is_squarable(norms[norms > 0]).all())
        return is_in_range and self.factor.largest_inflation() < policy.current.counted_inflation

    def cross_in_basis(self, parts: tuple[Array, ...]) -> Array:
        """The sum of c q q', from the merged `Block.cross` with any weights c. For a solution that `counts_cells`."""
        whitener = self.factor.centred_inverse
        return np.asarray(whitener.T @ (self.layout.assemble(parts)[:-1, :-1] @ whitener))

    @cached_property
    def unscaled_variances(self) -> RowVariances:
        """x'(X'WX)^-1 x."""
        return self.row_variances(self.factor.centred_inverse)._replace(may_cancel=False)

    def row_variances(self, root: Array) -> RowVariances:
        """z' L L' z, where L is `root`."""
        if not self.counts_cells:
            return RowVariances(root, None)
        stored = self.layout.stored(root)
        return RowVariances(root, stored @ stored.T)

    @property
    def first_norm(self) -> float:
        """The weighted norm of an intercept, which is the first column."""
        return float(self.factor.sizes.norms[0] if self.eliminated is None else self.eliminated.centred_norms[0])

    def fitted_squares(self, centred_coefficients: Array) -> float:
        """|W^1/2 Z b|^2."""
        if self.eliminated is None:
            effects = self.factor.centred[:, :-1] @ centred_coefficients
        else:
            effects = self.eliminated.effects_of(centred_coefficients)
        return float(effects @ effects)

    def direction_of(self, position: int) -> Array:
        """The change of the centred coefficients that raises one by its unit error, and moves the fit least."""
        error, basis = self.unit_errors[position], self.eliminated
        if basis is None:
            return np.asarray(self.factor.centred_inverse @ (self.factor.inverse[position] / error))
        return basis.coefficients_of(basis.of_matrix(np.eye(1, self.layout.width, self.kept[position]))[0] / error)

    def basis(self, block: Block) -> Array:
        """The block's rows of Q, before weights, as columns."""
        return block.times_matrix(self.factor.centred_inverse)


class RowVariances(NamedTuple):
    """z' L L' z for each row z of a block: the variance of its fitted value, if L L' is that of the coefficients.

    With coded columns it is looked up by cell in `stored`. Rows in which that cancels are redone as |L'z|^2.
    """

    root: Array  # L
    stored: Array | None  # L L' in stored columns
    may_cancel: bool = True  # as when one group's variance is huge, and is the intercept's too

    def of(self, block: Block) -> Array:
        if self.stored is None:
            return self._from_root(block)
        variances = np.maximum(block.quadratic(self.stored), 0.0)
        if self.may_cancel:
            lost = np.flatnonzero(variances * policy.current.counted_inflation < block.diagonal_quadratic(self.stored))
            variances[lost] = self._from_root(block.part(lost))
        return np.asarray(variances)

    def _from_root(self, block: Block) -> Array:
        rotated = (piece.times_matrix(self.root) for piece in block.in_pieces())
        return np.concatenate([np.einsum("jm,jm->m", rows, rows) for rows in rotated])
