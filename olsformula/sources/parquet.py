"""Parquet files and pyarrow datasets, read in batches of bounded size."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import reduce
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from olsformula.arrays import Merge, T
from olsformula.errors import DataError
from olsformula.progress import tracked
from olsformula.sources.arrow import ArrowTable
from olsformula.sources.table import PILOT_ROWS, Table

_BATCH_CELLS = 1 << 22


@contextmanager
def _naming(path: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        advice = "Read it with pd.read_csv and pass the frame" if path.lower().endswith(".csv") else str(error).strip()
        raise DataError(f"{path} cannot be read as Parquet. {advice}") from error


def _kind(dtype: Any) -> str:
    """Types of one kind may be mixed between files."""
    if pa.types.is_dictionary(dtype) or "string" in str(dtype):
        return "text"
    if pa.types.is_integer(dtype) or pa.types.is_floating(dtype) or pa.types.is_decimal(dtype):
        return "numbers"
    return "dates" if pa.types.is_timestamp(dtype) or pa.types.is_date(dtype) else str(dtype)


class _File:
    """One file as it was when the fit began."""

    def __init__(self, fragment: Any) -> None:
        self.path: str = fragment.path
        self.filesystem = fragment.filesystem
        self.keys = ds.get_partition_keys(fragment.partition_expression)
        self.stamp = self._stamp()
        with _naming(self.path), pq.ParquetFile(self.path, filesystem=self.filesystem) as file:
            self.rows: int = file.metadata.num_rows
            self.types = {field.name: field.type for field in file.schema_arrow}

    def _stamp(self) -> tuple[int, int]:
        info = self.filesystem.get_file_info(self.path)
        return info.size, info.mtime_ns

    def _require_unchanged(self) -> None:
        if self._stamp() != self.stamp:
            raise DataError(f"{self.path} has changed since the fit began. Fit again once nothing is writing to it")

    def batches(self, types: dict[str, Any], rows: int) -> Iterator[Any]:
        stored = [name for name in types if name in self.types] or list(self.types)[:1]
        texts = [name for name in stored if str(self.types[name]).startswith(("string", "large_string"))]
        self._require_unchanged()
        try:
            options = {
                "read_dictionary": texts,
                "buffer_size": 1 << 16,
                "pre_buffer": False,
                "filesystem": self.filesystem,
            }
            with _naming(self.path), pq.ParquetFile(self.path, **options) as file:
                for batch in file.iter_batches(rows, columns=stored, use_threads=False):
                    yield pa.table({name: self._column(batch, name, dtype) for name, dtype in types.items()} or batch)
        finally:
            self._require_unchanged()

    def _column(self, batch: Any, name: str, dtype: Any) -> Any:
        if name in self.types and not pa.types.is_null(self.types[name]):
            return batch[name]
        if pa.types.is_dictionary(dtype):
            return (
                pa.repeat(pa.scalar(self.keys.get(name), dtype.value_type), len(batch)).dictionary_encode().cast(dtype)
            )
        return pa.repeat(pa.scalar(self.keys.get(name), dtype), len(batch))


class ParquetStream:
    def __init__(self, data: Any) -> None:
        if not isinstance(data, ds.Dataset):
            path = os.path.expanduser(data)
            if "://" not in path and not os.path.exists(path):
                raise DataError(f"there is no file or folder {path!r}")
            with _naming(path):
                data = ds.dataset(path, format="parquet", partitioning="hive")
        self.dataset = data
        self.files = [_File(fragment) for fragment in _plain_fragments(data)]
        if not data.schema.names:
            raise DataError("there are no Parquet files with columns there")
        index_columns = (data.schema.pandas_metadata or {}).get("index_columns", [])
        self.names = dict.fromkeys(name for name in data.schema.names if name not in index_columns)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ParquetStream):
            return False
        ours, theirs = ([(file.path, file.stamp) for file in stream.files] for stream in (self, other))
        return self.dataset is other.dataset or (bool(ours) and ours == theirs)

    def _types(self, columns: Sequence[str]) -> dict[str, Any]:
        """The type of each column, on which all files must agree."""
        types = {}
        for name in columns:
            holders = [file for file in self.files if file.rows and name not in file.keys]
            if lacking := next((file for file in holders if name not in file.types), None):
                if not any(name in file.keys for file in self.files):
                    raise DataError(
                        f"{lacking.path} has no column {name!r}, though other files do. Give all files one schema"
                    )
                holders = []  # the folder of a missing partition value has no key
            typed = [file for file in holders if not pa.types.is_null(file.types[name])]
            types[name] = typed[0].types[name] if typed else self.dataset.schema.field(name).type
            if odd := next((file for file in typed if _kind(file.types[name]) != _kind(types[name])), None):
                raise DataError(
                    f"the column {name!r} is {odd.types[name]} in {odd.path}, but {types[name]} in {typed[0].path}. "
                    "Give all files one schema"
                )
        return types

    def _tables(self, columns: Sequence[str], rows: int | None = None) -> Generator[Table]:
        types, rows = self._types(columns), rows or max(4096, min(1 << 18, _BATCH_CELLS // max(len(columns), 1)))
        plain = frozenset(name for name, dtype in types.items() if not pa.types.is_dictionary(dtype))
        if self.files:
            batches = (batch for file in self.files if file.rows for batch in file.batches(types, rows))
        else:
            batches = (
                pa.table(batch)
                for batch in self.dataset.to_batches(
                    columns=list(columns), batch_size=rows, batch_readahead=2, fragment_readahead=1
                )
            )
        start = 0
        for batch in batches:
            if len(batch):
                yield ArrowTable(batch, pd.RangeIndex(start, start := start + len(batch)), plain)
        if not start:
            raise DataError("there are no rows to fit: the data are empty")

    def pilot(self, columns: Sequence[str]) -> Table:
        with closing(self._tables(columns, PILOT_ROWS)) as tables:
            first = next(tables)
            return first if first.size > 1 else next((table for table in tables if table.size > 1), first)

    def fold(self, columns: Sequence[str], step: Callable[[Table], T], merge: Merge[T]) -> T:
        total = sum(file.rows for file in self.files) or None
        with closing(self._tables(columns)) as unread, ThreadPoolExecutor(1) as reader:
            tables = _read_ahead(unread, reader)
            return reduce(merge, map(step, tracked(tables, "rows read", total, lambda table: table.size)))

    def per_row(self, columns: Sequence[str], step: Callable[[Table], Any]) -> Any:
        return pd.concat(self.fold(columns, lambda table: [step(table)], list.__iadd__))


def _read_ahead(tables: Iterator[Table], reader: ThreadPoolExecutor) -> Iterator[Table]:
    """One thread reads the next table while this one is worked on. More would only take turns with the work."""
    coming = reader.submit(next, tables, None)
    while (table := coming.result()) is not None:
        coming = reader.submit(next, tables, None)
        yield table


def _plain_fragments(dataset: Any) -> list[Any]:
    """The files of a dataset that is nothing more than its Parquet files. Any other is left to pyarrow's scanner."""
    if not isinstance(getattr(dataset, "format", None), ds.ParquetFileFormat):
        return []
    try:
        return list(dataset.get_fragments())
    except ValueError:  # it has a filter
        return []
