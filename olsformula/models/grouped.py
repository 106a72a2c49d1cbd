"""Least squares for many groups of rows, with the formula evaluated once for all.

That gives each group's own fit only if a row's values do not depend on the other rows, as they do in poly(x)
or scale(x), and if the group has every level. Any other group is left to be fitted alone.
"""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from olsformula.arrays import Array
from olsformula.design.census import Census
from olsformula.design.data import ModelData, prepare
from olsformula.design.request import Request
from olsformula.errors import OlsFormulaError
from olsformula.language.sample import COLUMN_KIND, COLUMN_ZONE
from olsformula.language.values import Factor
from olsformula.models.folds import block_fold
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
        with warnings.catch_warnings(record=True) as raised:  # a warning must come from the group that causes it
            warnings.simplefilter("always")
            whole = prepare(request, SelectedTable(table, np.concatenate(groups)))
            design = whole.design()
            problem, centre = linear_problem(whole, design)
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
        fold = block_fold(data, design, partial(centred_block, centre))
        triangles.append(fold(block_triangle, merge_triangles))
    solutions = solve_stacked(problem, np.array(triangles))
    return [
        LinearModel(data, design, solution) if solution and has_levels else None
        for data, solution, has_levels in zip(parts, solutions, _have_every_level(whole, groups))
    ]


def _have_every_level(whole: ModelData, groups: Sequence[Array]) -> list[bool]:
    """Whether each group has them all. One that lacks a level has other contrasts, even if its rank is full."""
    frame = whole.sample
    has_levels = np.ones(len(groups), dtype=bool)
    kept = frame.kept_rows
    group_of_row = np.repeat(np.arange(len(groups)), [len(rows) for rows in groups])[kept]
    for key, levels in whole.recipe.levels.items():
        factor = frame.values[key]
        assert isinstance(factor, Factor)
        gaps = (frame.gaps or {}).get(whole.request.variables[key].text, 0)
        if np.count_nonzero(factor.codes < 0) > gaps:  # a level of incomplete rows only, which now looks missing
            has_levels[:] = False
        occurs = np.zeros((len(groups), len(levels)), dtype=bool)
        occurs[group_of_row, factor.codes[kept]] = True
        has_levels &= occurs.all(axis=1)
    return list(has_levels)


def _is_row_wise(data: ModelData) -> bool:
    """Whether nothing was learned from the rows but the levels of factors that are variables in themselves."""
    learners = {text for text, ordinal in data.recipe.learned if ordinal not in (COLUMN_KIND, COLUMN_ZONE)}
    return all(_is_plain_factor(text, data) for text in learners)


def _is_plain_factor(text: str, data: ModelData) -> bool:
    """Whether the expression is a call such as factor(g) that stands alone, and inside no other variable."""
    node = data.request.formula.variables.get(text)
    if node is None or node.head not in _LEVEL_MAKERS or text not in data.recipe.levels:
        return False
    return not any(text in other.text and text != other.text for other in data.request.variables.values())
