"""pyarrow datasets. A plain list of Parquet files is read directly, and any other through pyarrow's scanner."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds

from olsformula.errors import DataError
from olsformula.sources.arrow import value_type
from olsformula.sources.files import ParquetFile, errors_naming
from olsformula.sources.metadata import Metadata
from olsformula.sources.parquet import ArrowStream, ParquetStream, constant_column
from olsformula.sources.partitions import keys_in, typed_keys


class ScannedStream(ArrowStream):
    """A dataset that is more than a list of Parquet files, such as one with a filter. pyarrow's scanner reads it."""

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset
        metadata = Metadata.of(dataset.schema)
        self.keys = _restored_keys(dataset, metadata)
        columns = dataset.schema.names
        levels = tuple(level for level in metadata.index_levels if level.steps is None and level.column in columns)
        super().__init__(columns, replace(metadata.with_dictionaries(dataset.schema), index_levels=levels))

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
                    key = constant_column(self.keys[column][fragment.path], len(batch))
                    table = table.set_column(table.schema.get_field_index(column), column, key)
                yield table
        except (pa.ArrowException, OSError) as error:
            raise DataError(
                f"the dataset cannot be read. See whether its files have changed, or differ from its schema. {error}"
            ) from error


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
        with errors_naming(fragment.path):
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
