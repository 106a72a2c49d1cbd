"""One pass over a `glm`'s response, which sums it and finds the values that its family cannot have."""

from functools import partial

import numpy as np

from olsformula.arrays import add_each, inner
from olsformula.design.data import ModelData
from olsformula.design.design import Batch, Design
from olsformula.errors import DataError, warn
from olsformula.models.folds import fold_batches
from olsformula.models.glm.families import Family
from olsformula.models.glm.outcomes import ResponseTotals


def response_totals(family: Family, data: ModelData, design: Design) -> ResponseTotals:
    return ResponseTotals(*fold_batches(data, design, partial(_totals_of, family), add_each))


def checked_totals(family: Family, data: ModelData, design: Design) -> ResponseTotals:
    """The totals of a response that the family can have."""
    family.check_response_type(data)
    totals = response_totals(family, data, design)
    check_response_values(family, data.request.formula.response.text, totals)
    return totals


def _totals_of(family: Family, batch: Batch) -> tuple[float, ...]:
    outcomes = family.outcomes(batch)
    y, weights = outcomes.y, outcomes.weights
    weighted = y if weights is None else y * weights
    return ResponseTotals(
        impossible=int(np.count_nonzero(family.is_impossible(outcomes))),
        fractional=family.fractional_rows(outcomes),
        informative=len(y) if weights is None else int(np.count_nonzero(weights)),
        proportions=int(np.count_nonzero((y > 0) & (y < 1))),
        weight=float(len(y) if weights is None else weights.sum()),
        total=float(weighted.sum()),
        squares=inner(weighted, y),
    )


def check_response_values(family: Family, response: str, totals: ResponseTotals) -> None:
    if totals.impossible:
        raise DataError(
            f"the response {response} must be {family.support.description} for the {family.name} family, "
            f"but {totals.impossible:,} of its values are not"
        )
    if not totals.informative:
        raise DataError(f"the response {response} has no trials in any row")
    if totals.fractional:
        warn(f"{response} does not give whole counts in {totals.fractional:,} rows. {family.advice_on_fractions}")
