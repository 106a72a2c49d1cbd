"""The table as a Markdown pipe table."""

from __future__ import annotations

from olsformula.report.document import padded
from olsformula.report.publication.table import Cell, Raw, Table, on_one_line

_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
_ESCAPES = str.maketrans(_ENTITIES | {sign: "\\" + sign for sign in "\\`*_[]|$~"})


def markdown_of(table: Table) -> str:
    """A pipe table has one header and no spans, so the responses are its first row."""
    rows: list[list[Cell]] = [["", *table.names]]
    if table.responses:
        rows.append(["Response", *table.responses])
    rows += [[row.label, *row.cells] for row in table.rows]
    labels, *cells = ([_escaped(cell) for cell in column] for column in zip(*rows))
    columns = [padded(labels, left=True), *map(padded, cells)]
    dashes = ["-" * max(len(column[0]), 2) for column in columns]
    rules = [f":{dashes[0]}-", *(f":{each}:" for each in dashes[1:])]
    header, *body = (f"| {' | '.join(row)} |" for row in zip(*columns))
    grid = "\n".join([header, f"|{'|'.join(rules)}|", *body])
    return "\n\n".join([grid, *map(_escaped, table.notes)])


def _escaped(cell: Cell) -> str:
    if isinstance(cell, Raw):
        return cell
    return on_one_line(str(cell)).translate(_ESCAPES)
