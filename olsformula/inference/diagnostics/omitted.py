"""The search of the user's frame for a grouping that the model omits and the residuals follow.

Each candidate gets a one-way analysis of variance of the residuals. With G groups, B and W the sums of squares
between and within them, and d the model's residual degrees of freedom,

    F = (B / (G - 1)) / (W / (d - G + 1)).

B is at most what the grouping would explain as a term, so the test errs on the safe side. The intraclass correlation
is (F - 1) / (F - 1 + m), for groups of typical size m. The best p-value gets Bonferroni's correction.

Whole numbers may be ids or measurements. The effects of a measurement lie on a smooth curve and those of ids do not,
so such a column is credited only with what is left after a curve in its values.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from olsformula.arrays import Array
from olsformula.design.frame import ModelFrame
from olsformula.design.request import RESPONSE
from olsformula.distributions import f_tail
from olsformula.inference.diagnostics.one_way import between_squares, less_group_means
from olsformula.inference.diagnostics.other_columns import (
    Column,
    Columns,
    group_codes,
    is_named_as_id,
    less_trend,
    lies_in_runs,
    may_label,
)
from olsformula.inference.diagnostics.residuals import z_scores
from olsformula.language.tree import name_text
from olsformula.language.values import Factor, Matrix, numbers
from olsformula.models.model import Model

_MOST_LEVELS_OF_TERM = 8
_SEARCHED_CELLS = 600_000  # rows times candidates
_LEAST_SEARCHED_ROWS, _MOST_SEARCHED_ROWS = 3_000, 30_000
_ROWS_IN_RUN = 20
_TREND_DEGREE = 3
_LEAST_LEVELS_BESIDE_TREND = 7


@dataclass(frozen=True)
class OmittedGrouping:
    name: str
    levels: int  # how many
    codes: Array  # from 0, for each row. Rows that lack a value share the code `levels`
    share: float  # of the residual sum of squares
    intraclass_correlation: float
    p_value: float  # allowing for the number of columns tried
    missing: int  # the number of rows that lack a value
    is_number: bool
    is_predictor: bool  # whether the model already has it, as a number

    @property
    def is_term(self) -> bool:
        """Whether it is best offered as a term, rather than as a cluster or a random effect."""
        return self.levels <= _MOST_LEVELS_OF_TERM

    @property
    def term(self) -> str:
        """As a formula would have it."""
        text = name_text(self.name)
        return f"factor({text})" if self.is_number else text


class _Analysis(NamedTuple):
    share: float
    intraclass_correlation: float
    p_value: float
    strength: float  # about -2 log p, which still ranks where p underflows


def find_grouping(model: Model, frame: ModelFrame, residuals: Array) -> OmittedGrouping | None:
    """The grouping that the residuals, one for each kept row of `frame`, follow best. It may not be significant."""
    if model.df_residual < 4 or not np.isfinite(residuals).all() or not np.ptp(residuals):
        return None
    columns = Columns(frame)
    accounted_for = _accounted_for(model, frame)
    names = [name for name in columns.labelling() if name not in accounted_for]
    search = _Search(model, residuals)
    rows = _searched_rows(frame.size, len(names))
    analyses = {name: found for name in names if (found := search.analysis(name, columns.read(name, rows), rows))}
    for name in sorted(analyses, key=lambda name: -analyses[name].strength):
        column = columns.read(name)
        analysis = analyses[name] if len(rows) == frame.size else search.analysis(name, column, np.arange(frame.size))
        if column is None or analysis is None:
            continue
        codes, levels = group_codes(column)
        if _follows_from_response(codes[rows], frame, rows):
            continue
        return OmittedGrouping(
            name=name,
            levels=levels,
            codes=np.where(codes < 0, levels, codes),
            share=analysis.share,
            intraclass_correlation=analysis.intraclass_correlation,
            p_value=min(1.0, len(analyses) * analysis.p_value),
            missing=int(np.count_nonzero(codes < 0)),
            is_number=not isinstance(column, Factor),
            is_predictor=name in search.predictors,
        )
    return None


class _Search:
    def __init__(self, model: Model, residuals: Array) -> None:
        self.predictors = {name for node in model.data.request.column_variables.values() for name in node.names()}
        self.residuals = _without_extremes(residuals)
        self.df_per_row = min(1.0, model.df_residual / model.nobs)

    def analysis(self, name: str, column: Column | None, rows: Array) -> _Analysis | None:
        """None if the column is no grouping of these rows."""
        if column is None or not may_label(column):
            return None
        codes, levels = group_codes(column)
        is_present = codes >= 0
        codes, values = codes[is_present], self.residuals[rows][is_present]
        if levels < 2 or len(codes) < len(rows) / 2 or len(codes) - levels < min(len(codes) / 4, 100):
            return None
        values = values - values.mean()
        total = float(values @ values)
        df_within = self.df_per_row * len(codes) - (levels - 1)
        df_between = levels - 1
        sizes = np.bincount(codes)
        if not isinstance(column, Factor) and not self._is_surely_id(name, sizes):
            if levels < _LEAST_LEVELS_BESIDE_TREND or not self._may_be_id(name, codes):
                return None
            values = less_trend(values, numbers(column)[is_present], _TREND_DEGREE)
            df_between -= _TREND_DEGREE
        if df_within < 2 or not total:
            return None
        between = between_squares(values, codes)
        within = max(float(values @ values) - between, 1e-12 * total)
        statistic = (between / df_between) / (within / df_within)
        typical_size = (len(codes) - float(sizes @ sizes) / len(codes)) / (levels - 1)
        excess = max(statistic - 1, 0.0)
        deviance = max((df_within + df_between / 2) * math.log1p(between / within) / df_between, 1.0)
        return _Analysis(
            share=between / total,
            intraclass_correlation=excess / (excess + typical_size),
            p_value=float(f_tail(statistic, df_between, df_within)),
            strength=df_between * (deviance - 1 - math.log(deviance)),
        )

    def _is_surely_id(self, name: str, sizes: Array) -> bool:
        """Whether whole numbers are labels: by their name, as a flag, or as a few groups of like size."""
        if is_named_as_id(name):
            return True
        if name in self.predictors:
            return False
        is_balanced = bool(sizes.min() >= 0.6 * sizes.max())
        return len(sizes) == 2 or (len(sizes) < _LEAST_LEVELS_BESIDE_TREND and is_balanced)

    def _may_be_id(self, name: str, codes: Array) -> bool:
        """Measurements crowd about a typical value. Ids have groups of like size, or rows that lie together."""
        sizes = np.bincount(codes)
        if np.median(sizes) < 2:  # most values occur once, as those of a count do
            return False
        variance_beyond_chance = float(sizes.var() - sizes.mean())
        is_balanced = variance_beyond_chance <= 0.2 * float(sizes.mean()) ** 2
        if name in self.predictors:
            return is_balanced and lies_in_runs(codes) and bool(sizes.min() > 1)
        return is_balanced or lies_in_runs(codes)


def _accounted_for(model: Model, frame: ModelFrame) -> set[str]:
    """The columns behind the response, the weights, the offsets and the model's own factors and groups."""
    request = model.data.request
    nodes = [request.formula.response, *request.offsets.values(), *filter(None, [request.weights])]
    nodes += [*request.grouping_variables.values(), *request.random_groups.values()]
    nodes += [node for key, node in request.column_variables.items() if isinstance(frame.values.get(key), Factor)]
    return {name for node in nodes for name in node.names()}


