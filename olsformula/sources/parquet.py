"""Parquet files and pyarrow datasets, read in batches of bounded size. A column has one type in all batches."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds

from olsformula.errors import DataError
from olsformula.language.collation import merged_order
from olsformula.sources.arrow import ArrowTable, is_text, named_columns, value_type
from olsformula.sources.files import ParquetFile, find_files, naming
from olsformula.sources.memory import sole_label
from olsformula.sources.metadata import IndexLevel, Metadata
from olsformula.sources.partitions import keys_in, typed_keys
from olsformula.sources.sequential import SequentialStream
from olsformula.sources.table import Table


class _ArrowStream(SequentialStream):
    """A subclass gives each column's type, and the batches."""

    names: dict[str, Any]

    def __init__(self, columns: list[str], metadata: Metadata) -> None:
        if not columns:
            raise DataError("there are no Parquet files with columns there")
        self.metadata = metadata
        self.names, self.index_names = named_columns(columns, metadata.levels)

    def _type(self, column: str) -> Any:
        raise NotImplementedError

    def _batches(self, types: dict[str, Any], rows: int) -> Iterator[Any]:
        raise NotImplementedError

    def _tables(self, columns: Sequence[str], rows: int, *, labelled: bool) -> Generator[Table]:
        stored = [sole_label(self.names, name) for name in columns]
        if labelled:
            stored += [level.column for level in self.metadata.levels]
        types = {column: self._type(column) for column in stored}
        texts = {column for column, dtype in types.items() if is_text(dtype)}
        metadata = replace(self.metadata, texts=self.metadata.texts | texts)
        start = 0
        for batch in self._batches(types, rows):
            if len(batch):
                yield ArrowTable(batch, metadata, start)
                start += len(batch)


class ParquetStream(_ArrowStream):
    """Files that are read directly. A dataset's `schema` decides which columns there are, and their types."""

    def __init__(self, files: list[ParquetFile], schema: Any = None) -> None:
        self.files = files
        self.schema = schema
        self.total_rows = sum(file.rows for file in files)
        self.notices_edits = all(file.is_local for file in files)
        self._filled = [file for file in files if file.rows] or files
        levels = _shared_levels(self._filled)
        if schema is None:
            columns, metadata = _all_columns(self._filled), _joint_metadata(self._filled)
        else:
            columns, metadata = schema.names, Metadata.of(schema).with_dictionaries(schema)
            levels = tuple(level for level in levels if level.name is None or _is_declared(level, schema, metadata))
        unnamed = {level.column for file in files for level in file.levels if level.name is None}
        columns = [column for column in columns if column not in unnamed]  # even if only some files have that index
        super().__init__(columns, replace(metadata, levels=levels))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ParquetStream) and self._rows_read() == other._rows_read()

    def _rows_read(self) -> list[Any]:
        return [(file.path, file.stamp, file.row_groups) for file in self.files]

    def _type(self, column: str) -> Any:
        typed = [file for file in self._filled if not pa.types.is_null(file.types.get(column, pa.null()))]
        keys = [file.keys[column] for file in self.files if column in file.keys]
        if keys and not typed:
            return keys[0].type
        if self.schema is not None and column in self.schema.names:
            declared = self.schema.field(column).type
            if not pa.types.is_null(declared) and not _is_only_guessed(column, declared, typed):
                return _without_partial_dictionary(column, declared, typed)
        elif not keys and (lacking := next((file for file in self._filled if column not in file.types), None)):
            raise DataError(
                f"{lacking.path} has no column {column!r}, though other files do. Give all files one schema"
            )
        if not typed:
            return pa.null()
        return _agreed_type(column, typed)

    def _batches(self, types: dict[str, Any], rows: int) -> Iterator[Any]:
        for file in self._filled:
            for size, arrays in file.batches(list(types), rows):
                conformed = {
                    column: self._conformed(file, column, dtype, arrays.get(column), size)
                    for column, dtype in types.items()
                }
                yield pa.table(conformed) if conformed else pa.table({"": pa.nulls(size)})

    def _conformed(self, file: ParquetFile, column: str, dtype: Any, array: Any, size: int) -> Any:
        if array is None and column in file.keys:
            return _constant(file.keys[column], size)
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
        """Types of one kind are left to mix, unless a schema asks for a type other than the first file's."""
        if _kind(file.types[column]) != _kind(dtype) or pa.types.is_timestamp(dtype):
            return True
        if is_text(value_type(dtype)):
            return False
        return self.schema is not None and self.files[0].types.get(column) != dtype


