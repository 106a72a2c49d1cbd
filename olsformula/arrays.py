"""Names for the array types, and the little arithmetic, that every layer shares."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

T = TypeVar("T")
Merge: TypeAlias = Callable[[T, T], T]


def add_each(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    """Merge partial results that are tuples of sums."""
    return tuple(a + b for a, b in zip(first, second))


def merge_ranges(first: tuple[float, float], second: tuple[float, float]) -> tuple[float, float]:
    """Merge partial results that are a least and a greatest value."""
    return min(first[0], second[0]), max(first[1], second[1])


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
