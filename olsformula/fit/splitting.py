"""Fit one formula many times: to each response of a `cbind`, or to each group of rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias, TypeVar

import numpy as np

from olsformula.arrays import Array
from olsformula.design.request import LISTED_ROWS, SUBSET, Request
from olsformula.design.subsets import row_positions
from olsformula.errors import DataError, ModelError, OlsFormulaError, counted, listed, texts, warn
from olsformula.fit.fit import Fit
from olsformula.fit.many import Fits
from olsformula.language.parser import parse
from olsformula.language.tree import Node
from olsformula.progress import tracked
from olsformula.sources.frozen import frozen
from olsformula.sources.grouping import split_rows
from olsformula.sources.stored import StoredOnPickling
from olsformula.sources.table import SelectedTable, Source, Table

F = TypeVar("F", bound=Fit)
FitOne: TypeAlias = Callable[[Request, Source], F]
# A quicker way for all groups at once, which gives None for each that must be fitted alone.
FitTogether: TypeAlias = Callable[[Request, Table, Sequence[Array]], Sequence[F | None]]


def group_names(by: str | Sequence[str] | None) -> list[str]:
    return [] if by is None else texts("by", by)


def responses_of(request: Request, source: Source) -> dict[str, Node]:
    """The responses by name, if there are several: the arguments of `cbind`, or the columns of a matrix."""
    response = request.formula.response
    if response.kind == "call" and response.head == "cbind" and len(response.parts) > 1:
        named = {
            tag or (part.head if part.kind == "name" else part.text): part
            for part, tag in zip(response.parts, response.tags)
        }
        if len(named) < len(response.parts):
            raise response.error("two responses have the same name.")
        return named
    matrix = request.env.get(response.head) if response.kind == "name" and response.head not in source.names else None
    if getattr(matrix, "ndim", 1) != 2 or matrix.shape[1] < 2:  # type: ignore[union-attr]
        return {}
    names = getattr(matrix, "columns", [f"{response.text}{column + 1}" for column in range(matrix.shape[1])])  # type: ignore[union-attr]
    return {str(name): parse(f"{response.text}[, {column + 1}]") for column, name in enumerate(names)}


def fit_by_response(request: Request, source: Source, responses: dict[str, Node], fit_one: FitOne[F]) -> Fits[F]:
    """As in R, a row that lacks one response is dropped for all."""
    if isinstance(source, Table):
        source = frozen(source)
    shared = replace(request, also_complete=tuple(responses.values()))
    fits = {
        name: fit_one(replace(shared, formula=request.formula.with_response(node)), source)
        for name, node in tracked(responses.items(), "responses fitted", len(responses))
    }
    return Fits(fits, {})


def fit_by_group(
    request: Request, source: Source, by: Sequence[str], fit_one: FitOne[F], fit_together: FitTogether[F] | None = None
) -> Fits[F]:
    """Each fit is the one that its group's rows alone would give."""
    if not isinstance(source, Table) or request.data_name is None:
        raise ModelError("by= needs a frame in memory")
    source = frozen(source, copy_columns=True)
    request = _with_subset_as_booleans(request, source)
    table, constants = request.bound(source)
    assert isinstance(table, Table)
    unused = {name: given for name, given in request.env.items() if name not in table.names}
    request, groups = replace(request, env=unused | constants), split_rows(source, by)
    fits, errors = {}, {}
    together = fit_together(request, table, list(groups.values())) if fit_together else [None] * len(groups)
    for (key, rows), fit in tracked(zip(groups.items(), together), "groups fitted", len(groups)):
        try:
            fits[key] = fit or fit_one(request, SelectedTable(table, rows))
        except OlsFormulaError as error:
            errors[key] = error
    if not fits:
        raise next(
            iter(errors.values()), DataError(f"there are no rows to fit: {', '.join(by)} is missing in every row")
        )
    if errors:
        warn(
            f"{counted(len(errors), 'group')} could not be fitted ({listed(errors)}): "
            f"{next(iter(errors.values()))}. See .failed"
        )
    if without_group := source.size - sum(map(len, groups.values())):
        warn(f"{counted(without_group, 'row')} with a missing {' or '.join(by)} belong to no group, and are left out.")
    source.hand_over()
    failed = {key: str(error) for key, error in errors.items()}
    return Fits(fits, failed, by, StoredOnPickling(table, request.names, by))


def _with_subset_as_booleans(request: Request, table: Table) -> Request:
    """A list of rows refers to the whole table, and booleans are what can be split among the groups."""
    if not request.subset or request.subset.head != LISTED_ROWS:
        return request
    env = dict(request.env)
    counts = np.bincount(row_positions(env.pop(LISTED_ROWS), table), minlength=table.size)
    if (counts > 1).any():
        raise DataError("with by=, the subset may list each row only once. Pass the rows themselves, as df.iloc[rows]")
    return replace(request, subset=Node("name", request.subset.text, SUBSET), env=env | {SUBSET: counts > 0})
