"""Functions that work element by element."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from olsformula.arrays import Array
from olsformula.errors import DataError
from olsformula.language.arguments import one_flag
from olsformula.language.functions.time_values import like_times, on_common_clock
from olsformula.language.functions.vectors import cells, common_length, elementwise, enter_elementwise
from olsformula.language.long_integers import with_all_digits
from olsformula.language.sample import Sample
from olsformula.language.table import function
from olsformula.language.times import Dates
from olsformula.language.tree import Node
from olsformula.language.values import (
    Factor,
    Matrix,
    Value,
    has_words,
    is_categorical,
    is_logical,
    logical,
    missing,
    numbers,
)

_MATHEMATICS: dict[str, Callable[[Array], Array]] = {
    "abs np.abs np.absolute": np.abs,
    "sqrt np.sqrt": np.sqrt,
    "np.cbrt": np.cbrt,
    "np.square": np.square,
    "exp np.exp": np.exp,
    "expm1 np.expm1": np.expm1,
    "np.log": np.log,
    "log2 np.log2": np.log2,
    "log10 np.log10": np.log10,
    "log1p np.log1p": np.log1p,
    "sin np.sin": np.sin,
    "cos np.cos": np.cos,
    "tan np.tan": np.tan,
    "asin np.arcsin": np.arcsin,
    "acos np.arccos": np.arccos,
    "atan np.arctan": np.arctan,
    "sinh np.sinh": np.sinh,
    "cosh np.cosh": np.cosh,
    "tanh np.tanh": np.tanh,
    "asinh np.arcsinh": np.arcsinh,
    "acosh np.arccosh": np.arccosh,
    "atanh np.arctanh": np.arctanh,
    "floor np.floor": np.floor,
    "ceiling np.ceil": np.ceil,
    "trunc np.trunc": np.trunc,
    "sign np.sign": np.sign,
}
_LOGICAL_WORDS = {"TRUE": 1.0, "True": 1.0, "true": 1.0, "T": 1.0, "FALSE": 0.0, "False": 0.0, "false": 0.0, "F": 0.0}
_EXACT_LOGARITHMS = {2.0: np.log2, 10.0: np.log10}  # a quotient of logarithms can miss a whole number


enter_elementwise(_MATHEMATICS)


@function("I", "offset")
def identity(sample: Sample, x: Value) -> Value:
    return x


@function("as.vector")
def as_vector(sample: Sample, x: Value) -> Value:
    if has_words(x):
        return Factor(x.codes, x.levels, "text")
    return x if is_logical(x) else cells(x)


@function("log")
def logarithm(sample: Sample, x: Value, base: Value | float = np.e) -> Value:
    if isinstance(base, float):
        return elementwise(np.log, x)
    if len(base) == 1 and (exact := _EXACT_LOGARITHMS.get(numbers(base)[0])):
        return elementwise(exact, x)
    return elementwise(lambda x, base: np.log(x) / np.log(base), x, base)


@function("atan2", "np.arctan2")
def angle(sample: Sample, y: Value, x: Value) -> Value:
    return elementwise(np.arctan2, y, x)


@function("rowSums", "rowMeans")
def across_columns(sample: Sample, x: Value, na_rm: Value | bool = False) -> Value:
    if not isinstance(x, Matrix):
        raise DataError("a matrix is needed, such as cbind(a, b)")
    counted = ~np.isnan(x.columns) if one_flag(na_rm, "na.rm") else np.True_
    totals = np.asarray(x.columns.sum(axis=0, where=counted))
    if sample.function_name == "rowSums":
        return totals
    counts = np.broadcast_to(counted, x.columns.shape).sum(axis=0)
    return np.asarray(totals / np.where(counts > 0, counts, np.nan))


@function("pmax")
def parallel_maximum(sample: Sample, *values: Value, na_rm: Value | bool = False) -> Value:
    return _extreme(np.fmax if one_flag(na_rm, "na.rm") else np.maximum, values)


@function("pmin")
def parallel_minimum(sample: Sample, *values: Value, na_rm: Value | bool = False) -> Value:
    return _extreme(np.fmin if one_flag(na_rm, "na.rm") else np.minimum, values)


def _extreme(of_two: np.ufunc, values: Sequence[Value]) -> Value:
    comparable = on_common_clock(values)
    result = like_times(elementwise(lambda *arrays: reduce(of_two, arrays), *comparable), *comparable)
    if isinstance(result, Dates):
        return result

    def exact_extreme(*operands: Array) -> Array:
        """A missing value that na.rm skips holds an arbitrary number, which must not compete."""
        exact = np.asarray(operands[0])
        unset = np.broadcast_to(missing(values[0]), exact.shape)
        for value, operand in zip(values[1:], operands[1:]):
            with_operand = np.where(unset, operand, of_two(exact, operand))
            exact = np.where(missing(value), exact, with_operand)
            unset = unset & missing(value)
        return exact

    return with_all_digits(result, exact_extreme, *values)


@function("is.na", "np.isnan")
def is_missing(sample: Sample, x: Value) -> Value:
    if isinstance(x, Matrix) and len(x.columns) > 1:
        return Matrix(np.isnan(x.columns).astype(float), x.names)
    return logical(missing(x))


@function("is.finite", "np.isfinite")
def is_finite(sample: Sample, x: Value) -> Value:
    return logical(~missing(x) if is_categorical(x) else np.isfinite(numbers(x)))


@function("as.logical")
def as_logical(sample: Sample, x: Value | None) -> Factor:
    if has_words(x):
        x = x.per_row([_LOGICAL_WORDS.get(level, np.nan) for level in x.levels], np.nan)
    values = numbers(x)
    return logical(values != 0, np.isnan(values))


@function("xor")
def exclusive_or(sample: Sample, x: Value, y: Value) -> Value:
    first, second = (as_logical(sample, numbers(side)) for side in (x, y))
    common_length([first, second])
    return logical(first.codes != second.codes, missing=missing(first) | missing(second))


@function("cbind")
def bind_columns(sample: Sample, *values: Value | None) -> Value:
    if "deparse.level" in sample.node.tags:
        raise DataError("deparse.level is not available. Name the columns, as in cbind(a = x, b = z)")
    length = common_length([value for value in values if value is not None])
    sample.check_basis(sum(len(value.columns) if isinstance(value, Matrix) else 1 for value in values))
    columns: list[Array] = []
    names: list[str] = []
    for value, part, tag in zip(values, sample.node.parts, sample.node.tags):
        if isinstance(value, Matrix):
            columns.extend(value.columns)
            names.extend(value.names or [""] * len(value.columns))
        elif value is not None:
            columns.append(numbers(value))
            names.append(tag or _own_name(part))
    bound = np.array([np.broadcast_to(column, length) for column in columns])
    return Matrix(bound, tuple(names) if any(names) else None)


def _own_name(argument: Node) -> str:
    """As in R, only a bare name gives its name to a column."""
    return argument.head if argument.kind == "name" and "$" not in argument.head else ""
