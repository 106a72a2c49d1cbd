"""How emmeans lays out and rounds a table."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from itertools import groupby

from olsformula.inference.results import Role
from olsformula.language.numerals import format_numbers
from olsformula.report import numbers
from olsformula.report.document import Document, Grid, padded
from olsformula.report.plotted_tables import PlottedTable
from olsformula.report.tables import PrintedTable, ShownColumn, first_with_role

GROUP = ".group"  # the one column of text
_LONG_DECIMAL = re.compile(r"-?\d+\.\d{8,}")


class MeansLayout(PlottedTable):
    """The layout of emmeans. The last `by_count` levels of the index split the table into panels."""

    _metadata = [*PrintedTable._metadata, "by_count"]  # noqa: RUF012
    by_count = 0

    @property
    def _is_printable(self) -> bool:
        return PrintedTable(self.drop(columns=GROUP, errors="ignore"))._is_printable

    def _document(self) -> Document:
        columns = [
            ShownColumn(str(name), self._roles.get(name, Role.NUMBER), column.tolist()) for name, column in self.items()
        ]
        return [*self.heading, *self._body([], columns), *self.notes]

    def _body(self, labels: list[str], columns: list[ShownColumn]) -> Document:
        estimates = first_with_role(Role.ESTIMATE, columns)
        digits = _digits_to_tell_apart(estimates, first_with_role(Role.STANDARD_ERROR, columns))
        header = [column.name for column in columns]
        cells = [_mean_cells(column, digits) for column in columns]
        if GROUP in header:
            position = header.index(GROUP)
            cells[position] = padded([GROUP, *cells[position]], left=True)[1:]

        index = self.index
        names = [str(name) for name in index.names]
        levels = [_shortened(index.get_level_values(level)) for level in range(index.nlevels)]
        split = max(1, index.nlevels - self.by_count)
        for level in reversed(range(split)):  # these levels print as columns at the left
            title, *texts = padded([names[level], *levels[level]], left=True)
            header.insert(0, title)
            cells.insert(0, texts)

        document: Document = []
        for panel, members in groupby(range(len(index)), key=lambda row: [level[row] for level in levels[split:]]):
            rows = list(members)
            if panel:
                document.append(", ".join(f"{name} = {level}" for name, level in zip(names[split:], panel)) + ":")
            shown = [[column[row] for row in rows] for column in cells]
            document += [Grid(header, shown, labels=[""] * len(rows)), ""]
        return document


def _shortened(labels: Iterable[object]) -> list[str]:
    """Long decimals, such as the mean of a covariate, to seven digits if those tell them apart."""
    texts = [str(label) for label in labels]
    short = [f"{float(text):.7g}" if _LONG_DECIMAL.fullmatch(text) else text for text in texts]
    return short if len(set(short)) == len(set(texts)) else texts


def _digits_to_tell_apart(estimates: list[float], errors: list[float]) -> int:
    """From 3 to 7: enough to tell each estimate from the ends of its interval. The rule is measured from emmeans."""
    printed_errors = numbers.to_significant_digits(errors, 3)
    ratios = [abs(estimate) / error for estimate, error in zip(estimates, printed_errors) if error > 0]
    largest = max(filter(math.isfinite, ratios), default=0.0)
    if not largest:
        return 7
    return min(7, max(3, round(math.log10(8.09 * (largest + 2)))))


def _mean_cells(column: ShownColumn, digits: int) -> list[str]:
    if column.name == GROUP:
        return [str(value) for value in column.values]
    match column.role:
        case Role.ESTIMATE:
            return format_numbers(numbers.zapped(column.values, 7), digits, "nonEst")
        case Role.LIMIT:
            return format_numbers(numbers.zapped(column.values, 7), digits, "NA")
        case Role.STANDARD_ERROR:
            return format_numbers(numbers.to_significant_digits(column.values, 3), 3)
        case Role.STATISTIC:
            return ["NA" if math.isnan(value) else f"{value:.3f}" for value in column.values]
        case Role.P_VALUE:
            return [numbers.fixed_p_value(p, floor=1e-4, bound="<0.0001", missing="NA") for p in column.values]
        case _:
            return format_numbers(column.values, 3)
