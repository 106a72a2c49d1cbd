"""Where the levels of absorbed factors lie among the rows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.design.data import ModelData
from olsformula.design.design import Batch, Design
from olsformula.design.frame import ModelFrame
from olsformula.design.groupings import Grouping
from olsformula.design.recipe import Recipe
from olsformula.models.folds import fold_batches


def level_codes(recipe: Recipe, batch: Batch) -> list[Array]:
    """For each absorbed factor, the level of each row."""
    return [recipe.groupings[factor.written.text].codes(batch) for factor in recipe.request.formula.absorbed]


def connected_components(data: ModelData, rank: int) -> list[Array]:
    """For each factor, the component of each level in the graph whose edges are the rows. `rank` is the factors'."""
    factors = data.request.formula.absorbed
    groupings = [data.recipe.groupings[factor.written.text] for factor in factors]
    intercepts = sum(factor.intercept for factor in factors)
    effects = sum(each.size * (factor.intercept + len(factor.slopes)) for each, factor in zip(groupings, factors))
    if intercepts < 2 or rank == effects - (intercepts - 1):  # a second component would lower the rank
        return [np.zeros(each.size, dtype=np.int8) for each in groupings]
    linked = [each for each, factor in zip(groupings, factors) if factor.intercept]
    labels = data.fold(partial(_components_in_frame, linked), _joined_components)
    ends = np.cumsum([each.size for each in linked])
    found = dict(zip([each.name for each in linked], np.split(labels, ends[:-1])))
    return [found.get(each.name, np.zeros(each.size, dtype=np.int8)) for each in groupings]


def _components_in_frame(groupings: Sequence[Grouping], frame: ModelFrame) -> Array:
    """The levels of all factors are numbered in one sequence."""
    rows = frame.without_zero_weights().positions(slice(None))
    starts = np.cumsum([0, *(each.size for each in groupings)])
    first, *others = (each.all_codes(frame)[rows].astype(np.intp) + start for each, start in zip(groupings, starts))
    return _components(np.tile(first, len(others)), np.concatenate(others), int(starts[-1]))


def _joined_components(first: Array, second: Array) -> Array:
    """Each level links its component under one labelling to that under the other."""
    return np.asarray(_components(first, second + len(first), 2 * len(first))[first])


def _components(starts: Array, ends: Array, nodes: int) -> Array:
    """They are numbered in the order of their first nodes."""
    graph = scipy.sparse.coo_array((np.ones(len(starts), dtype=bool), (starts, ends)), shape=(nodes, nodes))
    return np.asarray(scipy.sparse.csgraph.connected_components(graph, directed=False)[1])


def first_levels(data: ModelData, design: Design, components: Sequence[Array]) -> Array:
    """Factors by connected components: the levels of each component's first row."""
    count = 1 + max(int(each.max()) for each in components)
    leader = int(np.argmax([factor.intercept for factor in data.request.formula.absorbed]))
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
