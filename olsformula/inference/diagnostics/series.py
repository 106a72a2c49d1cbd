"""The evidence that the rows are a series, and which rows follow one another.

The rows are certainly a series if the call says so (`panel=`, or a lag), or if the frame has a time: dates, or a column
that is named as a time and has equal steps. A time that repeats makes a panel with a column that tells its rows apart.

Without a time, the order of the rows may still be that of collection. But sorting by the response, a predictor or a
group makes neighbouring residuals alike too. So a sorted order counts only if they stay alike once the sorting is
allowed for.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.design.frame import ModelFrame
from olsformula.design.panel_rows import Pairs, pairs_of_rows
from olsformula.design.request import RESPONSE, Request
from olsformula.distributions import f_tail
from olsformula.errors import DataError, ModelError
from olsformula.inference.covariance.newey_west import andrews_lag, usual_lag
from olsformula.inference.diagnostics.one_way import group_count, less_group_means
from olsformula.inference.diagnostics.other_columns import (
    Column,
    Columns,
    group_codes,
    is_named_as_id,
    less_trend,
    lies_in_runs,
    words_in,
)
from olsformula.language.table import is_call_of_ours
from olsformula.language.tree import Node
from olsformula.language.values import Dates, Factor, Matrix, missing, numbers
from olsformula.models.model import Model

# From the longest period to the shortest.
_CALENDAR_WORDS = ("year", "yr", "quarter", "qtr", "month", "week", "day", "date", "hour", "minute")
_TIME_WORDS = (*_CALENDAR_WORDS, "time", "t", "timestamp", "datetime", "period", "trend")
_OCCASION_WORDS = frozenset({"age", "wave", "visit", "session", "occasion", "trial", "round"})  # times within a unit
_FIRST_ROWS = 2_000  # enough to see how the rows are sorted
_LEAST_PAIRS = 4
_MOST_COLUMNS_READ_WHOLE = 3
_LEAST_ROWS_TO_ALLOW_FOR_SORTING = 50
_LEAST_INITIALS = 8
_TREND_DEGREE = 6
_CLEAR_P_VALUE = 0.001


@dataclass(frozen=True)
class Order:
    pairs: Pairs  # consecutive rows, by their positions among the kept rows
    time: str | None = None  # None if only the index or the order of the rows tells it
    unit: str | None = None  # in a panel
    is_certain: bool = True
    is_row_order: bool = True  # whether each row follows the one above, as Newey-West assumes without a panel
    has_lagged_response: bool = False


def find_order(model: Model, frame: ModelFrame, residuals: Array) -> Order | None:
    """None if nothing suggests a series. There is a residual for each kept row of `frame`."""
    request, columns = model.data.request, Columns(frame)
    if request.panel:
        order = _declared_panel(request, frame)
    elif _calls(request, request.variables.values(), ("lag", "diff", "l", "d", "f")):
        order = Order(_neighbours(frame.size))
    else:
        order = _order_in_time(request, columns) or _order_of_rows(request, columns, residuals)
    if order is None or order.pairs.size < _LEAST_PAIRS:
        return None
    if _has_lagged_response(request, frame, order.pairs):
        return replace(order, is_certain=True, has_lagged_response=True)
    return order


def newey_west_lag(rows: int, correlation: float) -> int:
    """The lag that suits residuals with this serial correlation: at least the usual one, up to a third of the rows."""
    suited = andrews_lag(rows, min(abs(correlation), 0.97))
    return min(max(usual_lag(rows), suited), rows // 3)


def _neighbours(size: int) -> Pairs:
    return Pairs(np.arange(1, size), np.arange(size - 1), size - 1)


def _declared_panel(request: Request, frame: ModelFrame) -> Order | None:
    unit, time = request.panel
    try:
        (pairs,) = pairs_of_rows(frame, request.panel, 1)
    except (DataError, ModelError):  # no two rows are known to be consecutive
        return None
    return Order(pairs, time, unit, is_row_order=False)


def _calls(request: Request, roots: Iterable[Node], functions: tuple[str, ...]) -> list[Node]:
    return [node for root in roots for node in root.walk() if is_call_of_ours(node, functions, request.env)]


def _has_lagged_response(request: Request, frame: ModelFrame, pairs: Pairs) -> bool:
    """As a call in the formula, or as a column that the user shifted."""
    response_names = set(request.formula.response.names())
    lags = _calls(request, request.column_variables.values(), ("lag", "l"))
    if any(response_names.intersection(lag.names()) for lag in lags):
        return True
    response = frame.values[RESPONSE]
    if isinstance(response, Factor | Matrix):
        return False
    positions = np.arange(frame.table.size)[frame.kept_rows]
    later, earlier = positions[pairs.later][:_FIRST_ROWS], positions[pairs.earlier][:_FIRST_ROWS]
    previous = numbers(response[earlier])
    predictors = [frame.values[key] for key in request.column_variables]
    return bool(np.ptp(previous)) and any(
        np.array_equal(numbers(value[later]), previous)
        for value in predictors
        if not isinstance(value, Factor | Matrix)
    )


def _is_named(name: str, vocabulary: Collection[str]) -> bool:
    words = [word for word in words_in(name) if word not in ("id", "index", "no", "number")]
    return bool(words) and (words[-1] in vocabulary or words[-1].removesuffix("s") in vocabulary)


def _order_in_time(request: Request, columns: Columns) -> Order | None:
    names = [name for name in columns.names if name not in request.formula.response.names()]
    dated = [name for name in names if isinstance(columns.first(name, 5), Dates)]
    timed = dated + [name for name in names if name not in dated and _is_named(name, _TIME_WORDS)]
    occasions = [name for name in names if _is_named(name, _OCCASION_WORDS)]
    read = {name: columns.read(name) for name in [*timed, *occasions][: 2 * _MOST_COLUMNS_READ_WHOLE]}
    times = {name: column for name, column in read.items() if column is not None and not missing(column).all()}
    for name, column in times.items():
        if name in timed and (order := _series(name, column)):
            return order
    if order := _series_by_index(columns.frame):
        return order
    for name, column in times.items():
        if order := _panel(name, column, columns, [other for other in names if other != name]):
            return order
    return None


def _instants(column: Column) -> Array:
    """Numbers in the order of time. Text is taken in the order in which it appears."""
    if not isinstance(column, Factor):
        return np.asarray(numbers(column), dtype=float)
    codes = group_codes(column)[0] if column.kind == "text" else column.codes
    return np.where(codes < 0, np.nan, codes)


def _series(name: str | None, column: Column) -> Order | None:
    """One row to a time. The times have equal steps, or else the rows are in their order."""
    instants = _instants(column)
    rows = np.flatnonzero(np.isfinite(instants))
    if len(rows) < max(0.9 * len(instants), _LEAST_PAIRS) or not pd.Index(instants[rows[:_FIRST_ROWS]]).is_unique:
        return None
    rows = rows[np.argsort(instants[rows], kind="stable")]
    steps = np.diff(instants[rows])
    if not steps.all():
        return None
    moves = np.diff(rows)
    is_row_order = bool((moves > 0).all())
    is_usual = np.abs(steps / np.median(steps) - 1) < 0.12  # months differ by up to three days
    is_even = is_usual.mean() >= 0.7
    if not (is_even or is_row_order or (moves < 0).all()):
        return None
    follows = is_usual if is_even else np.ones(len(steps), dtype=bool)
    pairs = Pairs(rows[1:][follows], rows[:-1][follows], int(follows.sum()))
    is_certain = bool(is_even) or isinstance(column, Dates)
    return Order(pairs, name, is_certain=is_certain, is_row_order=is_row_order)


def _series_by_index(frame: ModelFrame) -> Order | None:
    index = frame.table.index
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        instants = np.where(index.isna(), np.nan, np.asarray(index.array.view("i8")))
    elif index.dtype.kind in "iuf" and index.min() >= 1600 and index.max() <= 2100:  # years
        instants = index.to_numpy(dtype=float, na_value=np.nan)
    else:
        return None
    return _series(None, instants[frame.kept_rows])


def _panel(time: str, column: Column, columns: Columns, others: list[str]) -> Order | None:
    """The unit is the coarsest column within whose groups no time repeats."""
    instants = _instants(column)
    if not np.isfinite(instants).all():
        return None
    periods, distinct = pd.factorize(instants, sort=True)
    if not 2 <= len(distinct) <= len(periods) / 1.5:
        return None
    first_periods = periods[:_FIRST_ROWS]
    counts = {}
    for name in columns.labelling():
        if name in others and (first := columns.first(name, _FIRST_ROWS)) is not None:
            units, count = group_codes(first)
            if pd.Index(units * len(distinct) + first_periods).is_unique:
                counts[name] = count
    for unit in sorted(counts, key=lambda name: (not is_named_as_id(name), counts[name]))[:_MOST_COLUMNS_READ_WHOLE]:
        labels = columns.read(unit)
        if labels is None or missing(labels).any():
            continue
        cells = group_codes(labels)[0] * (len(distinct) + 1) + periods  # the spare cell parts the units
        rows = np.argsort(cells, kind="stable")
        steps = np.diff(cells[rows])
        follows = steps == 1
        if not steps.all() or follows.sum() < 0.4 * len(rows):
            continue
        if _is_named(unit, _CALENDAR_WORDS) and _is_named(time, _CALENDAR_WORDS):
            return _series_by_calendar({unit: _instants(labels), time: instants})
        return Order(Pairs(rows[1:][follows], rows[:-1][follows], int(follows.sum())), time, unit, is_row_order=False)
    return None


def _place_in_calendar(name: str) -> int:
    return next(place for place, word in enumerate(_CALENDAR_WORDS) if _is_named(name, [word]))


def _series_by_calendar(parts: dict[str, Array]) -> Order:
    """A year and a month, or a month and a day, are one time."""
    coarse, fine = sorted(parts, key=_place_in_calendar)
    rows = np.lexsort((parts[fine], parts[coarse]))
    return Order(Pairs(rows[1:], rows[:-1], len(rows) - 1), is_row_order=bool((np.diff(rows) > 0).all()))


def _order_of_rows(request: Request, columns: Columns, residuals: Array) -> Order | None:
    """The rows as they stand, unless their sorting explains why neighbours are alike."""
    frame = columns.frame
    size = min(frame.size, _FIRST_ROWS)
    order = Order(_neighbours(frame.size), is_certain=False)
    if _has_lagged_response(request, frame, order.pairs):
        return order
    response = frame.values[RESPONSE][frame.kept_rows]
    if not isinstance(response, Matrix) and _is_sorted(np.diff(_instants(response)), share=0.8):
        return None
    if _is_alphabetical(columns):
        return None
    first_residuals = residuals[:size] / (np.abs(residuals[:size]).max() or 1.0)
    sorting = _sorting(request, columns, first_residuals)
    if not isinstance(response, Matrix):
        steps_within_runs = np.diff(_instants(response[:size]))[sorting.is_within_run]
        if _is_sorted(steps_within_runs, share=0.9):
            return None
    if sorting.is_found and not _stays_correlated(sorting.left, first_residuals):
        return None
    return order


class _Sorting(NamedTuple):
    is_found: bool  # whether the rows are sorted by some column
    left: Array  # the residuals, less their trends and group means in such columns
    is_within_run: Array  # for each step from a row to the next, whether it stays in the same groups


def _sorting(request: Request, columns: Columns, residuals: Array) -> _Sorting:
    """How the first rows, whose residuals these are, are sorted."""
    predictors = {name for node in request.column_variables.values() for name in node.names()}
    size = len(residuals)
    left, is_sorted = residuals, False
    is_within_run = np.ones(size - 1, dtype=bool)
    for name in columns.names:
        column = columns.first(name, size)
        if column is None:
            continue
        values = _instants(column)
        has_runs = np.count_nonzero(values[1:] != values[:-1]) < size / 1.5
        if has_runs:
            codes, _ = group_codes(column)
            if lies_in_runs(codes):
                is_sorted = True
                left = _less_clear_group_means(left, codes + 1)
                is_within_run &= np.diff(codes) == 0
        elif not isinstance(column, Factor) and np.isfinite(values).all() and _is_sorted(np.diff(values), share=0.95):
            is_row_number = (values == np.round(values)).all() and np.median(np.abs(np.diff(values))) == 1
            if name in predictors or not is_row_number:
                is_sorted = True
                left = less_trend(left, values, _TREND_DEGREE)
    return _Sorting(is_sorted, left, is_within_run)


def _is_alphabetical(columns: Columns) -> bool:
    """Whether the rows are listed by name. Only initials count, since codes such as S001 may follow time."""
    frame = columns.frame
    positions = np.arange(_FIRST_ROWS) if frame.kept is None else frame.kept[:_FIRST_ROWS]
    listings = []
    if frame.table.index.dtype.kind == "O":
        listings.append(frame.table.index[positions[: frame.size]].tolist())
    for name in columns.names:
        column = columns.first(name, _FIRST_ROWS)
        if isinstance(column, Factor):
            listings.append([column.levels[code] for code in column.codes if code >= 0])
    return any(map(_initials_ascend, listings))


def _initials_ascend(labels: list[object]) -> bool:
    initials = np.array([label[0].lower() for label in labels if isinstance(label, str) and label[:1].isalpha()], str)
    rises = np.count_nonzero(initials[1:] > initials[:-1])
    falls = np.count_nonzero(initials[1:] < initials[:-1])
    is_naming = len(set(labels)) > len(labels) / 2
    return bool(is_naming and rises >= _LEAST_INITIALS and falls <= rises / 5)


def _less_clear_group_means(values: Array, codes: Array) -> Array:
    """Means that may be chance are left in, since removing them would hide part of a true serial correlation."""
    within = less_group_means(values, codes)
    groups = group_count(codes)
    between_square = float(np.sum((values - values.mean() - within) ** 2)) / (groups - 1)
    within_square = max(float(within @ within), 1e-100) / (len(values) - groups)
    p_value = f_tail(between_square / within_square, groups - 1, len(values) - groups)
    return within if p_value < _CLEAR_P_VALUE else values


def _is_sorted(changes: Array, *, share: float) -> bool:
    """Whether this share of the changes go one way, as they also do if the rows are sorted within groups."""
    rises = np.count_nonzero(changes > 0)
    falls = np.count_nonzero(changes < 0)
    return bool(max(rises, falls) >= share * (rises + falls))


def _stays_correlated(left: Array, original: Array) -> bool:
    """Whether much of the residuals is left, with a correlation between neighbours that is beyond doubt."""
    squares = float(left @ left)
    if len(left) < _LEAST_ROWS_TO_ALLOW_FOR_SORTING or squares <= 0.3 * float(original @ original):
        return False
    return float(left[1:] @ left[:-1]) / squares > max(0.2, 3 / math.sqrt(len(left)))
