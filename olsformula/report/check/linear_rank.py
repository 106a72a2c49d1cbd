"""The verdict on rank: coefficients that cannot be estimated, or can hardly be told apart."""

from __future__ import annotations

import numpy as np

from olsformula.arrays import Array
from olsformula.errors import counted, listed
from olsformula.inference.diagnostics.collinearity import alias_combinations, inflation_of_predictors
from olsformula.models.model import Model
from olsformula.report.check.finding import Finding

_MOST_ALIASES = 3
_MOST_ALIAS_PARTS = 6
_NOTABLE_INFLATION, _SEVERE_INFLATION = 10, 100


def rank_finding(model: Model, name: str) -> Finding:
    """`name` is what the user calls the fit."""
    if aliased := model.design.width - model.rank:
        words = f"{counted(aliased, 'coefficient')} cannot be estimated, and so NA is shown: {_aliases(model)}."
        return Finding("warning", words, effect=aliased, remedies=(f"{name}.alias()",))
    if not model.df_residual:
        words = "There are as many coefficients as rows, so nothing is left to estimate the errors."
        return Finding("warning", words, effect=0)
    inflation = inflation_of_predictors(model)
    if inflated := [key for key, value in inflation.items() if value >= _NOTABLE_INFLATION]:
        worst = max(inflated, key=inflation.__getitem__)
        words = (
            f"The other predictors nearly determine {listed(inflated)}. The variance inflation of {worst} is "
            f"{inflation[worst]:,.0f}, which makes its standard error {inflation[worst] ** 0.5:,.1f} times as large."
        )
        return Finding(
            "warning" if inflation[worst] >= _SEVERE_INFLATION else "look",
            words,
            effect=inflation[worst],
            remedies=(f"{name}.vif()",),
            stake="the separate effects of those predictors. Predictions do not suffer.",
            variable=worst,
        )
    if model.rank > 1:
        return Finding("ok", f"All {counted(model.rank, 'coefficient')} can be estimated.", effect=0)
    return Finding("ok", "No column repeats another.", effect=0)


def _aliases(model: Model) -> str:
    """What the first few aliased columns equal."""
    aliased = model.solution.factor.aliased
    equations = [
        f"{model.design.names[column]} {_equals(combination, model.kept_names)}"
        for column, combination in zip(aliased[:_MOST_ALIASES], alias_combinations(model))
    ]
    if len(aliased) > _MOST_ALIASES:
        equations.append("...")
    return "; ".join(equations)


def _equals(combination: Array, names: list[str]) -> str:
    parts = []
    for value, name in zip(combination, names):
        if value:
            sign = "-" if value < 0 else "+"
            multiplier = "" if np.isclose(abs(value), 1) else f"{abs(value):.4g} * "
            parts.append(f"{sign} {multiplier}{name}")
    if not parts:
        return "is zero in every row"
    if len(parts) > _MOST_ALIAS_PARTS:
        parts = [*parts[:_MOST_ALIAS_PARTS], "..."]
    return "= " + " ".join(parts).removeprefix("+ ")
