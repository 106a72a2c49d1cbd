"""Tables over pandas frames and dicts."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.errors import DataError
from olsformula.language.convert import as_python, as_value
from olsformula.language.values import Value
from olsformula.sources.copying import arrays_owned_by_pandas, copy_frame, copy_index, is_vector, snapshot
from olsformula.sources.names import by_name, index_levels, sole_label
from olsformula.sources.table import Table

_COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


class _Labels(Collection[str]):
    """A frame's column labels as names. They are listed only if pandas' own lookup does not settle a question."""

    def __init__(self, labels: "pd.Index[Any]") -> None:
        self.labels = labels

    @cached_property
    def _by_name(self) -> dict[str, Any]:
        return by_name(self.labels.tolist())

    def position(self, name: str) -> int:
        if name in self.labels:
            position = self.labels.get_loc(name)
            if type(position) is int:  # a label that repeats gives a slice or a mask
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

    def peek(self, name: str, rows: Array) -> Value:
        return as_value(self.original(name)[rows], name)

    @property
    def width(self) -> int:
        return len(self._columns.labels)

    def copied(self) -> Table:
        return PandasTable(copy_frame(self.frame))

    def shallow_copy(self) -> Table:
        if not _COPIES_ON_WRITE and pd.get_option("mode.copy_on_write") is not True:
            # A shallow copy would see every assignment to the frame, after which the fit would refuse its rows.
            return _CopiedFrame(copy_frame(self.frame))
        shallow = self.frame.copy(deep=False)
        shallow.index = copy_index(self.index)
        table = PandasTable(shallow)
        table._private_arrays = arrays_owned_by_pandas(self.frame)
        return table

    def is_private(self, name: str) -> bool:
        """Under copy-on-write, pandas copies an array of its own before it edits one that a fit refers to."""
        return name in self._levels or id(getattr(self.original(name), "base", None)) in self._private_arrays


class _CopiedFrame(PandasTable):
    """A frame that is the fit's own, and so needs no fingerprints."""

    def is_private(self, name: str) -> bool:
        return True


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


def shape_of(values: Iterable[Any]) -> tuple[int, "pd.Index[Any] | None"]:
    """The length of the longest vector, and its labels if it has any."""
    vectors = [value for value in values if is_vector(value)]
    size = max(map(len, vectors), default=1)
    labelled = (each.index for each in vectors if isinstance(each, pd.Series | pd.DataFrame) and len(each) == size)
    return size, next(labelled, None)
