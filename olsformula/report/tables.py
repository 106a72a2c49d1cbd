"""DataFrames that print as R prints them. Whatever is derived from one is a plain DataFrame."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from fractions import Fraction
from itertools import groupby
from typing import Any, Self

import numpy as np
import pandas as pd

from olsformula.indexes import text_index
from olsformula.inference.results import Tabulated
from olsformula.language.numerals import format_numbers
from olsformula.report import numbers
from olsformula.report.abbreviation import abbreviated
from olsformula.report.document import Document, Grid, as_html, as_text, padded

_MOST_PRINTED_ROWS = 2000


class PrintedTable(pd.DataFrame):
    """Each column to seven digits, between a heading and notes."""

    _metadata = ["heading", "notes"]  # noqa: RUF012 - pandas asks for a list
    heading: Sequence[str] = ()
    notes: Sequence[str] = ()

    @classmethod
    def of(cls, table: Tabulated, index: pd.Index[Any] | None = None) -> Self:
        values = np.array(list(table.columns.values()), dtype=float).T
        made = cls(
            values, text_index(table.rows) if index is None else index, text_index(list(table.columns)), copy=False
        )
        made.heading, made.notes = table.heading, table.notes
        return made

    def _body(self, header: list[str], labels: list[str], columns: list[list[float]]) -> Document:
        return [Grid(header, [format_numbers(column) for column in columns], labels)]

    def _document(self) -> Document:
        body = self._body(list(map(str, self.columns)), list(map(str, self.index)), self.to_numpy(float).T.tolist())
        return [*self.heading, *body, *self.notes]

    @property
    def _is_printable(self) -> bool:
        return len(self) <= _MOST_PRINTED_ROWS and all(dtype.kind in "fib" for dtype in self.dtypes)

    def __repr__(self) -> str:
        return as_text(self._document()) if self._is_printable else repr(pd.DataFrame(self))

    def _repr_html_(self) -> Any:
        return as_html(self._document()) if self._is_printable else pd.DataFrame(self)._repr_html_()  # type: ignore[operator]


class AnovaTable(PrintedTable):
    def _body(self, header: list[str], labels: list[str], columns: list[list[float]]) -> Document:
        if self.notes and all(map(math.isnan, columns[-1])):  # the notes say why there is no test
            count = len(header) - 1 - (header[-2] == "F")
            header, columns = header[:count], columns[:count]
        return numbers.anova_table(header, labels, columns)


class NlmeTable(PrintedTable):
    def _body(self, header: list[str], labels: list[str], columns: list[list[float]]) -> Document:
        cells = [format_numbers(numbers.zapped(column, 7), 7, "") for column in columns[:-1]]
        tails = ["" if math.isnan(p) else "<.0001" if p < 5e-5 else f"{p:.4f}" for p in columns[-1]]
        return [Grid(header, [*cells, tails], labels)]


class TukeyTable(PrintedTable):
    def _body(self, header: list[str], labels: list[str], columns: list[list[float]]) -> Document:
        return super()._body(header, labels, [*columns[:-1], numbers.rounded(columns[-1], 7)])


class OutlierTable(PrintedTable):
    def _body(self, header: list[str], labels: list[str], columns: list[list[float]]) -> Document:
        return super()._body(
            header, labels, [columns[0], *([float(f"{p:.4e}") for p in column] for column in columns[1:])]
        )


class AliasTable(PrintedTable):
    def _body(self, header: list[str], labels: list[str], columns: list[list[float]]) -> Document:
        if not labels:
            return ["No coefficient is aliased."]
        cells = padded([_fraction(value) for column in columns for value in column])
        return [
            "Complete :",
            Grid(header, [cells[at : at + len(labels)] for at in range(0, len(cells), len(labels))], labels, left=True),
            "",
        ]


def _fraction(value: float) -> str:
    near = Fraction(value).limit_denominator(2000)
    return str(near) if math.isclose(near, value, rel_tol=1e-9) else f"{value:.7g}"


class InfluenceTable(PrintedTable):
    def _body(self, header: list[str], labels: list[str], columns: list[list[float]]) -> Document:
        short = [f"dfb.{name}" for name in abbreviated([name.removeprefix("dfb.") for name in header[:-5]], 4)]
        names = [re.sub(r"[^\w.]", ".", name) for name in short] + header[-5:]
        cells = [format_numbers(column, 3, "NaN") for column in columns[:-1]]
        return [Grid(names, [*cells, ["*" if flag else "" for flag in columns[-1]]], labels)]


class MeansTable(PrintedTable):
    """The last `by_count` levels of the index split the table into panels."""

    _metadata = [*PrintedTable._metadata, "by_count"]  # noqa: RUF012
    by_count = 0

    def _body(self, header: list[str], labels: list[str], columns: list[list[float]]) -> Document:
        keys = [tuple(map(str, key if isinstance(key, tuple) else (key,))) for key in self.index]
        split, names = self.index.nlevels - self.by_count, list(map(str, self.index.names))
        digits = _digits_to_tell_apart(columns[0], columns[1])
        cells = [_mean_cells(name, column, digits) for name, column in zip(header, columns)]
        margins = [padded([name, *(key[level] for key in keys)], left=True) for level, name in enumerate(names[:split])]
        document: Document = []
        for group, members in groupby(range(len(keys)), key=lambda row: keys[row][split:]):
            rows = list(members)
            if group:
                document.append(", ".join(f"{name} = {level}" for name, level in zip(names[split:], group)) + ":")
            shown = [[margin[row + 1] for row in rows] for margin in margins] + [
                [column[row] for row in rows] for column in cells
            ]
            document += [Grid([*(margin[0] for margin in margins), *header], shown, [""] * len(rows)), ""]
        return document


def _digits_to_tell_apart(estimates: list[float], errors: list[float]) -> int:
    ends = [
        value + side * error
        for value, error in zip(estimates, errors)
        for side in (-1, 1)
        if math.isfinite(value + error)
    ]
    if not ends or max(ends) == min(ends):
        return 7
    return min(7, max(3, round(1.25 + math.log10(max(map(abs, ends)) / (max(ends) - min(ends))))))


def _mean_cells(name: str, column: list[float], digits: int) -> list[str]:
    if name in ("emmean", "estimate") or "CL" in name:
        return format_numbers(numbers.zapped(column, 7), digits, "NA" if "CL" in name else "nonEst")
    if name == "p.value":
        return ["NA" if math.isnan(p) else "<0.0001" if p < 1e-4 else f"{p:.4f}" for p in column]
    if name.endswith("ratio"):
        return ["NA" if math.isnan(value) else f"{value:.3f}" for value in column]
    return format_numbers([float(f"{value:.3g}") for value in column] if name == "SE" else column, 3)
