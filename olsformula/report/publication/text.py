"""The table as plain text."""

from __future__ import annotations

from collections.abc import Sequence

from olsformula.report.document import padded, panels, screen_width, with_controls_escaped
from olsformula.report.publication.table import Number, Table, spans

_GAP = "  "


def text_lines(table: Table) -> list[str]:
    """Columns that do not fit go below, under the row labels again."""
    margin = padded(with_controls_escaped(["", *(row.label for row in table.rows)]), left=True)
    columns = [_aligned_column(table, position) for position in range(len(table.names))]
    responses = with_controls_escaped(table.responses)
    lines: list[str] = []
    for panel in panels(columns, screen_width(margin[0]), len(_GAP)):
        lines += _panel_lines(table, margin, columns[panel], responses[panel])
    lines += with_controls_escaped(table.notes)
    if not table.notes:
        lines.pop()  # the blank line that would stand before them
    return [line.rstrip() for line in lines]


def _aligned_column(table: Table, position: int) -> list[str]:
    """The heading and the cells, all of one width. Numbers have their points in line, and the rest is centred."""
    numbers = table.numbers_in(position)
    before = max((len(number.whole) for number in numbers), default=0)
    after = max((screen_width(number.fraction + number.suffix) for number in numbers), default=0)
    texts = [table.names[position]]
    for row in table.rows:
        cell = row.cells[position]
        if isinstance(cell, Number):
            tail = cell.fraction + cell.suffix
            texts.append(cell.whole.rjust(before) + tail + " " * (after - screen_width(tail)))
        else:
            texts.append(str(cell))
    printable = with_controls_escaped(texts)
    width = max(map(screen_width, printable))
    return [_centred(text, width) for text in printable]


def _centred(text: str, width: int) -> str:
    spare = width - screen_width(text)
    return " " * (spare // 2) + text + " " * (spare - spare // 2)


def _panel_lines(
    table: Table, margin: Sequence[str], columns: Sequence[Sequence[str]], responses: Sequence[str]
) -> list[str]:
    widths = [screen_width(column[0]) for column in columns]
    titles, rules = [margin[0]], [margin[0]]
    for response, covered in spans(responses):
        span_width = sum(widths[position] for position in covered) + len(_GAP) * (len(covered) - 1)
        shortfall = max(screen_width(response) - span_width, 0)
        for step in range(shortfall):
            widths[covered[step % len(covered)]] += 1
        titles.append(_centred(response, span_width + shortfall))
        rules.append("-" * (span_width + shortfall))
    widened = [[_centred(text, width) for text in column] for column, width in zip(columns, widths)]
    body = map(_GAP.join, zip(margin, *widened))
    lines = [_GAP.join(titles), _GAP.join(rules)] if responses else []
    lines.append(next(body))
    for section in table.sections:
        lines += [next(body) for _ in section]
        lines.append("")
    return lines
