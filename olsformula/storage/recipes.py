"""The call, and what its formula learned, less everything that has a value for each row."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.design.groupings import Grouping
from olsformula.design.groupings.levels import LevelKind, Levels
from olsformula.design.recipe import Recipe
from olsformula.design.request import LISTED_ROWS, Request, mentioned
from olsformula.errors import ModelError, listed
from olsformula.language.convert import CategoryLabels, as_python
from olsformula.language.sample import COLUMN_KIND, COLUMN_ZONE, FITTED_ROWS
from olsformula.language.times import Dates, dates
from olsformula.language.tree import Node
from olsformula.language.values import Factor, Value, exact_integers
from olsformula.storage.encoding import declare_form, declare_record

_SHORT_LIST = 20  # a constant of the subset with more values is taken for a list of rows


def _levels_fields(levels: Levels) -> dict[str, Any]:
    """The zone is written as that of an empty vector of dates."""
    return {"keys": levels.keys.to_numpy(), "kind": levels.kind, "times": dates(np.empty(0), levels.zone)}


def _restored_levels(keys: Array, kind: LevelKind, times: Dates) -> Levels:
    return Levels(pd.Index(keys, dtype=keys.dtype), kind, times.zone)


declare_form("category labels", CategoryLabels, lambda labels: {"items": list(labels)}, lambda items: tuple(items))
declare_form("grouping levels", Levels, _levels_fields, _restored_levels)
declare_record("grouping", Grouping, "name", "variables", "levels", "pairs")


def call_fields(recipe: Recipe) -> dict[str, Any]:
    request = recipe.request
    lists_of_rows = _lists_of_rows(recipe)
    constants = {name: value for name, value in recipe.constants.items() if name not in lists_of_rows}
    return {
        "formula": request.formula,
        "data_name": request.data_name,
        "weights": request.weights,
        "subset": request.subset,
        "offset": request.offset,
        "contrasts": dict(request.contrasts),
        "na_action": request.na_action,
        "also_complete": list(request.also_complete),
        "panel": list(request.panel),
        "constants": {name: value for name, value in constants.items() if not callable(value)},
        "functions": [name for name, value in constants.items() if callable(value)],
        "learned": _learned_without_rows(recipe),
        "levels": dict(recipe.levels),
        "groupings": dict(recipe.groupings),
    }


def functions_from(env: Mapping[str, Any], names: list[str]) -> dict[str, Any]:
    if lacking := [name for name in names if not callable(env.get(name))]:
        example = ", ".join(f"{name!r}: {name}" for name in lacking)
        raise ModelError(
            f"the formula calls your own {listed(lacking)}, and a file holds no code. "
            f"Write load(path, env={{{example}}})"
        )
    return {name: env[name] for name in names}


def restored_recipe(fields: Mapping[str, Any], functions: Mapping[str, Any]) -> Recipe:
    constants = fields["constants"]
    request = Request(
        formula=fields["formula"],
        env={**{name: _as_given(value) for name, value in constants.items()}, **functions},
        weights=fields["weights"],
        subset=fields["subset"],
        offset=fields["offset"],
        contrasts=fields["contrasts"],
        na_action=fields["na_action"],
        also_complete=tuple(fields["also_complete"]),
        data_name=fields["data_name"],
        panel=tuple(fields.get("panel", ())),
    )
    return Recipe(request, {**constants, **functions}, fields["learned"], fields["levels"], fields.get("groupings", {}))


def _as_given(constant: Value) -> Any:
    """A constant as a user could have given it, for a refit."""
    is_plain = type(constant) is np.ndarray
    return constant if is_plain else as_python(constant)


def _lists_of_rows(recipe: Recipe) -> set[str]:
    """The constants that only say which rows were fitted, such as ids in subset="id %in% ids"."""
    request = recipe.request
    if not request.subset:
        return set()
    in_the_model = {name for node in request.variables.values() for name in mentioned(node)}
    names = set(mentioned(request.subset)) - in_the_model
    vectors = {name: value for name, value in recipe.constants.items() if isinstance(value, Factor | np.ndarray)}
    return {LISTED_ROWS, *(name for name, value in vectors.items() if name in names and len(value) > _SHORT_LIST)}


def _texts_within(roots: Iterable[Node | None]) -> set[str]:
    """The text of these expressions, and of every part of them."""
    return {node.text for root in roots if root for node in root.walk()}


def _only_for_fitting(request: Request) -> set[str]:
    """The expressions that new rows never evaluate, such as those of the response and the subset."""
    for_new_rows = _texts_within([*request.predictors.values(), *request.random_predictors.values(), request.weights])
    return _texts_within(request.expressions) - for_new_rows


def _learned_without_rows(recipe: Recipe) -> dict[tuple[str, int], Any]:
    """What new rows need of all that the formula's functions learned."""
    request = recipe.request
    memberships = {node.text for root in request.expressions for node in root.walk() if "%in%" in node.tags}
    only_for_fitting = _only_for_fitting(request)
    learned = {}
    for (text, ordinal), value in recipe.learned.items():
        if ordinal == FITTED_ROWS:
            continue
        if text in only_for_fitting and ordinal not in (COLUMN_KIND, COLUMN_ZONE):
            continue
        is_column = text in memberships and isinstance(value, Factor | np.ndarray)
        learned[text, ordinal] = _distinct(value) if is_column else value
    return learned


def _distinct(column: Any) -> Any:
    """The right side of %in% is a set, so its order and its repeats need not be kept."""
    if isinstance(column, Factor):
        _, firsts = np.unique(column.codes, return_index=True)
        return column[firsts]
    exact = exact_integers(column)
    keys = np.asarray(column) if exact is None else exact
    present = np.flatnonzero(~np.isnan(column))
    _, firsts = np.unique(keys[present], return_index=True)
    first_missing = np.flatnonzero(np.isnan(column))[:1]
    return column[np.concatenate([present[firsts], first_missing])]
