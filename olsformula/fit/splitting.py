"""Fit one formula many times: to each response of a `cbind`, or to each group of rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

from olsformula.arrays import Array
from olsformula.design.request import Request
from olsformula.design.split import Split, shared_by_fits
from olsformula.errors import DataError, ModelError, OlsFormulaError, counted, listed, texts, warn
from olsformula.fit.fit import Fit
from olsformula.fit.many import Fits
from olsformula.language.parser import parse
from olsformula.language.tree import Node
from olsformula.progress import tracked
from olsformula.sources.stored import StoredOnPickling
from olsformula.sources.table import SelectedTable, Source, Table

F = TypeVar("F", bound=Fit)
FitOne: TypeAlias = Callable[[Request, Source], F]
# A quicker way for all responses at once, if they have one design.
FitAll: TypeAlias = Callable[[Sequence[Request], Source], Sequence[F]]
# A quicker way for all groups at once, which gives None for each that must be fitted alone.
FitTogether: TypeAlias = Callable[[Request, Table, Sequence[Array]], Sequence[F | None]]


def group_names(by: str | Sequence[str] | None) -> list[str]:
    return [] if by is None else texts("by", by)


def responses_of(request: Request, source: Source) -> dict[str, Node]:
    """The responses by name, if there are several: the arguments of `cbind`, or the columns of a matrix."""
    response = request.formula.response
    if response.kind == "call" and response.head == "cbind" and len(response.parts) > 1:
        named = {tag or _name_of(part): part for part, tag in zip(response.parts, response.tags)}
        if len(named) < len(response.parts):
            raise response.error("two responses have the same name.")
        return named
    if response.kind != "name" or response.head in source.names:
        return {}
    matrix: Any = request.env.get(response.head)
    if getattr(matrix, "ndim", 1) != 2 or matrix.shape[1] < 2:
        return {}
    numbers = range(1, matrix.shape[1] + 1)
    names = getattr(matrix, "columns", [f"{response.text}{number}" for number in numbers])
    return {str(name): parse(f"{response.text}[, {number}]") for name, number in zip(names, numbers)}


def _name_of(response: Node) -> str:
    return response.head if response.kind == "name" else response.text


def fit_one_or_many(
    request: Request,
    source: Source,
    by: Sequence[str],
    fit_one: FitOne[F],
    *,
    fit_together: FitTogether[F] | None = None,
    fit_all: FitAll[F] | None = None,
) -> F | Fits[F]:
    """One fit, or one for each group or each response, for a model that reads `cbind` as several responses."""
    responses = responses_of(request, source)
    if by and responses:
        raise ModelError("by= needs one response, and a frame in memory")
    if by:
        return fit_by_group(request, source, by, fit_one, fit_together)
    if responses:
        return fit_by_response(request, source, responses, fit_one, fit_all)
    return fit_one(request, source)


def fit_by_response(
    request: Request, source: Source, responses: dict[str, Node], fit_one: FitOne[F], fit_all: FitAll[F] | None = None
) -> Fits[F]:
    """As in R, a row that lacks one response is dropped for all."""
    source = shared_by_fits(source)
    shared = replace(request, also_complete=tuple(responses.values()))
    requests = [replace(shared, formula=request.formula.with_response(node)) for node in responses.values()]
    # A response that is a predictor too is dropped from the terms of its own fit only.
    have_one_design = not any(node.text in request.formula.variables for node in responses.values())
    if fit_all and have_one_design:
        fits = fit_all(requests, source)
    else:
        fits = [fit_one(each, source) for each in tracked(requests, "responses fitted", len(requests))]
    return Fits(dict(zip(responses, fits)), {})


def fit_by_group(
    request: Request, source: Source, by: Sequence[str], fit_one: FitOne[F], fit_together: FitTogether[F] | None = None
) -> Fits[F]:
    """Each fit is the one that its group's rows alone would give."""
    split = Split.of(request, source, by)
    request, table, groups = split.request, split.table, split.groups
    together = fit_together(request, table, list(groups.values())) if fit_together else [None] * len(groups)
    fits, errors = {}, {}
    for (key, rows), fit in tracked(zip(groups.items(), together), "groups fitted", len(groups)):
        try:
            fits[key] = fit or fit_one(request, SelectedTable(table, rows))
        except OlsFormulaError as error:
            errors[key] = error
    if not groups:
        raise DataError(f"there are no rows to fit: {', '.join(by)} is missing in every row")
    if errors:
        first_error = next(iter(errors.values()))
        if not fits:
            raise first_error
        warn(f"{counted(len(errors), 'group')} could not be fitted ({listed(errors)}): {first_error}. See .failed")
    if count := split.rows_without_group:
        warn(f"{counted(count, 'row')} with a missing {' or '.join(by)} belong to no group, and are left out.")
    split.hand_over()
    failed = {key: str(error) for key, error in errors.items()}
    return Fits(fits, failed, by, StoredOnPickling(table, request.names, by))
