"""The rows of a panel, each found by its unit and its time.

With U units and T distinct times, a row has the cell u T + t. A lag is worked out once for each distinct time (see
`panel_time`), and the row in the resulting cell is looked up, so nothing is sorted and gaps need no special care.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from olsformula.arrays import Array
from olsformula.errors import DataError, did_you_mean
from olsformula.language.panel_time import TimeStep, ticks
from olsformula.language.values import Factor, Matrix, Value, distinct_values, words

if TYPE_CHECKING:
    from collections.abc import Collection

    from olsformula.language.evaluate import Columns

_MOST_CELLS_PER_ROW = 4  # a panel with more empty cells is searched by hashing


def require_panel_columns(names: Sequence[str], available: Collection[str], holder: str = "data") -> None:
    for name in names:
        if name not in available:
            advice = did_you_mean(name, available) or " If it is in the index, call reset_index() first"
            raise DataError(f"panel= names the column {name!r}, which the {holder} lack.{advice}")


class Panel:
    """`times` holds each distinct time once. `placed` lists the rows with a cell: those with a unit and a time."""

    def __init__(self, columns: Columns, names: Sequence[str]) -> None:
        self.time_name = names[1]
        unit, time = map(columns.column, names)
        if isinstance(unit, Matrix) or isinstance(time, Matrix):
            raise DataError("the unit and the time of a panel must each be one column")
        self.size = len(unit)
        unit_codes, unit_count = _codes(unit)
        time_codes, self.times = _distinct_times(time)
        has_cell = (unit_codes >= 0) & (time_codes >= 0)
        self.placed = np.flatnonzero(has_cell)
        if len(self.placed) < self.size:
            unit_codes, time_codes = unit_codes[has_cell], time_codes[has_cell]
        self._time_codes = time_codes
        self._first_cells = unit_codes.astype(np.int64) * len(self.times)
        self._find = _Finder(self._first_cells + time_codes, count=unit_count * len(self.times))
        self._columns = dict(zip(names, [unit, time]))

    def require_unique(self) -> None:
        if not self._find.has_repeats:
            return
        repeats = self.placed[pd.Index(self._first_cells + self._time_codes).duplicated()]
        shown = " and ".join(f"{name} = {words(column[repeats[:1]])[0]}" for name, column in self._columns.items())
        raise DataError(
            f"a panel has one row for each unit and time, but {shown} is repeated (repeats in all: {len(repeats):,}). "
            f"Drop or combine the duplicates, which df.duplicated({list(self._columns)}) finds"
        )

    def earlier(self, step: TimeStep, periods: int) -> Array:
        """For each row, the position of its unit's row so many periods earlier, or -1 if there is none."""
        self.require_unique()
        known = ticks(self.times, step, self.time_name)
        earlier_time = pd.Index(known).get_indexer(pd.Index(known - periods * step.length))[self._time_codes]
        found = self._find(self._first_cells + earlier_time)
        found[earlier_time < 0] = -1
        if len(self.placed) == self.size:
            return found
        positions = np.full(self.size, -1)
        positions[self.placed] = np.where(found < 0, -1, self.placed[found])
        return positions

    def in_order(self, step: TimeStep, longest_wait: int) -> tuple[Array, Array]:
        """The rows that have a cell, sorted by unit and time, and each one's wait in periods since the row before.

        No wait is more than `longest_wait`, which is also that of a unit's first row.
        """
        self.require_unique()
        times = ticks(self.times, step, self.time_name)[self._time_codes]
        order = np.lexsort((times, self._first_cells))
        waits = np.minimum(np.diff(times[order], prepend=0) // step.length, longest_wait)
        waits[np.diff(self._first_cells[order], prepend=-1) != 0] = longest_wait
        return self.placed[order], waits


class _Finder:
    """Gives the positions of cells among those that are occupied, and -1 for the others."""

    def __init__(self, cells: Array, count: int) -> None:
        self._hashed = None
        if count > _MOST_CELLS_PER_ROW * len(cells):
            self._hashed = pd.Index(cells)
            self.has_repeats = not self._hashed.is_unique
        else:
            self._position = np.full(count, -1)
            self._position[cells] = np.arange(len(cells))
            self.has_repeats = bool(np.count_nonzero(self._position >= 0) < len(cells))

    def __call__(self, cells: Array) -> Array:
        if self._hashed is None:
            return np.asarray(self._position[cells])
        return self._hashed.get_indexer(pd.Index(cells))


def _codes(column: Array | Factor) -> tuple[Array, int]:
    """Codes below a count, some of which may be unused, and -1 for a missing value."""
    if isinstance(column, Factor):
        return column.codes, len(column.levels)
    if column.dtype == np.int64 and len(column):
        least = int(column.min())
        count = int(column.max()) - least + 1
        if count <= len(column):  # numbered units and years are codes already, and need no hashing
            return column - least, count
    codes, distinct = distinct_values(column)
    return codes, len(distinct)


def _distinct_times(time: Array | Factor) -> tuple[Array, Value]:
    """Each row's code, and the time that each code stands for, as a value of the column's own kind."""
    codes, count = _codes(time)
    one_row = np.full(count + 1, -1)  # the spare last entry is for missing times
    one_row[codes] = np.arange(len(codes))
    occurs = one_row[:-1] >= 0
    if not occurs.all():
        codes = np.append(np.cumsum(occurs) - 1, [-1])[codes]
    return codes, time[one_row[:-1][occurs]]
