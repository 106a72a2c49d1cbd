"""Several responses Y on one design X, with the same rows and weights.

Each response is an ordinary model, solved and refined as it would be alone. They share what costs most: the
variables are evaluated once, and one pass gives the cross-products of [X Y], of which each takes its own.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from olsformula.arrays import Array
from olsformula.design.data import ModelData, prepare
from olsformula.design.design import Batch, Design
from olsformula.design.request import RESPONSE, Request
from olsformula.language.values import numbers
from olsformula.models.folds import block_fold, fold_batches
from olsformula.models.linear import LinearModel, linear_problem
from olsformula.models.model import Model
from olsformula.progress import tracked
from olsformula.solve import policy
from olsformula.solve.block import Block, Layout
from olsformula.solve.least_squares import first_pass, solve
from olsformula.solve.problem import Problem
from olsformula.solve.triangle import merge_triangles, triangle_of
from olsformula.sources.table import Source


def fit_responses(requests: Sequence[Request], source: Source) -> list[LinearModel]:
    """The requests differ only in their response, and each has all the responses in `also_complete`."""
    first = prepare(requests[0], source)
    return fit_on_design([first, *(_with_response(first, request) for request in requests[1:])], first.design())


def _with_response(data: ModelData, request: Request) -> ModelData:
    values = data.sample.values
    sample = replace(data.sample, values=values | {RESPONSE: values[request.formula.response.text]})
    return replace(data, recipe=replace(data.recipe, request=request), sample=sample)


def fit_on_design(responses: Sequence[ModelData], design: Design) -> list[LinearModel]:
    problems, centres = zip(*(linear_problem(data, design) for data in responses))
    reduced: list[tuple[Array, ...] | None] = []
    if problems[0].is_small or problems[0].is_short:  # each gets its own QR
        reduced = [None for _ in responses]
    else:
        step = policy.current.responses_per_pass
        for start in range(0, len(responses), step):
            some = slice(start, start + step)
            reduced += _cross_products(responses[some], design, centres[some], problems[start])
    solving = tracked(zip(responses, problems, reduced), "responses fitted", len(responses))
    return [LinearModel(data, design, solve(problem, products)) for data, problem, products in solving]


def _cross_products(
    responses: Sequence[ModelData], design: Design, centres: Sequence[float], problem: Problem
) -> list[tuple[Array, ...]]:
    """For each response, what its own first pass would give."""
    predictors = design.layout.dense - 1
    layout = replace(design.layout, dense=predictors + len(responses))
    fold = block_fold(responses[0], design, partial(_block_of_all, layout, _keys(responses), centres))
    dense, *coded = fold(*first_pass(problem))
    products = []
    for position, data in enumerate(responses):
        data.counted = responses[0].counted  # a stream's rows were counted in this pass
        own = np.append(np.arange(predictors), predictors + position)
        parts = [dense[np.ix_(own, own)]]
        if coded:
            mixed, *tables = coded
            parts += [mixed[own], *tables]
        products.append(tuple(parts))
    return products


def _block_of_all(layout: Layout, keys: Sequence[str], centres: Sequence[float], batch: Batch) -> Block:
    """[X Y], with each response centred."""
    columns = np.empty((layout.dense, batch.size))
    columns[: -len(keys)] = batch.block.numbers[:-1]
    for column, key, centre in zip(columns[-len(keys) :], keys, centres):
        np.subtract(batch.less_offset(numbers(batch.value(key))), centre, out=column)
    block = Block(layout, columns, batch.block.coded_columns)
    block.weights = batch.weights
    return block


def _keys(responses: Sequence[ModelData]) -> list[str]:
    """Where each response stands in the frame of any of them."""
    return [data.request.formula.response.text for data in responses]


def joint_effects(models: Sequence[Model]) -> Array:
    """Q'Y, in the orthonormal basis Q of the first model."""
    return np.asarray(models[0].solution.factor.centred[:, :-1] @ _coefficients(models))


def residual_triangle(models: Sequence[Model]) -> Array:
    """The triangle T with T'T = (Y - X B)' W (Y - X B), from one pass.

    QR of the residuals keeps the digits that Y'WY - B'X'WXB loses when the fit is close.
    """
    first = models[0]
    step = partial(_triangle_of_batch, _keys([model.data for model in models]), _coefficients(models))
    return fold_batches(first.data, first.design, step, merge_triangles)


def _coefficients(models: Sequence[Model]) -> Array:
    return np.column_stack([model.solution.centred_coefficients for model in models])


def _triangle_of_batch(keys: Sequence[str], coefficients: Array, batch: Batch) -> Array:
    residuals = np.array([batch.less_offset(numbers(batch.value(key))) for key in keys], dtype=float)
    residuals -= batch.block.times_matrix(coefficients)
    if batch.weights is not None:
        residuals *= np.sqrt(batch.weights)
    return triangle_of(residuals.T)
