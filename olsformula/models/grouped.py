"""Least squares for many groups of rows, with the formula evaluated once for all.

That gives each group's own fit only if a row's values do not depend on the other rows, as they do in poly(x)
or scale(x), and if the group has every level. Any other group is left to be fitted alone.
"""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np

from olsformula.arrays import Array
from olsformula.design.census import Census
from olsformula.design.data import ModelData, prepare
from olsformula.design.request import Request
from olsformula.errors import OlsFormulaError
from olsformula.language.sample import COLUMN_KIND, COLUMN_ZONE
from olsformula.language.values import Factor
from olsformula.models.folds import fold_batches
from olsformula.models.linear import LinearModel, centred_block, linear_problem
from olsformula.solve import policy
from olsformula.solve.stacked import solve_stacked
from olsformula.solve.triangle import block_triangle, merge_triangles
from olsformula.sources.table import SelectedTable, Table

_LEVEL_MAKERS = ("factor", "as.factor", "C")


def fit_together(request: Request, table: Table, groups: Sequence[Array]) -> Sequence[LinearModel | None]:
    """The model that each group's rows alone would give, or None where only fitting it alone can tell."""
    unknown = [None] * len(groups)
    if request.subset or not groups:
        return unknown
    try:
        with warnings.catch_warnings(record=True) as raised:  # each group must give its own
            warnings.simplefilter("always")
            whole = prepare(request, SelectedTable(table, np.concatenate(groups)))
            design = whole.design()
            problem, level = linear_problem(whole, design)
    except OlsFormulaError:
        return unknown
    if raised or not _is_row_wise(whole) or not 0 < design.width <= policy.current.stacked_columns:
        return unknown
    parts, triangles = [], []
    for rows, (start, stop) in zip(groups, pairwise(accumulate(map(len, groups), initial=0))):
        own = SelectedTable(table, rows)
        frame = whole.sample.part(slice(start, stop), own, request.variables)
        data = replace(whole, source=own, sample=frame, counted=Census.of(frame, factors=()))
        parts.append(data)
        triangles.append(
            fold_batches(data, design, lambda batch: block_triangle(centred_block(level, batch)), merge_triangles)
        )
    solutions = solve_stacked(problem, np.array(triangles))
    return [
        LinearModel(data, design, solution) if solution and has_levels else None
        for data, solution, has_levels in zip(parts, solutions, _have_every_level(whole, groups))
    ]


def _have_every_level(whole: ModelData, groups: Sequence[Array]) -> list[bool]:
    """Whether each group has them all. One that lacks a level has other contrasts, even if its rank is full."""
    frame = whole.sample
    has_levels = np.ones(len(groups), dtype=bool)
    owners = np.repeat(np.arange(len(groups)), [len(rows) for rows in groups])[frame.positions(slice(None))]
    for key, levels in whole.recipe.levels.items():
        factor = frame.values[key]
        assert isinstance(factor, Factor)
        gaps = (frame.gaps or {}).get(whole.request.variables[key].text, 0)
        if np.count_nonzero(factor.codes < 0) > gaps:  # a level of incomplete rows only, which now looks missing
            has_levels[:] = False
        occurs = np.zeros((len(groups), len(levels)), dtype=bool)
        occurs[owners, factor.codes[frame.positions(slice(None))]] = True
        has_levels &= occurs.all(axis=1)
    return list(has_levels)


def _is_row_wise(data: ModelData) -> bool:
    """Whether nothing was learned from the rows but the levels of factors that are variables in themselves."""
    variables = data.request.formula.variables
    learners = {text for text, ordinal in data.recipe.learned if ordinal not in (COLUMN_KIND, COLUMN_ZONE)}
    others = [node.text for node in data.request.variables.values()]
    return all(
        text in data.recipe.levels
        and text in variables
        and variables[text].head in _LEVEL_MAKERS
        and not any(text in other and text != other for other in others)
        for text in learners
    )
