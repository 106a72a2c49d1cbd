"""Answers that take a pass over the rows, worked out before saving so that a loaded fit can give them.

They are what marginal means need, and confidence intervals that are profiled. None may amount to a column of the data.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from olsformula.arrays import Array
from olsformula.errors import ModelError, ModelWarning
from olsformula.inference.effects.cells import Cells, occupied_cells
from olsformula.inference.effects.grid import ReferenceGrid, TypicalValues, typical_values
from olsformula.inference.effects.means import covariate_ranges
from olsformula.inference.effects.nesting import Nests, find_nests
from olsformula.language.values import Factor, Matrix
from olsformula.models.model import Model

_SAVED_LEVEL = 0.95
_MOST_CELLS = 2000
_FEW_VALUES = 20  # of a column, which are saved even if they outnumber the levels made from it


def answers_of_rows(model: Model, intervals: Callable[[float], Array] | None) -> dict[str, Any]:
    """Those that can be had. A fit that was itself loaded passes on the ones that it holds."""
    attempt = model.data.unless_rows_are_gone
    found: dict[str, Any] = attempt(partial(_for_means, model)) or {}
    if intervals:
        found["intervals"] = attempt(partial(_intervals, intervals))
    return {**model.data.saved, **{name: value for name, value in found.items() if value is not None}}


def _for_means(model: Model) -> dict[str, Any]:
    if "grid" in model.data.saved:
        return {}
    typical = typical_values(model)
    if _lists_a_column(model, typical):
        return {}
    grid = ReferenceGrid(model, typical=typical)
    nests = find_nests(grid)
    numeric = [name for name, values in typical.values.items() if not isinstance(values, Factor | Matrix)]
    ranges = covariate_ranges(model, [name for name in numeric if name not in typical.discrete])
    return {"grid": typical, "nests": nests, "occupied": _cells(grid, nests), "ranges": ranges}


def _lists_a_column(model: Model, typical: TypicalValues) -> bool:
    """Whether the grid has more of a column's values than the model has levels, as for x in cut(x, 3)."""
    levels = model.data.recipe.levels
    for name, values in typical.values.items():
        level_counts = [len(levels.get(key, ())) for key, columns in typical.inputs.items() if name in columns]
        if len(values) > max(_FEW_VALUES, *level_counts):
            return True
    return False


def _cells(grid: ReferenceGrid, nests: Nests) -> Cells | None:
    """The combinations of levels that occur, with their counts.

    Very many cells would amount to the rows themselves. Then only the factors that are nested are counted.
    """
    varied = {name: values for name, values in grid.typical.items() if len(values) > 1}
    if math.prod(map(len, varied.values())) > _MOST_CELLS:
        varied = {name: varied[name] for inner, outer in nests.items() for name in (inner, *outer)}
    return occupied_cells(grid.model, varied) if varied else None


def _intervals(intervals: Callable[[float], Array]) -> dict[float, Array] | None:
    """None where they come with a warning, which a loaded fit could not repeat."""
    with warnings.catch_warnings(action="error", category=ModelWarning):
        try:
            return {_SAVED_LEVEL: intervals(_SAVED_LEVEL)}
        except (ModelError, ModelWarning):
            return None
