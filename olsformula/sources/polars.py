"""Tables over Polars frames."""

import numpy as np
import polars as pl

from olsformula.arrays import Array
from olsformula.language.convert import as_value
from olsformula.language.values import Factor, Value, text
from olsformula.sources.arrow import ColumnarTable
from olsformula.sources.table import PILOT_ROWS

_NUMBERS = {pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.Int16, pl.Int8, pl.UInt64, pl.UInt32, pl.UInt16, pl.UInt8}


class PolarsTable(ColumnarTable):
    """Only an Enum has an order of its own: Polars sorts a Categorical as text."""

    def __init__(self, frame: pl.DataFrame) -> None:
        super().__init__(frame.clone(), frame.columns)

    def _read(self, name: str) -> Value:
        column: pl.Series = self.native.get_column(name)
        dtype = column.dtype
        if type(dtype) in _NUMBERS:
            return as_value(column.to_numpy(), name)
        if isinstance(dtype, pl.Enum):
            return Factor(_codes(column), tuple(dtype.categories.to_list()), "factor")
        if isinstance(dtype, pl.String | pl.Categorical):
            return _as_text(column)
        return super()._read(name)


def _codes(column: pl.Series) -> Array:
    physical = column.to_physical()
    if column.null_count():
        return physical.cast(pl.Int32).fill_null(-1).to_numpy()
    codes = physical.to_numpy()
    return (
        codes.view(f"i{codes.itemsize}") if codes.max(initial=0) < 2 ** (8 * codes.itemsize - 1) else codes.astype(int)
    )


def _as_text(column: pl.Series) -> Factor:
    if len(column) < PILOT_ROWS // 4 and not column.null_count():
        return text(*column.to_list())
    recoded = _from_strings if column.dtype == pl.String else _from_categories
    factor = recoded(column, column.head(PILOT_ROWS))  # the first rows usually hold every level
    return factor if np.count_nonzero(factor.codes < 0) == column.null_count() else recoded(column, column)


def _from_strings(column: pl.Series, seen: pl.Series) -> Factor:
    levels = sorted(seen.unique().drop_nulls().to_list())
    return Factor(_codes(column.cast(pl.Enum(levels), strict=False)), tuple(levels), "text")


def _from_categories(column: pl.Series, seen: pl.Series) -> Factor:
    """Its own codes may be shared with any number of other columns."""
    shared = _codes(column)
    rows = np.full(int(shared.max(initial=0)) + 2, -1)
    rows[shared[: len(seen)]] = np.arange(len(seen))
    found = sorted((column.item(rows.item(code)), code) for code in np.flatnonzero(rows[:-1] >= 0).tolist())
    renumbered = np.full(len(rows), -1, dtype=np.min_scalar_type(-1 - len(found)))
    renumbered[[code for _, code in found]] = np.arange(len(found))
    return Factor(renumbered.take(shared), tuple(level for level, _ in found), "text")
