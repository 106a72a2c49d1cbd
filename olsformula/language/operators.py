"""R's operators inside a term: arithmetic, comparison, logic and ranges."""

from collections.abc import Callable

import numpy as np

from olsformula.arrays import Array
from olsformula.errors import DataError, listed
from olsformula.language.collation import collated
from olsformula.language.functions.arithmetic import as_logical, common_length, elementwise
from olsformula.language.functions.dates import as_date
from olsformula.language.functions.factors import as_factor, interaction
from olsformula.language.functions.polynomials import whole_power
from olsformula.language.functions.sequences import sequence
from olsformula.language.numerals import respelt
from olsformula.language.sample import Sample
from olsformula.language.values import Dates, Factor, Value, has_words, labelled, logical, missing, numbers, words


def _power(base: Array, exponent: Array) -> Array:
    if exponent.size == 1 and (power := float(exponent.flat[0])).is_integer():
        return whole_power(base, power)
    return np.asarray(base**exponent)


_ARITHMETIC: dict[str, Callable[[Array, Array], Array]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": _power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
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
        return as_logical(sample, 1 - numbers(as_logical(sample, numbers(value))))
    if operator == "~":
        raise DataError("'~' cannot stand here. For 'not', write '!'")
    return elementwise(np.negative if operator == "-" else np.positive, value)


def binary(sample: Sample, operator: str, left: Value | None, right: Value | None) -> Value:
    if left is None or right is None:
        raise DataError(f"NULL cannot stand beside {operator}")
    if operator in _ARITHMETIC:
        return elementwise(_ARITHMETIC[operator], left, right)
    if operator in _COMPARISONS:
        return _compare(sample, operator, left, right)
    if operator in ("&", "&&", "|", "||"):
        return _both_or_either(sample, operator[0] == "&", left, right)
    if operator == "%in%":
        return _is_among(sample, left, right)
    if operator == ":":
        if has_words(left) and has_words(right):
            return interaction(sample, left, right, sep=":", lex_order=True)
        return sequence(sample, left, right)
    raise DataError(f"there is no operator {operator} here")


def _both_or_either(sample: Sample, both: bool, left: Value, right: Value) -> Value:
    """A missing value matters only where the other side does not decide."""
    common_length([left, right])
    first, second = (as_logical(sample, numbers(side)).codes for side in (left, right))
    decided = (first == int(not both)) | (second == int(not both))
    return logical(decided != both, ~decided & ((first < 0) | (second < 0)))


def _compare(sample: Sample, operator: str, left: Value, right: Value) -> Value:
    common_length([left, right])
    if isinstance(left, Dates) or isinstance(right, Dates):
        left, right = as_date(sample, left), as_date(sample, right)
    if has_words(left) or has_words(right):
        left, right = _on_one_scale(sample, operator, labelled(left), labelled(right))
    first, second = numbers(left), numbers(right)
    return logical(_COMPARISONS[operator](first, second), np.isnan(first) | np.isnan(second))


def _on_one_scale(sample: Sample, operator: str, left: Factor, right: Factor) -> tuple[Array, Array]:
    """The labels of both sides as numbers that compare as the labels do."""
    respellings = set(map(respelt, left.levels))
    levels = tuple(dict.fromkeys([*left.levels, *(level for level in right.levels if level not in respellings)]))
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


def _is_among(sample: Sample, values: Value, choices: Value) -> Value:
    if sample.size > 1 and len(choices) == sample.size and sample.node.parts[-1].kind == "name":
        given = choices
        choices = sample.remember(lambda: given)
    if isinstance(values, Dates):
        choices = as_date(sample, choices)
    takes_missing = bool(missing(choices).any())
    if has_words(values) or has_words(choices):
        factor, wanted = labelled(values), {spelt for each in words(choices) for spelt in (each, respelt(each))}
        return logical(
            factor.per_row(np.array([level in wanted for level in factor.levels], dtype=bool), takes_missing)
        )
    return logical(np.isin(numbers(values), numbers(choices)) | (missing(values) & takes_missing))
