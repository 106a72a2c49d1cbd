"""Tukey's honest significant differences between the marginal means of a term's cells."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from olsformula import limits
from olsformula.errors import ModelError, warn
from olsformula.inference.effects.adjustments import Comparisons
from olsformula.inference.effects.grid import ReferenceGrid
from olsformula.inference.effects.means import marginal_means
from olsformula.inference.results import Column, Role, Tabulated
from olsformula.models.estimates import Estimates
from olsformula.models.model import Model

_MOST_PAIRS = 100_000


def factor_terms(model: Model) -> dict[str, list[str]]:
    """The variables of each term that has only factors. If there is no such term, each factor stands for itself."""
    design = model.design
    factors = [key for key, variable in design.variables.items() if variable.levels]
    if not factors:
        raise ModelError("the model has no factor. Write factor() around a number that stands for groups")
    terms = {label: list(coded.term) for label, coded in zip(design.labels, design.coded)}
    of_factors = {label: keys for label, keys in terms.items() if set(keys) <= set(factors)}
    return of_factors or {key: [key] for key in factors}


def tukey_differences(estimates: Estimates, grid: ReferenceGrid, targets: Sequence[str], level: float) -> Tabulated:
    """Each later cell less each earlier one, with intervals that hold for all pairs at once."""
    means = marginal_means(estimates, grid, targets, by=(), weights="equal")
    cells = [":".join(label) for label in means.labels]
    _require_pairs(":".join(targets), len(cells), estimates.design.width)
    earlier, later = np.triu_indices(len(cells), 1)
    rows, offsets = means.rows, means.offsets
    differences = estimates.combinations(rows[later] - rows[earlier], offsets[later] - offsets[earlier])
    values, errors = differences.values, differences.errors

    is_estimable = ~np.isnan(values)
    if not is_estimable.all():
        warn("some results are NaN, because the data cannot determine them, as when a cell is empty. See alias().")
    with np.errstate(all="ignore"):
        statistics = values / errors
    family = Comparisons(
        statistics,
        df=np.broadcast_to(np.asarray(differences.df, dtype=float), len(values)),
        means=len(np.union1d(earlier[is_estimable], later[is_estimable])),
    )
    margins = family.critical_values("tukey", level).values * errors
    columns = {
        "diff": Column(Role.ESTIMATE, values),
        "lwr": Column(Role.LIMIT, values - margins),
        "upr": Column(Role.LIMIT, values + margins),
        "p adj": Column(Role.P_VALUE, family.p_values("tukey").values),
    }
    return Tabulated(rows=[f"{cells[b]}-{cells[a]}" for a, b in zip(earlier, later)], columns=columns)


def _require_pairs(term: str, count: int, coefficients: int) -> None:
    if count < 2:
        raise ModelError(f"{term} has one value in the grid, so there is nothing to compare. Write factor() around it")
    pairs = math.comb(count, 2)
    most = min(_MOST_PAIRS, limits.BASIS_CELLS // max(1, coefficients))
    if pairs > most:
        raise ModelError(
            f"the {count:,} means of {term} make {pairs:,} pairs, but the limit is {most:,}. "
            "Name a term with fewer cells"
        )
