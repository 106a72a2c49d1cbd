"""Names for the array types, and the little arithmetic, that every layer shares."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

T = TypeVar("T")
Merge: TypeAlias = Callable[[T, T], T]

_LONGEST_UNTHREADED_DOT = 10_000  # OpenBLAS's limit


def add_each(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    """Merge partial results that are tuples of sums."""
    return tuple(a + b for a, b in zip(first, second))


def merge_ranges(first: tuple[float, float], second: tuple[float, float]) -> tuple[float, float]:
    """Merge partial results that are a least and a greatest value."""
    return min(first[0], second[0]), max(first[1], second[1])


def spans(start: int, stop: int, size: int) -> list[slice]:
    """Consecutive slices of at most that size. No rows give one empty slice, so that results still have a shape."""
    return [slice(first, min(first + size, stop)) for first in range(start, max(stop, start + 1), size)]


def inner(first: Array, second: Array) -> float:
    """The dot product. BLAS is the quickest call, but hands a long one to its threads, which then spin beside ours."""
    if len(first) <= _LONGEST_UNTHREADED_DOT:
        return float(first.dot(second))
    return float(np.einsum("i,i->", first, second))


def product_of_columns(first: Array | None, second: Array | None) -> Any:
    """The product of two columns, either of which may be None for all ones."""
    if first is None:
        return second
    return first if second is None else first * second


def ratio(numerator: float, denominator: float) -> float:
    """The quotient, which is infinite or NaN rather than an error where the denominator is zero."""
    if denominator:
        return numerator / denominator
    return math.copysign(math.inf, numerator) if numerator else math.nan
