"""R's conventions for the columns of statistical tables."""

import math
import sys
from collections.abc import Sequence
from functools import cache
from itertools import filterfalse, repeat

from olsformula.language.numerals import format_number, format_numbers, not_finite
from olsformula.report.document import Document, Grid, padded

_SMALLEST_P = sys.float_info.epsilon
_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
LEGEND = "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"


def significant(value: float, digits: int = 4) -> str:
    """Rounded to so many digits, even left of the point."""
    if not math.isfinite(value):
        return not_finite(value, "NaN")
    return format_number(float(f"{value:.{digits - 1}e}"), max(digits, 7))


def general(value: float, digits: int = 4) -> str:
    """C's %g, as R's formatC gives it."""
    text = f"{value:.{digits}g}" if math.isfinite(value) else not_finite(value, "NaN")
    return text.rjust(digits + 1)


def rounded(values: Sequence[float], decimals: int) -> list[float]:
    return list(map(round, values, repeat(decimals)))


def to_significant_digits(values: Sequence[float], digits: int) -> list[float]:
    return [float(f"{value:.{digits}g}") for value in values]


def fixed_p_value(p_value: float, *, floor: float, bound: str, missing: str) -> str:
    """Four decimals, or the text `bound` for a p-value below `floor`."""
    if math.isnan(p_value):
        return missing
    if p_value < floor:
        return bound
    return f"{p_value:.4f}"


def zapped(values: Sequence[float], digits: int) -> list[float]:
    """Rounded to about `digits` digits of the largest, so that noise beside it becomes zero."""
    largest = max(map(abs, filterfalse(math.isnan, values)), default=0.0)
    if math.isinf(largest):
        return rounded(values, 0)
    if largest == 0:
        return rounded(values, digits)
    decimals = max(0.0, digits - math.log10(largest))
    return rounded(values, math.floor(decimals + 0.5))


def p_values(values: Sequence[float], digits: int, missing: str = "NA") -> list[str]:
    """Larger ones share one notation, tiny ones another, and those below the precision of a float a bound."""
    smallest_fixed = 1e-4 if digits > 1 else 1e-3
    larger = [value for value in values if value >= smallest_fixed]
    tiny = [value for value in values if _SMALLEST_P <= value < smallest_fixed]
    cells: dict[float, str] = {}
    for group in (larger, tiny):
        if group:
            cells.update(zip(group, format_numbers(group, digits)))
    bound = _bound(digits, max(map(len, cells.values()), default=0))
    return [bound if value < _SMALLEST_P else cells.get(value, missing) for value in values]


@cache
def _bound(digits: int, widest: int) -> str:
    """Such as "< 2.2e-16", with fewer digits if that keeps it within the `widest` of the other cells."""
    shown = max(1, digits - 2)
    if widest and shown + len("<.e-16") > widest:
        shown = max(1, widest - len("< .e-16"))
    sign = "<" if shown == 1 and widest <= len("<2e-16") else "< "
    return sign + format_number(_SMALLEST_P, shown)


def stars(p_value: float) -> str:
    for threshold, mark in _STARS:
        if p_value <= threshold:
            return mark
    return ""


def with_stars(grid: Grid, p_column: Sequence[float], *, position: int | None = None) -> Document:
    """If any p-value earns a mark, the marks become a column at `position`, by default the last, with a legend."""
    if not any(value < 0.1 for value in p_column):
        return [grid]
    if position is None:
        position = len(grid.header)
    header = list(grid.header)
    header.insert(position, "")
    columns = list(grid.columns)
    columns.insert(position, padded([stars(value) for value in p_column], left=True))
    return [Grid(header, columns, grid.labels), "---", LEGEND]


def digits_of_tests(digits: int) -> int:
    """For the statistics and p-values of a table whose other columns have `digits`."""
    return max(1, min(5, digits - 1))


def coefficient_table(
    header: Sequence[str], labels: Sequence[str], columns: list[list[float]], digits: int = 4
) -> Document:
    """Estimates and errors share the decimals that the smallest of them needs. NaN marks an aliased row.

    Degrees of freedom may stand between the errors and the statistics, and then share those decimals.
    """
    *on_one_scale, statistics, tails = columns
    estimates, count = columns[0], len(labels)
    together = [value for column in on_one_scale for value in column]
    sizes = [abs(value) for value in together if value and math.isfinite(value)]
    decimals = max(1, digits - 1 - math.floor(math.log10(min(sizes)))) if sizes else digits
    test_digits = digits_of_tests(digits)
    shared = padded(format_numbers(rounded(together, decimals), digits, "NaN"))
    shared = ["NaN" if math.isnan(value) else cell for value, cell in zip(together, shared)]  # which R does not pad
    ratios = format_numbers(rounded(statistics, test_digits), digits, "NaN")
    table = [shared[at * count : (at + 1) * count] for at in range(len(on_one_scale))]
    table += [ratios, p_values(tails, test_digits, "NaN")]
    for row, estimate in enumerate(estimates):
        if math.isnan(estimate):
            for column in table:
                column[row] = "NA"
    return with_stars(Grid(header, table, labels), tails)


def named_vector(names: Sequence[str], values: Sequence[float], digits: int = 7, gap: int = 1) -> Grid:
    return Grid(names, [[cell] for cell in format_numbers(values, digits)], gap=gap)


def lower_triangle(names: Sequence[str], header: Sequence[str], matrix: list[list[float]], decimals: int) -> Grid:
    """Correlations below the diagonal, with room for a sign if any has one."""
    count = len(names)
    width = len("0.") + decimals
    if any(round(value, decimals) < 0 for row in matrix for value in row):
        width += 1

    def cell(row: int, column: int) -> str:
        if row <= column:
            return ""
        value = matrix[row][column]
        return "NaN".rjust(width - 1) if math.isnan(value) else f"{value:z{width}.{decimals}f}"

    columns = [[cell(row, column) for row in range(1, count)] for column in range(count - 1)]
    return Grid(header[:-1], columns, names[1:], left=True)


def percent_labels(level: float) -> list[str]:
    """The names of an interval's ends: '2.5 %' and '97.5 %'."""
    ends = [50 * (1 - level), 50 * (1 + level)]
    (lower,) = to_significant_digits(ends[:1], 3)
    _, _, fraction = f"{lower:.12f}".rstrip("0").partition(".")
    decimals = len(fraction)
    return [f"{end:.{decimals}f} %" for end in ends]
