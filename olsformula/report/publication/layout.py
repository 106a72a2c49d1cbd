"""The numbers of several fits, as the cells and notes of one table."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from olsformula.report.publication.table import Cell, Interval, Number, Row, Table

_ALIASED = "(aliased)"
_ALIASED_NOTE = "Aliased: not estimable, since its column repeats earlier ones."
_MOST_DECIMALS = 15
_WHOLE_AND_FRACTION = re.compile(r"([^.e]*)(.*)")


class Entry(NamedTuple):
    """One coefficient of one fit. All is NaN if it is aliased."""

    estimate: float
    error: float
    p_value: float
    low: float
    high: float

    def exponentiated(self) -> Entry:
        """exp(b) has the error exp(b) se(b), by the delta method. The test is still that of b = 0."""
        with np.errstate(over="ignore"):
            ratio, low, high = np.exp([self.estimate, self.low, self.high]).tolist()
        return Entry(ratio, ratio * self.error, self.p_value, low, high)


class Column(NamedTuple):
    name: str
    entries: Mapping[str, Entry]  # by row label, on the scale of the linear predictor
    t_values: Mapping[str, float]
    statistic_letter: str  # t or z
    is_exponentiated: bool


class ValueRow(NamedTuple):
    """A row under the coefficients, with a value for each fit."""

    label: str
    values: Sequence[object]
    typeset: str | None = None


class Style(NamedTuple):
    uncertainty: Sequence[str]  # what stands under each estimate, a line for each
    level: float
    stars: Mapping[str, float]
    digits: int


def lay_out(
    columns: Sequence[Column],
    labels: Sequence[str],
    style: Style,
    *,
    responses: Sequence[str],
    below: Sequence[Sequence[ValueRow]],
    notes: Sequence[str],
) -> Table:
    """`labels` are those of the coefficients' rows, and `below` holds the sections under them."""
    sections = [[row for label in labels for row in _coefficient_rows(label, columns, style)]]
    for section in below:
        rows = [Row(row.label, [_cell(value, style.digits) for value in row.values], row.typeset) for row in section]
        sections.append(rows)
    return Table(
        names=[column.name for column in columns],
        responses=responses,
        sections=[section for section in sections if section],
        notes=[*_own_notes(columns, style), *notes],
    )


def _coefficient_rows(label: str, columns: Sequence[Column], style: Style) -> list[Row]:
    estimates, *under = zip(*(_coefficient_cells(label, column, style) for column in columns))
    return [Row(label, estimates), *(Row("", cells) for cells in under)]


def _coefficient_cells(label: str, column: Column, style: Style) -> list[Cell]:
    """The estimate, and what stands under it."""
    blanks: list[Cell] = ["" for _ in style.uncertainty]
    entry = column.entries.get(label)
    if entry is None:
        return ["", *blanks]
    if math.isnan(entry.estimate):
        return [_ALIASED, *blanks]
    digits = decimals = style.digits
    if column.is_exponentiated:
        entry = entry.exponentiated()
        decimals = _decimals_of_ratio(entry, digits)
    under: dict[str, Cell] = {
        "se": _number(_rounded(entry.error, digits), opening="(", suffix=")"),
        "t": _number(_fixed(column.t_values[label], digits), opening="(", suffix=")"),
        "p": _number(_rounded_p_value(entry.p_value, digits), opening="(", suffix=")"),
        "interval": Interval(_rounded(entry.low, decimals), _rounded(entry.high, decimals)),
    }
    estimate = _number(_rounded(entry.estimate, decimals), suffix=_stars(entry.p_value, style.stars))
    return [estimate, *(under[kind] for kind in style.uncertainty)]


def _decimals_of_ratio(ratio: Entry, digits: int) -> int:
    """A ratio per small unit, such as a dollar, needs more decimals to be told from 1, and its interval too."""
    distance = max(abs(ratio.estimate - 1), ratio.error)
    if not 0 < distance < 10**-digits:
        return digits
    first_place = -math.floor(math.log10(distance))
    return min(first_place + 1, _MOST_DECIMALS)


def _stars(p_value: float, thresholds: Mapping[str, float]) -> str:
    """The mark of the strictest threshold that is passed."""
    passed = [mark for mark, threshold in thresholds.items() if p_value < threshold]
    return min(passed, key=thresholds.__getitem__, default="")


def _cell(value: object, digits: int) -> Cell:
    if isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return "Yes" if value else "No"
    if isinstance(value, Integral):
        return _number(str(value))
    if pd.isna([value]).all():
        return ""
    if isinstance(value, Real):
        return _number(_rounded(float(value), digits))
    return str(value)


def _number(digits: str, *, opening: str = "", suffix: str = "") -> Number:
    whole, fraction = _WHOLE_AND_FRACTION.findall(digits)[0]
    return Number(opening + whole, fraction, suffix)


def _rounded(value: float, digits: int) -> str:
    """So many decimals, but never so few that a number reads as zero, nor more digits than a float holds."""
    if 0 < abs(value) < 10**-digits:
        return f"{value:.{max(digits - 1, 1)}g}"
    if 1e15 <= abs(value) < math.inf:
        return f"{value:.{digits}e}"
    return _fixed(value, digits)


def _fixed(value: float, digits: int) -> str:
    if math.isnan(value):
        return "NA"
    if math.isinf(value):
        return "Inf" if value > 0 else "-Inf"
    return f"{value:.{digits}f}"


def _rounded_p_value(p_value: float, digits: int) -> str:
    decimals = max(digits, 2)
    smallest = 10**-decimals
    if p_value < smallest:
        return f"<{smallest:.{decimals}f}"
    return _fixed(p_value, decimals)


def _own_notes(columns: Sequence[Column], style: Style) -> list[str]:
    letters = " or ".join(sorted({column.statistic_letter for column in columns}))
    descriptions = {
        "se": "Standard errors in parentheses",
        "t": f"{letters} values in parentheses",
        "p": "p-values in parentheses",
        "interval": f"{100 * style.level:g}% intervals in brackets",
    }
    under = [descriptions[kind] for kind in style.uncertainty]
    key = []
    if under:
        first, *later = under
        key.append(", then ".join([first, *map(str.lower, later)]) + ".")
    if style.stars:
        key.append(", ".join(f"{mark} p < {threshold:g}" for mark, threshold in style.stars.items()))
    notes = [" ".join(key)] if key else []
    if "se" in style.uncertainty and any(column.is_exponentiated for column in columns):
        notes.append("Standard errors of ratios are by the delta method.")
    if any(math.isnan(entry.estimate) for column in columns for entry in column.entries.values()):
        notes.append(_ALIASED_NOTE)
    return notes
