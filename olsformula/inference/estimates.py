"""A model with the covariance that all inference from it follows."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.errors import ModelError
from olsformula.inference.distributions import critical_value, f_tail, two_sided_p
from olsformula.models.model import Model


class Sandwich(NamedTuple):
    """The covariance of Q'y as `root @ root.T`. That of the coefficients follows with the factor's inverse."""

    label: str  # short, for a table's cell
    description: str
    root: Array
    df: float
    remake: Callable[[Model], Sandwich]  # the same kind, for another model of the same data
    satterthwaite: Callable[[Array], Array] | None = None  # the df of each combination of Q'y, given as rows


class FTest(NamedTuple):
    """An F statistic with its degrees of freedom, by position or by R's names."""

    value: float
    numdf: float
    dendf: float

    def __getitem__(self, key: Any) -> Any:
        return getattr(self, key) if isinstance(key, str) else tuple(self)[key]

    @property
    def p_value(self) -> float:
        return float(f_tail(self.value, self.numdf, self.dendf))


@dataclass(frozen=True)
class Estimates:
    """Vectors and matrices here cover the kept columns only."""

    model: Model
    sandwich: Sandwich | None = None

    def of(self, model: Model) -> Estimates:
        """Another model with the same kind of covariance."""
        return Estimates(model, self.sandwich.remake(model) if self.sandwich else None)

    @property
    def values(self) -> Array:
        return self.model.solution.coefficients.take(self.model.solution.kept)

    @property
    def df(self) -> float:
        return self.sandwich.df if self.sandwich else self.model.test_df

    def spread(self, in_basis: Array) -> Array:
        """For combinations of Q'y as rows, rows whose inner products are their covariances."""
        return in_basis @ self.sandwich.root if self.sandwich else in_basis * math.sqrt(self.model.dispersion)

    def covariance(self) -> Array:
        spread = self.spread(self.model.solution.factor.inverse)
        return np.asarray(spread @ spread.T)

    def errors_of(self, in_basis: Array) -> Array:
        spread = self.spread(in_basis)
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", spread, spread)))

    def df_of(self, in_basis: Array) -> Any:
        return self.sandwich.satterthwaite(in_basis) if self.sandwich and self.sandwich.satterthwaite else self.df

    @property
    def errors(self) -> Array:
        solution = self.model.solution
        return (
            self.errors_of(solution.factor.inverse)
            if self.sandwich
            else np.sqrt(solution.variances * self.model.dispersion)
        )

    @property
    def each_df(self) -> Any:
        return self.df_of(self.model.solution.factor.inverse) if self.sandwich else self.model.test_df

    def table(self) -> Array:
        """Rows of estimates, standard errors, statistics and p-values."""
        values, errors = self.values, self.errors
        statistics = np.array(list(map(ratio, values.tolist(), errors.tolist())))
        return np.array([values, errors, statistics, two_sided_p(statistics, self.each_df)])

    def intervals(self, level: float, df: Any = None) -> Array:
        margins = critical_value(level, self.each_df if df is None else df) * self.errors
        return np.array([self.values - margins, self.values + margins])

    def wald(self, in_basis: Array, departures: Array) -> FTest:
        """The test that independent combinations of Q'y, which depart this far from their hypothesis, do not."""
        orthonormal, triangle = np.linalg.qr(in_basis.T)
        departures = np.linalg.solve(triangle.T, departures)
        count = len(departures)
        if not self.sandwich:
            return FTest(ratio(float(departures @ departures) / count, self.model.dispersion), count, self.df)
        directions, spreads, _ = np.linalg.svd(np.nan_to_num(self.spread(orthonormal.T)), full_matrices=False)
        if len(spreads) < count or not spreads[-1] > 1e-7 * spreads[0]:
            return FTest(math.nan, count, self.df)  # fewer clusters than restrictions, for one
        df = float(self.df_of(in_basis)[0]) if count == 1 and self.sandwich.satterthwaite else self.df
        return FTest(float(np.sum((departures @ directions / spreads) ** 2)) / count, count, df)

    def overall_test(self) -> FTest | None:
        """That all coefficients but the intercept are zero."""
        model, first = self.model, int(self.model.design.intercept)
        count = model.rank - first
        if count < 1:
            return None
        if self.sandwich:
            return self.wald(np.eye(model.rank)[first:], model.solution.factor.effects[first:])
        return FTest(ratio(model.solution.explained / count, model.dispersion), count, model.df_residual)

    def require_classical(self, what: str, instead: str) -> None:
        if self.sandwich:
            raise ModelError(f"{what} rests on the classical covariance and cannot follow robust(). {instead}")

    def with_aliased(self, values: Array) -> Array:
        """Along the last axis, with NaN for the aliased columns."""
        if self.model.rank == self.model.design.width:
            return values
        full = np.full((*values.shape[:-1], self.model.design.width), np.nan)
        full[..., self.model.solution.kept] = values
        return full


def ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else math.copysign(math.inf, numerator) if numerator else math.nan