class ScannedStream(_ArrowStream):
    """A dataset that is more than a list of Parquet files, such as one with a filter. pyarrow's scanner reads it."""

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset
        metadata = Metadata.of(dataset.schema)
        self.keys = _restored_keys(dataset, metadata)
        columns = dataset.schema.names
        levels = tuple(level for level in metadata.levels if level.steps is None and level.column in columns)
        super().__init__(columns, replace(metadata.with_dictionaries(dataset.schema), levels=levels))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ScannedStream) and self.dataset is other.dataset

    def _type(self, column: str) -> Any:
        if column in self.keys:
            return next(iter(self.keys[column].values())).type
        return self.dataset.schema.field(column).type

    def _batches(self, types: dict[str, Any], rows: int) -> Iterator[Any]:
        try:
            columns = {column: ds.field(column) for column in types}
            scanner = self.dataset.scanner(columns=columns, batch_size=rows, batch_readahead=2, fragment_readahead=1)
            for batch, fragment in scanner.scan_batches():
                table = pa.table(batch)
                for column in types.keys() & self.keys.keys():
                    key = _constant(self.keys[column][fragment.path], len(batch))
                    table = table.set_column(table.schema.get_field_index(column), column, key)
                yield table
        except (pa.ArrowException, OSError) as error:
            raise DataError(
                f"the dataset cannot be read. See whether its files have changed, or differ from its schema. {error}"
            ) from error


def open_paths(paths: Sequence[str | os.PathLike[str]]) -> ParquetStream:
    files, folder = find_files(paths)
    metadata = _joint_metadata(files)
    written = [keys_in(file.path.removeprefix(folder)) for file in files]
    for name in dict.fromkeys(name for keys in written for name in keys):
        if not all(name in file.types for file in files):  # Polars stores the key in the files too
            for file, key in zip(files, typed_keys(name, [keys.get(name) for keys in written], metadata)):
                file.keys[name] = key
    return ParquetStream(files)


def open_dataset(dataset: Any) -> ParquetStream | ScannedStream:
    if not isinstance(getattr(dataset, "format", None), ds.ParquetFileFormat) or dataset.filesystem is None:
        return ScannedStream(dataset)
    try:
        fragments = list(dataset.get_fragments())
    except ValueError:  # it has a filter
        return ScannedStream(dataset)
    restored = _restored_keys(dataset, Metadata.of(dataset.schema))
    files = []
    for fragment in fragments:
        with naming(fragment.path):
            row_groups = [group.id for group in fragment.row_groups]
        file = ParquetFile(fragment.path, fragment.filesystem, row_groups)
        for name, key in ds.get_partition_keys(fragment.partition_expression).items():
            if name in dataset.schema.names:
                file.keys[name] = pa.array([key]).cast(value_type(dataset.schema.field(name).type))[0]
        file.keys |= {name: by_path[fragment.path] for name, by_path in restored.items()}
        files.append(file)
    return ParquetStream(files, dataset.schema)


def _restored_keys(dataset: Any, metadata: Metadata) -> dict[str, dict[str, Any]]:
    """By name and path, the keys whose types pyarrow only guessed, though pandas noted them."""
    partitioning = getattr(dataset, "partitioning", None)
    if not isinstance(partitioning, ds.HivePartitioning):
        return {}
    restored = {}
    for key, discovered in zip(partitioning.schema, partitioning.dictionaries):
        is_guessed = discovered is not None and key in dataset.schema
        if is_guessed and key.name in metadata.pandas_types:
            texts = [keys_in(path).get(key.name) for path in dataset.files]
            restored[key.name] = dict(zip(dataset.files, typed_keys(key.name, texts, metadata)))
    return restored


