"""From the arguments of a fitting function, or of `update`, to a request and its source."""

from __future__ import annotations

import reprlib
import sys
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import replace
from functools import lru_cache, partial
from types import FrameType, ModuleType
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from olsformula.design.request import LISTED_ROWS, OFFSET, SUBSET, WEIGHTS, Request, captured
from olsformula.design.subsets import listed_rows
from olsformula.design.variables import find_label
from olsformula.errors import DataError, choose, mapping, warn
from olsformula.language.evaluate import BUILT_IN
from olsformula.language.formula import Formula, FormulaLike, read_formula, text_if_formula
from olsformula.language.panel import require_panel_columns
from olsformula.language.panel_terms import with_single_lags
from olsformula.language.parser import parse
from olsformula.language.parts import Part
from olsformula.language.tree import Node, name
from olsformula.sources.copying import is_vector, snapshot
from olsformula.sources.memory import shape_of
from olsformula.sources.opening import open_source
from olsformula.sources.table import Source, Table, column_names

PerRow: TypeAlias = str | ArrayLike | None
NaAction: TypeAlias = Literal["omit", "exclude", "fail"]
By: TypeAlias = str | Sequence[str]


class DataOptions(TypedDict, total=False):
    """The keywords of every fitting function, for the overloads that tell a type checker what `by=` returns."""

    subset: PerRow
    offset: PerRow
    contrasts: Mapping[str, Any] | None
    na_action: NaAction
    env: Mapping[str, Any] | None


class FitOptions(DataOptions, total=False):
    """Those of all but `gls`, whose `weights` is a variance function."""

    weights: PerRow
    panel: Sequence[str] | None


