"""Functions of the whole sample: means, spreads, quantiles and `scale`."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence

import numpy as np

from olsformula.arrays import Array, add_each
from olsformula.errors import DataError
from olsformula.language.arguments import one_flag, one_number
from olsformula.language.functions.moments import MISSING_RESULT, Moments, moments, pooled_moments, refuse_if_missing
from olsformula.language.functions.time_values import like_times, on_common_clock
from olsformula.language.functions.vectors import as_columns, cells, flattened
from olsformula.language.long_integers import FIRST_ROUNDED, exact_candidates
from olsformula.language.sample import Sample
from olsformula.language.table import function
from olsformula.language.values import Matrix, Value, integers, is_logical, logical, numbers

_MAD_OF_THE_NORMAL = 1.4826


@function("mean", summary=True)
def mean(sample: Sample, x: Value, trim: Value | float = 0, na_rm: Value | bool = False) -> Value:
    if not isinstance(trim, int | float) and is_logical(trim):
        raise DataError("trim must be a number. To leave out missing values, write na.rm = TRUE")
    fraction = one_number(trim, "trim")
    if fraction < 0:
        raise DataError("trim must not be negative")
    if fraction >= 0.5:
        return median(sample, x, na_rm)
    values = cells(x)
    learned = moments(sample, values, na_rm)
    dropped = math.floor(learned.present * fraction)
    average = _trimmed_mean(sample, values, learned.present, dropped) if dropped else learned.mean
    return like_times(np.array([average]), x)


def _trimmed_mean(sample: Sample, values: Array, present: int, dropped: int) -> float:
    """Pull the `dropped` values at each end in to the last that stays, and take them off the total."""
    share = dropped / (present - 1)
    least, most = sample.quantiles(values, np.array([share, 1 - share]))
    winsorised = moments(sample, np.clip(values, least, most))
    return float((winsorised.total - dropped * (least + most)) / (present - 2 * dropped))


@function("sum", summary=True)
def total(sample: Sample, *values: Value | None, na_rm: Value | bool = False) -> Value:
    return np.array([refuse_if_missing(pooled_moments(sample, values, cells), na_rm).total])


@function("var", summary=True)
def variance(sample: Sample, x: Value, y: Value | None = None, na_rm: Value | bool = False) -> Array:
    if y is None:
        return np.array([moments(sample, numbers(x), na_rm).variance])
    first, second = _paired(x, y)
    incomplete = np.isnan(first) | np.isnan(second)
    first_mean = moments(sample, np.where(incomplete, np.nan, first), na_rm).mean
    second_mean = moments(sample, np.where(incomplete, np.nan, second)).mean
    products = moments(sample, (first - first_mean) * (second - second_mean))
    return np.array([products.total / (products.present - 1) if products.present > 1 else np.nan])


def _paired(x: Value, y: Value) -> tuple[Array, Array]:
    if len(x) != len(y):
        raise DataError("the first two arguments differ in length. To leave out missing values, write na.rm = TRUE")
    return numbers(x), numbers(y)


@function("sd", summary=True)
def standard_deviation(sample: Sample, x: Value, na_rm: Value | bool = False) -> Value:
    return np.sqrt(variance(sample, x, na_rm=na_rm))


@function("range", summary=True)
def value_range(
    sample: Sample, *values: Value | None, na_rm: Value | bool = False, finite: Value | bool = False
) -> Array:
    comparable = on_common_clock(values)
    if one_flag(finite, "finite"):
        learned = pooled_moments(sample, comparable, _finite_cells)
    else:
        learned = refuse_if_missing(pooled_moments(sample, comparable, cells), na_rm)
    ends = np.array([learned.least, learned.most])
    if FIRST_ROUNDED <= np.abs(ends).max() <= 2**64 and (ends == np.trunc(ends)).all():
        return _exact_range(sample, [value for value in comparable if value is not None], learned)
    return like_times(ends, *comparable)


def _exact_range(sample: Sample, values: Sequence[Value], rounded: Moments) -> Array:
    """The range with all its digits, sought among the few thousand whole numbers that round to each end."""
    vectors = [flattened(value) for value in values]
    candidates: set[int] = sample.learn(
        lambda: exact_candidates(vectors, rounded.least) | exact_candidates(vectors, rounded.most), operator.or_
    )
    return integers(np.array([min(candidates), max(candidates)], dtype=object), np.zeros(2, dtype=bool))


def _finite_cells(value: Value) -> Array:
    return np.extract(np.isfinite(cells(value)), cells(value))


@function("min", summary=True)
def minimum(sample: Sample, *values: Value | None, na_rm: Value | bool = False) -> Value:
    return value_range(sample, *values, na_rm=na_rm)[:1]


@function("max", summary=True)
def maximum(sample: Sample, *values: Value | None, na_rm: Value | bool = False) -> Value:
    return value_range(sample, *values, na_rm=na_rm)[1:]


@function("any", summary=True)
def any_true(sample: Sample, *values: Value | None, na_rm: Value | bool = False) -> Value:
    """One true value settles it, whatever is missing."""
    learned = pooled_moments(sample, values, _magnitudes)
    holds = learned.most > 0
    refuse_if_missing(learned, na_rm=one_flag(na_rm, "na.rm") or holds)
    return logical(np.array([holds]))


@function("all", summary=True)
def all_true(sample: Sample, *values: Value | None, na_rm: Value | bool = False) -> Value:
    """One false value settles it, whatever is missing."""
    learned = pooled_moments(sample, values, _magnitudes)
    holds = learned.least > 0
    refuse_if_missing(learned, na_rm=one_flag(na_rm, "na.rm") or not holds)
    return logical(np.array([holds]))


def _magnitudes(value: Value) -> Array:
    return np.abs(cells(value))


def count(sample: Sample, in_these_rows: int) -> Array:
    """A count in the rows at hand, added up over the whole sample."""
    return np.array([float(sample.learn(lambda: in_these_rows, operator.add))])


@function("length", summary=True)
def length(sample: Sample, x: Value) -> Value:
    return count(sample, x.columns.size if isinstance(x, Matrix) else len(x))


@function("weighted.mean", summary=True)
def weighted_mean(sample: Sample, x: Value, w: Value | None = None, *, na_rm: Value | bool = False) -> Value:
    if w is None:
        return mean(sample, x, na_rm=na_rm)
    values, weights = _paired(x, w)
    is_counted = weights != 0
    if one_flag(na_rm, "na.rm"):
        is_counted &= ~np.isnan(values)
    values, weights = values[is_counted], weights[is_counted]
    if np.isnan(weights).any():
        raise DataError("the result is missing, because some weights are. Set them to 0")
    if np.isnan(values).any():
        raise DataError(MISSING_RESULT)
    weighted, weight = sample.learn(lambda: (values @ weights, weights.sum()), add_each)
    return np.array([weighted / weight])


@function("quantile", summary=True)
def quantile(
    sample: Sample,
    x: Value,
    probs: Value | None = None,
    na_rm: Value | bool = False,
    names: Value | bool = True,
    type: Value | int = 7,
) -> Array:
    one_flag(names, "names")  # a vector's names never reach a model
    if one_number(type, "type") != 7:
        raise DataError("only quantiles of type 7, R's default, are available")
    probabilities = np.linspace(0, 1, 5) if probs is None else numbers(probs)
    if not ((probabilities >= 0) & (probabilities <= 1)).all():
        raise DataError("probs must lie between 0 and 1")
    moments(sample, cells(x), na_rm)  # which refuses missing values
    return like_times(sample.quantiles(cells(x), probabilities), x)


@function("median", summary=True)
def median(sample: Sample, x: Value, na_rm: Value | bool = False) -> Array:
    return quantile(sample, x, np.array([0.5]), na_rm)


@function("IQR", summary=True)
def interquartile_range(sample: Sample, x: Value, na_rm: Value | bool = False, type: Value | int = 7) -> Value:
    return np.diff(quantile(sample, cells(x), np.array([0.25, 0.75]), na_rm, type=type))


@function("mad", summary=True)
def median_absolute_deviation(
    sample: Sample,
    x: Value,
    center: Value | None = None,
    constant: Value | float = _MAD_OF_THE_NORMAL,
    na_rm: Value | bool = False,
) -> Value:
    middle = median(sample, cells(x), na_rm) if center is None else one_number(center, "center")
    return one_number(constant, "constant") * median(sample, np.abs(cells(x) - middle), na_rm)


@function("scale")
def scale(sample: Sample, x: Value, center: Value | bool = True, scale: Value | bool = True) -> Value:
    """(x - centre) / spread for each column. The default spread is the root mean square about the centre, on n - 1."""
    matrix = as_columns(x)
    learned = [moments(sample, column) for column in matrix.columns]
    centres = _for_each_column(center, "center", if_true=[each.mean for each in learned], if_false=0.0)
    root_mean_squares = [_root_mean_square(each, about=centre) for each, centre in zip(learned, centres)]
    spreads = _for_each_column(scale, "scale", if_true=root_mean_squares, if_false=1.0)
    if (spreads == 0).any():
        raise DataError("a constant cannot be scaled. Leave it out")
    return Matrix((matrix.columns - centres[:, np.newaxis]) / spreads[:, np.newaxis], matrix.names)


def _root_mean_square(learned: Moments, *, about: float) -> float:
    squares = learned.squares + learned.present * (learned.mean - about) ** 2
    return math.sqrt(squares / max(1, learned.present - 1))


def _for_each_column(given: Value | bool, argument: str, *, if_true: list[float], if_false: float) -> Array:
    """An argument of `scale`, which is TRUE, FALSE or one number for each column."""
    if isinstance(given, bool) or is_logical(given):
        return np.array(if_true) if one_flag(given, argument) else np.full(len(if_true), if_false)
    if len(given) != len(if_true):
        raise DataError(f"{argument} needs one number for each column")
    return numbers(given)
