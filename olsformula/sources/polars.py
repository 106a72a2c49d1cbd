"""Tables over Polars frames. They need no pyarrow."""

from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from olsformula.arrays import Array
from olsformula.errors import DataError
from olsformula.language.convert import as_python, as_value
from olsformula.language.values import Factor, Value, text
from olsformula.sources.table import PILOT_ROWS, Table

_INTEGERS = {pl.Int64, pl.Int32, pl.Int16, pl.Int8, pl.UInt64, pl.UInt32, pl.UInt16, pl.UInt8}
_TEXT_TYPES = (pl.Enum, pl.String, pl.Categorical)
_MOST_ITEMS_READ_SINGLY = 50
_FEW_ROWS = 256  # below which Python codes text faster than Polars does


class PolarsTable(Table):
    """Only an Enum has an order of its own: Polars sorts a Categorical as text."""

    def __init__(self, frame: pl.DataFrame, index: "pd.Index[Any] | None" = None) -> None:
        super().__init__(len(frame), index)
        self.native = frame.clone()
        self.names = dict.fromkeys(frame.columns)

    def copied(self) -> Table:
        gathered = self.native[np.arange(self.size)]  # Polars' own clone would share the memory
        return PolarsTable(gathered, self._labels)

    def peek(self, name: str, rows: Array) -> Value:
        return PolarsTable(self.native.get_column(name).gather(rows).to_frame()).column(name)

    def _read(self, name: str) -> Value:
        column = self.native.get_column(name)
        dtype = column.dtype
        if isinstance(dtype, pl.Enum):
            return Factor(_codes(column), tuple(dtype.categories.to_list()), "factor")
        if type(dtype) in _TEXT_TYPES:
            return _as_text(column)
        if dtype.is_nested():
            raise DataError(f"the cells of {name!r} hold lists or other containers, not single values")
        return as_value(_as_pandas(column), name)

    def original(self, name: str) -> Any:
        column = self.native.get_column(name)
        return as_python(self.column(name)) if type(column.dtype) in _TEXT_TYPES else _as_pandas(column)


def _as_pandas(column: pl.Series) -> Any:
    dtype = column.dtype
    if dtype.is_float():
        floats = column.to_numpy()
        return floats.astype(np.float32) if floats.dtype == np.float16 else floats  # pandas cannot group by the latter
    if type(dtype) in _INTEGERS:
        if not column.null_count():
            return column.to_numpy()
        return pd.arrays.IntegerArray(column.fill_null(0).to_numpy(), column.is_null().to_numpy())
    if isinstance(dtype, pl.Decimal) and dtype.scale:
        return column.cast(pl.String).cast(pl.Float64).to_numpy()  # the direct cast rounds twice
    if dtype.is_integer() or dtype.is_decimal():
        return _narrowed(column)
    if isinstance(dtype, pl.Boolean) and column.null_count():
        return pd.arrays.BooleanArray(column.fill_null(False).to_numpy(), column.is_null().to_numpy())
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return pd.DatetimeIndex(column.to_numpy()).tz_localize("UTC").tz_convert(dtype.time_zone).array
    if dtype.is_nested():
        return pd.Series(column.to_list(), dtype=object).to_numpy()
    if type(dtype).__name__ == "Extension":  # such as pandas' periods, which came here by way of pyarrow
        return column.to_frame().to_pandas()[column.name].array
    return column.to_numpy()


def _narrowed(column: pl.Series) -> Any:
    """Whole numbers of a type that NumPy lacks."""
    narrow = column.cast(pl.Int64, strict=False)
    if narrow.null_count() == column.null_count():
        return _as_pandas(narrow)
    return np.array(column.to_list(), dtype=object)


def _codes(column: pl.Series) -> Array:
    physical = column.to_physical()
    if column.null_count():
        return physical.cast(pl.Int32).fill_null(-1).to_numpy()
    codes = physical.to_numpy()
    signed = np.dtype(f"i{codes.itemsize}")
    if codes.max(initial=0) <= np.iinfo(signed).max:
        return codes.view(signed)
    return codes.astype(int)


def _as_text(column: pl.Series) -> Factor:
    if len(column) < _FEW_ROWS and not column.null_count():
        return text(*column.to_list())
    recoded = _from_strings if column.dtype == pl.String else _from_categories
    factor = recoded(column, column.head(PILOT_ROWS))  # the first rows usually hold every level
    has_every_level = np.count_nonzero(factor.codes < 0) == column.null_count()
    return factor if has_every_level else recoded(column, column)


def _from_strings(column: pl.Series, seen: pl.Series) -> Factor:
    levels = sorted(seen.unique().drop_nulls().to_list())
    return Factor(_codes(column.cast(pl.Enum(levels), strict=False)), tuple(levels), "text")


def _words_at(column: pl.Series, rows: Array) -> list[str]:
    """A gather has a fixed cost, which a small fit would notice."""
    if len(rows) <= _MOST_ITEMS_READ_SINGLY:
        return [column.item(row) for row in rows.tolist()]
    return column.gather(rows).to_list()


def _from_categories(column: pl.Series, seen: pl.Series) -> Factor:
    """A factor with the levels in `seen`, the first rows. Polars' own codes may be shared with other columns."""
    shared = _codes(column)
    # Tables by shared code have one place to spare at the end, where the -1 of a missing value lands.
    row_of_code = np.full(int(shared.max(initial=0)) + 2, -1)
    row_of_code[shared[: len(seen)]] = np.arange(len(seen))
    codes_seen = np.flatnonzero(row_of_code[:-1] >= 0)
    code_of_level = dict(zip(_words_at(column, row_of_code[codes_seen]), codes_seen.tolist()))
    levels = sorted(code_of_level)
    renumbered = np.full(len(row_of_code), -1, dtype=np.min_scalar_type(-1 - len(levels)))
    renumbered[[code_of_level[level] for level in levels]] = np.arange(len(levels))
    return Factor(renumbered.take(shared), tuple(levels), "text")
