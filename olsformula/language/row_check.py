"""Whether a function works row by row, as far as the rows in hand can show.

Such a function gives a row the same value whichever rows come with it. So it is called again on other sets of rows,
and the values are compared:

- Every other row. That changes each mean, rank, lag and running sum, also within sorted groups.
- The first, the last, a missing or an extreme row alone.
  Imputing and clipping touch only missing or extreme values, and with ties a median or a
  quantile can be the same in any large part.
- Beside some rows of the fit. One new row cannot be split, and the rows of a group may lie in other blocks.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.language.convert import as_python
from olsformula.language.values import Factor, Matrix, Value, labelled, missing

# An array or a Categorical for each argument that has a value in every row.
RowArguments = Sequence[Any]

# Beside this many rows, an outlier can lie 16 standard deviations from their common mean.
_SPREAD_ROWS = 256
# Vector instructions and BLAS round in ways that depend on the length of an array.
_ROUNDING, _SINGLE_PRECISION_ROUNDING = 1e-10, 1e-5


def spread_rows(size: int) -> Array:
    """The positions of a few rows from all over the data."""
    count = min(size, _SPREAD_ROWS)
    return np.arange(count) * size // max(count, 1)


@dataclass(frozen=True)
class RowCheck:
    """`result` is what `call` gave for all of `arguments`. `call` must not write to what it gets."""

    call: Callable[[RowArguments], Value]
    arguments: RowArguments
    result: Value

    def holds_in_parts(self) -> bool:
        """Whether a bounded number of rows get the same values when the function sees only some of them.

        This is for the whole sample, where the result is right whatever the verdict.
        """
        spread = spread_rows(len(self.result))
        parts = [spread[::2], spread[1::2], *self._edge_rows()]
        return all(self._holds_alone(rows) for rows in parts if len(rows))

    def holds_beside(self, fitted: RowArguments) -> bool:
        """Whether every row gets the same value when some `fitted` rows are put before it.

        This is for new rows and blocks, where the result is right only if the function works row by row.
        """
        size = len(self.result)
        fitted_result = self.attempt(fitted) if len(fitted[0]) else self.result[:0]
        if fitted_result is None:
            return False
        if size == 1:
            return self._rows_hold_beside(slice(None), fitted, fitted_result)
        edge_rows = self._edge_rows()
        if not all(self._holds_alone(row) for row in edge_rows):
            return False
        parts: list[Array | slice] = [slice(0, None, 2), slice(1, None, 2), *edge_rows]
        return all(self._rows_hold_beside(rows, fitted, fitted_result) for rows in parts)

    def attempt(self, arguments: RowArguments) -> Value | None:
        """The function's result for these arguments, or None if it raises."""
        try:
            return self.call(arguments)
        except Exception:  # whatever it raises on other rows, it needs those that it had
            return None

    def _holds_alone(self, rows: Array) -> bool:
        alone = self.attempt([argument[rows] for argument in self.arguments])
        return alone is not None and _same(alone, self.result[rows])

    def _rows_hold_beside(self, rows: Array | slice, fitted: RowArguments, fitted_result: Value) -> bool:
        together = self.attempt([_stacked(first, second[rows]) for first, second in zip(fitted, self.arguments)])
        if together is None:
            return False
        count = len(fitted[0])
        return _same(together[:count], fitted_result) and _same(together[count:], self.result[rows])

    def _edge_rows(self) -> list[Array]:
        """The first and last row, and for each argument a missing row and the extremes, each as an array of one."""
        positions = {0, len(self.result) - 1}
        for argument in self.arguments:
            positions.update(_missing_and_extreme(argument))
        return [np.array([position]) for position in sorted(positions)]


def _missing_and_extreme(argument: Any) -> Iterator[int]:
    if isinstance(argument, pd.Categorical):
        keys = argument.codes  # a missing value has the least code
    elif argument.dtype == object:
        keys = pd.isna(argument)
    else:
        keys = argument.sum(axis=1) if argument.ndim == 2 else argument
    least = int(keys.argmin())  # or the first NaN
    yield least
    if not np.isnan(keys[least]):
        yield int(keys.argmax())
    elif not np.isnan(keys).all():
        yield int(np.nanargmin(keys))
        yield int(np.nanargmax(keys))


def _stacked(first: Any, second: Any) -> Any:
    if isinstance(first, pd.Categorical) and isinstance(second, pd.Categorical):
        # The levels of `second` begin with those of `first`.
        return pd.Categorical.from_codes(np.concatenate([first.codes, second.codes]), dtype=second.dtype)
    return np.concatenate([first, second])


def _same(first: Value, second: Value) -> bool:
    if len(first) != len(second):
        return False
    if not len(first):
        return True
    if isinstance(first, Factor) or isinstance(second, Factor):
        return _same_labels(first, second)
    one, other = as_python(first), as_python(second)
    if one.shape != other.shape:
        return False
    if (one == other).all():
        return True
    unequal = (one != other) & ~(np.isnan(one) & np.isnan(other))
    if not unequal.any():
        return True
    finite = np.abs(other[np.isfinite(other)], dtype=float)
    typical = np.median(finite) if len(finite) else 0.0
    rounding = _SINGLE_PRECISION_ROUNDING if one.dtype == np.float32 else _ROUNDING
    return bool(np.allclose(one[unequal], other[unequal], rtol=rounding, atol=rounding * typical))


def _same_labels(first: Value, second: Value) -> bool:
    if isinstance(first, Matrix) or isinstance(second, Matrix):
        return False
    if not np.array_equal(missing(first), missing(second)):
        return False
    factor = labelled(first)
    return np.array_equal(factor.codes, labelled(second).recoded(factor.levels).codes)
