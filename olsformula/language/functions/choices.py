"""`ifelse` and `np.where`: in each row, one of two values."""

import numpy as np

from olsformula.errors import DataError
from olsformula.language.functions.arithmetic import as_logical
from olsformula.language.functions.factors import as_numeric
from olsformula.language.functions.vectors import common_length, is_na_constant
from olsformula.language.long_integers import is_long, with_all_digits
from olsformula.language.sample import Sample
from olsformula.language.table import function
from olsformula.language.values import (
    Factor,
    Value,
    all_levels,
    has_words,
    is_categorical,
    is_logical,
    labelled,
    numbers,
)


@function("ifelse")
def ifelse(sample: Sample, test: Value, yes: Value, no: Value) -> Value:
    """As in R, a factor gives its codes and not its labels."""
    if len(test) < common_length([test, yes, no]):
        raise DataError("the test is one value, so the result would be one too. To use it in all rows, write np.where")
    return where(sample, test, _without_levels(sample, yes), _without_levels(sample, no))


def _without_levels(sample: Sample, value: Value) -> Value:
    if is_categorical(value):
        return as_numeric(sample, value)
    return value if isinstance(value, Factor) or is_long(value) else numbers(value)


@function("np.where")
def where(sample: Sample, condition: Value, x: Value, y: Value) -> Value:
    common_length([condition, x, y])
    truth = numbers(condition)
    unknown, holds = np.isnan(truth), truth != 0
    if has_words(x) or has_words(y):
        first, second = labelled(x), labelled(y)
        levels = all_levels(first.levels, second.levels)
        codes = np.where(holds, first.recoded(levels).codes, second.recoded(levels).codes)
        return Factor(np.where(unknown, -1, codes), levels, "text")
    chosen = np.where(unknown, np.nan, np.where(holds, numbers(x), numbers(y)))
    logical_branches = sum(map(is_logical, (x, y)))
    has_na_branch = any(map(is_na_constant, sample.node.parts))
    if logical_branches == 2 or (logical_branches == 1 and has_na_branch):
        return as_logical(sample, chosen)
    return with_all_digits(chosen, lambda *branches: np.asarray(np.where(holds, *branches)), x, y)
