"""The table as HTML, with no script and no colour of its own."""

from __future__ import annotations

from collections.abc import Sequence

from olsformula.report.document import RULE_STYLE, TABLE_STYLE, html_element, html_frame, html_text
from olsformula.report.publication.table import Cell, Number, Raw, Table, spans

_POINT_WIDTH = 0.5  # in digits, in most proportional fonts


def html_of(table: Table, caption: str | None) -> str:
    title = "" if caption is None else f"<caption>{_escaped(caption)}</caption>"
    body = f'<table style="{TABLE_STYLE}">{title}<thead>{_head(table)}</thead><tbody>{_body(table)}</tbody></table>'
    notes = "<br>".join(map(_escaped, table.notes))
    return html_frame(f'{body}<p style="margin:0.4em 0;font-size:smaller">{notes}</p>')


def _escaped(text: str) -> str:
    return text if isinstance(text, Raw) else html_text(text)


def _head(table: Table) -> str:
    names = "".join(html_element("th", _escaped(name), style=RULE_STYLE) for name in ["", *table.names])
    if not table.responses:
        return f"<tr>{names}</tr>"
    responses = [html_element("th", "")]
    for response, covered in spans(table.responses):
        underlined = f'<div style="padding-bottom:0.15em{RULE_STYLE}">{_escaped(response)}</div>'
        responses.append(html_element("th", underlined, columns=len(covered)))
    return f"<tr>{''.join(responses)}</tr><tr>{names}</tr>"


def _body(table: Table) -> str:
    rooms = [_room(table.numbers_in(position)) for position in range(len(table.names))]
    lines = []
    for section in table.sections:
        for count, row in enumerate(section, start=1):
            rule = RULE_STYLE if count == len(section) else ""
            label = html_element(
                "th", _escaped(row.typeset or row.label), align="left", style=f";font-weight:normal{rule}"
            )
            style = f";white-space:nowrap{rule}"
            cells = [html_element("td", _content(cell, *room), style=style) for cell, room in zip(row.cells, rooms)]
            lines.append(f"<tr>{label}{''.join(cells)}</tr>")
    return "".join(lines)


def _room(numbers: Sequence[Number]) -> tuple[float, float]:
    """What a column needs before and after the point, in widths of a digit."""
    before = max((len(number.whole) for number in numbers), default=0)
    after = max((_fraction_width(number) + len(number.suffix) for number in numbers), default=0)
    return before, after


def _fraction_width(number: Number) -> float:
    return len(number.fraction) - number.fraction.count(".") * (1 - _POINT_WIDTH)


def _content(cell: Cell, before: float, after: float) -> str:
    """A number is set flush right in a box, and a second box for its suffix makes up the column's width."""
    if isinstance(cell, str):
        return _escaped(cell)
    if not isinstance(cell, Number):
        return html_text(str(cell))
    fraction = _fraction_width(cell)
    digits = _box(cell.whole + cell.fraction, width=before + fraction, align="right")
    return digits + _box(cell.suffix, width=after - fraction, align="left")


def _box(text: str, *, width: float, align: str) -> str:
    return f'<span style="display:inline-block;min-width:{width:g}ch;text-align:{align}">{html_text(text)}</span>'
