"""Tables over Arrow frames. The metadata restore what pandas or Polars held, and common types take a short way."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from olsformula.arrays import Array
from olsformula.errors import DataError
from olsformula.language.convert import as_python, as_value, dictionary_factor
from olsformula.language.values import Factor, FactorKind, Value, labelled
from olsformula.sources.metadata import IndexLevel, Metadata
from olsformula.sources.names import by_name, sole_label
from olsformula.sources.table import Table

_DIGITS_OF_INT64 = 18
_DOUBLE = pa.float64()
_DECODING_ERRORS = (pa.ArrowException, UnicodeError, OverflowError, KeyError)  # the last is pytz's for an unknown zone

pa.array(pd.PeriodIndex([], freq="D").array)  # pandas tells pyarrow of its periods and intervals only on first use


class ArrowTable(Table):
    """An Arrow table. Without a stored index, its rows are labelled by their positions from `start`."""

    names: dict[str, Any]

    def __init__(self, native: Any, metadata: Metadata | None = None, start: int = 0) -> None:
        super().__init__(len(native))
        self.native = native
        self.metadata = metadata or Metadata.of(native.schema)
        self.start = start
        stored = native.schema.names
        self.index_levels = [level for level in self.metadata.index_levels if has_index_level(level, stored, self.size)]
        self.names, self._index_names = named_columns(stored, self.index_levels)

    @property
    def index_names(self) -> Collection[str]:
        return self._index_names

    @cached_property
    def index(self) -> pd.Index[Any]:
        if not self.index_levels:
            return pd.RangeIndex.from_range(range(self.start, self.start + self.size))
        levels = [pd.Index(self._labels_of(level), name=level.name) for level in self.index_levels]
        return levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)

    def _labels_of(self, level: IndexLevel) -> Any:
        return self._as_pandas(level.column) if level.steps is None else level.steps

    def _stored(self, column: str) -> Any:
        for level in self.index_levels:
            if level.column == column and level.steps is not None:
                return pa.chunked_array([np.arange(level.steps.start, level.steps.stop, level.steps.step)])
        return _unpacked(self.native.column(column))

    def copied(self) -> Table:
        columns = [
            pa.chunked_array([pa.concat_arrays([chunk]) for chunk in column.chunks], column.type)
            for column in self.native.columns
        ]
        return ArrowTable(pa.Table.from_arrays(columns, schema=self.native.schema), self.metadata, self.start)

    def peek(self, name: str, rows: Array) -> Value:
        if name in self.index_names:
            return super().peek(name, rows)
        column = sole_label(self.names, name)
        try:
            taken = self._stored(column).take(rows)
        except pa.ArrowNotImplementedError:  # pyarrow takes no rows from its view types
            return super().peek(name, rows)
        return ArrowTable(pa.table({column: taken}), self.metadata).column(name)

    def _read(self, name: str) -> Value:
        column = sole_label(self.names, name)
        stored = self._stored(column)
        if stored.type == _DOUBLE and not self.metadata.is_categorical(column):  # most columns, so they go first
            return as_value(stored.to_numpy(), name)
        try:
            if is_text(value_type(stored.type)):
                return self._factor(column, stored)
            restored = self._restored(column, stored)
            return as_value(_values(stored) if restored is None else restored, name)
        except _DECODING_ERRORS as error:
            raise _undecodable(name, stored.type, error) from error

    def original(self, name: str) -> Any:
        return self._as_pandas(sole_label(self.names, name))

    def _as_pandas(self, column: str) -> Any:
        stored = self._stored(column)
        try:
            if is_text(value_type(stored.type)):
                return as_python(self._factor(column, stored))
            restored = self._restored(column, stored)
            return _to_pandas(stored, column) if restored is None else restored
        except _DECODING_ERRORS as error:
            raise _undecodable(column, stored.type, error) from error

    def _factor(self, column: str, stored: Any) -> Factor:
        is_dictionary = pa.types.is_dictionary(stored.type)
        factor = _dictionary_as_factor(stored if is_dictionary else _as_dictionary(stored), column)
        declared = self.metadata.enums.get(column)
        if declared is not None and set(factor.levels) <= set(declared):
            return replace(factor.recoded(declared), kind="factor")
        if is_dictionary and column not in self.metadata.texts:
            return factor
        return replace(factor, kind="text")

    def _restored(self, column: str, stored: Any) -> Any:
        """The column as pandas held it, or None if its Arrow type says all there is to know."""
        metadata = self.metadata
        if metadata.is_categorical(column) and not pa.types.is_dictionary(stored.type):
            # Parquet keeps only the dictionaries of text.
            return pd.Categorical(_to_pandas(stored, column), ordered=bool(metadata.detail(column, "ordered")))
        if metadata.pandas_dtype(column).startswith("period") and stored.type == pa.int64():
            period: Any = pd.api.types.pandas_dtype(metadata.pandas_dtype(column))
            return pd.arrays.PeriodArray(stored.fill_null(pd.NaT.value).to_numpy(), dtype=period)
        is_pandas_extension = getattr(value_type(stored.type), "extension_name", "").startswith("pandas.")
        if not is_pandas_extension:
            return None
        return _categorical(stored) if pa.types.is_dictionary(stored.type) else stored.to_pandas().array


def has_index_level(level: IndexLevel, columns: Collection[str], rows: int) -> bool:
    """Whether the level is still there. Metadata outlive a selection of columns or rows."""
    return level.column in columns if level.steps is None else len(level.steps) == rows


def named_columns(stored: list[str], levels: Collection[IndexLevel]) -> tuple[dict[str, Any], list[str]]:
    """The stored column for each name that a formula may use, and the names that are levels of the index."""
    of_index = {level.column for level in levels if level.steps is None}
    names = by_name(column for column in stored if column not in of_index)
    index_names = {level.name: level.column for level in levels if level.name is not None and level.name not in names}
    return names | index_names, list(index_names)


def is_text(dtype: Any) -> bool:
    return bool(pa.types.is_string(dtype) or pa.types.is_large_string(dtype) or pa.types.is_string_view(dtype))


def value_type(dtype: Any) -> Any:
    """The type of the values, whether or not they are kept in a dictionary."""
    return dtype.value_type if pa.types.is_dictionary(dtype) else dtype


def _undecodable(name: str, dtype: Any, error: Exception) -> DataError:
    return DataError(f"the column {name!r} cannot be read as {dtype}. Cast it to numbers, text or dates. {error}")


def _unpacked(stored: Any) -> Any:
    return pc.run_end_decode(stored) if pa.types.is_run_end_encoded(stored.type) else stored


def _values(stored: Any) -> Any:
    """The column in a form that `as_value` reads quickly."""
    dtype = stored.type
    if pa.types.is_floating(dtype) or (pa.types.is_integer(dtype) and not stored.null_count):
        return stored.to_numpy()
    if pa.types.is_decimal(dtype) and dtype.scale:
        return stored.cast(pa.string()).cast(pa.float64()).to_numpy()  # the direct cast rounds twice
    if pa.types.is_decimal(dtype) and dtype.precision <= _DIGITS_OF_INT64:
        stored = stored.cast(pa.int64())
    return pd.arrays.ArrowExtensionArray(stored)


def _to_pandas(stored: Any, name: str) -> Any:
    if pa.types.is_integer(stored.type) and stored.null_count:
        return pd.arrays.IntegerArray(stored.fill_null(0).to_numpy(), stored.is_null().to_numpy())
    if pa.types.is_float16(stored.type):  # pandas cannot group by these
        return stored.to_numpy().astype(np.float32)
    try:
        return stored.to_pandas(date_as_object=False).array
    except (pa.ArrowException, ValueError, TypeError):  # pyarrow converts only some of its types
        return as_python(as_value(_values(stored), name))


def _categorical(encoded: Any) -> Any:
    """A dictionary of periods or of intervals, such as `pd.cut` makes. pyarrow would turn its entries into dicts."""
    parts = [
        pd.Categorical.from_codes(_codes(chunk), pd.Index(pa.chunked_array([chunk.dictionary]).to_pandas()))
        for chunk in encoded.chunks
    ]
    joined = pd.api.types.union_categoricals(parts)
    return joined.as_ordered() if encoded.type.ordered else joined


def _codes(chunk: Any) -> Array:
    indices = chunk.indices
    if indices.null_count or pa.types.is_unsigned_integer(indices.type):
        indices = indices.cast(pa.int32()).fill_null(-1)
    return np.asarray(indices.to_numpy())


def _as_dictionary(text: Any) -> Any:
    return pa.chunked_array([text.dictionary_encode().combine_chunks()])


def _dictionary_as_factor(encoded: Any, name: str) -> Factor:
    """A dictionary of text. One chunk with no null entry is the usual case, and needs no recoding."""
    if encoded.num_chunks != 1 or encoded.chunk(0).dictionary.null_count:
        return labelled(as_value(pd.arrays.ArrowExtensionArray(encoded), name))
    chunk = encoded.chunk(0)
    kind: FactorKind = "ordered" if encoded.type.ordered else "factor"
    entries = chunk.dictionary
    if pa.types.is_string_view(entries.type):  # pandas does not read views, and older pyarrow cannot cast them
        entries = pa.array(entries.to_numpy(zero_copy_only=False), pa.large_string())
    return dictionary_factor(_codes(chunk), entries, kind)
