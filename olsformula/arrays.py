"""Names for the array types that every layer shares."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

T = TypeVar("T")
Merge: TypeAlias = Callable[[T, T], T]


def add_each(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    """Merge partial results that are tuples of sums."""
    return tuple(a + b for a, b in zip(first, second))
