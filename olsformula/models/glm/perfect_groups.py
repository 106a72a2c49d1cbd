"""The levels of absorbed factors that a `glm` fits perfectly, such as those whose counts are all 0.

Such a level's effect is infinite, and its rows then say nothing about any other parameter, so they are left out.
That can leave singletons, or other levels with only one outcome, so the search is repeated until it finds none.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from olsformula.arrays import Array
from olsformula.design.data import ModelData
from olsformula.design.design import Batch
from olsformula.design.groupings import Grouping, without_levels, without_singletons
from olsformula.errors import DataError
from olsformula.models.folds import fold_batches
from olsformula.models.glm.families import Family


def unreachable_outcomes(family: Family) -> tuple[float, ...]:
    """The outcomes that the family allows, and that only an infinite predictor gives as a mean."""
    return family.link.asymptotes if family.support.includes_bounds else ()


def without_perfect_groups(data: ModelData, family: Family) -> tuple[ModelData, int, int]:
    """The other rows, the number dropped in perfect groups, and the number that this left as singletons."""
    outcomes = unreachable_outcomes(family)
    names = [factor.written.text for factor in data.request.formula.absorbed if factor.intercept]
    in_perfect_groups = singletons = 0
    while outcomes and (levels := _perfect_levels(data, family, names)):
        if any(is_perfect.all() for is_perfect in levels.values()):
            raise DataError(
                f"{data.request.formula.response.text} does not vary within the levels of {' and '.join(levels)}, "
                "which therefore predict it perfectly and leave no rows to fit. Absorb a coarser factor"
            )
        rows = data.census.weighted
        data = without_levels(data, levels)
        in_perfect_groups += rows - data.census.weighted
        data, dropped = without_singletons(data, names)
        singletons += dropped
    return data, in_perfect_groups, singletons


def _perfect_levels(data: ModelData, family: Family, names: Sequence[str]) -> dict[str, Array]:
    """For each factor that has any, whether each level's rows all have the same unreachable outcome."""
    groupings = {name: data.recipe.groupings[name] for name in names}
    step = partial(_has_other_outcomes, family, groupings)
    found = fold_batches(data, data.design([]), step, _in_either)
    is_perfect = {name: np.asarray(~has_others.all(axis=0)) for name, has_others in found.items()}
    return {name: levels for name, levels in is_perfect.items() if levels.any()}


def _has_other_outcomes(family: Family, groupings: Mapping[str, Grouping], batch: Batch) -> dict[str, Array]:
    """For each factor, by unreachable outcome and level: whether a row with weight has another outcome."""
    outcomes, unreachable = family.outcomes(batch), unreachable_outcomes(family)
    differs = outcomes.y != np.array(unreachable)[:, np.newaxis]
    if outcomes.weights is not None:
        differs &= outcomes.weights > 0
    found = {}
    for name, grouping in groupings.items():
        codes = grouping.codes(batch)
        found[name] = np.zeros((len(unreachable), grouping.size), dtype=bool)
        for by_level, rows in zip(found[name], differs):
            by_level[codes.compress(rows)] = True
    return found


def _in_either(first: dict[str, Array], second: dict[str, Array]) -> dict[str, Array]:
    return {name: first[name] | second[name] for name in first}
