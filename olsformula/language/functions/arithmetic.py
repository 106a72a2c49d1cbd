"""Functions that work element by element."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
import scipy

from olsformula.arrays import Array
from olsformula.errors import DataError
from olsformula.language.sample import Sample
from olsformula.language.table import function
from olsformula.language.values import (
    Factor,
    Matrix,
    Value,
    flag,
    has_words,
    is_logical,
    labelled,
    logical,
    missing,
    numbers,
    whole_number,
)

_MATHEMATICS: dict[str, Callable[[Array], Array]] = {
    "abs np.abs np.absolute": np.abs,
    "sqrt np.sqrt": np.sqrt,
    "np.cbrt": np.cbrt,
    "np.square": np.square,
    "exp np.exp": np.exp,
    "expm1 np.expm1": np.expm1,
    "log2 np.log2": np.log2,
    "log10 np.log10": np.log10,
    "log1p np.log1p": np.log1p,
    "sin np.sin": np.sin,
    "cos np.cos": np.cos,
    "tan np.tan": np.tan,
    "sinpi": lambda x: np.sin(np.pi * x),
    "cospi": lambda x: np.cos(np.pi * x),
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
    "gamma": lambda x: scipy.special.gamma(x),
    "lgamma": lambda x: scipy.special.gammaln(x),
    "digamma": lambda x: scipy.special.digamma(x),
    "factorial": lambda x: scipy.special.gamma(x + 1),
    "lfactorial": lambda x: scipy.special.gammaln(x + 1),
    "plogis": lambda x: scipy.special.expit(x),
    "qlogis logit": lambda x: scipy.special.logit(x),
    "pnorm": lambda x: scipy.special.ndtr(x),
    "qnorm": lambda x: scipy.special.ndtri(x),
}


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


def _enter(names: str, operation: Callable[[Array], Array]) -> None:
    function(*names.split())(lambda sample, x: elementwise(operation, x))


for _names, _operation in _MATHEMATICS.items():
    _enter(_names, _operation)


@function("I", "identity", "offset", "as.vector", "unname", "drop", "ts")
def identity(sample: Sample, x: Value) -> Value:
    return x


@function("log", "logb", "np.log")
def logarithm(sample: Sample, x: Value, base: Value | None = None) -> Value:
    if base is None:
        return elementwise(np.log, x)
    exact = {2.0: np.log2, 10.0: np.log10}.get(numbers(base)[0]) if len(base) == 1 else None
    return elementwise(exact, x) if exact else elementwise(lambda x, base: np.log(x) / np.log(base), x, base)


@function("atan2", "np.arctan2")
def angle(sample: Sample, y: Value, x: Value) -> Value:
    return elementwise(np.arctan2, y, x)


@function("bcPower")
def box_cox(sample: Sample, x: Value, lambda_: Value) -> Value:
    return elementwise(scipy.special.boxcox, x, lambda_)


@function("choose")
def binomial_coefficient(sample: Sample, n: Value, k: Value) -> Value:
    return elementwise(scipy.special.binom, n, k)


@function("rowSums", "rowMeans")
def across_columns(sample: Sample, x: Value) -> Value:
    columns = x.columns if isinstance(x, Matrix) else numbers(x)[np.newaxis]
    return np.asarray(columns.sum(axis=0) / (len(columns) if sample.function_name == "rowMeans" else 1))


@function("np.power")
def power(sample: Sample, x: Value, y: Value) -> Value:
    return elementwise(np.power, x, y)


def _rounded(x: Array, digits: int) -> Array:
    """The nearer of the two candidates as floats hold them, and the even one in a tie: 0.15 goes down."""
    if digits <= 0:
        return np.asarray(np.round(x, digits))
    scale = 10.0**digits
    below = np.floor(x * scale)
    down, up = below / scale, np.ceil(x * scale) / scale
    goes_down = (x - down < up - x) | ((x - down == up - x) & (below % 2 == 0))
    return np.where(np.abs(x * scale) < 1e15, np.where(goes_down, down, up), x)


@function("round", "np.round")
def round_(sample: Sample, x: Value, digits: Value | int = 0) -> Value:
    places = whole_number(digits, "digits", -300, 300)
    return elementwise(lambda x: _rounded(x, places), x)


@function("signif")
def significant(sample: Sample, x: Value, digits: Value | int = 6) -> Value:
    count = whole_number(digits, "digits", 1, 22)

    def to_digits(x: Array) -> Array:
        places = count - 1 - np.floor(np.log10(np.where(np.isfinite(x) & (x != 0), np.abs(x), 1)))
        up, down = 10.0 ** np.maximum(places, 0), 10.0 ** np.maximum(-places, 0)
        return np.asarray(np.rint(x * up / down) * down / up)

    return elementwise(to_digits, x)


@function("pmax", "np.maximum")
def parallel_maximum(sample: Sample, *values: Value, na_rm: Value | bool = False) -> Value:
    larger = np.fmax if flag(na_rm, "na.rm") else np.maximum
    return elementwise(lambda *arrays: reduce(larger, arrays), *values)


@function("pmin", "np.minimum")
def parallel_minimum(sample: Sample, *values: Value, na_rm: Value | bool = False) -> Value:
    smaller = np.fmin if flag(na_rm, "na.rm") else np.minimum
    return elementwise(lambda *arrays: reduce(smaller, arrays), *values)


@function("np.clip")
def clip(sample: Sample, x: Value, lower: Value, upper: Value) -> Value:
    return elementwise(np.clip, x, lower, upper)


@function("ifelse", "np.where")
def ifelse(sample: Sample, test: Value, yes: Value, no: Value) -> Value:
    common_length([test, yes, no])
    condition = numbers(test)
    unknown, holds = np.isnan(condition), condition != 0
    if has_words(yes) or has_words(no):
        first, second = labelled(yes), labelled(no)
        levels = tuple(dict.fromkeys([*first.levels, *second.levels]))
        codes = np.where(holds, first.recoded(levels).codes, second.recoded(levels).codes)
        return Factor(np.where(unknown, -1, codes), levels, "text")
    chosen = np.where(unknown, np.nan, np.where(holds, numbers(yes), numbers(no)))
    return as_logical(sample, chosen) if is_logical(yes) and is_logical(no) else chosen


@function("is.na", "is.nan", "np.isnan")
def is_missing(sample: Sample, x: Value) -> Value:
    return logical(missing(x))


@function("is.finite", "np.isfinite")
def is_finite(sample: Sample, x: Value) -> Value:
    return logical(np.isfinite(numbers(x)))


@function("as.logical")
def as_logical(sample: Sample, x: Value | None) -> Factor:
    if isinstance(x, Factor) and has_words(x):
        meanings = {"true": 1.0, "t": 1.0, "false": 0.0, "f": 0.0}
        x = x.per_row([meanings.get(level.lower(), np.nan) for level in x.levels], np.nan)
    values = numbers(x)
    return logical(values != 0, np.isnan(values))


@function("xor")
def exclusive_or(sample: Sample, x: Value, y: Value) -> Value:
    return as_logical(sample, elementwise(np.subtract, as_logical(sample, x), as_logical(sample, y)))


@function("cbind")
def bind_columns(sample: Sample, *values: Value) -> Value:
    length = common_length(values)
    sample.check_basis(sum(len(value.columns) if isinstance(value, Matrix) else 1 for value in values))
    columns: list[Array] = []
    names: list[str] = []
    for value, part, tag in zip(values, sample.node.parts, sample.node.tags):
        if isinstance(value, Matrix):
            columns.extend(value.columns)
            names.extend(value.names or [""] * len(value.columns))
        else:
            columns.append(numbers(value))
            names.append(tag or (part.head if part.kind == "name" and "$" not in part.head else ""))
    return Matrix(
        np.array([np.broadcast_to(column, length) for column in columns]), tuple(names) if any(names) else None
    )
