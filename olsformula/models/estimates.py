"""What a model says, apart from its rows: enough for tables, predictions, hypotheses, means and slopes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from olsformula.arrays import Array
from olsformula.design.design import Batch, Design
from olsformula.design.recipe import Recipe
from olsformula.errors import ModelError, listed
from olsformula.models.combinations import (
    BlockCombinations,
    Coefficients,
    Combinations,
    FTest,
    Linearised,
    MatrixCombinations,
)
from olsformula.models.covariance import Covariance
from olsformula.models.estimability import Estimability
from olsformula.models.links import Link
from olsformula.solve.solution import RowVariances, Solution


@dataclass(frozen=True)
class Estimates:
    """One immutable value that holds no rows.

    Attributes:
        recipe: Evaluates the formula's variables on new rows.
        design: Turns those variables into columns.
        solution: The coefficients, and the triangular factor R of their information.
        covariance: The coefficients' covariance, with its degrees of freedom.
        link: Turns the linear predictor into the mean.
        typical_weight: The mean weight of a fitted row, which sets the scale of rounding in an aliased fit.
    """

    recipe: Recipe
    design: Design
    solution: Solution
    covariance: Covariance
    link: Link
    typical_weight: float

    # The warning for new rows whose predictions are NaN.
    undetermined_because: ClassVar[str] = (
        "the fit has aliased coefficients and cannot determine {rows}, which get NaN. See alias()."
    )

    # What the errors of an average on the response's scale leave out.
    notes_on_averages: ClassVar[tuple[str, ...]] = ()

    @property
    def rank(self) -> int:
        return len(self.solution.kept)

    @property
    def kept_names(self) -> list[str]:
        """The labels of the coefficients that are not aliased."""
        names = self.design.names
        return names if self.rank == len(names) else [names[column] for column in self.solution.kept.tolist()]

    @property
    def coefficients(self) -> Combinations:
        """Those that are not aliased."""
        return Coefficients(self)

    def combinations(
        self, matrix: Array, offset: Array | float = 0.0, *, columns: Array | slice | None = None
    ) -> Combinations:
        """L b + offset, where L has a column for every coefficient, or only for those in `columns`."""
        return MatrixCombinations(self, matrix, offset, columns)

    def linearised(self, values: Array, jacobian: Array) -> Combinations:
        """Functions of the coefficients with these values, whose errors are those of L b for the Jacobian L."""
        return Linearised(self, values, jacobian)

    def predictions(self, batch: Batch, *, is_new: bool) -> Combinations:
        """The linear predictor of a batch's rows."""
        return BlockCombinations(self, batch.block, batch.offset, is_new=is_new)

    def absorbed_columns(self, batch: Batch) -> Array | None:
        """Columns by rows: how far absorbed effects fall as each coefficient rises. None without such effects."""
        return None

    def selected(self, positions: Sequence[int]) -> Combinations:
        """Some of the coefficients, by their positions among those that are not aliased."""
        columns = self.solution.kept[np.asarray(positions, dtype=np.intp)]
        return self.combinations(np.eye(len(columns)), columns=columns)

    def overall_test(self) -> FTest | None:
        """That all coefficients but the intercept are zero. None if there are no others."""
        first, covariance = int(self.design.intercept), self.covariance
        count = self.rank - first
        if count < 1:
            return None
        if covariance.roots[0] is None:  # every axis has the same variance, so only the distance matters
            axes, departures = np.ones((1, 1)), np.array([self.solution.explained_norm])
        else:
            axes, departures = np.eye(self.rank)[first:], self.solution.factor.effects[first:]
        df = covariance.df
        if covariance.satterthwaite:
            df = covariance.satterthwaite.of_joint_test(self.solution.factor.inverse[first:])
        return FTest(covariance.squared_distance(axes, departures) / count, count, df)

    def correlation(self) -> Array:
        """Of the coefficients. Each is first put in units of its error, where no square overflows."""
        coefficients = self.coefficients
        with np.errstate(all="ignore"):
            return self.covariance.matrix(coefficients.in_basis / coefficients.errors[:, np.newaxis])

    def replaced_variances(self) -> list[str]:
        """In words, the coefficients and the overall test for which the covariance itself cannot be used."""
        if not self.covariance.may_be_replaced:
            return []
        is_replaced = self.covariance.is_replaced(self.coefficients.errors_under_each_root())
        names = np.array(self.kept_names, dtype=object)[is_replaced].tolist()
        subjects = [listed(names)] if names else []
        slope_count = self.rank - int(self.design.intercept)
        if 1 < slope_count <= self.covariance.df and self.covariance.is_replaced_jointly(self._axes_of_slopes()):
            subjects.append("the joint test of the coefficients")
        return subjects

    def _axes_of_slopes(self) -> Array:
        """Orthonormal rows, in the basis, that span all coefficients but the intercept."""
        return np.eye(self.rank)[int(self.design.intercept) :]

    def with_aliased(self, values: Array) -> Array:
        """Values of the kept coefficients, along the last axis, with NaN for the aliased ones."""
        if self.rank == self.design.width:
            return values
        full = np.full((*values.shape[:-1], self.design.width), np.nan)
        full[..., self.solution.kept] = values
        return full

    def require_classical(self, what: str, instead: str) -> None:
        if self.covariance.is_robust:
            raise ModelError(f"{what} rests on the classical covariance and cannot follow robust(). {instead}")

    def require_errors_of_predictions(self, what: str, instead: str) -> None:
        """Refuse where the predictor has a part that the covariance does not cover."""

    @cached_property
    def estimability(self) -> Estimability | None:
        """None if no coefficient is aliased."""
        if self.rank == self.design.width:
            return None
        return Estimability.of(self.solution.factor, self.typical_weight)

    @cached_property
    def row_variances(self) -> list[tuple[RowVariances, float]]:
        """For each root of the covariance: the variances of a block's rows, and the unit of their roots."""
        found = []
        for root in self.covariance.roots:
            if root is None:
                found.append((self.solution.unscaled_variances, 1.0))
            else:
                unit = float(np.abs(root).max(initial=0.0)) or 1.0
                found.append((self.solution.row_variances(self.solution.factor.centred_inverse @ (root / unit)), unit))
        return found
