"""A model with the covariance that all inference from it follows."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.errors import ModelError, listed, warn
from olsformula.distributions import critical_value, f_tail, two_sided_p
from olsformula.inference.covariance.multi_way import MultiWay, replacement_in_words
from olsformula.models.model import Model
from olsformula.solve.triangle import norm


class Sandwich(NamedTuple):
    """The covariance of Q'y as `root @ root.T`. That of the coefficients follows with the factor's inverse."""

    label: str  # short, for a table's cell
    description: str
    root: Array
    df: float
    remake: Callable[[Model], Sandwich]  # the same kind, for another model of the same data
    satterthwaite: Callable[[Array], Array] | None = None  # the df of each combination of Q'y, given as rows
    multi_way: MultiWay | None = None  # takes the place of `root`
    columns: Sequence[str] = ()  # of the data, which `remake` reads

    @property
    def roots(self) -> tuple[Array, ...]:
        return self.multi_way.roots if self.multi_way else (self.root,)

    def variances(self, parts: Sequence[Array]) -> Array:
        """From the variances under each of `roots`, those to use."""
        return self.multi_way.variances(parts) if self.multi_way else parts[0]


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

    def spreads(self, in_basis: Array) -> list[Array]:
        """For combinations of Q'y as rows, rows whose inner products are their covariances under each root."""
        if self.sandwich:
            return [in_basis @ root for root in self.sandwich.roots]
        return [in_basis * self.model.dispersion_root]

    def variances(self, parts: Sequence[Array]) -> Array:
        """From the variances under each root, those to use."""
        return self.sandwich.variances(parts) if self.sandwich else parts[0]

    @property
    def _multi_way(self) -> MultiWay | None:
        return self.sandwich.multi_way if self.sandwich else None

    def covariance(self) -> Array:
        return self._covariance_of(self.model.solution.factor.inverse)

    def _covariance_of(self, in_basis: Array) -> Array:
        parts = [spread @ spread.T for spread in self.spreads(in_basis)]
        return self._multi_way.total(parts) if self._multi_way else parts[0]

    def _scaled_variances(self, in_basis: Array) -> tuple[list[Array], Array]:
        """The variances under each root, in units that keep the squares from overflowing, and those units."""
        spreads = self.spreads(in_basis)
        units = np.max([np.abs(spread).max(axis=1, initial=0) for spread in spreads], axis=0)
        units[units == 0] = 1.0
        return [np.sum((spread / units[:, np.newaxis]) ** 2, axis=1) for spread in spreads], units

    def errors_of(self, in_basis: Array) -> Array:
        parts, units = self._scaled_variances(in_basis)
        return np.asarray(np.sqrt(self.variances(parts)) * units)

    def replacements(self) -> list[str]:
        """Sentences on where the coefficients' table and the overall test leave a multi-way covariance."""
        if not self._multi_way:
            return []
        model, first = self.model, int(self.model.design.intercept)
        replaced = self._multi_way.is_not_positive(self._scaled_variances(model.solution.factor.inverse)[0])
        names = [name for name, is_replaced in zip(model.kept_names, replaced) if is_replaced]
        subjects = [listed(names)] if names else []
        if model.rank > first + 1 and self._multi_way.joint_root(np.eye(model.rank)[first:]) is None:
            subjects.append("the joint test of the coefficients")
        return [replacement_in_words(" and of ".join(subjects))] if subjects else []

    def df_of(self, in_basis: Array) -> Any:
        return self.sandwich.satterthwaite(in_basis) if self.sandwich and self.sandwich.satterthwaite else self.df

    @property
    def errors(self) -> Array:
        solution = self.model.solution
        return (
            self.errors_of(solution.factor.inverse)
            if self.sandwich
            else solution.unit_errors * self.model.dispersion_root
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
            return self._classical_test(norm(departures), count, self.df)
        df = float(self.df_of(in_basis)[0]) if count == 1 and self.sandwich.satterthwaite else self.df
        roots = self.spreads(orthonormal.T)
        if multi_way := self.sandwich.multi_way:
            joint = multi_way.joint_root(orthonormal.T)
            if joint is None:
                warn(replacement_in_words("the tested coefficients"))
            roots = roots[: multi_way.directions] if joint is None else [joint]
        statistics = [_squared_distance(departures, root) for root in roots]
        return FTest(float(np.fmin.reduce(statistics)) / count, count, df)

    def overall_test(self) -> FTest | None:
        """That all coefficients but the intercept are zero."""
        model, first = self.model, int(self.model.design.intercept)
        count = model.rank - first
        if count < 1:
            return None
        if self.sandwich:
            return self.wald(np.eye(model.rank)[first:], model.solution.factor.effects[first:])
        return self._classical_test(model.solution.explained_norm, count, model.df_residual)

    def _classical_test(self, distance: float, count: int, df: float) -> FTest:
        in_errors = ratio(distance, self.model.dispersion_root)
        return FTest(in_errors * in_errors / count, count, df)

    def correlation(self) -> Array:
        """Each coefficient is first put in units of its error, where no square overflows."""
        inverse = self.model.solution.factor.inverse
        with np.errstate(all="ignore"):
            return self._covariance_of(inverse / self.errors[:, np.newaxis])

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


def _squared_distance(departures: Array, root: Array) -> float:
    """d' (L L')^-1 d. NaN if L L' is singular, as with fewer clusters than restrictions."""
    axes, lengths, _ = np.linalg.svd(np.nan_to_num(root), full_matrices=False)
    if len(lengths) < len(departures) or not lengths[-1] > 1e-7 * lengths[0]:
        return math.nan
    return float(np.sum((departures @ axes / lengths) ** 2))


def ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else math.copysign(math.inf, numerator) if numerator else math.nan
