"""Whether two models share their rows, and whether one is a special case of the other.

A small model lies within a large one if each of its linear predictors, X b + offset, is one that the large
model can make too. Labels cannot tell: `I(x + z)` lies within `x + z`. So take a random b, and regress that
predictor on the large model's columns. If the models are not nested, a residual is left with probability one.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import partial
from typing import Any, cast

import numpy as np

from olsformula.arrays import Array, add_each
from olsformula.design.design import Batch
from olsformula.design.frame import ModelFrame
from olsformula.design.request import RESPONSE, WEIGHTS
from olsformula.errors import ModelError
from olsformula.language.absorbed import AbsorbedFactor
from olsformula.language.tree import by_text
from olsformula.language.values import Factor, Matrix, Value
from olsformula.models.capabilities import WithScores
from olsformula.models.model import Model

_ROUNDING_SHARE = 1e-13  # of a sum of squares, which a regression leaves even of a predictor that it can make


def require_comparable(first: Model, second: Model) -> None:
    if first.description != second.description:
        raise ModelError("anova compares fits of one kind, family and link. Compare others by aic()")
    require_same_rows(first, second)


def require_same_rows(first: Model, second: Model) -> None:
    """With the same responses and weights."""
    advice = "Fit them all to the same rows, such as those complete in every variable"
    if first.nobs != second.nobs:
        raise ModelError(f"the fits use different rows: {first.nobs:,} and {second.nobs:,} of them. {advice}")
    other_rows, other_responses, other_weights = first.data.fold_with(second.data, _differences, add_each)
    if other_rows:
        raise ModelError(f"the fits use different rows, though equally many. {advice}")
    if other_responses:
        raise ModelError("the fits use different responses, or rows")
    if other_weights:
        raise ModelError("the fits use different weights")


def _differences(first: ModelFrame, second: ModelFrame) -> tuple[bool, bool, bool]:
    """Whether the rows, the responses and the weights differ.

    Labels alone cannot tell rows apart, as an index may have been reset. Positions in the same table can.
    """
    same_source = first.table.size == second.table.size and first.table.index.equals(second.table.index)
    weights = [frame.value(WEIGHTS) if WEIGHTS in frame.values else np.ones(1) for frame in (first, second)]
    has_other_rows = first.kept is not None and second.kept is not None and not np.array_equal(first.kept, second.kept)
    if first.size != second.size or (same_source and has_other_rows):
        return True, False, False
    same_responses = _same(first.value(RESPONSE), second.value(RESPONSE))
    has_other_labels = not same_responses and not first.index().equals(second.index())
    return has_other_labels, not same_responses, not _same(*weights)


def _numbers_of(value: Value) -> Array:
    if isinstance(value, Factor):
        return value.codes
    if isinstance(value, Matrix):
        return value.columns
    return value


def _same(first: Value, second: Value) -> bool:
    one, other = _numbers_of(first), _numbers_of(second)
    if one.__array_interface__ == other.__array_interface__:  # the same memory
        return True
    return one.ndim == other.ndim and bool((one == other).all())


def are_nested(first: Model, second: Model) -> bool:
    small, large = sorted((first, second), key=lambda model: model.rank + model.absorbed_df)
    return is_within(small, large)


def is_within(small: Model, large: Model) -> bool:
    """Whether a random fit of the small model is one that the large model can make too."""
    if small.formula.absorbed or large.formula.absorbed:
        return _is_within_by_name(small, large)
    if shares_terms(small, large):
        return True
    large = large.as_independent()
    factor = small.solution.factor
    in_basis = np.random.default_rng(0).uniform(1, 2, factor.rank)
    trial = _trial_size(small) * (factor.centred_inverse @ in_basis)
    inverse = large.solution.factor.centred_inverse
    sums_for = partial(_regression_sums, small.without_rows(), large.without_rows(), trial)

    products, _, _ = small.data.fold_with(large.data, partial(sums_for, np.zeros(large.design.width)), add_each)
    coefficients = inverse @ (products @ inverse)
    _, residual_squares, total_squares = small.data.fold_with(large.data, partial(sums_for, coefficients), add_each)
    return bool(residual_squares <= _ROUNDING_SHARE * total_squares)


def _is_within_by_name(small: Model, large: Model) -> bool:
    """Absorbed factors have no columns to regress on, so only the formulas can show it."""
    factors = large.formula.absorbed
    has_factors = all(any(_spans(other, factor) for other in factors) for factor in small.formula.absorbed)
    if not (has_factors and shares_terms(small, large)):
        raise ModelError(
            "with absorbed factors, anova needs the larger fit to have every term and absorbed factor of the smaller. "
            "Use linear_hypothesis() for other restrictions, or compare by aic()"
        )
    return True


def _spans(larger: AbsorbedFactor, smaller: AbsorbedFactor) -> bool:
    """As a^b does a, and g[t] does g."""
    return (
        by_text(smaller.factors).keys() <= by_text(larger.factors).keys()
        and by_text(smaller.slopes).keys() <= by_text(larger.slopes).keys()
        and (larger.intercept or not smaller.intercept)
    )


def coordinates_within(small: Model, large: Model) -> tuple[Array, Array]:
    """c and A such that the small model's predictors are Q (c + A a) plus the large model's offset.

    Q is the orthonormal basis of the large model, whose solution must be a plain weighted projection of the rows.
    """
    no_coefficients = np.zeros(small.design.width)
    trials = [no_coefficients, *(_trial_size(small) * small.solution.factor.centred_inverse.T)]
    step = partial(_products_of_trials, small.without_rows(), large.without_rows(), trials)
    coordinates = small.data.fold_with(large.data, step, operator.add) @ large.solution.factor.centred_inverse
    return coordinates[0], (coordinates[1:] - coordinates[0]).T


def _products_of_trials(
    small: Model, large: Model, trials: Sequence[Array], one: ModelFrame, other: ModelFrame
) -> Array:
    no_coefficients = np.zeros(large.design.width)
    return np.array([_regression_sums(small, large, trial, no_coefficients, one, other)[0] for trial in trials])


def _trial_size(model: Model) -> float:
    """That of the first column, so that an offset does not swamp a trial."""
    return float(model.solution.factor.sizes.norms[:1].sum()) or 1.0


def _regression_sums(
    small: Model, large: Model, trial: Array, coefficients: Array, one: ModelFrame, other: ModelFrame
) -> tuple[Any, ...]:
    """X'We, e'We and t'Wt, for the small model's predictor t and its residuals e from the large model's columns.

    X is those columns as they were factorised: less any absorbed effects, and projected on any instruments.
    """
    target = small.of_frame(lambda _, batch: batch.plus_offset(batch.block.times(trial)), one)

    def sums_of(batch: Batch) -> tuple[Array, float, float]:
        given = large.working_weights(batch)
        weights = 1.0 if given is None else given
        residuals = batch.less_offset(target[batch.span]) - batch.block.times(coefficients)
        return (
            cast(WithScores, large).scored_block(batch).transposed_times(residuals * weights),
            np.sum(residuals**2 * weights),
            np.sum(target[batch.span] ** 2 * weights),
        )

    batches = large.design.batches(other, list(large.data.request.offsets))
    by_batch = [sums_of(batch) for batch in batches]
    return tuple(sum(parts) for parts in zip(*by_batch))


def shares_terms(small: Model, large: Model) -> bool:
    """The usual case, which needs no arithmetic: the same columns, and more."""
    request = small.data.request
    keys = [*small.design.variables, *request.offsets, *request.grouping_variables, *request.absorbed_slopes]
    return (
        (large.has_constant or not small.has_constant)
        and small.data.request.offsets == large.data.request.offsets
        and _unordered_terms(small) <= _unordered_terms(large)
        and not (small.data.request.contrasts or large.data.request.contrasts)
        and small.data.fold_with(large.data, partial(_have_same_values, keys), operator.and_)
    )


def _unordered_terms(model: Model) -> set[tuple[frozenset[str], frozenset[str]]]:
    """a:b has the columns of b:a, and `update` may turn one into the other."""
    return {(frozenset(coded.term), coded.in_full) for coded in model.design.coded}


def _have_same_values(keys: Sequence[str], first: ModelFrame, second: ModelFrame) -> bool:
    return all(_same(first.value(key), second.value(key)) for key in keys)
