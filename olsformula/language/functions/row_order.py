"""Functions whose value in one row depends on the other rows, or on their order."""

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.errors import DataError
from olsformula.language.arguments import one_flag, one_integer, one_of, one_word
from olsformula.language.functions.factors import as_factor
from olsformula.language.functions.lags import change, lagged, take_or_fill
from olsformula.language.functions.vectors import flattened, require_rows_in_order
from olsformula.language.sample import Sample
from olsformula.language.table import function
from olsformula.language.values import Value, has_words, is_logical, missing, numbers

_ACCUMULATED: dict[str, np.ufunc] = {
    "cumsum": np.add,
    "cumprod": np.multiply,
    "cummax": np.maximum,
    "cummin": np.minimum,
}
_TIES_METHODS = ("average", "first", "last", "max", "min")


@function("rev")
def reverse(sample: Sample, x: Value) -> Value:
    require_rows_in_order(sample)
    return flattened(x)[::-1]


@function("which")
def which(sample: Sample, x: Value) -> Value:
    require_rows_in_order(sample)
    if not is_logical(x):
        raise DataError("a condition is needed, such as x > 0")
    return np.flatnonzero(numbers(x) > 0) + 1.0


@function("diff")
def difference(sample: Sample, x: Value, lag: Value | int = 1, differences: Value | int = 1) -> Value:
    """In a panel it has a value for each row, which is missing where the unit has no earlier one."""
    values = numbers(x)
    order = one_integer(differences, "differences", 1, 100)
    if _goes_by_panel(sample):
        for _ in range(order):
            values = change(sample, values, lag)
        return values
    require_rows_in_order(sample)
    gap = one_integer(lag, "lag", 1, max(1, len(values) - 1))
    for _ in range(order):
        values = values[gap:] - values[:-gap]
    return values


@function("lag")
def lag(sample: Sample, x: Value, n: Value | int = 1, default: Value | None = None) -> Value:
    """The value `n` rows earlier, or `n` periods in a panel. It is dplyr's: R's own leaves a vector as it is."""
    if _goes_by_panel(sample):
        return lagged(sample, x, n, default)
    require_rows_in_order(sample)
    earlier = np.arange(len(x)) - one_integer(n, "n", 0, len(x))
    return take_or_fill(x, np.maximum(earlier, -1), default)


def _goes_by_panel(sample: Sample) -> bool:
    return sample.is_panel and any(map(sample.varies_by_row, sample.node.parts))


@function(*_ACCUMULATED)
def cumulative(sample: Sample, x: Value) -> Value:
    require_rows_in_order(sample)
    return _ACCUMULATED[sample.function_name].accumulate(numbers(x))


@function("rank")
def rank(sample: Sample, x: Value, na_last: Value | bool = True, ties_method: Value | str = "average") -> Value:
    """Ranks among the fitted rows. Missing values are ranked last or first in the order of their rows, or kept."""
    absent = missing(x)
    values = as_factor(sample, x).codes if has_words(x) else numbers(x)
    fitted, fitted_absent = sample.learn_at_once(lambda: (np.sort(values[~absent]), int(absent.sum())))
    ranks = _ranks_among(sample, fitted, values, one_of(ties_method, "ties.method", _TIES_METHODS))
    place = _place_of_missing(na_last)
    if place == "keep" or not fitted_absent:
        return np.where(absent, np.nan, ranks)
    if absent.any():
        sample.needs_other_rows("To leave missing values unranked, write na.last = 'keep'")
    if place == "first":
        return np.where(absent, absent.cumsum(), fitted_absent + ranks)
    return np.where(absent, len(fitted) + absent.cumsum(), ranks)


def _place_of_missing(na_last: Value | bool) -> str:
    if isinstance(na_last, bool) or is_logical(na_last):
        return "last" if one_flag(na_last, "na.last") else "first"
    if one_word(na_last, "na.last") != "keep":
        raise DataError("na.last must be TRUE, FALSE or 'keep'")
    return "keep"


def _ranks_among(sample: Sample, fitted: Array, values: Array, ties_method: str) -> Array:
    lowest = fitted.searchsorted(values, "left") + 1.0
    highest = fitted.searchsorted(values, "right").astype(float)
    if ties_method == "average":
        return np.asarray((lowest + highest) / 2)
    if ties_method in ("min", "max"):
        return np.asarray(lowest if ties_method == "min" else highest)
    sample.needs_other_rows()
    earlier_ties = pd.Series(values).groupby(values, dropna=False).cumcount().to_numpy()
    return np.asarray(lowest + earlier_ties if ties_method == "first" else highest - earlier_ties)
