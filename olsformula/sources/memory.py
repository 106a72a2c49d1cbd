"""Tables over pandas frames and dicts, and copies of the vectors that come with them."""

import copy
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from olsformula.errors import DataError
from olsformula.language.convert import as_python, as_value
from olsformula.language.values import Value
from olsformula.sources.table import Table

_COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


def snapshot(given: Any) -> Any:
    """A vector, matrix or constant that no later edit by the user can reach."""
    if isinstance(given, pd.DataFrame):
        return _own_frame(given)
    if isinstance(given, pd.Series):
        values = given.to_numpy(copy=True) if isinstance(given.dtype, np.dtype) else _own_array(given.array)
        return pd.Series(values, _own_index(given.index), given.dtype, given.name, copy=False)
    if isinstance(given, pd.Index):
        return _own_index(given)
    if isinstance(given, pd.api.extensions.ExtensionArray):
        return _own_array(given)
    if isinstance(given, np.ndarray):
        return given.copy(order="K")
    if isinstance(given, list):
        is_matrix = given and isinstance(given[0], list | np.ndarray)
        return list(map(snapshot, given)) if is_matrix else list(given)
    if type(given).__module__.startswith("polars.") and is_vector(given):
        return given[np.arange(len(given))]  # its own copies share their memory
    return copy.deepcopy(given) if is_vector(given) and hasattr(given, "__array__") else given


def _may_lie_over_numpy(dtype: Any) -> bool:
    """Arrow's arrays count as immutable, so pandas never copies them. Their memory may be NumPy's, though."""
    return isinstance(dtype, pd.ArrowDtype) and dtype.kind in "iufmM"


def _own_array(array: Any) -> Any:
    return array.take(np.arange(len(array))) if _may_lie_over_numpy(array.dtype) else array.copy()


def _own_index(index: "pd.Index[Any]") -> "pd.Index[Any]":
    return index.view() if isinstance(index, pd.RangeIndex) else index.copy(deep=True)


def _own_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """pandas' own deep copy shares the index, and what Arrow holds."""
    own = frame.copy()
    if not isinstance(frame.index, pd.RangeIndex):
        own.index = _own_index(frame.index)
    for block in _blocks(frame):
        if _may_lie_over_numpy(block.dtype):
            own.isetitem(int(block.mgr_locs.as_array[0]), _own_array(block.values))
    return own


def _blocks(frame: Any) -> Any:
    """The arrays behind a frame. Nothing public tells whose memory they are."""
    return frame._mgr.blocks


def _arrays_of_pandas(frame: pd.DataFrame) -> set[int]:
    """The ids of the arrays that pandas made for this frame. One over the user's memory is a view, and has a base."""
    arrays = (block.values for block in _blocks(frame))
    return {id(array) for array in arrays if type(array) is np.ndarray and array.base is None}


def by_name(labels: Iterable[Any]) -> dict[str, Any]:
    """Labels by the names that a formula knows them by. A name that is used twice maps to the ellipsis."""
    given = list(labels)
    names = [label if type(label) is str else str(label) for label in given]
    found = dict(zip(names, given))
    if len(found) < len(names):
        found.update((name, ...) for name, count in Counter(names).items() if count > 1)
    return found


def sole_label(names: Mapping[str, Any], name: str) -> Any:
    if names[name] is ...:
        raise DataError(f"more than one column is called {name!r}. Rename or drop all but one")
    return names[name]


class _Labels(Collection[str]):
    """A frame's column labels as names. They are listed only if pandas' own lookup does not settle a question."""

    def __init__(self, labels: "pd.Index[Any]") -> None:
        self.labels = labels

    @cached_property
    def _by_name(self) -> dict[str, Any]:
        return by_name(self.labels.tolist())

    def position(self, name: str) -> int:
        if name in self.labels and type(position := self.labels.get_loc(name)) is int:
            return position
        return self.labels.tolist().index(sole_label(self._by_name, name))

    def __contains__(self, name: object) -> bool:
        return (self.labels.nlevels == 1 and name in self.labels) or name in self._by_name

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self._by_name)