def options_among(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The `options` of `new_request`, from a fitting function's own arguments."""
    return {option: arguments.get(option) for option in ("weights", "subset", "offset", "contrasts", "env", "panel")}


def _is_ours(frame: FrameType) -> bool:
    module: str = frame.f_globals.get("__name__", "")
    return module.startswith("olsformula.fit") and frame.f_code.co_name != "<module>"


class Caller:
    """The variables of the code that called the package. It must not outlive the call."""

    def __init__(self) -> None:
        frame = sys._getframe(1)
        while frame.f_back and _is_ours(frame):
            frame = frame.f_back
        # Before Python 3.12 a comprehension has a frame of its own, inside that of the function around it.
        self._scopes = [frame.f_locals]
        while frame.f_back and frame.f_code.co_name in ("<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>"):
            frame = frame.f_back
            self._scopes.append(frame.f_locals)
        self._scopes.append(frame.f_globals)

    def name_of(self, value: Any, otherwise: str) -> str:
        """The name of a variable that holds this very object."""
        for scope in self._scopes:
            for variable, candidate in scope.items():
                if candidate is value and variable[0] not in "_.":
                    return variable
        return otherwise

    def variables(self) -> dict[str, Any]:
        return {variable: value for scope in reversed(self._scopes) for variable, value in scope.items()}


def new_request(
    formula: FormulaLike,
    data: Any,
    caller: Caller,
    options: Mapping[str, Any],
    na_action: str,
    without: Collection[str] = (),
    accepts: Collection[Part] = (),
) -> tuple[Request, Source]:
    """What a fitting function was asked for, and the rows to fit it to.

    A dot in the formula does not stand for the columns in `without`. `accepts` names the parts of a formula that the
    model can fit. Any other is refused, here and in `update`.
    """
    source = Table(0) if data is None else open_source(data)
    columns = column_names(source)
    if without:
        columns = [each for each in columns if each not in without]
    request = _plain_request(read_formula(formula, columns, accepts=accepts), data_name(data, caller))
    given = {key: value for key, value in options.items() if value is not None}
    if na_action != "omit":
        given["na_action"] = na_action
    return with_options(request, source, caller, given)


@lru_cache(maxsize=256)
def _plain_request(formula: Formula, data_name: str | None) -> Request:
    """A request without options depends on no data, so it is kept like the parse of its formula."""
    return Request(formula, data_name=data_name)


def data_name(data: Any, caller: Caller) -> str | None:
    """How the printed call shows the data: a path in quotes, or the name of the caller's variable."""
    if data is None:
        return None
    if isinstance(data, str):
        return f'"{data}"'
    return caller.name_of(data, otherwise="data")


def with_options(
    request: Request, source: Source, caller: Caller, options: Mapping[str, Any]
) -> tuple[Request, Source]:
    """Set the options that are given, and capture the variables that the request then needs."""
    for caution in request.formula.cautions:
        warn(caution)
    if not options and request.data_name:  # every name is a column, so there is nothing to capture
        return request, source
    env = dict(request.env)
    changes: dict[str, Any] = {"env": env}
    for option, key in (("weights", WEIGHTS), ("offset", OFFSET), ("subset", SUBSET)):
        if option in options:
            changes[option] = per_row_node(options[option], key, source, caller, env=env)
    if "contrasts" in options:
        changes["contrasts"] = _contrasts_by_variable(options["contrasts"], request.formula)
    if "na_action" in options:
        na_action = str(options["na_action"]).removeprefix("na.")
        changes["na_action"] = choose("na_action", na_action, ("omit", "exclude", "fail"))
    if "panel" in options:
        changes["panel"] = _panel_columns(options["panel"])
    if "also_complete" in options:
        changes["also_complete"] = options["also_complete"]
    request = replace(request, **changes)
    env |= _from_users_env(options.get("env"), request)  # `env` is the new request's own dict
    request, source = with_callers_variables(request, source, caller)
    if request.panel:
        require_panel_columns(request.panel, [*source.names, *request.env])
        request = replace(request, formula=request.formula.rewritten(partial(with_single_lags, env=request.env)))
    return request, source


def _panel_columns(panel: Any) -> tuple[str, ...]:
    if panel is None:
        return ()
    is_pair = isinstance(panel, list | tuple) and len(panel) == 2 and all(isinstance(each, str) for each in panel)
    if not is_pair or panel[0] == panel[1]:
        raise DataError(
            f"panel names the columns of the unit and the time, as in ('firm', 'year'), not {reprlib.repr(panel)}"
        )
    return tuple(panel)


def _contrasts_by_variable(contrasts: Any, formula: Formula) -> dict[str, Any]:
    if contrasts is None:
        return {}
    if not isinstance(contrasts, Mapping):
        raise DataError("contrasts maps a factor to its contrasts, as in {'g': 'contr.sum'}")
    variables = formula.variables | (formula.instruments.variables if formula.instruments else {})
    return {
        find_label(key, variables, "contrasts names no variable of the formula:"): snapshot(given)
        for key, given in contrasts.items()
    }


def _from_users_env(users_env: Any, request: Request) -> dict[str, Any]:
    """Copies of the values in `env=`. Of a whole namespace such as globals(), only those that the request names."""
    given = mapping("env", users_env, "{'k': 2}")
    if "__name__" in given:
        return captured(request.names, given)
    copies = {key: snapshot(value) for key, value in given.items() if not isinstance(value, ModuleType)}
    still_unknown = [each for each in request.names if each not in copies and each not in request.env]
    return copies | captured(still_unknown, given)


def with_callers_variables(request: Request, source: Source, caller: Caller) -> tuple[Request, Source]:
    """Without data, names are the caller's variables, and the longest of them says how many rows there are."""
    if request.data_name is not None:
        return request, source
    env = {**captured([each for each in request.names if each not in request.env], caller.variables()), **request.env}
    for node in request.formula.tree.walk():
        is_unknown = node.kind == "name" and node.head not in env and node.head not in BUILT_IN
        # A name inside a call may be no variable at all, as the sum of C(g, sum) is not.
        if is_unknown and node in (request.formula.response, request.formula.variables.get(node.text)):
            raise node.error(
                f"no data were given, and there is no variable {node.head!r}. Pass the frame after the formula."
            )
    size, index = shape_of(env[each] for each in request.formula.names if each in env)
    return replace(request, env=env), Table(size, index)


def expression(text: str, source: Source) -> Node:
    """An R expression over the columns. A column's own name needs no backticks, and R's leading ~ is allowed."""
    return name(text) if text in source.names else parse(text.strip().removeprefix("~"))


def per_row_node(given: Any, key: str, source: Source, caller: Caller, env: dict[str, Any]) -> Node | None:
    """The node for weights, an offset or a subset. A vector is added to `env` under `key`, which the node names."""
    given = text_if_formula(given)
    if given is None:
        return None
    if isinstance(given, str):
        return expression(given, source)
    if not is_vector(given) or isinstance(given, Set):
        raise DataError(
            f"{key.strip('()')} must be an expression in quotes or have one value for each row, "
            f"not {reprlib.repr(given)}"
        )
    shown = caller.name_of(given, otherwise="<vector>")
    if key == SUBSET:
        key, given = _subset_vector(given)
    env[key] = snapshot(given)
    return Node("name", shown, key)


def _subset_vector(given: Any) -> tuple[str, Any]:
    """Booleans or a list of rows, with the name under which `env` keeps that kind."""
    if isinstance(given, tuple) and len(given) == 1 and is_vector(given[0]):
        given = given[0]  # as np.where and np.nonzero return it
    if isinstance(given, pd.DataFrame) and given.shape[1] == 1:
        given = given.iloc[:, 0]
    if isinstance(given, pd.Series) and isinstance(given.dtype, pd.CategoricalDtype):
        given = given.astype(object)
    cells = given if isinstance(given, list | tuple | pd.Series) else np.asarray(given)
    if pd.api.types.infer_dtype(cells) == "boolean":
        return SUBSET, given
    return LISTED_ROWS, listed_rows(given)
