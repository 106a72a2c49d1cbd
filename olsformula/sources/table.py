"""The two ideas of this layer: a `Table` of columns in memory, and a `Stream` that folds over tables."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from olsformula.arrays import Array, Merge, T
from olsformula.errors import DataError
from olsformula.language.convert import as_python, as_value
from olsformula.language.values import Value

PILOT_ROWS = 1024  # how many first rows of a stream are read to learn its types and check the formula
NO_ROWS = "there are no rows to fit: the data are empty"


class Table:
    """Named columns of one length. A column is converted when it is first asked for.

    `index_names` are those of the `names` that label the rows. A formula may name them, but `.` leaves them out.
    """

    names: Collection[str] = ()
    is_frozen = False  # whether it is already safe from the user's edits

    def __init__(self, size: int, index: pd.Index[Any] | None = None) -> None:
        self.size = size
        self._labels = index
        self._converted: dict[str, Value] = {}

    @property
    def index_names(self) -> Collection[str]:
        return ()

    @cached_property
    def index(self) -> pd.Index[Any]:
        return pd.RangeIndex.from_range(range(self.size)) if self._labels is None else self._labels

    def column(self, name: str) -> Value:
        """The column as the formula language holds it: numbers, a factor, dates or a matrix."""
        if name not in self._converted:
            self._converted[name] = self._read(name)
        return self._converted[name]

    def _read(self, name: str) -> Value:
        return as_value(self.original(name), name)

    def peek(self, name: str, rows: Array) -> Value:
        """Some rows of a column that the fit may not use. The fit does not come to depend on it."""
        value = self._converted[name] if name in self._converted else self._read(name)
        return value[rows]

    def original(self, name: str) -> Any:
        """The column with the type that the user gave it, in a form that pandas takes."""
        raise KeyError(name)

    @property
    def unmatched(self) -> Mapping[str, Array]:
        """For each Series that was matched by label, the rows that it lacks, if any."""
        return {}

    @property
    def width(self) -> int:
        return len(self.names)

    def copied(self) -> Table:
        """The same table in memory of its own, or this one if it cannot be copied."""
        return self

    def shallow_copy(self) -> Table:
        """The same cells in the same memory, safe from any change to the frame's names, labels or set of columns."""
        return self

    def is_private(self, name: str) -> bool:
        """Whether nobody else can write to the column's memory."""
        return False

    def hand_over(self) -> None:
        """Note that the fit is done, so that from now on the user may edit the data between passes."""

    def require_unchanged(self) -> None:
        """Refuse if a column that the table does not own was edited since it was read."""

    def aligned(self, given: Any, name: str) -> tuple[Value, Array | None]:
        """The user's vector with one value for each row, and a mask of the rows that it lacks, or None.

        A Series is matched to the rows by label, and anything else by position.
        """
        absent = None
        if isinstance(given, pd.Series | pd.DataFrame) and not given.index.equals(self.index):
            if not (given.index.is_unique and self.index.is_unique):
                raise DataError(
                    f"{name} cannot be matched to the rows, as labels repeat. Pass .to_numpy() to match by position"
                )
            absent = ~self.index.isin(given.index)
            given = given.reindex(self.index)
        value = as_value(given, name)
        if len(value) != self.size:
            raise DataError(f"{name} has {len(value):,} values, but the data have {self.size:,} rows")
        if absent is None or not absent.any():
            return value, None
        return value, absent


class ExtendedTable(Table):
    """A table with more columns, from vectors that the user passed beside it."""

    is_frozen = True  # it is only built over frozen tables, and the vectors are copies

    def __init__(self, base: Table, vectors: Mapping[str, Any]) -> None:
        super().__init__(base.size, base.index)
        self.base = base
        self.names = dict.fromkeys([*base.names, *vectors])
        self.vectors = vectors
        self._unmatched: dict[str, Array] = {}

    @property
    def unmatched(self) -> Mapping[str, Array]:
        return self._unmatched

    @property
    def index_names(self) -> Collection[str]:
        return self.base.index_names

    def _read(self, name: str) -> Value:
        if name not in self.vectors:
            return self.base.column(name)
        value, absent = self.aligned(self.vectors[name], name.strip("()"))
        if absent is not None:
            self._unmatched[name] = absent
        return value

    def peek(self, name: str, rows: Array) -> Value:
        return self.column(name)[rows] if name in self.vectors else self.base.peek(name, rows)

    def original(self, name: str) -> Any:
        return as_python(self.column(name)) if name in self.vectors else self.base.original(name)


class SelectedTable(Table):
    """Some rows of a table."""

    is_frozen = True  # choosing rows copies them

    def __init__(self, base: Table, rows: Array | slice) -> None:
        super().__init__(len(range(base.size)[rows]) if isinstance(rows, slice) else len(rows))
        self.base = base
        self.names = base.names
        self.rows = rows

    @property
    def index_names(self) -> Collection[str]:
        return self.base.index_names

    @cached_property
    def index(self) -> pd.Index[Any]:
        return self.base.index[self.rows]

    @property
    def unmatched(self) -> Mapping[str, Array]:
        return {name: absent[self.rows] for name, absent in self.base.unmatched.items()}

    def _read(self, name: str) -> Value:
        return self.base.column(name)[self.rows]

    def peek(self, name: str, rows: Array) -> Value:
        chosen = np.arange(self.base.size)[self.rows] if isinstance(self.rows, slice) else self.rows
        return self.base.peek(name, chosen[rows])

    def original(self, name: str) -> Any:
        return self.base.original(name)[self.rows]


class Stream(Protocol):
    """Data that are read anew, table by table, for each pass. The same columns have the same types in all."""

    @property
    def names(self) -> Collection[str]: ...

    @property
    def index_names(self) -> Collection[str]:
        """Those of the `names` that label the rows, which `.` leaves out."""

    def pilot(self, columns: Sequence[str]) -> Table:
        """Some of the first rows."""

    def fold(self, columns: Sequence[str], step: Callable[[Table], T], merge: Merge[T]) -> T:
        """The merged results of `step` on every table."""

    def per_row(self, columns: Sequence[str], step: Callable[[Table], Any]) -> Any:
        """The pandas results of `step`, end to end, and lazy where the source is."""


Source = Table | Stream


def column_names(source: Source) -> Collection[str]:
    """The names that are not levels of the index."""
    levels = source.index_names
    return [name for name in source.names if name not in levels] if levels else source.names