def _without_extremes(residuals: Array) -> Array:
    """On a scale of about 1, and clipped, so that one wild row does not pass for a group."""
    centred = residuals - np.median(residuals[:: 1 + len(residuals) // _MOST_SEARCHED_ROWS])
    sizes = np.abs(centred)
    return np.asarray(np.clip(centred / sizes.mean(), -4, 4))


def _searched_rows(size: int, candidates: int) -> Array:
    """Runs of neighbours from all over large data, since the rows of a small group often lie together."""
    wanted = int(np.clip(_SEARCHED_CELLS // max(candidates, 1), _LEAST_SEARCHED_ROWS, _MOST_SEARCHED_ROWS))
    if size <= 1.5 * wanted:
        return np.arange(size)
    runs = np.random.default_rng(0).choice(size // _ROWS_IN_RUN, wanted // _ROWS_IN_RUN, replace=False)
    return (np.sort(runs)[:, np.newaxis] * _ROWS_IN_RUN + np.arange(_ROWS_IN_RUN)).ravel()


def _follows_from_response(codes: Array, frame: ModelFrame, rows: Array) -> bool:
    """Whether the groups are bands of the response, as pass and fail are of a mark, or one marks a single value."""
    value = frame.value(RESPONSE)[rows]
    if isinstance(value, Matrix):
        return False
    response = value.codes.astype(float) if isinstance(value, Factor) else numbers(value)
    response = z_scores(response[codes >= 0])
    codes = np.unique(codes[codes >= 0], return_inverse=True)[1]
    sizes = np.bincount(codes)
    lows, highs = np.full(len(sizes), np.inf), np.full(len(sizes), -np.inf)
    np.minimum.at(lows, codes, response)
    np.maximum.at(highs, codes, response)
    is_constant = lows == highs
    if is_constant.all():
        return True
    for group in np.flatnonzero(is_constant & (sizes >= max(5, len(codes) / 20))):
        if np.count_nonzero(response == lows[group]) == sizes[group]:
            return True
    order = np.lexsort((highs, lows))
    gaps = lows[order][1:] - highs[order][:-1]
    # A large true effect parts the groups too, but leaves room between them.
    spacing = max(float(less_group_means(response, codes).std()), _grid_step(response))
    return bool((gaps >= 0).all() and np.median(gaps) <= 1.001 * spacing)


def _grid_step(values: Array) -> float:
    return float(np.diff(np.unique(values)).min())
