"""R's operators inside a term: arithmetic, comparison, logic and ranges."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.errors import DataError, listed
from olsformula.language.arguments import one_number
from olsformula.language.collation import collated
from olsformula.language.functions.arithmetic import as_logical
from olsformula.language.functions.factors import as_factor, interaction
from olsformula.language.functions.polynomials import whole_power
from olsformula.language.functions.sequences import stepped
from olsformula.language.functions.time_values import like_times, on_common_clock
from olsformula.language.functions.vectors import cells, common_length, elementwise
from olsformula.language.long_integers import with_all_digits
from olsformula.language.numerals import respelt
from olsformula.language.sample import Sample
from olsformula.language.times import Dates
from olsformula.language.values import (
    Factor,
    Value,
    all_levels,
    exact_integers,
    has_words,
    labelled,
    logical,
    missing,
    numbers,
    spellings,
)


def _power(base: Array, exponent: Array) -> Array:
    if exponent.size == 1 and (power := float(exponent.flat[0])).is_integer():
        return whole_power(base, power)
    return np.asarray(base**exponent)


def _whole_quotient(dividend: Array, divisor: Array) -> Array:
    """R keeps an infinite quotient, where NumPy's floor division gives NaN."""
    quotient = np.asarray(dividend / divisor)
    return np.asarray(np.floor_divide(dividend, divisor, out=quotient, where=np.isfinite(quotient)))


_ARITHMETIC: dict[str, Callable[[Array, Array], Array]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": _power,
    "%%": np.mod,
    "%/%": _whole_quotient,
}
_ON_WHOLE_NUMBERS: dict[str, np.ufunc] = {"+": np.add, "-": np.subtract, "%%": np.mod, "%/%": np.floor_divide}
_COMPARISONS: dict[str, np.ufunc] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}


def unary(sample: Sample, operator: str, value: Value | None) -> Value:
    if operator == "!":
        values = numbers(value)
        return logical(values == 0, missing=np.isnan(values))
    if operator == "~":
        raise DataError("'~' cannot stand here. For 'not', write '!'")
    operation = np.negative if operator == "-" else np.positive
    result = elementwise(operation, value)
    assert value is not None
    return with_all_digits(result, operation, value)


def binary(sample: Sample, operator: str, left: Value | None, right: Value | None) -> Value:
    if operator == "%in%" and left is not None and right is None:
        return logical(np.zeros(len(left), dtype=bool))
    if left is None or right is None:
        raise DataError(f"NULL cannot stand beside {operator}")
    if operator in ("+", "-") and (isinstance(left, Dates) or isinstance(right, Dates)):
        return _with_times(operator, left, right)
    if operator in _ARITHMETIC:
        result = elementwise(_ARITHMETIC[operator], left, right)
        if operator in _ON_WHOLE_NUMBERS:
            return with_all_digits(result, _ON_WHOLE_NUMBERS[operator], left, right)
        return result
    if operator in _COMPARISONS:
        return _compare(sample, operator, left, right)
    if operator in ("&", "&&", "|", "||"):
        return _and_or(sample, left, right, is_and=operator in ("&", "&&"))
    if operator == "%in%":
        return _is_among(sample, left, right)
    if operator == ":":
        if has_words(left) and has_words(right):
            return interaction(sample, left, right, sep=":", lex_order=True)
        return stepped(sample, one_number(left, "each end of a range"), one_number(right, "each end of a range"))
    raise DataError(f"there is no operator {operator} here")


def _with_times(operator: str, left: Value, right: Value) -> Value:
    """Days added to a time or taken from it give a time. One time taken from another gives days."""
    if isinstance(left, Dates) and isinstance(right, Dates):
        return elementwise(_ARITHMETIC[operator], *on_common_clock([left, right]))
    result = elementwise(_ARITHMETIC[operator], left, right)
    return like_times(result, left, right) if operator == "+" else like_times(result, left)


def _and_or(sample: Sample, left: Value, right: Value, *, is_and: bool) -> Value:
    """One FALSE decides an "and", and one TRUE an "or". Otherwise a missing side makes the result missing."""
    common_length([left, right])
    first, second = (as_logical(sample, numbers(side)).codes for side in (left, right))
    deciding_code = 0 if is_and else 1
    is_decided = (first == deciding_code) | (second == deciding_code)
    truth = ~is_decided if is_and else is_decided
    return logical(truth, missing=~is_decided & ((first < 0) | (second < 0)))


def _compare(sample: Sample, operator: str, left: Value, right: Value) -> Value:
    common_length([left, right])
    left, right = on_common_clock([left, right])
    if has_words(left) or has_words(right):
        left, right = _as_ranks(sample, operator, labelled(left), labelled(right))
    first, second = _as_exact_integers(left, right) or (numbers(left), numbers(right))
    return logical(_COMPARISONS[operator](first, second), missing(left) | missing(right))


def _as_exact_integers(left: Value, right: Value) -> tuple[Array, Array] | None:
    """Both sides as whole numbers, if they are held as such: floats would make large ids equal."""
    first, second = exact_integers(left), exact_integers(right)
    if first is None or second is None:
        return None
    if np.result_type(first, second).kind not in "iu":  # signed beside unsigned
        return first.astype(object), second.astype(object)
    return first, second


def _as_ranks(sample: Sample, operator: str, left: Factor, right: Factor) -> tuple[Array, Array]:
    """The labels of both sides as numbers that compare as the labels do."""
    respellings = set(map(respelt, left.levels))
    levels = all_levels(left.levels, (level for level in right.levels if level not in respellings))
    if operator not in ("==", "!="):
        if "ordered" in (left.kind, right.kind):
            levels = tuple(as_factor(sample, left if left.kind == "ordered" else right).levels)
            if unknown := set(left.present() + right.present()).difference(levels):
                raise DataError(f"{listed(unknown)} is not among the ordered levels {listed(levels, 8)}")
        elif left.kind == right.kind == "text":
            levels = collated(levels)
        else:
            raise DataError(
                f"{operator} needs numbers or an ordered factor, but this has the levels {listed(levels, 3)}"
            )
    ranks = np.arange(len(levels), dtype=float)
    return left.recoded(levels).per_row(ranks, np.nan), right.recoded(levels).per_row(ranks, np.nan)


def _is_among(sample: Sample, values: Value, table: Value) -> Value:
    """`values %in% table`. If the table is a column, the fit keeps it for new rows."""
    if any(map(sample.varies_by_row, sample.node.parts[1:])):
        given = table
        table = sample.learn_at_once(lambda: given)
    values, table = on_common_clock([values, table])
    table_has_missing = bool(missing(table).any())
    if has_words(values) or has_words(table):
        factor = labelled(values)
        wanted = spellings(table)
        is_wanted = np.array([level in wanted for level in factor.levels], dtype=bool)
        return logical(factor.per_row(is_wanted, table_has_missing))
    if exact := _as_exact_integers(values, table):
        whole_values, whole_table = exact
        is_found = pd.Index(whole_values).isin(whole_table[~missing(table)])
    else:
        is_found = np.isin(numbers(values), cells(table))
    return logical(np.where(missing(values), table_has_missing, is_found))
