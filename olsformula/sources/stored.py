"""What a pickle keeps of a table: its labels, and only the columns that the fit uses."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

import pandas as pd

from olsformula.errors import DataError
from olsformula.language.convert import as_python
from olsformula.language.values import Factor, Value
from olsformula.sources.table import Table


class StoredTable(Table):
    """It knows the names of the other columns, so that it can tell one that was left out from a misspelling.

    The `keys` are also kept with the types that the user gave them, since they name groups.
    """

    is_frozen = True

    def __init__(self, table: Table, columns: Iterable[str], keys: Iterable[str] = ()) -> None:
        index = table.index
        super().__init__(table.size, index.remove_unused_levels() if isinstance(index, pd.MultiIndex) else index)
        self.names = dict.fromkeys(table.names)
        self._levels = tuple(table.index_names)
        self._converted = {name: _without_other_text(table.column(name)) for name in columns if name in table.names}
        self._keys = {name: table.original(name) for name in keys}

    @property
    def index_names(self) -> Collection[str]:
        return self._levels

    def _read(self, name: str) -> Value:
        raise DataError(
            f"this fit was pickled without the column {name!r}, which it did not use. "
            "Give it the rows that it was fitted to with data=, as in fit.update(data=df)"
        )

    def original(self, name: str) -> Any:
        return self._keys[name] if name in self._keys else as_python(self.column(name))


class StoredOnPickling(Table):
    """A whole table, which turns into a `StoredTable` of these columns and keys when it is pickled."""

    is_frozen = True

    def __init__(self, base: Table, columns: Collection[str], keys: Collection[str]) -> None:
        super().__init__(base.size, base.index)
        self.base = base
        self.names = base.names
        self._columns = columns
        self._keys = keys

    def _read(self, name: str) -> Value:
        return self.base.column(name)

    def original(self, name: str) -> Any:
        return self.base.original(name)

    def __reduce__(self) -> tuple[Any, ...]:
        stored = StoredTable(self.base, self._columns, self._keys)
        return object.__new__, (StoredTable,), vars(stored)  # an empty StoredTable, and then its attributes


def _without_other_text(value: Value) -> Value:
    """Some rows of a text column still carry the words of all the others as levels."""
    if isinstance(value, Factor) and value.kind == "text":
        return value.recoded(value.present())
    return value
