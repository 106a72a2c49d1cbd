"""The table of a fit, whose numbers no later edit to the user's data can change.

Small data are copied whole. Large data may share memory with the user, and a copy would cost more than the fit.
So each column is fingerprinted when it is first read, and a later pass refuses if a fingerprint has changed.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from olsformula.arrays import Array
from olsformula.errors import DataError
from olsformula.language.values import Factor, Matrix, Value
from olsformula.sources.copying import snapshot
from olsformula.sources.fingerprint import fingerprint
from olsformula.sources.table import Table

MOST_CELLS_COPIED = 500_000  # of a table that is copied whole
MOST_ROWS_COPIED = 10_000  # of a larger table, whose columns are copied as they are read


def frozen(table: Table, *, copy_columns: bool = False) -> Table:
    """The table for one fit. With `copy_columns`, the columns that are read are copied however long they are."""
    if isinstance(table, WatchedTable):
        table.require_unchanged()
        return WatchedTable(table.base, table.fingerprints)
    if table.is_frozen:
        return table
    if table.size * table.width <= MOST_CELLS_COPIED:
        copy = table.copied()
        if copy is not table:
            copy.is_frozen = True
            return copy
    shared = table.shallow_copy()
    if copy_columns or table.size <= MOST_ROWS_COPIED:
        return CopyingTable(shared, {})
    return WatchedTable(shared, {})


class _SharedTable(Table):
    """A table over memory that the user may write to. Fits that descend from one another share their `fingerprints`."""

    is_frozen = True

    def __init__(self, base: Table, fingerprints: dict[str, bytes]) -> None:
        super().__init__(base.size, base.index)
        self.base = base
        self.names = base.names
        self.fingerprints = fingerprints
        self._fit_is_done = False
        self._originals: dict[str, Any] = {}

    @property
    def index_names(self) -> Collection[str]:
        return self.base.index_names

    def hand_over(self) -> None:
        self._fit_is_done = True

    def peek(self, name: str, rows: Array) -> Value:
        return self._converted[name][rows] if name in self._converted else self.base.peek(name, rows)

    def original(self, name: str) -> Any:
        if name not in self._originals:
            self._originals[name] = snapshot(self.base.original(name))
        return self._originals[name]

    def _record_or_compare(self, names: Iterable[str]) -> None:
        """Fingerprint each column that the user can write to. The first is kept, and a later one must equal it."""
        for name in names:
            if self.base.is_private(name):
                continue
            current = fingerprint(self.base.column(name))
            if self.fingerprints.setdefault(name, current) != current:
                raise DataError(
                    f"the column {name!r} was edited in place after the fit, which keeps no copy of large data. "
                    "Refit with fit.update(data=df), or fit a copy of data that you mean to edit"
                )


class WatchedTable(_SharedTable):
    """A table without a copy. Every pass after the fit compares the columns with their fingerprints."""

    def _read(self, name: str) -> Value:
        self._record_or_compare([name])
        return self.base.column(name)

    def require_unchanged(self) -> None:
        if self._fit_is_done:
            self._record_or_compare(list(self._converted))


class CopyingTable(_SharedTable):
    """A table that copies each column when it is first read.

    A column read after the fit is accepted only if the fit's own columns are unedited, or the rows might not match.
    """

    _fitted: tuple[str, ...] = ()

    def hand_over(self) -> None:
        if not self._fit_is_done:
            self._fitted = tuple(self._converted)
        super().hand_over()

    def _read(self, name: str) -> Value:
        self._record_or_compare([*self._fitted, name])
        value = self.base.column(name)
        return value if self.base.is_private(name) else _copy_of(value)


def _copy_of(value: Value) -> Value:
    if isinstance(value, Factor):
        return replace(value, codes=value.codes.copy())
    if isinstance(value, Matrix):
        return replace(value, columns=value.columns.copy())
    return value.copy()
