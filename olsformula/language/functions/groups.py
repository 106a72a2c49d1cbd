"""Functions that use a summary of each group, such as its mean. New rows get the summaries of the fit."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from olsformula.arrays import Array, Merge, add_each
from olsformula.errors import DataError, listed
from olsformula.language.arguments import one_flag, one_word
from olsformula.language.functions.factors import interaction, unchanged_factor
from olsformula.language.functions.vectors import common_length
from olsformula.language.sample import Sample
from olsformula.language.table import function
from olsformula.language.values import Factor, Value, numbers

_NEEDING_ALL_ROWS = {"median": "median", "sd": "std", "var": "var"}  # with pandas' names
_SUMMARIES = ("mean", "sum", "length", "min", "max", *_NEEDING_ALL_ROWS)


@function("ave")
def group_summary(sample: Sample, x: Value, *groups: Value, fun: Value | str = "mean") -> Value:
    length = common_length([x, *groups])
    everything = Factor(np.zeros(length, dtype=np.intp), ("all",), "factor")
    grouping = interaction(sample, everything, *groups, sep="\0")
    values = np.broadcast_to(numbers(x), length)
    summaries = _by_level(sample, grouping, values, one_word(fun, "FUN"), skip_missing=False)
    return np.where(grouping.codes < 0, values, grouping.per_row(summaries, np.nan))


@function("reorder")
def reorder(
    sample: Sample,
    x: Value,
    by: Value,
    fun: Value | str = "mean",
    *,
    na_rm: Value | bool = False,
    order: Value | bool = False,
    decreasing: Value | bool = False,
) -> Factor:
    """Levels in the order of their summaries of `by`, and those without one last."""
    if "X" in sample.node.tags:
        raise DataError("give X without its name, as in reorder(g, y)")
    if len(x) != len(by):
        raise DataError(f"the lengths {len(x):,} and {len(by):,} differ")
    factor = unchanged_factor(sample, x)
    scores = _by_level(sample, factor, numbers(by), one_word(fun, "FUN"), skip_missing=one_flag(na_rm, "na.rm"))
    ranked = (-scores if one_flag(decreasing, "decreasing") else scores).argsort(kind="stable")
    is_ordered = one_flag(order, "order") or factor.kind == "ordered"
    factor = replace(factor, kind="ordered" if is_ordered else "factor", contrast=None)
    return factor.recoded(tuple(factor.levels[code] for code in ranked))


def _by_level(sample: Sample, grouping: Factor, values: Array, summary: str, *, skip_missing: bool) -> Array:
    """The summary of each level's values, or NaN where there is none."""
    if summary not in _SUMMARIES:
        raise DataError(f"FUN must be one of {listed(_SUMMARIES, 8)}, not {summary!r}")
    used = grouping.codes >= 0
    if skip_missing:
        used &= ~np.isnan(values)
    codes = grouping.codes[used].astype(np.intp)
    values = values[used]
    count = len(grouping.levels)
    sizes, totals, gaps = sample.learn(partial(_sizes_totals_and_gaps, codes, values, count), add_each)
    if summary == "length":
        return np.where(sizes > 0, sizes, np.nan)
    if summary == "mean":
        found = totals / np.maximum(sizes, 1)
    elif summary == "sum":
        found = totals
    elif summary in _NEEDING_ALL_ROWS:
        found = sample.learn_at_once(partial(_with_pandas, _NEEDING_ALL_ROWS[summary], codes, values, count))
    else:
        merge: Merge[Array] = np.fmin if summary == "min" else np.fmax
        found = sample.learn(partial(_with_pandas, summary, codes, values, count), merge)
    is_known = (sizes > 0) & (gaps == 0)
    return np.where(is_known, found, np.nan)


def _with_pandas(method: str, codes: Array, values: Array, count: int) -> Array:
    return np.asarray(pd.Series(values).groupby(codes).agg(method).reindex(range(count)), dtype=float)


def _sizes_totals_and_gaps(codes: Array, values: Array, count: int) -> tuple[Array, ...]:
    """For each of `count` levels: its number of rows, the sum of its values, and how many of them are missing."""
    sizes = np.bincount(codes, minlength=count)
    totals = np.bincount(codes, weights=values, minlength=count)
    gaps = np.bincount(codes, weights=np.isnan(values), minlength=count)
    return sizes, totals, gaps
