"""Read a response as a family needs it, and refuse values that the family cannot have."""

import numpy as np

from olsformula.design.data import ModelData
from olsformula.design.design import Batch
from olsformula.design.request import RESPONSE
from olsformula.errors import DataError, listed, warn
from olsformula.language.text import reads_as_quantity
from olsformula.language.values import Factor, Matrix, has_words, numbers
from olsformula.models.families import Family, Outcomes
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


def count_faults(family: Family, batch: Batch) -> tuple[int, int, int]:
    """The rows with outcomes that are impossible, those with fractional counts, and those with any weight."""
    y, weights, trials = outcomes_of(family, batch)
    low, high = family.distribution.bounds
    impossible = (y <= low if family.distribution.has_dispersion else y < low) | (y > high)
    if trials is not None:
        impossible |= (trials < 0) | ((trials == 0) & (y != 0))
    fractional = 0
    if not family.has_dispersion:
        counts = y * (weights if trials is None else trials) if family.is_binomial and weights is not None else y
        fractional = int(np.count_nonzero(np.abs(counts - np.rint(counts)) > 1e-3))
    return int(np.count_nonzero(impossible)), fractional, len(y) if weights is None else int(np.count_nonzero(weights))


def report_faults(family: Family, response: str, impossible: int, fractional: int) -> None:
    if impossible:
        allowed = "above 0" if family.distribution.has_dispersion else "0 or more"
        if family.is_binomial:
            allowed = "between 0 and 1, or cbind(successes, failures) with no negative count"
        raise DataError(
            f"the response {response} must be {allowed} for the {family.name} family, "
            f"but {impossible:,} of its values are not"
        )
    if fractional:
        advice = "Give the trials as weights=, or use" if family.is_binomial else "Use"
        warn(f"{response} does not give whole counts in {fractional:,} rows. {advice} family='quasi{family.name}'.")
