"""Tables over Arrow frames, and what they share with Polars.

narwhals reads the rarer types. Numbers and factors are read natively, since wrapping a few
columns costs as much as a small fit.
"""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from olsformula.language.convert import as_python, as_value, label
from olsformula.language.values import Factor, FactorKind, Value, logical, with_distinct_levels
from olsformula.sources.memory import by_name, sole_label
from olsformula.sources.table import Table


class ColumnarTable(Table):
    names: dict[str, Any]

    def __init__(self, native: Any, columns: list[str], index: "pd.Index[Any] | None" = None) -> None:
        super().__init__(len(native), index)
        self.native = native
        self.names = by_name(columns)

    def _series(self, name: str) -> Any:
        return nw.from_native(self.native[sole_label(self.names, name)], series_only=True)

    def _read(self, name: str) -> Value:
        series = self._series(name)
        if series.dtype == nw.Boolean:
            return logical(series.fill_null(False).to_numpy(), series.is_null().to_numpy())
        return as_value((series.cast(nw.Float64) if series.dtype == nw.Decimal else series).to_numpy(), name)

    def original(self, name: str) -> Any:
        series = self._series(name)
        return series.to_numpy() if series.dtype.is_temporal() else as_python(self.column(name))


class ArrowTable(ColumnarTable):
    """`plain` names dictionary columns that are only text in a compact form."""

    def __init__(self, native: Any, index: "pd.Index[Any] | None" = None, plain: frozenset[str] = frozenset()) -> None:
        super().__init__(native, native.schema.names, index)
        self.plain = plain

    def _read(self, name: str) -> Value:
        column = self.native.column(sole_label(self.names, name))
        type_name = str(column.type)
        if type_name.startswith(("double", "float", "int", "uint")):
            return as_value(column.to_numpy(), name)
        if type_name.startswith(("dictionary", "string", "large_string")):
            return _factor(column, name in self.plain)
        return super()._read(name)


def _factor(column: Any, plain: bool) -> Factor:
    is_dictionary = hasattr(column.type, "index_type")
    encoded = column if is_dictionary else column.dictionary_encode()
    encoded = encoded.chunk(0) if encoded.num_chunks == 1 else encoded.unify_dictionaries().combine_chunks()
    kind: FactorKind = "text" if plain or not is_dictionary else "ordered" if column.type.ordered else "factor"
    indices, entries = encoded.indices, encoded.dictionary.to_pylist()
    codes = indices.cast("int32").fill_null(-1).to_numpy() if indices.null_count else indices.to_numpy()
    factor = Factor(codes.astype(np.int32) if codes.dtype.kind == "u" else codes, tuple(map(label, entries)), kind)
    if None in entries:
        factor = factor.recoded(tuple(label(entry) for entry in entries if entry is not None))
    return with_distinct_levels(factor)
