"""DataFrames that print as R prints them. Whatever is derived from one is a plain DataFrame.

The producer of a table declares the role of each column, and each class here is one layout: it says how a
column of each role is rounded. A column keeps its role when it is renamed, and one that is added has none.
"""

from __future__ import annotations

import math
import re
from collections.abc import Hashable, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from olsformula.indexes import text_index
from olsformula.inference.results import Role, Tabulated
from olsformula.language.numerals import format_numbers
from olsformula.report import numbers
from olsformula.report.abbreviation import abbreviated
from olsformula.report.document import Document, Grid, as_html, as_text, padded

_MOST_PRINTED_ROWS = 2000
_LARGEST_DENOMINATOR = 2000


class ShownColumn(NamedTuple):
    name: str
    role: Role
    values: list[float]


class InheritedFrame(pd.DataFrame):
    """A base for frames whose `_constructor` is a subclass, so that sorted or selected rows keep its methods."""

    def _constructor_from_mgr(self, mgr: Any, axes: Any) -> Any:
        # Before 2.2.2, pandas hands a subclass its internal blocks and then warns of that. It is given a frame here.
        return self._constructor(pd.DataFrame._from_mgr(mgr, axes=axes))  # type: ignore[attr-defined, operator]


class PrintedTable(pd.DataFrame):
    """Each column to seven digits, between a heading and notes."""

    _metadata = ["heading", "notes", "_roles", "_residual_row", "_has_tests"]  # noqa: RUF012 - pandas asks for a list
    heading: Sequence[str] = ()
    notes: Sequence[str] = ()
    _roles: Mapping[Hashable, Role] = {}
    _residual_row: Hashable = None
    _has_tests = True

    @classmethod
    def of(cls, table: Tabulated, index: pd.Index[Any] | None = None, *, heading: Sequence[str] = ()) -> Self:
        """The table under `heading`. An `index` takes the place of its row labels."""
        columns = table.columns
        values = np.array([column.values for column in columns.values()], dtype=float).T
        if index is None:
            index = text_index(table.rows)
        made = cls(values, index, text_index(list(columns)), copy=False)
        vars(made).update(  # at once, as pandas looks for a column of that name at each assignment
            heading=heading,
            notes=table.notes,
            _roles={name: column.role for name, column in columns.items()},
            _residual_row=table.residual_row,
            _has_tests=table.not_nested is None,
        )
        return made

    def __setattr__(self, name: str, value: Any) -> None:
        """Roles follow the labels of columns and rows when these are replaced, as by `table.columns = ...`."""
        if name not in ("columns", "index"):
            super().__setattr__(name, value)
            return
        old_labels = getattr(self, name)
        super().__setattr__(name, value)
        new_labels = dict(zip(old_labels, getattr(self, name)))
        if name == "columns":
            self._roles = {new_labels[old]: role for old, role in self._roles.items() if old in new_labels}
        else:
            self._residual_row = new_labels.get(self._residual_row)

    def _cells(self, column: ShownColumn) -> list[str]:
        return format_numbers(column.values)

    def _body(self, labels: list[str], columns: list[ShownColumn]) -> Document:
        return [Grid(_names(columns), [self._cells(column) for column in columns], labels)]

    def _document(self) -> Document:
        columns = [
            ShownColumn(str(name), self._roles.get(name, Role.NUMBER), values)
            for name, values in zip(self.columns, self.to_numpy(float).T.tolist())
        ]
        labels = [str(label) for label in self.index]
        return [*self.heading, *self._body(labels, columns), *self.notes]

    @property
    def _is_printable(self) -> bool:
        return len(self) <= _MOST_PRINTED_ROWS and all(dtype.kind in "fib" for dtype in self.dtypes)

    def __repr__(self) -> str:
        return as_text(self._document()) if self._is_printable else repr(pd.DataFrame(self))

    def _repr_html_(self) -> Any:
        return as_html(self._document()) if self._is_printable else pd.DataFrame(self)._repr_html_()  # type: ignore[operator]


def _names(columns: Sequence[ShownColumn]) -> list[str]:
    return [column.name for column in columns]


def first_with_role(role: Role, columns: Sequence[ShownColumn]) -> list[float]:
    """The values of the first such column, or no values."""
    return next((column.values for column in columns if column.role is role), [])


