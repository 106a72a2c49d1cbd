"""Whether two models share their rows, and whether one is a special case of the other."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from olsformula.arrays import Array, add_each
from olsformula.design.design import Batch
from olsformula.design.frame import ModelFrame
from olsformula.design.request import RESPONSE, WEIGHTS
from olsformula.errors import ModelError
from olsformula.language.values import Factor, Matrix, Value
from olsformula.models.model import Model


def require_comparable(first: Model, second: Model) -> None:
    if first.description != second.description:
        raise ModelError("anova compares fits of one kind, family and link. Compare others by aic()")
    advice = "Fit them all to the same rows, such as those complete in every variable"
    if first.nobs != second.nobs:
        raise ModelError(f"the fits use different rows: {first.nobs:,} and {second.nobs:,} of them. {advice}")
    differences = first.data.fold_with(second.data, _differences, add_each)
    for differs, what in zip(differences, (f"rows, though equally many. {advice}", "responses, or rows", "weights")):
        if differs:
            raise ModelError(f"the fits use different {what}")


def _differences(first: ModelFrame, second: ModelFrame) -> tuple[int, int, int]:
    """Labels alone cannot tell rows apart, as an index may have been reset: the same table's positions can."""
    same_source = first.table.size == second.table.size and first.table.index.equals(second.table.index)
    weights = [frame.value(WEIGHTS) if WEIGHTS in frame.values else np.ones(1) for frame in (first, second)]
    has_other_rows = first.kept is not None and second.kept is not None and not np.array_equal(first.kept, second.kept)
    if first.size != second.size or (same_source and has_other_rows):
        return 1, 0, 0
    same_responses = _same(first.value(RESPONSE), second.value(RESPONSE))
    return (
        int(not same_responses and not first.index().equals(second.index())),
        int(not same_responses),
        int(not _same(*weights)),
    )


def _same(first: Value, second: Value) -> bool:
    a, b = (v.codes if isinstance(v, Factor) else v.columns if isinstance(v, Matrix) else v for v in (first, second))
    return a.__array_interface__ == b.__array_interface__ or (a.ndim == b.ndim and bool((a == b).all()))


def are_nested(first: Model, second: Model) -> bool:
    return is_within(*sorted((first, second), key=lambda model: model.rank))


def is_within(small: Model, large: Model) -> bool:
    """Whether a random fit of the small model is one that the large model can make too."""
    if _shares_terms(small, large):
        return True
    large = large.as_independent()
    factor = small.solution.factor
    trial = (
        factor.centred_inverse
        @ np.random.default_rng(0).uniform(1, 2, factor.rank)
        * np.sqrt(factor.sizes.norms[:1].sum() ** 2 or 1)
    )
    light = small.without_rows(), large.without_rows()
    coefficients = np.zeros(large.design.width)
    for _ in range(2):  # the first pass finds the projection, and the second what it leaves
        sums, left, total = small.data.fold_with(large.data, partial(_misfit, *light, trial, coefficients), add_each)
        coefficients = large.solution.factor.centred_inverse @ (sums @ large.solution.factor.centred_inverse)
    return bool(left <= 1e-13 * total)


def _misfit(
    small: Model, large: Model, trial: Array, coefficients: Array, one: ModelFrame, other: ModelFrame
) -> tuple[Any, ...]:
    target = small.of_frame(lambda _, batch: batch.plus_offset(batch.block.times(trial)), one)

    def step(batch: Batch) -> tuple[Array, float, float]:
        given = large.working_weights(batch)
        weights = 1.0 if given is None else given
        left = batch.less_offset(target[batch.span]) - batch.block.times(coefficients)
        return (
            batch.block.transposed_times(left * weights),
            np.sum(left**2 * weights),
            np.sum(target[batch.span] ** 2 * weights),
        )

    return tuple(map(sum, zip(*map(step, large.design.batches(other, list(large.data.request.offsets))))))


def _shares_terms(small: Model, large: Model) -> bool:
    """The usual case, which needs no arithmetic: the same columns, and more."""
    keys = [*small.design.variables, *small.data.request.offsets]
    return (
        small.design.intercept <= large.design.intercept
        and small.data.request.offsets == large.data.request.offsets
        and set(small.design.coded) <= set(large.design.coded)
        and not (small.data.request.contrasts or large.data.request.contrasts)
        and small.data.fold_with(large.data, partial(_have_same_values, keys), operator.and_)
    )


def _have_same_values(keys: Sequence[str], first: ModelFrame, second: ModelFrame) -> bool:
    return all(_same(first.value(key), second.value(key)) for key in keys)
