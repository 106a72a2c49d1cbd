"""A finished table, apart from any format. Every format shows these digits."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

_LINE_BREAKS_AND_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


class Raw(str):
    r"""A label that `compare` writes into LaTeX, HTML and Markdown as it is. All other text is escaped.

    Examples:
        >>> from olsformula import Raw, compare, examples, ols
        >>> table = compare(ols("Y ~ X", examples.quadratic()), rename={"X": Raw(r"$\beta_1$")})
        >>> r"$\beta_1$ & " in table.to_latex()
        True
    """

    __slots__ = ()


class Number(NamedTuple):
    """A cell that is aligned at its decimal point. '(0.065)' is '(0', '.065' and ')'."""

    whole: str  # with any sign or opening bracket
    fraction: str  # with the point and any exponent
    suffix: str  # stars, or a closing bracket

    def __str__(self) -> str:
        return self.whole + self.fraction + self.suffix


class Interval(NamedTuple):
    low: str
    high: str

    def __str__(self) -> str:
        return f"[{self.low}, {self.high}]"


Cell = Number | Interval | str


class Row(NamedTuple):
    label: str
    cells: Sequence[Cell]
    typeset: str | None = None  # the label where there are superscripts, such as R² for R2


class Table(NamedTuple):
    names: Sequence[str]
    responses: Sequence[str]  # one for each column, or none
    sections: Sequence[Sequence[Row]]  # rules stand between them
    notes: Sequence[str]

    @property
    def rows(self) -> list[Row]:
        return [row for section in self.sections for row in section]

    def numbers_in(self, column: int) -> list[Number]:
        cells = (row.cells[column] for row in self.rows)
        return [cell for cell in cells if isinstance(cell, Number)]


def spans(responses: Sequence[str]) -> list[tuple[str, range]]:
    """Each run of equal neighbours, with the columns that it covers."""
    runs = []
    start = 0
    for response, run in groupby(responses):
        stop = start + len(list(run))
        runs.append((response, range(start, stop)))
        start = stop
    return runs


def on_one_line(text: str) -> str:
    """Whatever ends a line would also end a table's row."""
    return _LINE_BREAKS_AND_CONTROLS.sub(" ", text)
