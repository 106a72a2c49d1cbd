"""The models that `aov` fits, without Error() and with it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from olsformula.arrays import Array
from olsformula.design.data import ModelData
from olsformula.design.design import INTERCEPT, Design
from olsformula.design.groupings import with_groupings
from olsformula.errors import ModelError
from olsformula.language.formula import term_label
from olsformula.language.tree import Node
from olsformula.language.values import Factor
from olsformula.models.covariance import Covariance
from olsformula.models.linear import LinearModel, fit_linear
from olsformula.models.model import Model
from olsformula.models.strata.advice import as_mixed_formula
from olsformula.models.strata.combining import StratifiedCovariance, StratumErrors, stratum_loadings
from olsformula.models.strata.projection import stratum_triangles
from olsformula.models.strata.stratum import WITHIN, Stratum, projected_stratum
from olsformula.models.strata.units import balanced_units
from olsformula.solve.solution import Solution

_ROUNDING_SHARE = 1e-14  # of the response's norm


@dataclass(frozen=True)
class AovModel(LinearModel):
    function_name = "aov"

    @property
    def description(self) -> str:
        return LinearModel.function_name  # so that it can be tested against an `ols` fit

    def refit(self, data: ModelData, design: Design) -> AovModel:
        return _fit_one_stratum(data, design)


@dataclass(frozen=True)
class StratifiedModel(Model):
    """`strata` leaves out that of the grand mean, which is None unless the model and Error() have an intercept."""

    strata: list[Stratum]
    errors: StratumErrors
    grand_mean: float | None

    function_name = "aov"

    @property
    def is_perfect(self) -> bool:
        """Whether the residuals of some stratum are only rounding error."""
        rounding = _ROUNDING_SHARE * math.hypot(self.solution.fitted_norm, self.solution.residual_norm)
        return any(stratum.residual_df and stratum.residual_norm <= rounding for stratum in self.strata)

    def covariance(self) -> Covariance:
        return StratifiedCovariance(df=self.strata[-1].residual_df, satterthwaite=self.errors)


def fit_aov(data: ModelData) -> AovModel | StratifiedModel:
    formula = data.request.formula
    if formula.strata is None:
        return _fit_one_stratum(data, data.design())
    if data.request.weights:
        raise ModelError(
            "weights would unbalance the strata of Error(). "
            f"Fit a mixed model instead: lmer({as_mixed_formula(formula)!r}, data, weights=...)"
        )
    variables = formula.strata.variables
    _refuse_slopes(data, variables)
    data = with_groupings(data, {term_label(term): [variables[key] for key in term] for term in formula.strata.terms})
    return _fit_strata(data, has_grand_mean=formula.strata.intercept and formula.intercept)


def _fit_one_stratum(data: ModelData, design: Design) -> AovModel:
    return AovModel(data, design, fit_linear(data, design).solution)


def _refuse_slopes(data: ModelData, in_error: Mapping[str, Node]) -> None:
    """In y ~ time + Error(id/time), a numeric time may mean a slope for each unit, or a label. The tests differ."""
    terms = data.request.formula.variables
    numeric = [terms[key] for term in data.design().terms for key in term.numeric]
    with_slopes = [node.names() for node in numeric]  # ave(x, id) has two names, and is no slope in id
    for key, node in in_error.items():
        if node.kind != "name" or [node.head] not in with_slopes or isinstance(data.sample.values[key], Factor):
            continue
        count = with_groupings(data, {key: [node]}).recipe.groupings[key].size
        if count > 2:  # with two values, a slope and a factor are the same
            raise ModelError(
                f"{key} is a number in the terms, but Error() takes factors. To compare its {count} values, write "
                f"factor({key}) in both places. For a slope that varies between units, use lmer with ({key} | unit)"
            )


def _fit_strata(data: ModelData, *, has_grand_mean: bool) -> StratifiedModel:
    units = balanced_units(data, has_grand_mean=has_grand_mean)
    linear = fit_linear(data, data.design())
    names = [each.grouping.name if each.grouping else INTERCEPT for each in units]
    df = [each.df for each in units]
    if within_df := linear.nobs - sum(df):
        names.append(WITHIN)
        df.append(within_df)
    triangles = stratum_triangles(linear, units[: len(df) - 1])  # the last stratum is what the others leave
    strata = [projected_stratum(name, linear, triangle, own) for name, triangle, own in zip(names, triangles, df)]
    loadings = stratum_loadings(linear, triangles, has_grand_mean=has_grand_mean)
    shift = sum(loading @ triangle[:, -1] for loading, triangle in zip(loadings, triangles))

    grand_mean = None
    if has_grand_mean:
        factor = linear.solution.factor
        grand_mean = float(factor.effects[0] / factor.raw[0, 0])
        of_grand_mean, *loadings = loadings
        strata = strata[1:]
        if not strata:
            raise ModelError("one row has no variation to split into strata")
        # The grand mean has no residuals. It shares the variance of the coarsest stratum that has some.
        sharing = next((position for position, stratum in enumerate(strata) if stratum.residual_df), 0)
        loadings[sharing] = np.hstack([of_grand_mean, loadings[sharing]])
    errors = StratumErrors(
        loadings,
        deviations=np.array([stratum.sigma for stratum in strata]),
        df=np.array([stratum.residual_df for stratum in strata], dtype=float),
    )
    return StratifiedModel(data, linear.design, _shifted(linear, np.asarray(shift)), strata, errors, grand_mean)


def _shifted(model: Model, shift: Array) -> Solution:
    """The solution whose effects are greater by `shift`."""
    factor = model.solution.factor
    centred, raw = factor.centred.copy(), factor.raw.copy()
    centred[:, -1] += shift
    raw[:, -1] += shift
    return Solution.of(replace(factor, centred=centred, raw=raw), model.solution.layout, model.design.intercept)
