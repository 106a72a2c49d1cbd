"""Tables over pandas frames and dicts. Each is a snapshot: later edits by the user do not reach it."""

import copy
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from olsformula.errors import DataError
from olsformula.language.convert import as_python, as_value
from olsformula.language.values import Value
from olsformula.sources.table import Table

_COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


def snapshot(given: Any) -> Any:
    if isinstance(given, pd.DataFrame | pd.Series):
        return given.copy(deep=not _COPIES_ON_WRITE)
    if isinstance(given, pd.api.extensions.ExtensionArray):
        return given.copy()
    return copy.copy(given) if isinstance(given, np.ndarray | list) else given


def by_name(labels: Iterable[Any]) -> dict[str, Any]:
    """Labels by the names that a formula knows them by. A name that is used twice maps to the ellipsis."""
    given = list(labels)
    names = [label if type(label) is str else str(label) for label in given]
    found = dict(zip(names, given))
    if len(found) < len(names):
        found.update((name, ...) for name, count in Counter(names).items() if count > 1)
    return found


def _only(names: Mapping[str, Any], name: str) -> Any:
    if names[name] is ...:
        raise DataError(f"more than one column is called {name!r}. Rename or drop all but one")
    return names[name]


class PandasTable(Table):
    names: dict[str, Any]

    def __init__(self, frame: pd.DataFrame) -> None:
        super().__init__(len(frame), frame.index)
        self.frame = frame
        self.names = by_name(frame.columns.tolist())

    def _read(self, name: str) -> Value:
        return as_value(self.frame[_only(self.names, name)], name)

    def original(self, name: str) -> Any:
        return self.frame[_only(self.names, name)].array


class DictTable(Table):
    """Columns by name. A scalar stands for every row."""

    names: dict[str, Any]

    def __init__(self, columns: Mapping[Any, Any]) -> None:
        self.columns = {key: snapshot(column) for key, column in columns.items()}
        self.names = by_name(columns)
        super().__init__(*shape_of(self.columns.values()))

    def _read(self, name: str) -> Value:
        given = self.columns[_only(self.names, name)]
        if not is_vector(given):
            return as_value(given, name)[np.zeros(self.size, dtype=np.intp)]
        value, absent = self.aligned(given, repr(name))
        if absent is not None:
            raise DataError(f"the labels of {name!r} differ from those of the other Series. Build a DataFrame first")
        return value

    def original(self, name: str) -> Any:
        given = self.columns[_only(self.names, name)]
        return given.reindex(self.index).array if isinstance(given, pd.Series) else as_python(self.column(name))


def is_vector(given: Any) -> bool:
    return hasattr(given, "__len__") and not isinstance(given, str | bytes | Mapping) and getattr(given, "ndim", 1) > 0


def shape_of(values: Iterable[Any]) -> tuple[int, "pd.Index[Any] | None"]:
    """The length of the longest vector, and its labels if it has any."""
    vectors = [value for value in values if is_vector(value)]
    size = max(map(len, vectors), default=1)
    labelled = (each.index for each in vectors if isinstance(each, pd.Series | pd.DataFrame) and len(each) == size)
    return size, next(labelled, None)