def _constant(key: Any, size: int) -> Any:
    if not is_text(key.type) or not key.is_valid:
        return pa.repeat(key, size)
    return pa.DictionaryArray.from_arrays(pa.repeat(pa.scalar(0, pa.int8()), size), pa.repeat(key, 1))


def _all_columns(files: list[ParquetFile]) -> list[str]:
    """Those of the first file, with any repeats, and then those that only other files or folders have."""
    first = files[0].columns if files else []
    known = set(first)
    everywhere = dict.fromkeys(column for file in files for column in (*file.columns, *file.keys))
    return [*first, *(column for column in everywhere if column not in known)]


def _joint_metadata(files: list[ParquetFile]) -> Metadata:
    """For each column, the notes of the first file that has any. A column of nothing but None has none."""
    pandas_types: dict[str, dict[str, Any]] = {}
    enums: dict[str, list[tuple[str, ...]]] = {}
    for file in files:
        for column, noted in file.metadata.pandas_types.items():
            if noted["pandas_type"] != "empty":
                pandas_types.setdefault(column, noted)
        for column, levels in file.metadata.enums.items():
            enums.setdefault(column, []).append(levels)
    texts = frozenset(column for file in files for column in file.metadata.texts)
    return Metadata(pandas_types, (), {column: merged_order(orders) for column, orders in enums.items()}, texts)


def _shared_levels(files: list[ParquetFile]) -> tuple[IndexLevel, ...]:
    """The index that all the files have. Files that each count their own rows are counted through instead."""
    indexes = {tuple(level._replace(steps=None) for level in file.levels) for file in files}
    if len(indexes) != 1:
        return ()
    (levels,) = indexes
    if all(level.name is None for level in levels):
        ranges = [file.ranges.get(level.column) for file in files for level in levels]
        if all(steps is not None and (steps.start, steps.step) == (0, 1) for steps in ranges):
            return ()
        if len({_kind(file.types[level.column]) for file in files for level in levels}) > len(levels):
            return ()
    return levels


def _is_declared(level: IndexLevel, schema: Any, metadata: Metadata) -> bool:
    return level.column in schema.names or any(level.name == noted.name for noted in metadata.levels if noted.steps)


def _is_only_guessed(column: str, declared: Any, files: list[ParquetFile]) -> bool:
    """A dataset takes the first file's type, though that file may have no value in the column."""
    if not files or files[0].types[column] != declared:
        return False
    return any(_kind(file.types[column]) != _kind(declared) for file in files) and files[0].is_blank(column)


def _agreed_type(column: str, files: list[ParquetFile]) -> Any:
    if len({_kind(file.types[column]) for file in files}) > 1:  # pandas stores a column of only NaN as floats
        files = [file for file in files if not file.is_blank(column)] or files[:1]
    first = files[0]
    dtype = first.types[column]
    for file in files:
        if _kind(file.types[column]) != _kind(dtype):
            raise DataError(
                f"the column {column!r} is {file.types[column]} in {file.path}, but {dtype} in {first.path}. "
                "Give all files one schema"
            )
    times = [file.types[column] for file in files if pa.types.is_timestamp(file.types[column])]
    if times:
        return max(times, key=lambda each: ("s", "ms", "us", "ns").index(each.unit))
    return _without_partial_dictionary(column, dtype, files)


def _without_partial_dictionary(column: str, dtype: Any, files: list[ParquetFile]) -> Any:
    """Text is a factor only if every file declares its levels."""
    if all(pa.types.is_dictionary(file.types[column]) for file in files):
        return dtype
    return value_type(dtype)


def _kind(dtype: Any) -> str:
    """Types of one kind may be mixed between files."""
    dtype = value_type(dtype)
    if is_text(dtype):
        return "text"
    if pa.types.is_integer(dtype) or pa.types.is_floating(dtype) or pa.types.is_decimal(dtype):
        return "numbers"
    if pa.types.is_timestamp(dtype) and dtype.tz:
        return f"times in {dtype.tz}"
    if pa.types.is_timestamp(dtype) or pa.types.is_date(dtype):
        return "dates"
    if pa.types.is_duration(dtype):
        return "durations"
    return f"{dtype} {getattr(dtype, 'freq', '')}"
