"""One pass over the rows that finds the values at which the reference grid holds each column."""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.design.frame import ModelFrame
from olsformula.language.functions.factors import LevelCount
from olsformula.language.times import dates
from olsformula.language.values import Dates, Factor, Matrix, Value, exact_integers, integers, labelled, missing
from olsformula.models.model import Model

_FIRST_ROWS = 100  # they mostly show that a column has many values, which spares sorting it


class _NumberSurvey(NamedTuple):
    """What merges of one numeric column."""

    total: Array
    rows: int
    distinct: Array  # cut off one past the most that are wanted


def levels_or_means(model: Model, most_distinct: Mapping[str, int]) -> dict[str, Value]:
    """A factor's levels. A number's distinct values if it has no more than `most_distinct`, and otherwise its mean."""
    surveys = model.data.fold(partial(_survey, most_distinct), partial(_merge, most_distinct))
    table = model.data.sample.table
    return {name: _typical(surveys[name], most, like=table.column(name)) for name, most in most_distinct.items()}


def columns_with_gaps(model: Model, names: Sequence[str]) -> set[str]:
    """Those that are missing in some row of the fit."""
    return model.data.fold(partial(_with_gaps, names), operator.or_)


def with_missing_value(values: Value) -> Value:
    if isinstance(values, Factor):
        return Factor(np.append(values.codes, [-1]), values.levels, values.kind)
    if isinstance(values, Matrix):
        return values
    if values.dtype.kind in "iu":
        is_missing = np.arange(len(values) + 1) == len(values)
        return integers(np.append(values, values[:1]), is_missing)
    extended = np.append(values, np.nan)
    return dates(extended, values.zone) if isinstance(values, Dates) else extended


def _with_gaps(names: Sequence[str], frame: ModelFrame) -> set[str]:
    return {name for name in names if missing(frame.column(name)).any()}


def _survey(most_distinct: Mapping[str, int], frame: ModelFrame) -> dict[str, Any]:
    surveys: dict[str, Any] = {}
    for name, most in most_distinct.items():
        value = frame.column(name)
        if isinstance(value, Factor):
            surveys[name] = LevelCount.of(value)
        elif isinstance(value, Matrix):  # it is always held at its means
            surveys[name] = _NumberSurvey(value.columns.sum(axis=1), frame.size, distinct=np.empty(0))
        else:
            surveys[name] = _survey_numbers(value, most)
    return surveys


def _survey_numbers(column: Array, most: int) -> _NumberSurvey:
    finite = np.asarray(column)
    total = finite.sum(dtype=float)
    if not math.isfinite(total):
        finite = finite[np.isfinite(finite)]
        total = finite.sum(dtype=float)
    digits = exact_integers(column)
    exact = finite if digits is None else digits[~missing(column)]
    distinct = np.unique(exact[:_FIRST_ROWS])
    if len(distinct) <= most:
        distinct = np.unique(exact)
    return _NumberSurvey(total, len(finite), distinct[: most + 1])


def _merge(most_distinct: Mapping[str, int], first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    def merged(a: Any, b: Any, most: int) -> Any:
        if isinstance(a, LevelCount):
            return a.merge(b)
        return _NumberSurvey(a.total + b.total, a.rows + b.rows, np.union1d(a.distinct, b.distinct)[: most + 1])

    return {name: merged(first[name], second[name], most) for name, most in most_distinct.items()}


def _typical(survey: LevelCount | _NumberSurvey, most: int, *, like: Value) -> Value:
    if isinstance(survey, LevelCount):
        occurring = survey.occurring()
        levels = labelled(like).levels if survey.kind == "logical" else occurring
        return Factor(np.arange(len(occurring)), occurring, survey.kind).recoded(levels)
    if isinstance(like, Matrix):
        return Matrix(survey.total[:, np.newaxis] / survey.rows, like.names)
    values = survey.distinct if len(survey.distinct) <= most else np.array([survey.total / survey.rows])
    return dates(values, like.zone) if isinstance(like, Dates) else values