class AnovaTable(PrintedTable):
    """R's layout for tests of terms. A missing cell is blank, unless it is a test that came out as NaN."""

    _digits = 5

    def _cells(self, column: ShownColumn) -> list[str]:
        digits = self._digits
        test_digits = numbers.digits_of_tests(digits)
        if column.role is Role.P_VALUE:
            cells = numbers.p_values(column.values, digits=test_digits, missing="")
        elif column.role is Role.STATISTIC:
            cells = format_numbers(numbers.rounded(column.values, test_digits), digits, "")
        elif column.name.endswith("Df"):  # R rounds these once, and others, such as DenDF, twice
            cells = format_numbers(column.values, digits, "")
        elif column.role in (Role.MEAN_SQUARE, Role.DEVIANCE):
            cells = format_numbers(numbers.zapped(column.values, digits), digits, "NaN")
        else:
            cells = format_numbers(numbers.zapped(column.values, digits), digits, "")
        if "" in cells:  # a blank takes the room of an NA
            return [cell.rjust(2) if cell else "" for cell in cells]
        return cells

    def _body(self, labels: list[str], columns: list[ShownColumn]) -> Document:
        if not self._has_tests:  # the notes say why
            columns = [column for column in columns if column.role not in (Role.STATISTIC, Role.P_VALUE)]
        term_df = zip(self.index, first_with_role(Role.DF, columns))
        tested_rows = [row for row, (label, df) in enumerate(term_df) if abs(df) > 0 and label != self._residual_row]
        table = []
        for column in columns:
            cells = self._cells(column)
            if column.role in (Role.STATISTIC, Role.P_VALUE, Role.DEVIANCE_CHANGE):
                for row in tested_rows:
                    cells[row] = cells[row] or "NaN"
            table.append(cells)
        grid = Grid(_names(columns), table, labels)
        for position, column in enumerate(columns):
            if column.role is Role.P_VALUE:
                return numbers.with_stars(grid, column.values, position=position + 1)
        return [grid]


class NlmeTable(PrintedTable):
    """nlme's layout for tests of terms and of models."""

    def _cells(self, column: ShownColumn) -> list[str]:
        if column.role is Role.P_VALUE:
            return [numbers.fixed_p_value(p, floor=5e-5, bound="<.0001", missing="") for p in column.values]
        return format_numbers(numbers.zapped(column.values, 7), 7, "")


class OutlierTable(PrintedTable):
    def _cells(self, column: ShownColumn) -> list[str]:
        if column.role is Role.P_VALUE:
            return format_numbers(numbers.to_significant_digits(column.values, 5))
        return super()._cells(column)


class AliasTable(PrintedTable):
    """Each aliased column as a combination of the others, in fractions."""

    def _body(self, labels: list[str], columns: list[ShownColumn]) -> Document:
        if not labels:
            return ["No coefficient is aliased."]
        cells = padded([_fraction(value) for column in columns for value in column.values])
        by_column = [cells[start : start + len(labels)] for start in range(0, len(cells), len(labels))]
        return ["Complete :", Grid(_names(columns), by_column, labels, left=True), ""]


def _fraction(value: float) -> str:
    near = Fraction(value).limit_denominator(_LARGEST_DENOMINATOR)
    return str(near) if math.isclose(near, value, rel_tol=1e-9) else f"{value:.7g}"


class InfluenceTable(PrintedTable):
    """Measures to three digits, and a star for each row that is flagged."""

    _metadata = [*PrintedTable._metadata, "_short_names"]  # noqa: RUF012
    _short_names: Mapping[str, str] = {}

    @classmethod
    def of_measures(cls, measures: pd.DataFrame, coefficients: Sequence[str], *, heading: Sequence[str]) -> Self:
        """The first columns are the DFBETAS of the `coefficients`, which print abbreviated. The last is the flag."""
        table = cls(measures)
        table.heading = heading
        table._roles = {measures.columns[-1]: Role.FLAG}
        names = ["1_" if name == "(Intercept)" else name for name in coefficients]
        short_names = ["dfb." + re.sub(r"[^\w.]", ".", name) for name in abbreviated(names, 4)]
        table._short_names = dict(zip(measures.columns, short_names))
        return table

    def _cells(self, column: ShownColumn) -> list[str]:
        if column.role is Role.FLAG:
            return ["*" if flagged else "" for flagged in column.values]
        return format_numbers(column.values, 3, "NaN")

    def _body(self, labels: list[str], columns: list[ShownColumn]) -> Document:
        shown = [column._replace(name=self._short_names.get(column.name, column.name)) for column in columns]
        return super()._body(labels, shown)
