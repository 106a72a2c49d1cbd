"""One schema for many Parquet files, which may differ in their columns, types and index."""

from __future__ import annotations

from typing import Any

import pyarrow as pa

from olsformula.errors import DataError
from olsformula.language.collation import merged_order
from olsformula.sources.arrow import is_text, value_type
from olsformula.sources.files import ParquetFile
from olsformula.sources.metadata import IndexLevel, Metadata


def all_columns(files: list[ParquetFile]) -> list[str]:
    """Those of the first file, with any repeats, and then those that only other files or folders have."""
    first = files[0].columns if files else []
    known = set(first)
    everywhere = dict.fromkeys(column for file in files for column in (*file.columns, *file.keys))
    return [*first, *(column for column in everywhere if column not in known)]


def joint_metadata(files: list[ParquetFile]) -> Metadata:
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


def shared_index(files: list[ParquetFile]) -> tuple[IndexLevel, ...]:
    """The levels of the index that all the files have, or none if the rows are to be numbered through the files.

    They are numbered also if an index without names only counts each file's own rows, or differs in type.
    """
    indexes = {tuple(level._replace(steps=None) for level in file.index_levels) for file in files}
    if len(indexes) != 1:
        return ()
    (levels,) = indexes
    if all(level.name is None for level in levels):
        ranges = [file.ranges.get(level.column) for file in files for level in levels]
        count_from_zero = all(steps is not None and (steps.start, steps.step) == (0, 1) for steps in ranges)
        families = {type_family(file.types[level.column]) for file in files for level in levels}
        if count_from_zero or len(families) > len(levels):
            return ()
    return levels


def is_declared(level: IndexLevel, schema: Any, metadata: Metadata) -> bool:
    """Whether a dataset's schema keeps this level of the index."""
    return level.column in schema.names or any(
        level.name == noted.name for noted in metadata.index_levels if noted.steps
    )


def is_only_guessed(column: str, declared: Any, files: list[ParquetFile]) -> bool:
    """Whether a dataset took this type from its first file, which has no value in the column, and others differ."""
    if not files or files[0].types[column] != declared:
        return False
    others_differ = any(type_family(file.types[column]) != type_family(declared) for file in files)
    return others_differ and files[0].is_all_missing(column)


def agreed_type(column: str, files: list[ParquetFile]) -> Any:
    """The one type of a column in these files. It is an error if their types cannot be mixed."""
    if len({type_family(file.types[column]) for file in files}) > 1:  # pandas stores a column of only NaN as floats
        files = [file for file in files if not file.is_all_missing(column)] or files[:1]
    first = files[0]
    dtype = first.types[column]
    for file in files:
        if type_family(file.types[column]) != type_family(dtype):
            raise DataError(
                f"the column {column!r} is {file.types[column]} in {file.path}, but {dtype} in {first.path}. "
                "Give all files one schema"
            )
    times = [file.types[column] for file in files if pa.types.is_timestamp(file.types[column])]
    if times:  # the finest unit holds them all
        return max(times, key=lambda each: ("s", "ms", "us", "ns").index(each.unit))
    return without_partial_dictionary(column, dtype, files)


def without_partial_dictionary(column: str, dtype: Any, files: list[ParquetFile]) -> Any:
    """Text is a factor only if every file declares its levels."""
    if all(pa.types.is_dictionary(file.types[column]) for file in files):
        return dtype
    return value_type(dtype)


def type_family(dtype: Any) -> str:
    """Types of one family, such as integers and floats, may be mixed between files."""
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
