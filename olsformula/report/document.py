"""Printed output as lines and grids of finished strings, so that text and HTML show the same digits."""

from __future__ import annotations

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from html import escape
from itertools import groupby, repeat
from textwrap import wrap
from typing import NamedTuple

WIDTH = 80
_MOST_ACROSS = 8  # in HTML, a longer named vector reads better downwards


class Grid(NamedTuple):
    """A table by columns. Without row labels, it prints as a named vector does in R."""

    header: Sequence[str]
    columns: Sequence[Sequence[str]]
    labels: Sequence[str] | None = None
    left: bool = False
    gap: int = 1


class Paragraph(NamedTuple):
    """Prose, which wraps at `WIDTH` as text and at the page's edge as HTML. `indent` begins each line but the first."""

    words: str
    indent: str = ""


Document = list[str | Paragraph | Grid]


def paragraphs(notes: Sequence[str]) -> Document:
    """Each after a blank line."""
    return [part for note in notes for part in ("", Paragraph(note))]


class Displayed(ABC):
    """Prints as R's text, and shows as HTML in a notebook."""

    @abstractmethod
    def _document(self) -> Document: ...

    def __repr__(self) -> str:
        return as_text(self._document())

    def _repr_html_(self) -> str:
        return as_html(self._document())


def as_text(document: Document) -> str:
    lines: list[str] = []
    for part in document:
        if isinstance(part, str):
            lines.append(part)
        elif isinstance(part, Paragraph):
            lines += wrap(part.words, WIDTH, subsequent_indent=part.indent)
        else:
            lines += _vector_lines(part) if part.labels is None else _table_lines(part, part.labels)
    return "\n".join(lines)


def screen_width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(map(_character_width, text))


def _character_width(character: str) -> int:
    if unicodedata.combining(character):
        return 0
    is_wide = unicodedata.east_asian_width(character) in ("W", "F")
    return 2 if is_wide else 1


def padded(cells: Sequence[str], *, left: bool = False) -> list[str]:
    """Cells of one width on the screen."""
    if "".join(cells).isascii():
        width = max(map(len, cells), default=0)
        return list(map(str.ljust if left else str.rjust, cells, repeat(width)))
    width = max(map(screen_width, cells))
    spaces = [" " * (width - screen_width(cell)) for cell in cells]
    return [cell + space if left else space + cell for cell, space in zip(cells, spaces)]


def with_controls_escaped(labels: Sequence[str]) -> Sequence[str]:
    """With line breaks and other control characters written as escapes."""
    if "".join(labels).isprintable():
        return labels
    return [
        "".join(each if each.isprintable() or each > "~" else repr(each)[1:-1] for each in label) for label in labels
    ]


