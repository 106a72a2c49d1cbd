"""Tables of estimates that draw their intervals, and keep doing so once their rows are sorted or selected."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from olsformula.report.tables import InheritedFrame, PrintedTable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class PlottedTable(InheritedFrame, PrintedTable):
    """A table whose `plot()` shows each estimate with its interval."""

    @property
    def _constructor(self) -> type[DerivedFrame]:
        return DerivedFrame

    def _draw(self, rows: pd.DataFrame, ax: Any) -> Figure:
        """`rows` are this table's, in any order and number."""
        raise NotImplementedError


class DerivedFrame(InheritedFrame):
    """A DataFrame made from a `PlottedTable`. While it holds only that table's rows, `plot()` draws as the table's."""

    _metadata = ["_table"]  # noqa: RUF012 - pandas asks for a list
    _table: PlottedTable | None = None

    @property
    def _constructor(self) -> type[DerivedFrame]:
        return DerivedFrame

    def __finalize__(self, other: Any, method: str | None = None, **options: Any) -> Self:
        super().__finalize__(other, method, **options)  # type: ignore[misc]
        if isinstance(other, PlottedTable):
            self._table = other
        return self

    @property
    def plot(self) -> Any:
        table = self._table
        if table is not None and _are_rows_of(table, self):
            return _IntervalsByDefault(self, table)
        return pd.plotting.PlotAccessor(self)


def _are_rows_of(table: pd.DataFrame, rows: pd.DataFrame) -> bool:
    if not table.index.is_unique or rows.index.names != table.index.names or not rows.columns.equals(table.columns):
        return False
    return bool(rows.index.isin(table.index).all()) and table.reindex(rows.index).equals(rows)


class _IntervalsByDefault(pd.plotting.PlotAccessor):
    """Any argument but `ax`, and any named kind such as `plot.bar()`, gives pandas' own plot."""

    def __init__(self, rows: pd.DataFrame, table: PlottedTable) -> None:
        super().__init__(rows)
        self._rows = rows
        self._table = table

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if arguments or set(options) - {"ax"}:
            return super().__call__(*arguments, **options)
        return self._table._draw(self._rows, options.get("ax"))
