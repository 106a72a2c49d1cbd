"""Read a response as a family needs it, and refuse values that the family cannot have."""

from functools import partial
from typing import Any

import numpy as np

from olsformula.arrays import add_each
from olsformula.design.data import ModelData
from olsformula.design.design import Batch, Design
from olsformula.design.request import RESPONSE
from olsformula.errors import DataError, listed, warn
from olsformula.language.text import reads_as_quantity
from olsformula.language.values import Factor, Matrix, has_words, numbers
from olsformula.models.folds import fold_batches
from olsformula.models.glm.families import Family, Outcomes, ResponseTotals
from olsformula.models.linear import require_numeric_response


def outcomes_of(family: Family, batch: Batch) -> Outcomes:
    value = batch.value(RESPONSE)
    if isinstance(value, Factor):
        return Outcomes((value.codes > 0).astype(np.float64), batch.weights)
    if isinstance(value, Matrix) and len(value.columns) == 2:
        trials = value.columns[0] + value.columns[1]
        weights = trials if batch.weights is None else trials * batch.weights
        return Outcomes(value.columns[0] / np.where(trials, trials, 1), weights, trials)
    y = numbers(value)
    return Outcomes(
        np.where(batch.weights, y, 0.0) if family.is_binomial and batch.weights is not None else y, batch.weights
    )


def check_response_type(family: Family, data: ModelData) -> None:
    response, text = data.sample.values[RESPONSE], data.request.formula.response.text
    if family.is_binomial and isinstance(response, Factor) and has_words(response):
        levels = response.levels
        if response.kind == "text" and len(levels) > 2 and not reads_as_quantity(levels):
            raise DataError(
                f"the response {text} has more than two outcomes: {listed(levels)}. Write a condition, "
                f"such as {text} == {levels[0]!r}"
            )
        if len(levels) < 2:
            raise DataError(f"the response {text} has only the outcome {levels[0]!r} in the rows used")
        if response.kind == "text" and len(levels) > 2:
            require_numeric_response(data)
    elif not (family.is_binomial and isinstance(response, Matrix) and len(response.columns) == 2):
        require_numeric_response(data)


def response_totals(family: Family, data: ModelData, design: Design) -> ResponseTotals:
    return ResponseTotals(*fold_batches(data, design, partial(_totals_of, family), add_each))


def _totals_of(family: Family, batch: Batch) -> tuple[Any, ...]:
    y, weights, trials = outcomes_of(family, batch)
    low, high = family.distribution.bounds
    impossible = (y <= low if family.distribution.has_dispersion else y < low) | (y > high)
    if trials is not None:
        impossible |= (trials < 0) | ((trials == 0) & (y != 0))
    weighted = y if weights is None else y * weights
    fractional = 0
    proportions = int(np.count_nonzero((y > 0) & (y < 1))) if family.is_binomial else 0
    is_plain_binary = family.is_binomial and weights is None and not proportions
    if not family.has_dispersion and not is_plain_binary:
        counts = weighted if family.is_binomial else y
        if trials is not None:
            counts = y * trials
        fractional = int(np.count_nonzero(np.abs(counts - np.rint(counts)) > 1e-3))
    return ResponseTotals(
        impossible=int(np.count_nonzero(impossible)),
        fractional=fractional,
        informative=len(y) if weights is None else int(np.count_nonzero(weights)),
        proportions=proportions,
        weight=float(len(y) if weights is None else weights.sum()),
        total=float(weighted.sum()),
        squares=float(weighted @ y),
    )


def report_faults(family: Family, response: str, totals: ResponseTotals) -> None:
    impossible, fractional = totals.impossible, totals.fractional
    if impossible:
        allowed = "above 0" if family.distribution.has_dispersion else "0 or more"
        if family.is_binomial:
            allowed = "between 0 and 1, or cbind(successes, failures) with no negative count"
        raise DataError(
            f"the response {response} must be {allowed} for the {family.name} family, "
            f"but {impossible:,} of its values are not"
        )
    if not totals.informative:
        raise DataError(f"the response {response} has no trials in any row")
    if fractional:
        advice = "Give the trials as weights=, or use" if family.is_binomial else "Use"
        warn(f"{response} does not give whole counts in {fractional:,} rows. {advice} family='quasi{family.name}'.")
