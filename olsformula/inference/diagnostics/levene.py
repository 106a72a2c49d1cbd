"""Levene's test: a one-way analysis of variance of how far each response lies from the centre of its cell."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.design.frame import ModelFrame
from olsformula.design.request import RESPONSE, WEIGHTS
from olsformula.distributions import f_tail
from olsformula.errors import ModelError
from olsformula.inference.results import Column, Role, Tabulated
from olsformula.language.values import labelled, numbers
from olsformula.models.model import Model

_ByCell = Callable[[ModelFrame], "pd.Series[float]"]  # a value for each row, labelled with the number of its cell


def levene_table(model: Model, center: str) -> Tabulated:
    """`center` is "median" or "mean". The cells are those of all the model's factors, crossed."""
    responses = partial(_responses, _level_counts(model), list(model.data.request.offsets))
    if center == "median":
        frame = model.data.whole("levene_test about the median, unlike center='mean',")
        centres = responses(frame).groupby(level=0).median()
    else:
        centres, _ = _cell_means(model, responses)
    distances = partial(_distances, responses, centres)
    mean_distances, counts = _cell_means(model, distances)
    if counts.max() < 3:  # two rows are always equally far from their centre
        raise ModelError("Levene's test needs cells with three rows or more. Use ncv_test()")
    variances, _ = _cell_means(model, partial(_squared_distances, distances, mean_distances))

    overall = np.average(mean_distances, weights=counts)
    between_df, within_df = len(counts) - 1, counts.sum() - len(counts)
    between = np.sum(counts * (mean_distances - overall) ** 2)
    within = np.sum(counts * variances)
    with np.errstate(all="ignore"):
        f_value = (between / between_df) / (within / within_df)
    columns = {
        "Df": Column(Role.DF, [between_df, within_df]),
        "F value": Column(Role.STATISTIC, [f_value, np.nan]),
        "Pr(>F)": Column(Role.P_VALUE, [f_tail(f_value, between_df, within_df), np.nan]),
    }
    return Tabulated(rows=["group", ""], columns=columns, residual_row="")


def _level_counts(model: Model) -> dict[str, int]:
    counts = {key: len(variable.levels) for key, variable in model.design.variables.items()}
    if numeric := [key for key, count in counts.items() if count == 0]:
        raise ModelError(
            f"Levene's test compares groups, but {numeric[0]} is numeric. Write factor() around it, or use ncv_test()"
        )
    if not counts:
        raise ModelError("Levene's test compares groups, but the model has no factor")
    if WEIGHTS in model.data.sample.values:
        raise ModelError("Levene's test takes no account of weights. Fit without them, or use ncv_test()")
    if math.prod(counts.values()) > np.iinfo(np.intp).max:
        raise ModelError("the factors have too many cells for Levene's test. Use ncv_test()")
    return counts


def _responses(level_counts: dict[str, int], offsets: list[str], frame: ModelFrame) -> pd.Series[float]:
    codes = [labelled(frame.value(key)).codes for key in level_counts]
    values: Array = numbers(frame.value(RESPONSE))
    for key in offsets:
        values = values - numbers(frame.value(key))
    return pd.Series(values, index=np.ravel_multi_index(codes, list(level_counts.values())), dtype=float)


def _distances(values_of: _ByCell, centres: pd.Series[float], frame: ModelFrame) -> pd.Series[float]:
    values = values_of(frame)
    return (values - centres.reindex(values.index)).abs()


def _squared_distances(values_of: _ByCell, centres: pd.Series[float], frame: ModelFrame) -> pd.Series[float]:
    return _distances(values_of, centres, frame) ** 2


def _cell_means(model: Model, values_of: _ByCell) -> tuple[pd.Series[float], pd.Series[float]]:
    """The mean, and the number of rows, of each cell that has any."""
    totals = model.data.fold(partial(_cell_totals, values_of), partial(pd.DataFrame.add, fill_value=0))
    return totals["sum"] / totals["count"], totals["count"]


def _cell_totals(values_of: _ByCell, frame: ModelFrame) -> pd.DataFrame:
    return values_of(frame).groupby(level=0).agg(["sum", "count"])