def _vector_lines(grid: Grid) -> Iterator[str]:
    count = len(grid.header)
    cells = padded([*with_controls_escaped(grid.header), *(column[0] for column in grid.columns)])
    gap = " " * grid.gap
    per_line = max(1, WIDTH // (screen_width(cells[0]) + grid.gap)) if cells else 1
    for start in range(0, count, per_line):
        stop = min(start + per_line, count)
        yield gap.join(cells[start:stop]) + gap
        yield gap.join(cells[count + start : count + stop]) + gap


def _table_lines(grid: Grid, labels: Sequence[str]) -> Iterator[str]:
    """Columns that do not fit go below, under the row labels again."""
    margin = padded(["", *with_controls_escaped(labels)], left=True)
    header = with_controls_escaped(grid.header)
    columns = [padded([name, *cells], left=grid.left) for name, cells in zip(header, grid.columns)]
    for panel in panels(columns, len(margin[0]), grid.gap):
        yield from map((" " * grid.gap).join, zip(margin, *columns[panel]))


def panels(columns: Sequence[Sequence[str]], margin_width: int, gap: int) -> Iterator[slice]:
    """The runs of padded columns that fit on a line beside the margin."""
    start, used = 0, margin_width
    for position, column in enumerate(columns):
        width = gap + screen_width(column[0])
        if position > start and used + width >= WIDTH:
            yield slice(start, position)
            start, used = position, margin_width
        used += width
    yield slice(start, None)


# Colours are inherited, so light and dark themes both work. Where styles are stripped, plain tables remain.
_TEXT_STYLE = "margin:0.6em 0;white-space:pre-wrap;tab-size:4"
TABLE_STYLE = "border-collapse:collapse;margin:0.4em 0;font-variant-numeric:tabular-nums;width:auto;table-layout:auto"
CELL_STYLE = "padding:0.15em 0.6em;border:none;vertical-align:top"
_UNBROKEN_STYLE = ";white-space:nowrap"  # a browser would break 1e-16 at its minus sign
RULE_STYLE = ";border-bottom:1px solid rgba(128,128,128,0.6)"


def html_text(text: str) -> str:
    """Escaped for HTML. MathJax ignores the class that `as_html` sets, and GitHub a dollar sign in a span."""
    return escape(text).replace("$", "<span>$</span>")


def html_element(tag: str, content: str, *, align: str = "center", style: str = "", columns: int = 1) -> str:
    """A cell of a table, whose `content` is HTML already."""
    span = f' colspan="{columns}"' if columns > 1 else ""
    return f'<{tag}{span} align="{align}" style="text-align:{align};{CELL_STYLE}{style}">{content}</{tag}>'


def _text_cell(tag: str, text: str, align: str, style: str) -> str:
    return html_element(tag, html_text(text), align=align, style=style)


def html_frame(body: str) -> str:
    return f'<div class="olsformula tex2jax_ignore mathjax_ignore">{body}</div>'


def html_scrolling(table: str) -> str:
    """A table that is wider than the page scrolls on its own."""
    return f'<div style="overflow-x:auto">{table}</div>'


def _html_paragraph(text: str) -> str:
    lines = map(html_text, text.split("\n"))
    return f'<p style="{_TEXT_STYLE}">{"<br>".join(lines)}</p>'


def as_html(document: Document) -> str:
    pieces = []
    for is_text, parts in groupby(document, key=lambda part: isinstance(part, str)):
        if is_text:
            text = "\n".join(line.rstrip() for line in parts if isinstance(line, str) and line != "---")
            pieces += [_html_paragraph(each.strip("\n").lstrip("\t")) for each in text.split("\n\n") if each.strip()]
            continue
        for part in parts:
            if isinstance(part, Paragraph):
                pieces.append(_html_paragraph(part.words))
            elif isinstance(part, Grid):
                pieces.append(html_scrolling(html_table(part)))
    return html_frame("".join(pieces))


def html_table(grid: Grid) -> str:
    if grid.labels is None and len(grid.header) > _MOST_ACROSS:
        grid = Grid(header=[""], columns=[[column[0] for column in grid.columns]], labels=grid.header)
    aligns = []
    for position, name in enumerate(grid.header):
        is_padded_on_right = name != name.rstrip()
        holds_stars = position > 0 and not name
        aligns.append("left" if is_padded_on_right or holds_stars else "right")
    corner = "" if grid.labels is None else _text_cell("th", "", "left", RULE_STYLE)
    head = "".join(
        _text_cell("th", name.strip(), side, RULE_STYLE + _UNBROKEN_STYLE) for name, side in zip(grid.header, aligns)
    )
    rows = []
    for position, texts in enumerate(zip(*grid.columns)):
        cells = [_text_cell("td", text.strip(), side, _UNBROKEN_STYLE) for text, side in zip(texts, aligns)]
        if grid.labels is not None:
            cells.insert(0, _text_cell("th", grid.labels[position], "left", ";font-weight:normal" + _UNBROKEN_STYLE))
        rows.append(f"<tr>{''.join(cells)}</tr>")
    return f'<table style="{TABLE_STYLE}"><thead><tr>{corner}{head}</tr></thead><tbody>{"".join(rows)}</tbody></table>'


def html_records(header: Sequence[str], rows: Sequence[Sequence[str]], *, widths: Sequence[float]) -> str:
    """A table of prose, whose cells are HTML already. `widths` are in em.

    The last column takes the room that is left, or goes below the others where that is less than its width.
    """
    sizes = [f"flex:0 0 {width:g}em" for width in widths[:-1]] + [f"flex:1 1 {widths[-1]:g}em;min-width:0"]

    def row_of(tag: str, cells: Sequence[str]) -> str:
        style = f"text-align:left;box-sizing:border-box;{CELL_STYLE}"
        marked = (f'<{tag} align="left" style="{style};{size}">{cell}</{tag}>' for cell, size in zip(cells, sizes))
        return f'<tr style="display:flex;flex-wrap:wrap{RULE_STYLE}">{"".join(marked)}</tr>'

    head = row_of("th", header)
    body = "".join(row_of("td", row) for row in rows)
    return f'<table style="{TABLE_STYLE};max-width:56em"><thead>{head}</thead><tbody>{body}</tbody></table>'
