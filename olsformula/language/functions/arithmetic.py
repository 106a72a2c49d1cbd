"""Functions that work element by element."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from olsformula.arrays import Array
from olsformula.errors import DataError
from olsformula.language.functions.time_values import like_times, on_common_clock
from olsformula.language.long_integers import with_all_digits
from olsformula.language.sample import Sample
from olsformula.language.table import function
from olsformula.language.times import Dates
from olsformula.language.tree import Node
from olsformula.language.values import (
    Factor,
    Matrix,
    Value,
    flag,
    has_words,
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
_LOGICAL_WORDS = dict.fromkeys(["TRUE", "True", "true", "T"], 1.0) | dict.fromkeys(
    ["FALSE", "False", "false", "F"], 0.0
)


def common_length(values: Sequence[Value | None]) -> int:
    """The length that values share. R would recycle a shorter vector, which is almost always a slip."""
    if not values or any(value is None for value in values):
        raise DataError("a value is needed, but there is none")
    lengths = {len(value) for value in values if value is not None} - {1}
    if len(lengths) > 1:
        raise DataError(f"the lengths {sorted(lengths)} differ. To compare with several values, write %in%")
    return lengths.pop() if lengths else 1


def elementwise(operation: Callable[..., Array], *values: Value | None) -> Value:
    """Apply an operation on numbers. A matrix stays a matrix."""
    common_length(values)
    if Matrix not in map(type, values):
        return operation(*map(numbers, values))
    matrices = [value for value in values if isinstance(value, Matrix)]
    if len({len(matrix.columns) for matrix in matrices} - {1}) > 1:
        raise DataError("the matrices differ in their number of columns")
    result = operation(*[value.columns if isinstance(value, Matrix) else numbers(value) for value in values])
    return Matrix(result, max(matrices, key=lambda matrix: len(matrix.columns)).names)


def enter_elementwise(operations: dict[str, Callable[[Array], Array]]) -> None:
    """Enter functions of one argument in the table. A key holds all the names of one."""
    for names, operation in operations.items():
        function(*names.split())(_of_one_argument(operation))


def _of_one_argument(operation: Callable[[Array], Array]) -> Callable[[Sample, Value], Value]:
    def run(sample: Sample, x: Value) -> Value:
        return elementwise(operation, x)

    return run


enter_elementwise(_MATHEMATICS)


def cells(value: Value | None) -> Array:
    """All the numbers, with a matrix taken column by column."""
    return value.columns.ravel() if isinstance(value, Matrix) else numbers(value)


def is_na_constant(node: Node) -> bool:
    """A written NA takes the type of the values beside it."""
    return node.kind == "constant" and node.text == "NA"


@function("I", "offset")
def identity(sample: Sample, x: Value) -> Value:
    return x


@function("as.vector")
def as_vector(sample: Sample, x: Value) -> Value:
    if isinstance(x, Factor):
        return Factor(x.codes, x.levels, "text") if has_words(x) else x
    return cells(x)


@function("log")
def logarithm(sample: Sample, x: Value, base: Value | float = np.e) -> Value:
    if isinstance(base, float):
        return elementwise(np.log, x)
    exact = {2.0: np.log2, 10.0: np.log10}.get(numbers(base)[0]) if len(base) == 1 else None
    return elementwise(exact, x) if exact else elementwise(lambda x, base: np.log(x) / np.log(base), x, base)


@function("atan2", "np.arctan2")
def angle(sample: Sample, y: Value, x: Value) -> Value:
    return elementwise(np.arctan2, y, x)


@function("rowSums", "rowMeans")
def across_columns(sample: Sample, x: Value, na_rm: Value | bool = False) -> Value:
    if not isinstance(x, Matrix):
        raise DataError("a matrix is needed, such as cbind(a, b)")
    counted = ~np.isnan(x.columns) if flag(na_rm, "na.rm") else np.True_
    totals = np.asarray(x.columns.sum(axis=0, where=counted))
    if sample.function_name == "rowSums":
        return totals
    counts = np.broadcast_to(counted, x.columns.shape).sum(axis=0)
    return np.asarray(totals / np.where(counts > 0, counts, np.nan))


def _powers_of_ten(places: Array) -> tuple[Array, Array]:
    """10^places as a numerator and a denominator, since a float holds 10 exactly but not 0.1."""
    return 10.0 ** np.clip(places, 0, 308), 10.0 ** np.clip(-places, 0, 308)


def _rounded(x: Array, digits: Array) -> Array:
    """The nearer of the two candidates as floats hold them, and the even one in a tie: 0.15 goes down."""
    numerator, denominator = _powers_of_ten(np.floor(digits + 0.5))
    scaled = x * numerator / denominator
    below = np.floor(scaled)
    down = below * denominator / numerator
    up = np.ceil(scaled) * denominator / numerator
    goes_down = (x - down < up - x) | ((x - down == up - x) & (below % 2 == 0))
    return np.where(np.abs(scaled) >= 2**52, x, np.where(goes_down, down, up))


@function("round")
def round_(sample: Sample, x: Value, digits: Value | int = 0) -> Value:
    return elementwise(np.rint, x) if isinstance(digits, int) else elementwise(_rounded, x, digits)


def _to_significant_digits(x: Array, digits: Array) -> Array:
    magnitude = np.floor(np.log10(np.where(np.isfinite(x) & (x != 0), np.abs(x), 1)))
    numerator, denominator = _powers_of_ten(np.clip(np.floor(digits + 0.5), 1, 22) - 1 - magnitude)
    return np.asarray(np.rint(x * numerator / denominator) * denominator / numerator)


@function("signif")
def significant(sample: Sample, x: Value, digits: Value | int = 6) -> Value:
    return elementwise(_to_significant_digits, x, as_numbers(digits))


def as_numbers(given: Value | float) -> Value:
    """An argument whose default is a plain number."""
    return np.array([float(given)]) if isinstance(given, int | float) else given


@function("pmax")
def parallel_maximum(sample: Sample, *values: Value, na_rm: Value | bool = False) -> Value:
    return _extreme(np.fmax if flag(na_rm, "na.rm") else np.maximum, values)


@function("pmin")
def parallel_minimum(sample: Sample, *values: Value, na_rm: Value | bool = False) -> Value:
    return _extreme(np.fmin if flag(na_rm, "na.rm") else np.minimum, values)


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
            exact = np.where(missing(value), exact, np.where(unset, operand, of_two(exact, operand)))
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
    return logical(np.isfinite(numbers(x)))


@function("as.logical")
def as_logical(sample: Sample, x: Value | None) -> Factor:
    if isinstance(x, Factor) and has_words(x):
        x = x.per_row([_LOGICAL_WORDS.get(level, np.nan) for level in x.levels], np.nan)
    values = numbers(x)
    return logical(values != 0, np.isnan(values))


@function("xor")
def exclusive_or(sample: Sample, x: Value, y: Value) -> Value:
    first, second = (as_logical(sample, numbers(side)) for side in (x, y))
    return as_logical(sample, elementwise(np.subtract, first, second))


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
            names.append(tag or (part.head if part.kind == "name" and "$" not in part.head else ""))
    return Matrix(
        np.array([np.broadcast_to(column, length) for column in columns]), tuple(names) if any(names) else None
    )
