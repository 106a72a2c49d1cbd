"""Where the levels of absorbed factors lie among the rows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from olsformula.arrays import Array
from olsformula.design.data import ModelData
from olsformula.design.design import Batch, Design
from olsformula.design.recipe import Recipe
from olsformula.models.folds import fold_batches


def level_codes(recipe: Recipe, batch: Batch) -> list[Array]:
    """For each absorbed factor, the level of each row."""
    return [recipe.groupings[factor.written.text].codes(batch) for factor in recipe.request.formula.absorbed]


def first_levels(data: ModelData, design: Design, components: Sequence[Array]) -> Array:
    """Factors by connected components: the levels of each component's first row."""
    count = 1 + max(int(each.max()) for each in components)
    has_intercept = [factor.intercept for factor in data.request.formula.absorbed]
    leader = int(np.argmax(has_intercept))  # the first factor with an intercept, whose level gives a row's component
    return fold_batches(data, design, partial(_first_levels, data.recipe, leader, components[leader], count), _earlier)


def _first_levels(recipe: Recipe, leader: int, components: Array, count: int, batch: Batch) -> Array:
    """-1 for the components that the batch lacks."""
    codes = np.array(level_codes(recipe, batch))
    if batch.weights is not None:
        codes = codes[:, batch.weights > 0]
    present, first_rows = np.unique(components[codes[leader]], return_index=True)
    levels = np.full((len(codes), count), -1)
    levels[:, present] = codes[:, first_rows]
    return levels


def _earlier(first: Array, second: Array) -> Array:
    return np.where(first >= 0, first, second)
