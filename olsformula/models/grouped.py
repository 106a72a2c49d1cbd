"""Least squares for many groups of rows, with the formula evaluated once for all."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from olsformula.arrays import Array
from olsformula.design.census import Census
from olsformula.design.data import ModelData, prepare
from olsformula.design.request import Request
from olsformula.errors import OlsFormulaError
from olsformula.language.sample import COLUMN_KIND
from olsformula.models.linear import LinearModel, centred_block, linear_problem
from olsformula.models.model import fold_batches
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
        whole = prepare(request, SelectedTable(table, np.concatenate(groups)))
        design = whole.design()
        problem, level = linear_problem(whole, design)
    except OlsFormulaError:
        return unknown
    if not _is_row_wise(whole) or not 0 < design.width <= policy.current.stacked_columns:
        return unknown
    parts, triangles = [], []
    for rows, (start, stop) in zip(groups, pairwise(accumulate(map(len, groups), initial=0))):
        own = SelectedTable(table, rows)
        frame = whole.sample.part(slice(start, stop), own, request.variables)
        parts.append(ModelData(own, whole.recipe, frame, whole.variables, Census.of(frame, ())))
        triangles.append(
            fold_batches(parts[-1], design, lambda batch: block_triangle(centred_block(level, batch)), merge_triangles)
        )
    solutions = solve_stacked(problem, np.array(triangles))
    return [LinearModel(data, design, solution) if solution else None for data, solution in zip(parts, solutions)]


def _is_row_wise(data: ModelData) -> bool:
    """Whether nothing was learned from the rows but the levels of factors. A group that lacks one is aliased."""
    variables = data.request.formula.variables
    learners = {text for text, ordinal in data.recipe.learned if ordinal != COLUMN_KIND}
    return all(text in variables and variables[text].head in _LEVEL_MAKERS for text in learners)
