"""Find Parquet files, and read one."""

from __future__ import annotations

import glob
import os
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.fs
import pyarrow.parquet as pq

from olsformula.errors import DataError
from olsformula.sources.arrow import has_index_level
from olsformula.sources.metadata import Metadata

_ROWS_INSPECTED = 1 << 16


@contextmanager
def errors_naming(path: str) -> Iterator[None]:
    """Turn what pyarrow raises into an error that names the file."""
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        advice = str(error).strip()
        if path.lower().endswith(".csv"):
            advice = "Read it with pd.read_csv and pass the frame"
        elif "more than 64 bits" in advice:
            advice = "pyarrow cannot open a file with 128-bit integers. Pass pl.scan_parquet(path) instead"
        raise DataError(f"{path} cannot be read as Parquet. {advice}") from error


def find_files(paths: Sequence[str | os.PathLike[str]]) -> tuple[list[ParquetFile], str]:
    """The files that paths of files, paths of folders and patterns stand for, and the folder that holds them all."""
    files, folders = [], []
    for given in paths:
        found: dict[str, Any] = {}
        for path in _matches(os.path.expanduser(given)):
            with errors_naming(path):
                filesystem, root = pyarrow.fs.FileSystem.from_uri(path) if "://" in path else (None, path)
                listing = ds.dataset(root, pa.schema([]), "parquet", filesystem)
            found |= dict.fromkeys(listing.files, listing.filesystem)
            root = root.replace(os.sep, "/")
            folders.append(posixpath.dirname(root) if listing.files == [root] else root)
        files += [ParquetFile(path, filesystem) for path, filesystem in found.items()]
    if len({file.is_local for file in files}) != 1:  # local and remote files share no folder
        return files, ""
    return files, os.path.commonpath(folders).replace(os.sep, "/")


def _matches(path: str) -> list[str]:
    if "://" in path:
        return [path]
    if os.path.exists(path):
        return [os.path.abspath(path)]
    matches = sorted(glob.glob(path, recursive=True))
    # As in a folder, files such as _SUCCESS are not data.
    data = [os.path.abspath(match) for match in matches if not os.path.basename(match).startswith("_")]
    if not data:
        raise DataError(f"there is no file or folder {path!r}")
    return data


class ParquetFile:
    """One file, or some of its row groups, as it was when the fit began. `keys` are its partition's values."""

    def __init__(self, path: str, filesystem: Any, row_groups: list[int] | None = None) -> None:
        self.path = path
        self.filesystem = filesystem
        self.is_local = isinstance(filesystem, pyarrow.fs.LocalFileSystem)
        self.keys: dict[str, Any] = {}
        self.stamp = self._stamp()
        with errors_naming(path), pq.ParquetFile(path, filesystem=filesystem) as file:
            footer, schema = file.metadata, file.schema_arrow
            self.row_groups = list(range(footer.num_row_groups)) if row_groups is None else row_groups
            self.rows = sum(footer.row_group(group).num_rows for group in self.row_groups)
        self.columns: list[str] = schema.names
        self.types = dict(zip(schema.names, schema.types))
        self.metadata = Metadata.of(schema)
        self.index_levels = [
            level for level in self.metadata.index_levels if has_index_level(level, self.types, self.rows)
        ]
        # An index that is a range is stored nowhere, but is read like a column of integers.
        self.ranges = {level.column: level.steps for level in self.index_levels if level.steps is not None}
        self.types |= {column: pa.int64() for column in self.ranges if column not in self.types}

    def _stamp(self) -> tuple[int, ...] | None:
        """What changes when the file does, or None if it is gone.

        A copy or a restore can keep a file's size and time of writing, but not the time of its last change.
        """
        if not self.is_local:
            with errors_naming(self.path):
                info = self.filesystem.get_file_info(self.path)
            return (info.size, info.mtime_ns) if info.is_file else None
        try:
            status = os.stat(self.path)
        except OSError:
            return None
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def require_unchanged(self) -> None:
        stamp = self._stamp()
        if stamp is None:
            raise DataError(f"{self.path} is gone since the fit began, and its rows are needed. Fit again")
        if stamp != self.stamp:
            raise DataError(f"{self.path} has changed since the fit began. Fit again once nothing is writing to it")

    def is_all_missing(self, column: str) -> bool:
        return all(arrays[column].null_count == size for size, arrays in self.batches([column], _ROWS_INSPECTED))

    def batches(self, columns: Sequence[str], rows: int) -> Iterator[tuple[int, dict[str, Any]]]:
        """The number of rows of each batch, and those of the columns that the file holds."""
        stored = [column for column in columns if column in self.columns]
        texts = [column for column in stored if self.types[column] in (pa.string(), pa.large_string())]
        ranges = {column: steps for column, steps in self.ranges.items() if column in columns and column not in stored}
        options = {"read_dictionary": texts, "buffer_size": 1 << 16, "pre_buffer": False}
        read = stored or self.columns[:1]  # some column must tell the number of rows
        self.require_unchanged()
        try:
            with errors_naming(self.path), pq.ParquetFile(self.path, filesystem=self.filesystem, **options) as file:
                start = 0
                for batch in file.iter_batches(rows, self.row_groups, read, use_threads=False):
                    arrays = {column: batch[column] for column in stored}
                    for column, steps in ranges.items():
                        part = steps[start : start + len(batch)]
                        arrays[column] = pa.array(np.arange(part.start, part.stop, part.step))
                    start += len(batch)
                    yield len(batch), arrays
        finally:
            self.require_unchanged()
