"""Fits side by side, as text, HTML, LaTeX, Markdown or a plot."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from olsformula.report.document import Displayed, Document, Grid, as_html, html_frame, html_table, padded

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Whatever ends a line would also end a table's row.
_ONE_LINE = dict.fromkeys("\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029", " ")
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
}
_LATEX |= {"|": r"\textbar{}", "[": "{[}", "]": "{]}"} | _ONE_LINE | {sign: "\\" + sign for sign in "&%$#_{}"}
_MARKDOWN = {"<": "&lt;", ">": "&gt;", "&": "&amp;"} | _ONE_LINE | {sign: "\\" + sign for sign in "\\`*_[]|$~"}
_COUNTS = ("nobs", "df", "df.null", "df.residual")


class Entry(NamedTuple):
    estimate: float
    error: float
    p_value: float
    low: float
    high: float


class Column(NamedTuple):
    name: str
    entries: Mapping[str, Entry]  # by row label
    statistics: Mapping[str, float | str]  # by broom's name


class Style(NamedTuple):
    uncertainty: str
    level: float
    stars: Mapping[str, float]
    digits: int


class Comparison(Displayed):
    """What `compare` returns. It prints as a table, and exports.

    Examples:
        >>> from olsformula import compare, examples, ols
        >>> compare(ols("Y ~ X", examples.quadratic())).to_frame().loc["X"].tolist()
        ['-0.194']
    """

    def __init__(
        self, columns: Sequence[Column], rows: Sequence[str], statistics: Mapping[str, str], style: Style
    ) -> None:
        self._columns, self._rows, self._style = columns, rows, style
        shown = [name for name in statistics if any(self._statistic(column, name) for column in columns)]
        labels = [label for row in rows for label in (row, "")] + [statistics[name] for name in shown]
        cells = [
            [
                *(cell for row in rows for cell in self._cells(column, row)),
                *(self._statistic(column, name) for name in shown),
            ]
            for column in columns
        ]
        self._grid, self._labels = Grid([column.name for column in columns], cells, labels, gap=2), labels

    def _number(self, value: float) -> str:
        """So many decimals, but never so few that a number reads as zero."""
        digits = self._style.digits
        return f"{value:.{digits}f}" if not value or not abs(value) < 10**-digits else f"{value:.{max(digits - 1, 1)}g}"

    def _cells(self, column: Column, row: str) -> tuple[str, str]:
        entry, style = column.entries.get(row), self._style
        if entry is None or math.isnan(entry.estimate):
            return "NA" * bool(entry), ""
        passed = [mark for mark, cutoff in style.stars.items() if entry.p_value < cutoff]
        mark = min(passed, key=style.stars.__getitem__, default="")
        below = (
            f"[{self._number(entry.low)}, {self._number(entry.high)}]"
            if style.uncertainty == "interval"
            else f"({self._number(entry.error)})"
        )
        return self._number(entry.estimate) + mark, below

    def _statistic(self, column: Column, name: str) -> str:
        value = column.statistics.get(name, math.nan)
        if isinstance(value, str):
            return value
        if math.isnan(value):
            return ""
        return f"{value:.0f}" if name in _COUNTS else self._number(value)

    @property
    def _note(self) -> str:
        style = self._style
        below = (
            f"{100 * style.level:g}% intervals in brackets."
            if style.uncertainty == "interval"
            else "Standard errors in parentheses."
        )
        return " ".join([below, ", ".join(f"{mark} p < {cutoff:g}" for mark, cutoff in style.stars.items())]).strip()

    def _aligned(self) -> list[list[str]]:
        """Coefficients with their last digits in line, whatever follows them."""
        columns = []
        for cells in self._grid.columns:
            tails = [len(cell) - len(re.sub(r"(?<=\d)\D{0,4}$", "", cell)) for cell in cells]
            columns.append([cell + " " * (max(tails) - tail) for cell, tail in zip(cells, tails)])
        return columns

    def _document(self) -> Document:
        gap = 2 * len(self._rows)
        spaced = [[*cells[:gap], "", *cells[gap:]] for cells in (self._labels, *self._aligned())]
        return [self._grid._replace(columns=spaced[1:], labels=spaced[0]), "", self._note]

    def _repr_html_(self) -> str:
        return self.to_html()

    def to_frame(self) -> pd.DataFrame:
        """The cells as text.

        Examples:
            >>> from olsformula import compare, examples, ols
            >>> compare(ols("Y ~ X", examples.quadratic())).to_frame().columns.tolist()
            ['(1)']
        """
        return pd.DataFrame(list(zip(*self._grid.columns)), self._labels, list(self._grid.header))

    def to_html(self) -> str:
        """A table with no script, which takes its colours from the page.

        Examples:
            >>> from olsformula import compare, examples, ols
            >>> "<table" in compare(ols("Y ~ X", examples.quadratic())).to_html()
            True
        """
        return html_frame(
            html_table(self._grid, rule_before=2 * len(self._rows), align="center") + as_html([self._note])
        )

    def to_latex(self) -> str:
        r"""A `tabular` that needs no package.

        Examples:
            >>> from olsformula import compare, examples, ols
            >>> compare(ols("Y ~ X", examples.quadratic())).to_latex().splitlines()[0]
            '\\begin{tabular}{lc}'
        """
        count = len(self._columns)
        lines = [
            " & ".join(_latex(cell, is_number=at > 0 and row > 0) for at, cell in enumerate(cells)) + r" \\"
            for row, cells in enumerate(self._lines())
        ]
        lines.insert(1 + 2 * len(self._rows), r"\hline")
        note = rf"\multicolumn{{{count + 1}}}{{l}}{{\footnotesize {_latex(self._note)}}} \\"
        return "\n".join(
            [
                rf"\begin{{tabular}}{{l{'c' * count}}}",
                r"\hline",
                lines[0],
                r"\hline",
                *lines[1:],
                r"\hline",
                note,
                r"\end{tabular}",
            ]
        )

    def to_markdown(self) -> str:
        """A pipe table.

        Examples:
            >>> from olsformula import compare, examples, ols
            >>> compare(ols("Y ~ X", examples.quadratic())).to_markdown().startswith("|")
            True
        """
        columns = [
            padded([cell.translate(str.maketrans(_MARKDOWN)) for cell in cells], left=not at)
            for at, cells in enumerate(zip(*self._lines()))
        ]
        rule = [":" + "-" * max(len(cells[0]), 2) + (":" if at else "-") for at, cells in enumerate(columns)]
        header, *rows = (f"| {' | '.join(cells)} |" for cells in zip(*columns))
        return "\n".join([header, f"|{'|'.join(rule)}|", *rows, "", self._note.translate(str.maketrans(_MARKDOWN))])

    def _lines(self) -> list[tuple[str, ...]]:
        return [("", *self._grid.header), *zip(self._labels, *self._grid.columns)]

    def plot(self, ax: Axes | None = None, intercept: bool = False) -> Figure:
        """Draw each coefficient with its interval, in one colour for each fit.

        Examples:
            >>> from olsformula import compare, examples, ols
            >>> figure = compare(ols("Y ~ X", examples.quadratic())).plot()
        """
        from olsformula.report.plots.studies import draw_coefficients

        rows = [row for row in self._rows if intercept or row != "(Intercept)"] or self._rows
        return draw_coefficients({column.name: column.entries for column in self._columns}, rows, self._style.level, ax)


def _latex(text: str, is_number: bool = False) -> str:
    escaped = re.sub(r"^\*", "{*}", text.translate(str.maketrans(_LATEX)))
    return re.sub(r"(?<![\w-])-(?=\d)", "$-$", escaped) if is_number else escaped.replace("--", "-{}-")
