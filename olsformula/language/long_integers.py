"""Whole numbers that a float would round, such as 64-bit ids and times in nanoseconds.

A result is computed in floats first. Only if such a number went into it is it computed again with Python's integers.
"""

from collections.abc import Callable, Sequence

import numpy as np

from olsformula.arrays import Array
from olsformula.language.values import Matrix, Value, exact_integers, integers, missing, numbers

FIRST_ROUNDED = 2**53  # from here on, a float may stand for several whole numbers


def is_long(value: Value | None) -> bool:
    """Whether it holds a whole number that a float may round."""
    exact = exact_integers(value)
    return exact is not None and len(exact) > 0 and (exact.max() >= FIRST_ROUNDED or exact.min() <= -FIRST_ROUNDED)


def with_all_digits(rounded: Value, operation: Callable[..., Array], *values: Value) -> Value:
    """Make exact the `rounded` result of an operation that takes whole numbers to whole numbers."""
    if not _needs_integers(rounded, values):
        return rounded
    absent = missing(rounded)
    operands = [np.where(absent, 1, _python_integers(value)) for value in values]  # 1 is safe to divide by
    exact = np.where(absent, 0, operation(*operands))
    result = integers(exact, absent)
    return result if is_long(result) else numbers(result)


def joined_with_all_digits(rounded: Array, values: Sequence[Value]) -> Array:
    """Make exact the `rounded` result of putting the values end to end."""
    if not _needs_integers(rounded, values):
        return rounded
    return integers(np.concatenate([_python_integers(value) for value in values]), missing(rounded))


def _needs_integers(rounded: Value, values: Sequence[Value]) -> bool:
    if not any(map(is_long, values)):
        return False
    return all(not isinstance(value, Matrix) and _is_whole(numbers(value)) for value in (rounded, *values))


def _python_integers(value: Value) -> Array:
    """The value as Python's integers, which have no limit. Missing rows hold an arbitrary number."""
    exact = exact_integers(value)
    if exact is not None:
        return exact.astype(object)
    return np.array([int(number) for number in np.nan_to_num(numbers(value)).tolist()], dtype=object)


def exact_candidates(values: Sequence[Value], rounded: float) -> set[int]:
    """The whole numbers among the values that a float would round to this one."""
    return {number for value in values for number in _python_integers(value[numbers(value) == rounded])}


def _is_whole(floats: Array) -> bool:
    present = floats[~np.isnan(floats)]
    return bool(np.isfinite(present).all() and (present == np.trunc(present)).all())
