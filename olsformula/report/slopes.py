"""The tables of average slopes, of average predictions and of the delta method."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from olsformula.inference.results import Role
from olsformula.language.numerals import format_numbers
from olsformula.report import numbers
from olsformula.report.document import Document, Grid, padded
from olsformula.report.plotted_tables import PlottedTable
from olsformula.report.tables import PrintedTable, ShownColumn

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class AveragesTable(PlottedTable):
    """A DataFrame of average slopes or predictions, with the columns of R's marginaleffects.

    Examples:
        >>> from olsformula import examples, ols
        >>> ols("weight ~ soil", examples.plants()).avg_slopes().index.tolist()
        [('soil', 'loam - clay'), ('soil', 'sand - clay')]
    """

    _metadata = [*PrintedTable._metadata, "_predicted", "_level"]  # noqa: RUF012 - pandas asks for a list
    _predicted = "response"
    _level = 0.95

    def plot(self, ax: Any = None) -> Figure:  # type: ignore[override]
        """Each estimate with its interval. Each variable's slopes have their own scale, as their units differ.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("weight ~ soil", examples.plants()).avg_slopes().plot().axes[0].get_xlabel()
            'Average effect on weight'
        """
        return self._draw(self, ax)

    def _draw(self, rows: pd.DataFrame, ax: Any) -> Figure:
        from olsformula.report.plots.intervals import draw_intervals

        names = [str(name) for name in self.index.names]
        labels = [tuple(map(str, row)) for row in rows.index.to_frame(index=False).itertuples(index=False)]
        estimates = rows["estimate"], rows["conf.low"], rows["conf.high"]
        caption = f"{100 * self._level:g}% confidence intervals"
        if names[:2] != ["term", "contrast"]:
            return draw_intervals(
                [", ".join(row) for row in labels],
                *estimates,
                x_label=f"Average predicted {self._predicted}",
                caption=caption,
                y_label=", ".join(names) if any(self.index.names) else "",
                ax=ax,
            )
        return draw_intervals(
            [row[1] for row in labels],
            *estimates,
            x_label=f"Average effect on {self._predicted}",
            caption=caption,
            panels=[row[0] for row in labels],
            separate_scales=ax is None or isinstance(ax, list | tuple | np.ndarray),
            groups=[", ".join(row[2:]) for row in labels],
            group_title=", ".join(names[2:]),
            reference=0.0,
            ax=ax,
        )

    def _cells(self, column: ShownColumn) -> list[str]:
        if column.role is Role.P_VALUE:
            return [numbers.fixed_p_value(p, floor=1e-4, bound="<0.0001", missing="NA") for p in column.values]
        return ["NA" if math.isnan(value) else f"{value:.4g}" for value in column.values]

    def _body(self, labels: list[str], columns: list[ShownColumn]) -> Document:
        header, cells = [], []
        for level, name in enumerate(self.index.names):
            title, *texts = padded([str(name or ""), *map(str, self.index.get_level_values(level))], left=True)
            header.append(title)
            cells.append(texts)
        header += [column.name for column in columns]
        cells += [self._cells(column) for column in columns]
        return [Grid(header, cells, labels=[""] * len(self)), ""]


class DeltaTable(PlottedTable):
    """A DataFrame of functions of the coefficients, with the columns of car's `deltaMethod`.

    Examples:
        >>> from olsformula import examples, ols
        >>> ols("Y ~ X", examples.quadratic()).delta_method("exp(X)").columns.tolist()
        ['Estimate', 'SE', '2.5 %', '97.5 %']
    """

    def _cells(self, column: ShownColumn) -> list[str]:
        return format_numbers(column.values, 5)

    def plot(self, ax: Any = None) -> Figure:  # type: ignore[override]
        """Each estimate with its interval.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("Y ~ X", examples.quadratic()).delta_method("exp(X)").plot().axes[0].get_xlabel()
            'Estimate'
        """
        return self._draw(self, ax)

    def _draw(self, rows: pd.DataFrame, ax: Any) -> Figure:
        from olsformula.report.plots.intervals import draw_intervals

        lower, upper = (name for name, role in self._roles.items() if role is Role.LIMIT)
        caption = f"Intervals from {lower} to {upper}"
        return draw_intervals(
            list(rows.index), rows["Estimate"], rows[lower], rows[upper], x_label="Estimate", caption=caption, ax=ax
        )
