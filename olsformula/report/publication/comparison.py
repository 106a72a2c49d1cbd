"""`Comparison`: the table, with a method for each format."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from olsformula.errors import ModelError, flag
from olsformula.report.document import Displayed, Document
from olsformula.report.publication.html import html_of
from olsformula.report.publication.latex import latex_of
from olsformula.report.publication.layout import Column
from olsformula.report.publication.markdown import markdown_of
from olsformula.report.publication.table import Table
from olsformula.report.publication.text import text_lines

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LATEX_KEY = re.compile(r"[A-Za-z0-9:._/ -]+")


class Comparison(Displayed):
    """What `compare` returns. It prints as a table, and exports.

    Examples:
        >>> from olsformula import compare, examples, ols
        >>> compare(ols("Y ~ X", examples.quadratic())).to_frame().loc["X"].tolist()
        ['-0.194']
    """

    def __init__(
        self, table: Table, columns: Sequence[Column], *, labels: Sequence[str], intercept: str | None, level: float
    ) -> None:
        """`labels` are those of the coefficients' rows, and `intercept` is the intercept's among them."""
        self._table = table
        self._columns = columns
        self._labels = labels
        self._intercept = intercept
        self._level = level

    def _document(self) -> Document:
        return [*text_lines(self._table)]

    def _repr_html_(self) -> str:
        return self.to_html()

    def to_frame(self) -> pd.DataFrame:
        """The cells as text, under the fits' names.

        Examples:
            >>> from olsformula import compare, examples, ols
            >>> compare(ols("Y ~ X", examples.quadratic())).to_frame().columns.tolist()
            ['(1)']
        """
        rows = self._table.rows
        cells = [[str(cell) for cell in row.cells] for row in rows]
        return pd.DataFrame(cells, index=[str(row.label) for row in rows], columns=list(map(str, self._table.names)))

    def to_html(self, caption: str | None = None) -> str:
        """A table with no script, which takes its colours from the page.

        Examples:
            >>> from olsformula import compare, examples, ols
            >>> "<caption>R &amp; D</caption>" in compare(ols("Y ~ X", examples.quadratic())).to_html("R & D")
            True
        """
        _check_caption(caption)
        return html_of(self._table, caption)

    def to_latex(self, caption: str | None = None, label: str | None = None, *, booktabs: bool = True) -> str:
        r"""A `tabular` for a document that has `\usepackage{booktabs}`.

        Args:
            caption: With a caption, the `tabular` stands in a floating `table`.
            label: The key for `\ref`, such as "tab:main". It needs a caption.
            booktabs: If False, the rules are `\hline`, and no package is needed.

        Examples:
            >>> from olsformula import compare, examples, ols
            >>> table = compare(ols("Y ~ X", examples.quadratic()))
            >>> print(*table.to_latex(caption="A line", label="tab:line").splitlines()[:4], sep="\n")
            \begin{table}[htbp]
            \centering
            \caption{A line}
            \label{tab:line}
        """
        _check_caption(caption)
        if label is not None:
            if not isinstance(label, str) or not _LATEX_KEY.fullmatch(label):
                raise ModelError(f"label may hold letters, digits and : . _ / -, as 'tab:main' does, not {label!r}")
            if caption is None:
                raise ModelError("a label refers to the number of a caption, so give caption= as well")
        return latex_of(self._table, caption=caption, label=label, booktabs=flag("booktabs", booktabs))

    def to_markdown(self) -> str:
        """A pipe table.

        Examples:
            >>> from olsformula import compare, examples, ols
            >>> compare(ols("Y ~ X", examples.quadratic())).to_markdown().startswith("|")
            True
        """
        return markdown_of(self._table)

    def plot(self, ax: Axes | None = None, intercept: bool = False) -> Figure:
        """Draw each coefficient with its interval, in one colour for each fit.

        If all fits are exponentiated, the axis shows ratios on a log scale. Otherwise it shows the coefficients.

        Examples:
            >>> from olsformula import compare, examples, ols
            >>> compare(ols("Y ~ X", examples.quadratic())).plot().axes[0].get_xlabel()
            'Estimate and 95% interval'
        """
        from olsformula.report.plots.studies import draw_coefficients

        slopes = [label for label in self._labels if label != self._intercept]
        labels = self._labels if flag("intercept", intercept) or not slopes else slopes
        entries = {column.name: column.entries for column in self._columns}
        shows_ratios = all(column.is_exponentiated for column in self._columns)
        if shows_ratios:
            for name, by_label in entries.items():
                entries[name] = {label: entry.exponentiated() for label, entry in by_label.items()}
        return draw_coefficients(entries, labels, self._level, ax, ratios=shows_ratios)


def _check_caption(caption: object) -> None:
    if caption is not None and not isinstance(caption, str):
        raise ModelError(f"caption must be text, not {caption!r}")
