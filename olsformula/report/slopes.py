"""The tables of average slopes, of average predictions and of the delta method."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from olsformula.inference.effects.slope_tables import Averages, average_columns
from olsformula.inference.results import Role, Tabulated
from olsformula.language.numerals import format_numbers
from olsformula.models.estimates import Estimates
from olsformula.models.links import IDENTITY
from olsformula.models.model import Model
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


def averages_table(
    model: Model, estimates: Estimates, averages: Averages, *, names: list[str], scale: str, level: float
) -> AveragesTable:
    """`names` are those of the parts of each row's label."""
    has_link = estimates.link is not IDENTITY
    notes = [f"Type: {scale}", *averages.notes, *estimates.covariance.notes]
    if has_link and scale == "response":
        notes += estimates.notes_on_averages
    columns = average_columns(model, averages.combinations, level)
    table = AveragesTable.of(Tabulated(rows=averages.labels, columns=columns, notes=notes), _index_of(averages, names))
    table._level = level
    table._predicted = model.formula.response.text
    if has_link and scale == "link":
        table._predicted += ", on the scale of the link"
    return table


def _index_of(averages: Averages, names: list[str]) -> pd.Index[Any]:
    if not names:
        return pd.Index(["overall"])
    if len(names) > 1:
        return pd.MultiIndex.from_tuples(averages.labels, names=names)
    index: pd.Index[Any] = pd.Index([label for (label,) in averages.labels], name=names[0])
    return index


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