# Building a Series for each column costs as much as the rest of a small fit. The shortcut is not public.
_column_at = getattr(pd.DataFrame, "_get_column_array", lambda frame, position: frame.iloc[:, position].array)


class PandasTable(Table):
    """The named levels of the index are names too, unless a column has that name."""

    def __init__(self, frame: pd.DataFrame) -> None:
        index = frame.index
        super().__init__(len(index), index)
        self.frame = frame
        self._private_arrays: Collection[int] = ()
        self._columns = _Labels(frame.columns)
        self._levels = index_levels(index, self._columns)
        self.names = dict.fromkeys([*self._columns, *self._levels]) if self._levels else self._columns

    @property
    def index_names(self) -> Collection[str]:
        return self._levels

    def original(self, name: str) -> Any:
        if name in self._levels:
            position = self.index.names.index(sole_label(self._levels, name))
            return self.index.get_level_values(position).array
        return _column_at(self.frame, self._columns.position(name))

    @property
    def width(self) -> int:
        return len(self._columns.labels)

    def copied(self) -> Table:
        return PandasTable(_own_frame(self.frame))

    def detached(self) -> Table:
        if not _COPIES_ON_WRITE and pd.get_option("mode.copy_on_write") is not True:
            return _CopiedFrame(_own_frame(self.frame))  # or any assignment to the frame would end the fit's use
        shallow = self.frame.copy(deep=False)
        shallow.index = _own_index(self.index)
        table = PandasTable(shallow)
        table._private_arrays = _arrays_of_pandas(self.frame)
        return table

    def is_private(self, name: str) -> bool:
        """Under copy-on-write, pandas copies an array of its own before it edits one that a fit refers to."""
        return name in self._levels or id(getattr(self.original(name), "base", None)) in self._private_arrays


class _CopiedFrame(PandasTable):
    def is_private(self, name: str) -> bool:
        return True


def index_levels(index: "pd.Index[Any]", columns: Collection[str]) -> dict[str, Any]:
    """The labels of the index's levels by name, without those that have no name or that a column hides."""
    if index.name is None and index.nlevels == 1:
        return {}
    named = by_name(label for label in index.names if label is not None)
    return {name: label for name, label in named.items() if name not in columns}


class DictTable(Table):
    """Columns by name. A scalar stands for every row."""

    names: dict[str, Any]
    is_frozen = True

    def __init__(self, columns: Mapping[Any, Any]) -> None:
        self.columns = {key: snapshot(column) for key, column in columns.items()}
        self.names = by_name(columns)
        super().__init__(*shape_of(self.columns.values()))

    def _read(self, name: str) -> Value:
        given = self.columns[sole_label(self.names, name)]
        if not is_vector(given):
            return as_value(given, name)[np.zeros(self.size, dtype=np.intp)]
        value, absent = self.aligned(given, repr(name))
        if absent is not None:
            raise DataError(f"the labels of {name!r} differ from those of the other Series. Build a DataFrame first")
        return value

    def original(self, name: str) -> Any:
        given = self.columns[sole_label(self.names, name)]
        return given.reindex(self.index).array if isinstance(given, pd.Series) else as_python(self.column(name))


def is_vector(given: Any) -> bool:
    return hasattr(given, "__len__") and not isinstance(given, str | bytes | Mapping) and getattr(given, "ndim", 1) > 0


def shape_of(values: Iterable[Any]) -> tuple[int, "pd.Index[Any] | None"]:
    """The length of the longest vector, and its labels if it has any."""
    vectors = [value for value in values if is_vector(value)]
    size = max(map(len, vectors), default=1)
    labelled = (each.index for each in vectors if isinstance(each, pd.Series | pd.DataFrame) and len(each) == size)
    return size, next(labelled, None)
