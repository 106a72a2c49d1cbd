"""Calls to the user's own functions."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from olsformula.errors import DataError
from olsformula.language.convert import as_python, as_value
from olsformula.language.sample import Rows, Sample
from olsformula.language.values import Factor, Matrix, Value, numbers, words

_PROBED_ROWS = 16


def call_user_function(sample: Sample, run: Callable[..., Any], values: Sequence[Value | None]) -> Value:
    """Call it on arrays. Whether it works row by row is found by trying it on a few rows alone."""

    def call(rows: slice) -> Value:
        given = [
            _argument(value[rows] if value is not None and per_row else value, per_row)
            for value, per_row in zip(values, by_row)
        ]
        named = {tag: each for tag, each in zip(sample.node.tags, given) if tag}
        return as_value(
            run(*(each for tag, each in zip(sample.node.tags, given) if not tag), **named), sample.node.text
        )

    def works_by_row() -> bool:
        try:
            few = (slice(1), slice(-_PROBED_ROWS, None), slice(sample.size // 2, sample.size // 2 + 2))
            return len(result) == sample.size and all(_same(call(rows), result[rows]) for rows in few)
        except Exception:  # whatever it raises on a few rows, it needs more than those
            return False

    sizes = tuple(value is not None and len(value) == sample.size > 1 for value in values)
    by_row = sample.decide(lambda: sizes)
    try:
        result = call(slice(None))
    except Exception as error:
        raise DataError(f"the function raised {type(error).__name__}: {error}") from error
    if any(by_row) and not sample.decide(works_by_row):
        if sample.rows is Rows.NEW or len(result) == 1:
            return _kept_scalar(sample, result)
        sample.needs_other_rows()
    return result


def _kept_scalar(sample: Sample, result: Value) -> Value:
    """A function that gave one number for the sample gives that number again for new rows."""

    def first_time() -> Value:
        sample.needs_other_rows()
        return result

    return sample.remember(first_time)


def _argument(value: Value | None, per_row: bool) -> Any:
    """A copy, so that a function that writes to its argument cannot change the data."""
    given = as_python(numbers(value) if isinstance(value, np.ndarray) else value)
    if value is None or per_row or len(value) != 1 or isinstance(value, Matrix):
        return given if given is None else given.copy()
    single = given.tolist()[0]
    return int(single) if isinstance(single, float) and single.is_integer() else single


def _same(first: Value, second: Value) -> bool:
    if isinstance(first, Factor) or isinstance(second, Factor):
        return words(first) == words(second)
    a, b = as_python(first), as_python(second)
    return bool(a.shape == b.shape and np.allclose(a, b, rtol=1e-10, atol=0, equal_nan=True))
