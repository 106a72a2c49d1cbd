"""fixest's lags, leads and differences, which go by the unit and the time of a panel."""

from dataclasses import replace

import numpy as np

from olsformula.arrays import Array
from olsformula.errors import DataError
from olsformula.language.arguments import one_integer, one_number, one_word
from olsformula.language.functions.indexing import take_or_missing
from olsformula.language.functions.time_values import like_times
from olsformula.language.panel_time import time_step
from olsformula.language.sample import Sample
from olsformula.language.table import function
from olsformula.language.values import Value, all_levels, has_words, missing, numbers

LAG_FUNCTIONS = ("l", "f", "d")
_MOST_PERIODS = 1_000_000


@function("l")
def lagged(sample: Sample, x: Value, k: Value | int = 1, fill: Value | None = None) -> Value:
    """The unit's value `k` periods earlier, or `fill` if it has no row then."""
    return _shifted(sample, x, _periods(k), fill)


@function("f")
def lead(sample: Sample, x: Value, k: Value | int = 1, fill: Value | None = None) -> Value:
    return _shifted(sample, x, -_periods(k), fill)


@function("d")
def change(sample: Sample, x: Value, k: Value | int = 1, fill: Value | None = None) -> Array:
    return np.asarray(numbers(x) - numbers(_shifted(sample, x, _periods(k), fill)))


def take_or_fill(x: Value, chosen: Array, fill: Value | None) -> Value:
    """The elements at these positions, and `fill` for the position -1."""
    taken = take_or_missing(x, chosen)
    if fill is None or (len(fill) == 1 and missing(fill).all()):
        return taken
    if has_words(taken) and has_words(fill):
        level = one_word(fill, "the default")
        levels = all_levels(taken.levels, [level])
        return replace(taken, codes=np.where(chosen < 0, levels.index(level), taken.codes.astype(int)), levels=levels)
    if not isinstance(taken, np.ndarray):
        raise DataError("a default can only be given for numbers, or as a level for a factor")
    return like_times(np.where(chosen < 0, one_number(fill, "default"), numbers(taken)), x)


def _periods(k: Value | int) -> int:
    if not isinstance(k, int) and len(k) > 1:
        raise DataError("several lags can only stand as a term on the right side, with panel=. Write each lag apart")
    return one_integer(k, "the lag", -_MOST_PERIODS, _MOST_PERIODS)


def _shifted(sample: Sample, x: Value, periods: int, fill: Value | None) -> Value:
    panel = sample.panel()
    if len(x) != panel.size:
        raise DataError("a lag needs a value in each row")
    step = sample.decide(lambda: time_step(panel.times, panel.time_name))
    return take_or_fill(x, panel.earlier(step, periods), fill)
