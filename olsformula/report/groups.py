"""Tukey's differences, Levene's test and effect sizes, laid out as R, car and effectsize print them."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from olsformula.inference.results import Column, Role, Tabulated
from olsformula.language.numerals import format_numbers
from olsformula.models.estimates import Estimates
from olsformula.models.model import Model
from olsformula.report import numbers
from olsformula.report.anova import NUMERALS
from olsformula.report.document import Document, padded
from olsformula.report.plotted_tables import PlottedTable
from olsformula.report.tables import AnovaTable, PrintedTable, ShownColumn

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class TukeyTable(PlottedTable):
    """What `tukey_hsd` returns: a DataFrame that prints as R's `TukeyHSD`, and can draw its intervals.

    Examples:
        >>> from olsformula import examples, ols
        >>> ols("weight ~ fertiliser + soil", examples.plants()).tukey_hsd().loc["soil"].index.tolist()
        ['loam-clay', 'sand-clay', 'sand-loam']
    """

    _metadata = [*PrintedTable._metadata, "_term", "_estimand", "_coverage"]  # noqa: RUF012 - pandas asks for a list
    _term = ""  # if there is only one, and so the index does not name it
    _estimand = ""
    _coverage = ""

    def plot(self, ax: Axes | None = None) -> Figure:  # type: ignore[override]
        """Draw each difference with its interval. One that misses the line at zero is significant.

        Examples:
            >>> from olsformula import examples, ols
            >>> ols("weight ~ soil", examples.plants()).tukey_hsd().plot().axes[0].get_xlabel()
            'Difference in mean weight'
        """
        return self._draw(self, ax)

    def _draw(self, rows: pd.DataFrame, ax: Axes | None) -> Figure:
        from olsformula.report.plots.intervals import draw_intervals

        terms, pairs = self._terms_and_pairs(rows.index)
        differences, lower, upper = rows.to_numpy(float).T[:3]
        return draw_intervals(
            pairs,
            differences,
            lower,
            upper,
            x_label=f"Difference in {self._estimand}",
            panels=terms,
            reference=0,
            caption=f"{self._coverage} intervals, Tukey-adjusted within each term",
            ax=ax,
        )

    def _terms_and_pairs(self, index: pd.Index[Any]) -> tuple[list[str], list[str]]:
        pairs = [str(label) for label in index.get_level_values(-1)]
        if index.nlevels == 1:
            return [self._term] * len(index), pairs
        return [str(label) for label in index.get_level_values(0)], pairs

    def _cells(self, column: ShownColumn) -> list[str]:
        if column.role is Role.P_VALUE:
            return format_numbers(numbers.rounded(column.values, 7))
        return super()._cells(column)

    def _body(self, labels: list[str], columns: list[ShownColumn]) -> Document:
        terms, pairs = self._terms_and_pairs(self.index)
        document: Document = []
        for term, members in groupby(range(len(terms)), key=terms.__getitem__):
            rows = list(members)
            own = [column._replace(values=[column.values[row] for row in rows]) for column in columns]
            title = f"${term}" if term.replace(".", "_").isidentifier() else f"$`{term}`"
            document += [title, *super()._body([pairs[row] for row in rows], own), ""]
        return document


def tukey_table(model: Model, estimates: Estimates, by_term: Mapping[str, Tabulated], level: float) -> TukeyTable:
    """Several terms are stacked, with the term as the first level of the index."""
    parts = list(by_term.values())
    columns = {
        name: Column(column.role, np.concatenate([part.columns[name].values for part in parts]))
        for name, column in parts[0].columns.items()
    }
    rows = [(term, pair) for term, part in by_term.items() for pair in part.rows]
    index = pd.MultiIndex.from_tuples(rows, names=["term", "contrast"]) if len(parts) > 1 else None
    stacked = Tabulated(rows=[pair for _, pair in rows], columns=columns, notes=estimates.covariance.notes)

    coverage = f"{100 * level:g}%"
    heading = ["  Tukey multiple comparisons of means", f"    {coverage} family-wise confidence level", ""]
    heading += [f"Fit: {model.function_name}(formula = {model.formula.tree.text})", ""]
    table = TukeyTable.of(stacked, index, heading=heading)
    table._term = next(iter(by_term))
    table._coverage = coverage
    table._estimand = f"mean {model.formula.response.text}"
    if estimates.link.name != "identity":
        table._estimand += f" ({estimates.link.name} scale)"
    return table


def levene_report(table: Tabulated, center: str) -> AnovaTable:
    return AnovaTable.of(table, heading=[f"Levene's Test for Homogeneity of Variance (center = {center})"])


class EffectSizeTable(PrintedTable):
    def _cells(self, column: ShownColumn) -> list[str]:
        return format_numbers(numbers.rounded(column.values, 4))

    def _body(self, labels: list[str], columns: list[ShownColumn]) -> Document:
        if self.index.nlevels > 1:
            parts = [padded(list(map(str, part)), left=True) for part in zip(*self.index)]
            labels = list(map(" ".join, zip(*parts)))
        return super()._body(labels, columns)


def effect_size_report(table: Tabulated, test_type: int) -> EffectSizeTable:
    noted = table._replace(notes=("", "- One-sided CIs: upper bound fixed at [1.00]."))
    index = pd.Index(table.rows, dtype=object, name="Parameter")
    return EffectSizeTable.of(noted, index, heading=[f"# Effect Size for ANOVA (Type {NUMERALS[test_type]})", ""])
