"""Tables over Polars and Arrow frames, through narwhals."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from olsformula.errors import DataError
from olsformula.language.convert import as_python, as_value, label
from olsformula.language.values import Factor, FactorKind, Value, logical, with_distinct_levels
from olsformula.sources.table import Table


class ArrowTable(Table):
    """`plain` names dictionary columns that are only text in a compact form."""

    def __init__(self, native: Any, index: "pd.Index[Any] | None" = None, plain: frozenset[str] = frozenset()) -> None:
        try:
            frame = nw.from_native(native, eager_only=True)
        except nw.exceptions.DuplicateError as error:
            raise DataError(f"columns share a name. Rename or drop all but one. {error}") from None
        super().__init__(len(frame), index)
        self.native = frame.clone().to_native()
        self.names = dict.fromkeys(frame.columns)
        self.plain = plain

    def _series(self, name: str) -> "nw.Series[Any]":
        return nw.from_native(self.native[name], series_only=True)  # type: ignore[no-any-return]

    def _read(self, name: str) -> Value:
        series = self._series(name)
        dtype = series.dtype
        if dtype in (nw.String, nw.Categorical, nw.Enum):
            if series.implementation.is_pyarrow():
                return _arrow_factor(series.to_native(), name in self.plain)
            return _polars_factor(series)
        if dtype == nw.Boolean:
            return logical(series.fill_null(False).to_numpy(), series.is_null().to_numpy())
        if dtype == nw.Decimal:
            series = series.cast(nw.Float64)
        return as_value(series.to_numpy(), name)

    def original(self, name: str) -> Any:
        series = self._series(name)
        return series.to_numpy() if series.dtype.is_temporal() else as_python(self.column(name))


def _arrow_factor(column: Any, plain: bool) -> Factor:
    is_dictionary = hasattr(column.type, "index_type")
    encoded = (column if is_dictionary else column.dictionary_encode()).unify_dictionaries().combine_chunks()
    kind: FactorKind = "text" if plain or not is_dictionary else "ordered" if column.type.ordered else "factor"
    indices, entries = encoded.indices, encoded.dictionary.to_pylist()
    codes = indices.cast("int32").fill_null(-1).to_numpy() if indices.null_count else indices.to_numpy()
    factor = Factor(codes.astype(np.int32) if codes.dtype.kind == "u" else codes, tuple(map(label, entries)), kind)
    if None in entries:
        factor = factor.recoded(tuple(label(entry) for entry in entries if entry is not None))
    return with_distinct_levels(factor)


def _polars_factor(series: "nw.Series[Any]") -> Factor:
    """Only an Enum has an order of its own: Polars sorts a Categorical as text."""
    kind: FactorKind = "factor" if series.dtype == nw.Enum else "text"
    if kind == "text":
        series = series.cast(nw.Enum(series.unique().drop_nulls().to_list()))
    codes = series.to_native().to_physical().cast(int).fill_null(-1).to_numpy()
    return Factor(codes, tuple(series.dtype.categories), kind)  # type: ignore[attr-defined]
