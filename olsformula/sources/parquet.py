"""Parquet files, read in batches of bounded size.

Only the footers are read when the files are opened. They settle one type for each column (see `schemas`), and every
batch is then cast to it, so that a fit cannot tell how its rows were divided among files. The batches are decoded one
ahead of the fit, in a second thread (see `sequential`).
"""

from __future__ import annotations

import os
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from olsformula.errors import DataError
from olsformula.sources.arrow import ArrowTable, is_text, named_columns, value_type
from olsformula.sources.files import ParquetFile, find_files
from olsformula.sources.metadata import Metadata
from olsformula.sources.names import sole_label
from olsformula.sources.partitions import keys_in, typed_keys
from olsformula.sources.schemas import (
    agreed_type,
    all_columns,
    is_declared,
    is_only_guessed,
    joint_metadata,
    shared_index,
    type_family,
    without_partial_dictionary,
)
from olsformula.sources.sequential import SequentialStream
from olsformula.sources.table import Table


class ArrowStream(SequentialStream):
    """A stream of Arrow tables. A subclass gives each column's type, and the batches."""

    names: dict[str, Any]

    def __init__(self, columns: list[str], metadata: Metadata) -> None:
        if not columns:
            raise DataError("there are no Parquet files with columns there")
        self.metadata = metadata
        self.names, self.index_names = named_columns(columns, metadata.index_levels)

    def _type(self, column: str) -> Any:
        raise NotImplementedError

    def _batches(self, types: dict[str, Any], rows: int) -> Iterator[Any]:
        raise NotImplementedError

    def _tables(self, columns: Sequence[str], rows: int, *, labelled: bool) -> Generator[Table]:
        stored = [sole_label(self.names, name) for name in columns]
        if labelled:
            stored += [level.column for level in self.metadata.index_levels]
        types = {column: self._type(column) for column in stored}
        texts = {column for column, dtype in types.items() if is_text(dtype)}
        metadata = replace(self.metadata, texts=self.metadata.texts | texts)
        start = 0
        for batch in self._batches(types, rows):
            if len(batch):
                yield ArrowTable(batch, metadata, start)
                start += len(batch)


class ParquetStream(ArrowStream):
    """Files that are read directly. A dataset's `schema` decides which columns there are, and their types."""

    def __init__(self, files: list[ParquetFile], schema: Any = None) -> None:
        self.files = files
        self.schema = schema
        self.total_rows = sum(file.rows for file in files)
        self.notices_edits = all(file.is_local for file in files)
        self._files_with_rows = [file for file in files if file.rows] or files
        levels = shared_index(self._files_with_rows)
        if schema is None:
            columns, metadata = all_columns(self._files_with_rows), joint_metadata(self._files_with_rows)
        else:
            columns, metadata = schema.names, Metadata.of(schema).with_dictionaries(schema)
            levels = tuple(level for level in levels if level.name is None or is_declared(level, schema, metadata))
        unnamed = {level.column for file in files for level in file.index_levels if level.name is None}
        columns = [column for column in columns if column not in unnamed]  # even if only some files have that index
        super().__init__(columns, replace(metadata, index_levels=levels))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ParquetStream) and self._identity() == other._identity()

    def _identity(self) -> list[Any]:
        return [(file.path, file.stamp, file.row_groups) for file in self.files]

    def _type(self, column: str) -> Any:
        """The column's type in every batch: that of a folder's key, of the schema, or the one that the files share."""
        typed = [file for file in self._files_with_rows if not pa.types.is_null(file.types.get(column, pa.null()))]
        keys = [file.keys[column] for file in self.files if column in file.keys]
        if keys and not typed:
            return keys[0].type
        if self.schema is not None and column in self.schema.names:
            declared = self.schema.field(column).type
            if not pa.types.is_null(declared) and not is_only_guessed(column, declared, typed):
                return without_partial_dictionary(column, declared, typed)
        elif not keys:
            self._require_in_every_file(column)
        if not typed:
            return pa.null()
        return agreed_type(column, typed)

    def _require_in_every_file(self, column: str) -> None:
        for file in self._files_with_rows:
            if column not in file.types:
                raise DataError(
                    f"{file.path} has no column {column!r}, though other files do. Give all files one schema"
                )

    def _batches(self, types: dict[str, Any], rows: int) -> Iterator[Any]:
        for file in self._files_with_rows:
            for size, arrays in file.batches(list(types), rows):
                conformed = {
                    column: self._conformed(file, column, dtype, arrays.get(column), size)
                    for column, dtype in types.items()
                }
                yield pa.table(conformed) if conformed else pa.table({"": pa.nulls(size)})  # to keep its rows

    def _conformed(self, file: ParquetFile, column: str, dtype: Any, array: Any, size: int) -> Any:
        """One file's part of a column, in the column's type. `array` is None if the file lacks the column."""
        if array is None and column in file.keys:
            return constant_column(file.keys[column], size)
        if array is None or array.null_count == size:
            return pa.nulls(size, dtype)
        if file.types[column] == dtype or not self._needs_cast(file, column, dtype):
            return array
        try:
            if pa.types.is_dictionary(array.type):
                array = array.dictionary_decode()
            return array.cast(value_type(dtype))
        except pa.ArrowException as error:
            raise DataError(
                f"the column {column!r} is {file.types[column]} in {file.path}, and cannot be read as {dtype}. "
                f"Give all files one schema. {error}"
            ) from error

    def _needs_cast(self, file: ParquetFile, column: str, dtype: Any) -> bool:
        """Types of one family are left to mix, unless a schema asks for a type other than the first file's."""
        if type_family(file.types[column]) != type_family(dtype) or pa.types.is_timestamp(dtype):
            return True
        if is_text(value_type(dtype)):
            return False
        return self.schema is not None and self.files[0].types.get(column) != dtype


def open_paths(paths: Sequence[str | os.PathLike[str]]) -> ParquetStream:
    files, folder = find_files(paths)
    metadata = joint_metadata(files)
    written = [keys_in(file.path.removeprefix(folder)) for file in files]
    for name in dict.fromkeys(name for keys in written for name in keys):
        if not all(name in file.types for file in files):  # Polars stores the key in the files too
            for file, key in zip(files, typed_keys(name, [keys.get(name) for keys in written], metadata)):
                file.keys[name] = key
    return ParquetStream(files)


def constant_column(key: Any, size: int) -> Any:
    """A folder's key, repeated for each row."""
    if not is_text(key.type) or not key.is_valid:
        return pa.repeat(key, size)
    return pa.DictionaryArray.from_arrays(pa.repeat(pa.scalar(0, pa.int8()), size), pa.repeat(key, 1))
